import gzip
import json
import os

import pytest

from shardrun import JobFailed, UsageError, extract, read, run
from shardrun.api import is_html
from shardrun.plan.inputs import find_inputs
from shardrun.stages import extract_html, length_filter
from support import cli, kept_records, output_bytes, prose, write_shard

CHINESE = "河边的小镇每到秋天都会举办集市，农民把新收的稻米和水果摆在石桥两侧，孩子们在人群里追逐。" * 5


def test_loose_files_make_a_shard_for_each_folder_and_resume(tmp_path):
    pages, out = tmp_path / "pages", tmp_path / "out"
    stages = [extract_html, length_filter(2)]
    (pages / "sub").mkdir(parents=True)
    (pages / "b.HTML").write_bytes(f"<p>{CHINESE}".encode("gbk"))
    (pages / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo")
    (pages / "c.txt").write_bytes(b"caf\xe9")
    (pages / "sub" / "d.txt").write_text("x")
    assert [(doc.id, doc.text, is_html(doc)) for doc in read(pages)] == [
        ("a.txt", "one\ntwo", False),
        ("b.HTML", f"<p>{CHINESE}", True),
        ("sub/d.txt", "x", False),
    ]
    assert "c.txt is not UTF-8" in run(pages, out, stages).rejected.first[0].message
    assert list(output_bytes(out)) == ["files.jsonl.zst", "sub/files.jsonl.zst"]
    written = (out / "data" / "files.jsonl.zst").stat().st_mtime_ns
    os.utime(pages / "a.txt", (0, 0))
    (pages / "sub" / "e.txt").write_text("more")
    assert run(pages, out, stages).kept.docs == 3
    assert (out / "data" / "files.jsonl.zst").stat().st_mtime_ns == written
    assert json.loads(cli("inspect", out, "--all", "--format", "jsonl").stdout)["text"] == "x"


def test_a_note_beside_shards_is_not_a_document(tmp_path):
    write_shard(tmp_path / "train" / "a.jsonl", ["text"])
    (tmp_path / "README.txt").write_text("About these shards")
    found = find_inputs(tmp_path)
    assert ([shard.key for shard in found.shards], list(found.unread)) == (["train/a"], ["README or licence"])


def write_manifest(folder, status="quarantined", **changes):
    first = {"source_id": "wiki", "status": "fetched", "license_spdx": "CC0-1.0", "fetched_at": "2026-01-02"}
    first |= {"url": "https://example.org/", "parts": ["raw/1.jsonl", {"path": "raw/0.jsonl.zst"}], **changes}
    second = {"source_id": "spam", "status": status, "parts": ["raw/spam.jsonl"]}
    (folder / "manifest.json").write_text(json.dumps({"sources": [first, second]}, indent=1))
    return folder / "manifest.json"


@pytest.fixture
def sources(tmp_path):
    folder = tmp_path / "sources"
    write_shard(folder / "raw" / "1.jsonl", ["first", {"id": "own", "text": "second", "url": "u"}])
    write_shard(folder / "raw" / "0.jsonl.zst", ["third"])
    write_shard(folder / "raw" / "spam.jsonl", ["spam"])
    return folder


def test_a_manifest_numbers_each_sources_documents_and_carries_its_provenance(sources, tmp_path):
    manifest = write_manifest(sources)
    funnel = run(sources, tmp_path / "out", [])
    provenance = {"source_id": "wiki", "license_spdx": "CC0-1.0", "fetched_at": "2026-01-02"}
    assert kept_records(tmp_path / "out") == [
        {"id": "wiki:0", "text": "first", "url": "https://example.org/", **provenance},
        {"id": "wiki:1", "text": "second", "url": "u", **provenance},
        {"id": "wiki:2", "text": "third", "url": "https://example.org/", **provenance},
    ]
    assert list(funnel.skipped) == ["spam"]
    assert [{"id": doc.id, "text": doc.text, **doc.meta} for doc in extract(manifest)] == kept_records(
        tmp_path / "out"
    )


def test_a_source_that_is_quarantined_later_leaves_the_output(sources, tmp_path):
    assert run(write_manifest(sources, "fetched"), tmp_path / "out", []).kept.docs == 4
    assert run(write_manifest(sources), tmp_path / "out", []).kept.docs == 3


def test_a_sources_ids_are_the_same_with_any_number_of_workers(sources, tmp_path):
    write_shard(sources / "raw" / "1.jsonl", prose(0, 3000, words=800))
    for workers in (1, 3):
        run(write_manifest(sources), tmp_path / str(workers), [], workers=workers)
    assert output_bytes(tmp_path / "1") == output_bytes(tmp_path / "3")
    assert [record["id"] for record in kept_records(tmp_path / "3")] == [f"wiki:{k}" for k in range(3001)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source_id": "../escape"}, "can't be a file's name"),
        ({"source_id": "spam"}, "two sources"),
        ({"parts": ["raw/none.jsonl"]}, "lacks .*none.jsonl"),
        ({"parts": 3}, r"sources\[0\].parts"),
    ],
)
def test_a_bad_manifest_is_refused(sources, changes, message):
    with pytest.raises(UsageError, match=message):
        extract(write_manifest(sources, **changes))


def test_a_damaged_part_fails_its_source_by_name(sources, tmp_path):
    os.truncate(sources / "raw" / "0.jsonl.zst", 15)
    with pytest.raises(JobFailed) as failed:
        run(write_manifest(sources), tmp_path / "out", [])
    assert "raw/0.jsonl.zst, the file is truncated" in failed.value.funnel.failures[0].message


def test_a_manifest_withholds_under_any_suffix_of_json(tmp_path):
    sources = [
        {"source_id": name, "status": status, "parts": [f"{name}.jsonl"]}
        for name, status in (("good", "fetched"), ("bad", "blocked"))
    ]
    for name in ("good", "bad", "manifest-of-a-ship"):
        write_shard(tmp_path / f"{name}.jsonl", [name] * 2)
    packed = gzip.compress(json.dumps({"sources": sources}).encode())
    (tmp_path / "manifest.json.gz").write_bytes(packed)
    assert {doc.text for doc in read(tmp_path)} == {"good", "manifest-of-a-ship"}
    (tmp_path / "manifest.json.gz").write_bytes(packed[:-20])
    with pytest.raises(UsageError, match="truncated"):
        find_inputs(tmp_path)
    (tmp_path / "manifest.json.gz").unlink()
    write_shard(tmp_path / "manifest.jsonl", sources)
    with pytest.raises(UsageError, match="is not valid"):
        find_inputs(tmp_path)
