"""What a worker process does. Start at `segment.py`, whose loop takes a document through these files:

    read      a shard's parts become batches of documents                  source.py, batch.py
    clean     each stage measures, judges and edits a batch                chain.py, functions.py
    save      each part's kept records and counts become a checkpoint      sink.py, checkpoints.py
    commit    the checkpoints become the output, ledger and receipt        sink.py

`worker.py` has the process's state and what a task is. The tasks come from `coordinator/phases.py`.
"""
