"""A big shard is read by one worker, and cleaned by several."""

import gzip
import itertools
import json
import os
import signal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrun import JobFailed, run
from shardrun.api import Finding, Step
from shardrun.formats.readers.base import Part
from shardrun.stages import exact_dedup, length_filter
from shardrun.storage.local import LocalStorage
from shardrun.worker.part_queue import PartQueue, Sharing
from support import counts, output_bytes, prose, report, write_shard

RECORDS = prose(1, 1500)


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    for module in (
        "formats.readers.base",
        "formats.readers.jsonl",
        "formats.readers.parquet",
        "coordinator.schedule",
    ):
        monkeypatch.setattr(f"shardrun.{module}.PART_BYTES", 4000)


def as_gzip(folder):
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(write_shard(folder / "../plain", RECORDS).read_bytes()))


def as_parquet(folder):
    pq.write_table(pa.Table.from_pylist(RECORDS), folder / "a.parquet", row_group_size=700)


def as_files(folder):
    for number, record in enumerate(RECORDS[:300]):
        (folder / f"{number}.txt").write_text(record["text"])


def as_manifest(folder):
    as_gzip(folder), as_parquet(folder)
    source = {"source_id": "both", "status": "fetched", "parts": ["a.parquet", "a.jsonl.gz"]}
    (folder / "manifest.json").write_text(json.dumps({"sources": [source]}))


@pytest.mark.parametrize(
    "stages", [[length_filter(50)], [length_filter(50), exact_dedup()]], ids=["plain", "dedup"]
)
@pytest.mark.parametrize("write", [as_gzip, as_parquet, as_files, as_manifest])
def test_sharing_changes_nothing_and_opens_no_file_more_often(tmp_path, monkeypatch, write, stages):
    (source := tmp_path / "in").mkdir()
    write(source)
    real_open = LocalStorage.open

    def noting_open(self, path):
        if path.startswith(f"{source}/") and not path.endswith(".json"):
            with (tmp_path / "opened").open("a") as file:
                file.write("x")
        return real_open(self, path)

    monkeypatch.setattr(LocalStorage, "open", noting_open)
    run(source, tmp_path / "1", stages, workers=1)
    alone = len((tmp_path / "opened").read_text())
    run(source, tmp_path / "4", stages, workers=4)
    shared = len((tmp_path / "opened").read_text()) - alone
    # A loose file that another worker parses is opened once more, for the shard's checksum.
    assert alone <= shared <= alone * (2 if write is as_files else 1)
    assert output_bytes(tmp_path / "1") == output_bytes(tmp_path / "4")
    assert counts(report(tmp_path / "1")) == counts(report(tmp_path / "4"))


class poisoned(Step):
    def measure(self, doc):
        if doc.id == "1-700":
            os.kill(os.getpid(), signal.SIGKILL)
        return Finding()


def test_a_document_that_kills_is_found_in_a_shared_shard(tmp_path):
    funnel = run(write_shard(tmp_path / "a.jsonl", RECORDS), tmp_path / "out", [poisoned], workers=3)
    assert (funnel.kept.docs, [row.line for row in funnel.rejected.first]) == (1499, [701])


def test_many_documents_that_kill_are_found_in_whatever_order_the_workers_meet_them(tmp_path):
    class often_poisoned(Step):
        def measure(self, doc):
            if doc.id.endswith("0"):
                os.kill(os.getpid(), signal.SIGKILL)
            return Finding()

    shard = write_shard(tmp_path / "a.jsonl", RECORDS[:100])
    funnel = run(shard, tmp_path / "out", [exact_dedup, often_poisoned], workers=3, examples=False)
    assert (funnel.kept.docs, funnel.rejected.reasons) == (90, {"killed_worker": 10})


def test_a_part_is_queued_once_though_its_reader_starts_again(tmp_path):
    parts = [Part(number, number + 1, "text", 4) for number in range(9)]
    first, again = (PartQueue(tmp_path, Sharing("queue", 1, True), "kind") for _ in range(2))
    with first.opened():
        taken = [*itertools.islice(first.share(iter(parts)), 3), *again.share(iter(parts))]
    assert taken == parts


def test_a_shared_shard_that_fails_leaves_no_raw_text(tmp_path):
    (source := tmp_path / "in").mkdir()
    as_gzip(source)
    os.truncate(source / "a.jsonl.gz", 30_000)
    with pytest.raises(JobFailed):
        run(source, tmp_path / "out", [], workers=3)
    assert not list((tmp_path / "out").glob(".shardrun/scratch/queues/*/0*"))
