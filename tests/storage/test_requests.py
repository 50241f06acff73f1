"""What the coordinator asks of a store. The workers are idle meanwhile."""

import msgspec

from shardrun import run
from shardrun.output.folder import OutputFolder
from shardrun.plan.inputs import find_inputs
from shardrun.storage.remote.stream import RANGE_BYTES

LINE = b'{"text": "some text"}\n'


def test_a_run_does_not_fetch_the_records_that_it_wrote(gcs):
    gcs.put("in/a.jsonl", LINE)
    run("gs://bucket/in", "gs://bucket/out", [], workers=1)
    for name in ("job.json", "plan.json"):
        assert sum(f"/o/out%2F.shardrun%2F{name}" in path for _, path, _ in gcs.requests) <= 2
    gcs.put("out/.shardrun/plan.json", b'{"keys": ["of a later run"]}')
    assert OutputFolder("gs://bucket/out").plan().keys == ["of a later run"]


def test_a_receipt_is_read_from_its_local_copy_only_while_the_store_has_that_version(gcs, temp):
    gcs.put("in/a.jsonl", LINE)
    run("gs://bucket/in", "gs://bucket/out", [], workers=1)
    folder = OutputFolder("gs://bucket/out")
    receipt, name = folder.receipt("a"), folder.receipt_path("a").removeprefix("gs://bucket/")
    with folder.locked():
        folder.save_receipt(receipt)
        gcs.requests.clear()
        assert list(folder.receipts()) == [receipt]
        assert not any("/download/" in path and "receipts" in path for _, path, _ in gcs.requests)
        receipt.outdated = True
        folder.forget_files()  # as before a task, which another machine may run
        gcs.put(name, msgspec.json.encode(receipt))
        assert list(folder.receipts()) == [receipt]
    assert not [path for path in temp.rglob("*") if path.is_file()]


def test_json_lines_are_told_from_a_manifest_by_one_range(gcs):
    gcs.put("in/a.json", LINE * 200_000)
    assert len(find_inputs("gs://bucket/in").shards) == 1
    assert gcs.bytes_sent("/download/") == RANGE_BYTES
