import datetime
import json
import random
import struct
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrun import read, run
from shardrun.stages import pii
from support import kept_records, write_shard

ADDRESS, SCRUBBED = b"Write to ann@example.org", b"Write to |||EMAIL_ADDRESS|||"


def round_trip(tmp_path, table, stages=(), **options):
    pq.write_table(table, tmp_path / "a.parquet", **options)
    run(tmp_path / "a.parquet", tmp_path / "out", stages, output_format="parquet")
    return pq.read_table(tmp_path / "out" / "data" / "a.parquet")


def test_sparks_first_and_last_dates_are_read_as_they_are(tmp_path):
    moments = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1, 0, 0, 0, 1)]
    table = pa.table({"text": ["a", "b"], "until": moments})
    written = round_trip(tmp_path, table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert written["until"].to_pylist() == moments
    assert next(read(tmp_path / "a.parquet")).meta == {"until": "9999-12-31T00:00:00"}


def not_utf8_at(row, rows):
    return pa.array([b"\xff" if number == row else b"ok" for number in range(rows)]).view(pa.string())


def as_categories(array):
    encoded = array.dictionary_encode()
    return pa.DictionaryArray.from_arrays(encoded.indices.cast(pa.int8()), encoded.dictionary)


@pytest.mark.parametrize(
    ("name", "column", "reason"),
    [
        ("text", not_utf8_at(300, 600), "invalid_utf8"),
        ("text", not_utf8_at(300, 600).view(pa.binary()), "invalid_utf8"),
        ("title", not_utf8_at(300, 600).dictionary_encode(), "invalid_utf8"),
        ("title", as_categories(not_utf8_at(300, 600)), "invalid_utf8"),
        ("tags", pa.ListArray.from_arrays(range(601), not_utf8_at(300, 600)), "invalid_utf8"),
        ("day", pa.array([0] * 300 + [3_000_000] + [0] * 299, pa.date32()), "invalid_value"),
        ("at", pa.array([0] * 300 + [2**62] + [0] * 299, pa.timestamp("us", "UTC")), "invalid_value"),
        ("raw", pa.array(["a"] * 300 + ["a" * 2**21] + ["a"] * 299).dictionary_encode(), "too_long"),
    ],
)
def test_a_bad_value_costs_only_its_row(tmp_path, name, column, reason):
    pq.write_table(pa.table({"id": range(600), "text": ["ok"] * 600, name: column}), tmp_path / "a.parquet")
    funnel = run(tmp_path / "a.parquet", tmp_path / "out", [], max_line_mib=1)
    assert [(row.line, row.reason) for row in funnel.rejected.first] == [(301, reason)]
    assert [record["id"] for record in kept_records(tmp_path / "out")] == [*range(300), *range(301, 600)]


@pytest.mark.parametrize("values", [["x", "y", "x"], [3, 4, 3]])
def test_categories_keep_their_values_and_type(tmp_path, values):
    table = pa.table({"text": ["a", "b", "c"], "kind": as_categories(pa.array(values))})
    written = round_trip(tmp_path, table)
    assert written["kind"].to_pylist() == values
    assert written["kind"].type == pq.read_table(tmp_path / "a.parquet")["kind"].type


def test_text_in_binary_columns_is_scrubbed_and_other_bytes_are_kept(tmp_path):
    def table(text):
        others = [b"\x89PNG\x00\xff", b"abcd", b"data:;base64,abcd", b"", None]
        values = [text, *others]
        return pa.table(
            {
                "text": ["a"] * len(values),
                "note": values,
                "large": pa.array(values, pa.large_binary()),
                "deep": [{"notes": [value]} for value in values],
                "pairs": pa.array([[(b"k", value)] for value in values], pa.map_(pa.binary(), pa.binary())),
            }
        )

    written = round_trip(tmp_path, table(ADDRESS), [pii])
    assert written.drop(["shardrun"]).to_pylist() == table(SCRUBBED).to_pylist()
    run(tmp_path / "a.parquet", tmp_path / "json", [pii])
    notes = [record["note"] for record in kept_records(tmp_path / "json")]
    assert notes[:3] == [SCRUBBED.decode(), "data:;base64,iVBORwD/", "abcd"]


def test_a_column_whose_type_cannot_hold_what_a_stage_put_there_becomes_text(tmp_path):
    table = pa.table({"text": ["a"], "fixed": pa.array([ADDRESS], pa.binary(len(ADDRESS)))})
    assert round_trip(tmp_path, table, [pii])["fixed"].to_pylist() == [SCRUBBED.decode()]


def test_extension_columns_keep_their_types_and_values(tmp_path):
    name = uuid.UUID(int=2**127 + 5)
    names = pa.array([name.bytes, bytes(16)], pa.binary(16)).cast(pa.uuid())
    tensor = pa.fixed_shape_tensor(pa.float32(), [2, 2])
    tensors = pa.array([[1, 2, 3, 4.5], [0] * 4], tensor.storage_type).cast(tensor)
    table = pa.table(
        {
            "id": names,
            "text": ["a", "b"],
            "tensor": tensors,
            "inside": pa.StructArray.from_arrays([names, tensors], ["name", "tensor"]),
            "listed": pa.ListArray.from_arrays([0, 2, 2], names),
            "json": pa.array(['{"a": 1}', None]).cast(pa.json_()),
            "flag": pa.array([1, None], pa.int8()).cast(pa.bool8()),
            "half": pa.array([1.5, None]).cast(pa.float16()),
        }
    )
    assert round_trip(tmp_path, table) == pq.read_table(tmp_path / "a.parquet")
    run(tmp_path / "a.parquet", tmp_path / "json", [])
    first = kept_records(tmp_path / "json")[0]
    assert (first["id"], first["tensor"], first["listed"][0]) == (str(name), [1, 2, 3, 4.5], str(name))


@pytest.mark.parametrize("half", ["\ud800", "\udc00"], ids=ascii)
def test_half_a_surrogate_pair_in_a_field_is_kept_as_json_text(tmp_path, half):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "a", "title": half, "n": 1}))
    run(tmp_path / "a.jsonl", tmp_path / "out", [], output_format="parquet")
    assert next(read(tmp_path / "out")).meta == {"title": half, "n": 1}


@pytest.mark.parametrize("last_line", ["", '{"text": "a", "text": "b"}'], ids=["arrow", "python"])
def test_json_values_reach_parquet_exactly_by_either_parser(tmp_path, last_line):
    rng = random.Random(0)

    def some(make):
        return [rng.choice([None, make()]) for _ in range(rng.randrange(3))]

    records = [
        {
            "text": "".join(rng.choices('a"\\\n\0é😀', k=5)),
            "float": rng.choice([struct.unpack("d", rng.randbytes(7) + b"\x3f")[0], 5e-324, float("inf")]),
            "int": rng.randrange(-(2**63) + 1, 2**63),
            "date": "2024-05-18T01:58:10Z",
            "lists": some(lambda: some(lambda: {"n": rng.choice([None, 1]), "none": None})),
        }
        for _ in range(500)
    ]
    with write_shard(tmp_path / "a.jsonl", records).open("a") as file:
        file.write(last_line)
    run(tmp_path / "a.jsonl", tmp_path / "out", [], output_format="parquet")
    assert pq.read_table(tmp_path / "out" / "data").to_pylist()[:500] == records
