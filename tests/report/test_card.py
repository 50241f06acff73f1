import uuid
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrun import read, run
from shardrun.stages import length_filter, pii
from support import write_shard

FORMATS = ["jsonl.zst", "jsonl.gz", "parquet"]


def test_the_card_has_the_funnel_and_follows_the_job(tmp_path):
    for name in "ab":
        write_shard(tmp_path / "in" / name / "x.jsonl", ["one"])
        run(tmp_path / "in", tmp_path / "out", [])
    card = (tmp_path / "out" / "README.md").read_text()
    assert (tmp_path / "out" / "report.md").read_text() in card and '"data/b/*.jsonl.zst"' in card
    assert [doc.text for doc in read(tmp_path / "out")] == ["one", "one"]


@pytest.mark.parametrize("change", ["Mine.\n", "", "Mine.\n{}", "{}Mine.\n"])
def test_a_readme_that_the_user_wrote_or_edited_is_left_alone(tmp_path, change):
    readme = tmp_path / "out" / "README.md"
    run(write_shard(tmp_path / "in" / "a.jsonl", ["one"]).parent, tmp_path / "out", [])
    readme.write_text(edited := change.format(readme.read_text()))
    run(write_shard(tmp_path / "in" / "b.jsonl", ["two"]).parent, tmp_path / "out", [pii], overwrite=True)
    assert readme.read_text() == edited


@pytest.fixture
def load(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)  # or it reports each load to a server
    return lambda path, *config, **options: datasets.load_dataset(
        str(path), *config, split="train", cache_dir=tmp_path / "cache", **options
    )


def flag_late(docs):
    for doc in docs:
        yield replace(doc, meta={**doc.meta, "score": 0.5, "tags": ["x"]}) if "@" in doc.text else doc


@pytest.mark.heavy
@pytest.mark.parametrize("output_format", FORMATS)
def test_the_files_load_however_the_first_records_look(tmp_path, load, output_format):
    write_shard(tmp_path / "in" / "a.jsonl", ["nothing to find", "short"])
    write_shard(tmp_path / "in" / "b.jsonl", [{"text": "mail ann@example.org", "shardrun": {"earlier": 1}}])
    stages = [length_filter(9, bypass="text == 'short'"), flag_late, pii]
    run(tmp_path / "in", tmp_path / "out", stages, output_format=output_format)
    builder = "parquet" if output_format == "parquet" else "json"
    for loaded in (load(builder, data_files=f"{tmp_path}/out/data/*"), load(tmp_path / "out")):
        notes = loaded[-1]["shardrun"]
        assert (notes["earlier"], notes["score"], notes["tags"], notes["pii"]["email"]) == (1, 0.5, ["x"], 1)


@pytest.mark.heavy
@pytest.mark.parametrize("output_format", FORMATS)
@pytest.mark.parametrize("split_by", [None, "kind"])
def test_the_folder_loads_as_it_stands(tmp_path, load, output_format, split_by):
    shards = {
        "a": [{"text": "short"}],  # it keeps nothing
        "b": [{"text": "the first one", "kind": "default", "n": 1, "odd": 1}],
        "c [😀]/test": [{"text": "the second one", "kind": "a/b é", "n": 0.5, "odd": "x", "😀": {"k": [1]}}],
        "d": [{"text": "short"}],
        "e": [{"text": "the third one", "empty": {}, "none": None, "lists": [[]]}],
    }
    for name, records in shards.items():
        write_shard(tmp_path / "in" / f"{name}.jsonl", records)
    run(tmp_path / "in", tmp_path / "out", [length_filter(9)], output_format=output_format, split_by=split_by)
    rows = {row["text"]: row for row in load(tmp_path / "out")}
    assert sorted(rows) == ["the first one", "the second one", "the third one"]
    assert (rows["the second one"]["n"], rows["the second one"]["😀"]) == (0.5, {"k": [1]})
    if split_by:
        assert list(load(tmp_path / "out", "_default")["text"]) == ["the first one"]
        assert list(load(tmp_path / "out", "a%2Fb%20%C3%A9")["text"]) == ["the second one"]


@pytest.mark.heavy
def test_a_folder_with_types_that_datasets_lacks_loads(tmp_path, load):
    name, tensor = uuid.uuid4().bytes, pa.fixed_shape_tensor(pa.float32(), [1, 2])
    table = {
        "text": ["a"],
        "id": pa.array([name], pa.binary(16)).cast(pa.uuid()),
        "tensor": pa.array([[1, 2]], tensor.storage_type).cast(tensor),
        "day": pa.array([0], pa.date32()),
        "at": pa.array([0], pa.timestamp("ms", "UTC")),
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    run(tmp_path / "a.parquet", tmp_path / "out", [], output_format="parquet")
    (row,) = load(tmp_path / "out")
    assert (row["id"], row["tensor"], row["day"].year, row["at"].year) == (name, [1, 2], 1970, 1970)


@pytest.mark.heavy
@pytest.mark.parametrize("output_format", FORMATS)
def test_a_folder_with_maps_and_nan_loads(tmp_path, load, output_format):
    pairs = pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8()))
    table = pa.table({"text": ["a", "b"], "pairs": pairs, "score": [0.5, float("nan")]})
    pq.write_table(table, tmp_path / "a.parquet")
    run(tmp_path / "a.parquet", tmp_path / "out", [], output_format=output_format)
    first, second = load(tmp_path / "out")
    assert (first["pairs"], first["score"], second["text"]) == ([["k", 1]], 0.5, "b")


@pytest.mark.heavy
def test_the_report_is_not_taken_for_the_data_of_a_job_that_keeps_nothing(tmp_path, load):
    run(
        write_shard(tmp_path / "a.jsonl", ["short"]),
        tmp_path / "out",
        [length_filter(9)],
        output_format="parquet",
    )
    with pytest.raises(FileNotFoundError, match=r"data files|Unable to find"):
        load(tmp_path / "out")


def run_with_personal_names(tmp_path, output_format):
    records = [{"text": "t", "who": who, "to": {"cy@gmail.com": 1}} for who in ("ann@gmail.com", "nobody")]
    for folder in ("bob@gmail.com", "plain"):
        write_shard(tmp_path / "in" / folder / "a.jsonl", records)
    run(tmp_path / "in", tmp_path / "out", [], split_by="who", output_format=output_format)
    return tmp_path / "out"


@pytest.mark.parametrize("output_format", FORMATS)
def test_the_card_names_no_folder_or_column_that_is_personal(tmp_path, output_format):
    card = (run_with_personal_names(tmp_path, output_format) / "README.md").read_text()
    assert ("nobody" in card, "gmail" in card) == (True, False)


@pytest.mark.heavy
@pytest.mark.parametrize("output_format", FORMATS)
def test_files_in_folders_with_personal_names_load_once(tmp_path, load, output_format):
    out = run_with_personal_names(tmp_path, output_format)
    assert (len(load(out)), [row["to"] for row in load(out, "nobody")]) == (4, [{"cy@gmail.com": 1}] * 2)
