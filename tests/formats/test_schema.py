"""A job's files have one schema, whatever each shard holds and however the job got there."""

import json
import os
import random
import shutil
from dataclasses import replace

import pyarrow as pa
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet as pq
import pytest

from shardrun import JobFailed, read, run
from shardrun.formats.schema import MIXED, Scanner, unified
from shardrun.output.commit import commit_shard
from shardrun.output.folder import OutputFolder
from shardrun.stages import lang_filter, pii
from support import cli, kept_records, output_bytes, write_shard

FORMATS = ["jsonl.zst", "jsonl.gz", "parquet"]


def scanned(*records):
    scanner = Scanner()
    scanner.add("".join(json.dumps(record) + "\n" for record in records).encode())
    return scanner.schema()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([None, None], None),
        ([1, None, -2], "int"),
        ([1, 1e20], "float"),
        ([1, float("nan"), 1e20], "nan"),
        ([0.5, -float("inf"), 1], "nan"),
        ([2**53, -(2**53)], "int"),
        ([1, 2**53 + 1, 2**63 - 1], "large"),
        ([2**53 + 1, 0.5], MIXED),
        ([2**63], MIXED),
        ([True, False], "bool"),
        ([True, 1], MIXED),
        (['":', "\\", "[{"], "string"),
        ([[], [1, 1, None, 1, 0.5]], ["float"]),
        ([[[1], [1], [1, "a"]]], [[MIXED]]),
        ([[{"a": 1}, {"a": 1}, {'b"': ""}]], [{"a": "int", 'b"': "string"}]),
        ([{"a": 1}, [1]], MIXED),
        ([{str(key): 1} for key in range(300)], MIXED),
    ],
)
def test_the_kind_of_a_field_holds_all_its_values(values, kind):
    assert scanned(*({"field": value} for value in values)).fields == {"field": kind}


