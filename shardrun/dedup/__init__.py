"""Corpus-wide stages. Each is a barrier between two segments, at which the shards' signatures are matched.

    sign      each shard's documents become keys, and wait in a spill      segment.py, signatures.py, spill.py
    freeze    the keys that shards with no input have kept are picked out  freeze.py
    merge     many tables of rows become a few, where there are many       partition.py
    match     the keys that occur more than once are found                 match.py
    link      documents that share keys form groups                        clusters.py
    reread    the candidates are read again, for their features            features.py
    verify    each group's candidates are compared                         clusters.py
    collect   the results become a file of verdicts for each shard         collect.py, verdicts.py
    clean     each shard goes on from its spill, with its verdicts         segment.py

`barriers.py` takes a job through its barriers, and `matching.py` runs the phases from freeze to collect.
A RepeatStep has no groups, so it goes from match to collect.

The phases pass each other tables (`table.py`), which name a document by its position (`corpus.py`).
A phase's task (`task.py`) calls the function of the phase's file, and writes one archive.
"""
