"""Nothing among the inputs is left out, or let in, without a word."""

import json

import pytest

from shardrun import JobFailed, UsageError, read, run
from shardrun.stages import exact_dedup, length_filter, url_filter
from support import kept_records, report, write_shard


def texts(out):
    return sorted(record["text"] for record in kept_records(out))


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_text_files_beside_shards_are_read(tmp_path):
    source = write_shard(tmp_path / "in/a.jsonl", ["record"]).parent
    touch(source, "one.txt", "two.txt", "README.txt", "LICENSE")
    funnel = run(source, tmp_path / "out", [], strict=True)
    assert texts(tmp_path / "out") == ["one.txt", "record", "two.txt"]
    assert funnel.unread["README or licence"].names == ["LICENSE", "README.txt"]


def test_unread_files_are_in_every_report_and_fail_a_strict_job(tmp_path):
    source, out = write_shard(tmp_path / "in/a.jsonl", ["record"]).parent, tmp_path / "out"
    touch(source, *(f"scans/{number}.tiff" for number in range(20)), ".old/deep/b.jsonl", ".c.jsonl")
    run(source, out, [])
    assert {kind: files["count"] for kind, files in report(out)["unread"].items()} == {
        ".tiff": 20,
        "hidden": 2,
    }
    for name in ("report.md", "report.html"):
        assert all(
            word in (out / name).read_text() for word in ("20 .tiff", "scans/0.tiff", ".old/deep/b.jsonl")
        )
    with pytest.raises(JobFailed, match=r"22 files.*--strict"):
        run(source, out, [], strict=True)


@pytest.mark.parametrize("spelling", ["jobs/first", "jobs/first/data", "jobs/first/data/*", "jobs", "jobs/*"])
def test_an_incomplete_jobs_folder_says_so(tmp_path, capfd, spelling):
    write_shard(tmp_path / "in/a.jsonl", ["record"])
    write_shard(tmp_path / "in/b.jsonl", [{"no": "text"}])
    with pytest.raises(JobFailed):
        run(tmp_path / "in", tmp_path / "jobs/first", [])
    with pytest.raises(JobFailed, match="first is the output of an incomplete job") as failed:
        run(str(tmp_path / spelling), tmp_path / "out", [], strict=True)
    assert (failed.value.funnel.kept.docs, failed.value.funnel.unread) == (1, {})
    capfd.readouterr()
    assert len(list(read(str(tmp_path / spelling)))) == 1
    assert "incomplete job" in capfd.readouterr().err


@pytest.fixture
def sources(tmp_path):
    for name in ("good", "bad/part"):
        write_shard(tmp_path / f"in/{name}.jsonl", [name])
    return tmp_path / "in"


def manifest(status="quarantined", parts=("bad/part.jsonl",), good="good"):
    listed = [
        {"source_id": good, "status": "fetched", "parts": ["good.jsonl"]},
        {"source_id": "bad", "status": status, "parts": parts},
    ]
    return json.dumps({"sources": listed})


@pytest.mark.parametrize(
    "content",
    [
        manifest("quarantine"),
        manifest(" Blocked"),
        manifest(parts=["bad"]),
        manifest(parts=["./bad/"]),
        manifest(good="new"),
    ],
)
@pytest.mark.parametrize("added_later", [False, True])
def test_a_withheld_source_is_not_in_data(sources, tmp_path, content, added_later):
    touch(sources, "bad/loose.txt" if "bad/part" not in content else "README.md")
    if added_later:
        run(sources, tmp_path / "out", [])
    (sources / "manifest.json").write_text(content)
    funnel = run(sources, tmp_path / "out", [])
    assert (texts(tmp_path / "out"), funnel.kept.docs, list(funnel.skipped)) == (["good"], 1, ["bad"])


@pytest.mark.parametrize("name", ["manifest.json", "list.json"])
@pytest.mark.parametrize(
    "content",
    [
        manifest("on hold").encode(),
        manifest(parts=["bad/prat.jsonl"]).encode(),
        manifest(parts=[]).encode(),
        manifest(parts=["good.jsonl"]).encode(),
        manifest().encode()[:-9],
        manifest().encode("utf-16"),
        manifest().replace('"', "'").encode(),
        manifest().replace("source_id", "id").encode(),
        manifest().replace("sources", "source").encode(),
    ],
)
def test_a_manifest_in_doubt_is_refused(sources, tmp_path, content, name):
    (sources / name).write_bytes(content)
    with pytest.raises(UsageError):
        run(sources, tmp_path / "out", [])
    assert not (tmp_path / "out/data").exists()


def test_a_withheld_part_may_have_been_deleted(sources, tmp_path):
    (sources / "bad/part.jsonl").unlink()
    (sources / "manifest.json").write_text(manifest())
    assert run(sources, tmp_path / "out", []).kept.docs == 1


@pytest.mark.parametrize(
    ("option", "arguments"),
    [
        ("--keep-fields", lambda name: {"stages": [], "keep_fields": [name]}),
        ("--drop-fields", lambda name: {"stages": [], "drop_fields": [name]}),
        ("--split-by", lambda name: {"stages": [], "split_by": name}),
        ("--id-key", lambda name: {"stages": [], "id_key": name}),
        ("exact_dedup.field", lambda name: {"stages": [exact_dedup(name)]}),
        ("length_filter.bypass", lambda name: {"stages": [length_filter(1, bypass=f"{name} == 1")]}),
        ("url_filter.url_key", lambda name: {"stages": [url_filter(url_key=name, banned_words=__file__)]}),
    ],
)
def test_a_field_that_no_record_has_is_named(tmp_path, option, arguments):
    write_shard(tmp_path / "in/a.jsonl", ["one"])
    write_shard(tmp_path / "in/b.jsonl", ["two", {"text": "three", "meta": {"site": "a.org"}}])
    run(tmp_path / "in", tmp_path / "right", strict=True, **arguments("meta.site"))
    with pytest.raises(JobFailed, match=f"{option} names the field 'meta.sight', which no record has"):
        run(tmp_path / "in", tmp_path / "wrong", strict=True, **arguments("meta.sight"))