def random_value(rng, depth=3):
    if depth and rng.random() < 0.5:
        items = [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
        return items if rng.random() < 0.5 else dict(zip(rng.sample("abc", 3), items, strict=False))
    return rng.choice([None, None, None, 1, 1, 0.5, "a,]"])


def test_the_schema_does_not_depend_on_where_the_shards_are_cut():
    rng = random.Random(0)
    for _ in range(300):
        records = [{"shardrun": random_value(rng)} for _ in range(3)]
        assert unified([scanned(record) for record in records]) == scanned(*records)


def note(docs):
    """Annotates each document with what its own record says."""
    for doc in docs:
        yield replace(doc, meta={**doc.meta, **json.loads(doc.text)})


NOTES = {
    "a": [{}, {}],
    "b": [{"score": 1, "tags": []}, {"score": None}],
    "c": [{"score": 0.5, "tags": ["x"], "counts": {"one": 1}}, {"ok": True, "counts": {"two": 2}}],
}


def write_notes(folder, names="abc"):
    for name in names:
        write_shard(folder / f"{name}.jsonl", map(json.dumps, NOTES[name]))
    return folder


def test_annotations_that_only_some_records_have_get_placeholders(tmp_path):
    run(write_notes(tmp_path / "in"), tmp_path / "out", [note])
    assert len({pyarrow.json.read_json(file).schema for file in (tmp_path / "out" / "data").iterdir()}) == 1
    written = [record["shardrun"] for record in kept_records(tmp_path / "out")]
    assert written[-1] == {
        "score": 0.0,
        "tags": [],
        "counts": {"one": 0, "two": 2},
        "ok": True,
        "_unset": "score,tags,counts.one",
    }
    assert all(type(notes["score"]) is float for notes in written)
    assert "all intact" in cli("verify", tmp_path / "out").stdout


def test_a_placeholder_is_never_read_as_a_value(tmp_path):
    run(write_notes(tmp_path / "in"), tmp_path / "out", [note])
    expected = [None, None, NOTES["b"][0], None, *NOTES["c"]]
    assert [doc.meta.get("shardrun") for doc in read(tmp_path / "out")] == expected
    run(tmp_path / "out", tmp_path / "again", [])
    assert output_bytes(tmp_path / "again") == output_bytes(tmp_path / "out")


def test_the_default_stages_annotate_alike_and_need_no_placeholders(tmp_path):
    write_shard(tmp_path / "in" / "a.jsonl", ["The cat and the dog have been with it.", "123"])
    write_shard(tmp_path / "in" / "b.jsonl", ["Write to ann@example.org, or call +44 20 7946 0958."])
    run(tmp_path / "in", tmp_path / "out", [lang_filter(drop=False), pii])
    records = kept_records(tmp_path / "out")
    assert not scanned(*records).uneven and "_unset" not in records[0]["shardrun"]
    assert [record["shardrun"]["pii"]["email"] for record in records] == [0, 0, 1]


def test_parquet_files_share_a_schema_in_which_scores_are_typed(tmp_path):
    records = [
        {"text": "{}", "n": 1, "later": None, "meta": {"a": 1}, "mixed": 1},
        {"mixed": "x", "text": '{"score": 1}', "n": 0.5, "later": 3, "meta": {"b": [1]}, "extra": True},
        {"text": '{"score": 0.25, "odd": {}}'},
    ]
    for name, record in zip("abc", records, strict=True):
        write_shard(tmp_path / "in" / f"{name}.jsonl", [record])
    run(tmp_path / "in", tmp_path / "out", [note], output_format="parquet")
    assert len({pq.read_schema(file) for file in (tmp_path / "out" / "data").iterdir()}) == 1
    table = pyarrow.dataset.dataset(tmp_path / "out" / "data").to_table().flatten()
    assert table.drop(["text"]).to_pydict() == {
        "n": [1.0, 0.5, None],
        "later": [None, 3, None],
        "meta.a": [1, None, None],
        "meta.b": [None, [1], None],
        "mixed": ["1", '"x"', None],
        "extra": [None, True, None],
        "shardrun.score": [None, 1.0, 0.25],
        "shardrun.odd": [None, None, "{}"],
    }
    assert list(read(tmp_path / "out"))[-1].meta["shardrun"] == {"score": 0.25, "odd": {}}


def test_a_column_keeps_its_parquet_type_unless_the_shards_disagree(tmp_path):
    required = pa.struct([pa.field("n", pa.int8(), nullable=False)])
    first = {"day": pa.array([None]), "n": pa.array([1], pa.int8()), "raw": [b"\xff"]}
    second = {"day": pa.array([1], pa.date32()), "n": [0.5], "raw": [b"a"], "s": pa.array([(1,)], required)}
    (tmp_path / "in").mkdir()
    for name, columns in {"a": first, "b": second}.items():
        pq.write_table(pa.table({"text": [name], **columns}), tmp_path / "in" / f"{name}.parquet")
    run(tmp_path / "in", tmp_path / "out", [], output_format="parquet")
    assert pq.read_table(tmp_path / "out" / "data").drop(["text"]) == pa.table(
        {
            "day": pa.array([None, 1], pa.date32()),
            "n": [1.0, 0.5],
            "raw": [b"\xff", b"a"],
            "s": pa.array([None, (1,)], required),
        }
    )


def test_parquet_and_json_lines_inputs_share_columns(tmp_path):
    for name in "ac":
        write_shard(tmp_path / "in" / f"{name}.jsonl", [{"text": name, "n": 1000, "day": "unknown"}])
    columns = {"text": ["b"], "n": pa.array([1], pa.int8()), "day": pa.array([0], pa.date32())}
    pq.write_table(pa.table(columns), tmp_path / "in" / "b.parquet")
    run(tmp_path / "in", tmp_path / "out", [], output_format="parquet")
    assert pq.read_table(tmp_path / "out" / "data").drop(["text"]).to_pydict() == {
        "n": [1000, 1, 1000],
        "day": ["unknown", "1970-01-01", "unknown"],
    }


def test_an_object_with_open_ended_keys_is_one_column(tmp_path):
    records = [{"text": "a", "meta": {"year": 1, "words": {f"w{number}": 1}}} for number in range(10_000)]
    run(write_shard(tmp_path / "a.jsonl", records), tmp_path / "out", [], output_format="parquet")
    assert pq.read_metadata(tmp_path / "out" / "data" / "a.parquet").num_columns == 3
    assert [doc.meta["meta"] for doc in read(tmp_path / "out")] == [record["meta"] for record in records]


def test_records_with_open_ended_keys_are_refused_for_parquet_alone(tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", [{"text": "a", f"k{number}": 1} for number in range(3000)])
    assert run(shard, tmp_path / "json", []).complete
    with pytest.raises(JobFailed) as failed:
        run(shard, tmp_path / "parquet", [], output_format="parquet")
    assert "--keep-fields" in failed.value.funnel.failures[0].message


@pytest.mark.parametrize("output_format", FORMATS)
def test_the_bytes_are_the_same_when_shards_come_later_and_inputs_go(tmp_path, output_format):
    run(write_notes(tmp_path / "all"), tmp_path / "at-once", [note], output_format=output_format, workers=3)
    for name in "bac":
        run(write_notes(tmp_path / "in", name), tmp_path / "out", [note], output_format=output_format)
        shutil.rmtree(tmp_path / "in")
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "at-once")


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_rerun_finishes_what_an_interrupted_run_left_to_rewrite(tmp_path, monkeypatch, output_format):
    inputs = write_notes(tmp_path / "in")

    def full_after_one(folder, receipt, drafts):
        if receipt.key == "b" and folder.receipt("b"):
            raise OSError(28, "No space left on device")
        return commit_shard(folder, receipt, drafts)

    run(inputs, tmp_path / "whole", [note], output_format=output_format)
    with monkeypatch.context() as patch, pytest.raises(JobFailed):
        patch.setattr("shardrun.worker.conform.commit_shard", full_after_one)
        run(inputs, tmp_path / "out", [note], output_format=output_format, workers=1)
    assert output_bytes(tmp_path / "out") != output_bytes(tmp_path / "whole")
    run(inputs, tmp_path / "out", [note], output_format=output_format)
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "whole")


def test_a_damaged_file_is_not_rewritten(tmp_path):
    run(write_notes(tmp_path / "in", "a"), tmp_path / "out", [note])
    path = tmp_path / "out" / "data" / "a.jsonl.zst"
    before, damaged = path.stat(), path.read_bytes()[::-1]
    path.write_bytes(damaged)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(JobFailed) as failed:
        run(write_notes(tmp_path / "in", "c"), tmp_path / "out", [note])
    assert "shardrun verify" in failed.value.funnel.failures[0].message and path.read_bytes() == damaged


@pytest.mark.parametrize("output_format", FORMATS)
def test_files_whose_receipts_have_no_schema_are_unified_with_new_ones(tmp_path, output_format):
    run(write_notes(tmp_path / "in", "a"), tmp_path / "out", [note], output_format=output_format)
    folder = OutputFolder(tmp_path / "out")
    receipt = folder.receipt("a")
    receipt.outputs[0].schema = None  # as 0.1.0 wrote it
    folder.save_receipt(receipt)
    for name in ("out", "fresh"):
        run(write_notes(tmp_path / "in", "bc"), tmp_path / name, [note], output_format=output_format)
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "fresh")
