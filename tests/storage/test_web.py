"""Inputs on a web server, and on the Hugging Face hub."""

import itertools
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardrun import UsageError, pack, run
from shardrun.plan.inputs import find_inputs
from shardrun.stages import exact_dedup
from shardrun.storage import locate, storage_for
from stores import Hub, Site
from support import output_bytes, prose, write_shard

CONTENT = random.Random(0).randbytes(3 << 20)


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/file").write_bytes(CONTENT)
    with Site(tmp_path / "site") as server:
        yield server


def read(url):
    with storage_for(path := locate(url)).open(path) as file:
        return file.read()


def test_a_file_is_an_input_and_takes_one_request(site, tmp_path):
    run(write_shard(site.folder / "a.jsonl.zst", prose(0, 3000, 400)), tmp_path / "local", [])
    run(f"{site.url}/a.jsonl.zst", tmp_path / "out", [], workers=1)
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "local")
    assert [headers["Range"] for method, _, headers in site.requests if method == "GET"] == [None]
    for name in ("b.jsonl", "*.zst", ""):
        with pytest.raises(UsageError, match="name a file in full"):
            find_inputs(f"{site.url}/{name}")
    with pytest.raises(UsageError, match="inputs only"):
        run(site.folder / "a.jsonl.zst", f"{site.url}/out", [])


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_cut_download_goes_on(site, pauses, has_ranges):
    with Site(site.folder, has_ranges) as server:
        server.mishap = lambda *request: "cut" if len(server.requests) <= 3 else None
        assert read(f"{server.url}/file") == CONTENT
    assert len(server.requests) == 4
    assert (server.bytes_sent("file") == len(CONTENT)) == has_ranges


def test_a_file_that_changes_during_a_cut_is_not_spliced(site, pauses):
    def cut_and_change(*request):
        if len(site.requests) == 1:
            return "cut"
        (site.folder / "file").write_bytes(CONTENT[::-1])

    site.mishap = cut_and_change
    with pytest.raises(OSError, match="changed while it was being read"):
        read(f"{site.url}/file")


def test_a_busy_server_is_asked_patiently_and_at_most_once_a_second(site, pauses, capfd):
    site.mishap = lambda *request: 503 if len(site.requests) <= 100 else None
    assert read(f"{site.url}/file") == CONTENT
    assert len(pauses) == 100 and min(pauses) >= 1
    assert capfd.readouterr().err.count("the server is busy") == 1
    site.mishap = lambda *request: 503
    with pytest.raises(OSError, match="HTTP 503"):
        read(f"{site.url}/file")


def test_a_gateways_errors_are_waited_out_from_the_first_request(site, pauses):
    site.mishap = lambda *request: 504 if len(site.requests) <= 7 else None
    assert read(f"{site.url}/file") == CONTENT


def test_a_password_is_sent_and_not_repeated(site):
    site.mishap = lambda method, path, headers: (
        None if "Authorization" in headers and path == "/file" else 401
    )
    assert read(site.url.replace("://", "://me:open-sesame@") + "/file") == CONTENT
    with pytest.raises(PermissionError, match="HTTP 401") as refused:
        read(f"{site.url}/other")
    assert "sesame" not in str(refused.value)


def test_a_file_of_unknown_size_is_refused(site):
    site.mishap = lambda *request: (200, {"Content-Length": None}, b"")
    with pytest.raises(OSError, match="doesn't give its size"):
        find_inputs(f"{site.url}/file")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for number in range(25):
        write_shard(tmp_path / f"repo/data/{number % 2}/{number} é.jsonl", prose(number, 5))
    with Hub(tmp_path / "repo") as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_made_up_token")
        yield server


@pytest.mark.heavy
def test_a_job_resolves_and_lists_a_data_set_once(hub, tmp_path):
    run(hub.folder / "data", tmp_path / "local", [])
    run("hf://datasets/me/corpus/data", tmp_path / "out", [], workers=2)
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "local")
    assert sum(path.startswith("/api/") for _, path, _ in hub.requests) <= 6
    assert sum("/resolve/" in path for _, path, _ in hub.requests) == 25
    for _, path, headers in hub.requests:
        assert headers["Authorization"] == (None if "/cdn/" in path else "Bearer hf_made_up_token")

    hub.commit = "d" * 40
    write_shard(hub.folder / "data/new.jsonl", ["some text"])
    assert run("hf://datasets/me/corpus/data", tmp_path / "out", []).read.docs == 25 * 5 + 1


@pytest.mark.heavy
def test_offline_the_hub_is_not_asked(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UsageError, match="HF_HUB_OFFLINE is set"):
        find_inputs("hf://datasets/me/corpus/data")
    assert not hub.requests


@pytest.mark.heavy
def test_files_globs_and_revisions_give_the_local_keys(hub):
    for revision, tail in itertools.product(
        ("", "@refs/convert/parquet", "@refs%2Fconvert%2Fparquet"),
        ("", "/data/1", "/*/*/1*", "/data/0/0 é.jsonl"),
    ):
        remote = find_inputs(f"hf://datasets/me/corpus{revision}{tail}").shards
        assert [shard.key for shard in remote] == [
            shard.key for shard in find_inputs(f"{hub.folder}{tail}").shards
        ]
    assert remote[0].stamp.version == hub._entry(hub.folder / "data/0/0 é.jsonl")["oid"]
    for wrong in ("me/corpus/other", "me/other", "me/corpus@other"):
        with pytest.raises(UsageError, match="does not exist"):
            find_inputs(f"hf://datasets/{wrong}")
    with pytest.raises(UsageError, match="OWNER/NAME"):
        find_inputs("hf://datasets/me")


@pytest.mark.heavy
@pytest.mark.parametrize("header", [{"RateLimit": '"api";r=0;t=280'}, {"Retry-After": "280"}])
def test_the_hub_is_given_the_time_that_it_asks_for(hub, pauses, header):
    hub.mishap = lambda *request: (429, header, b"") if len(hub.requests) == 3 else None
    assert len(find_inputs("hf://datasets/me/corpus/data").shards) == 25
    assert len(pauses) == 1 and 280 < pauses[0] < 290


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.warc"])
def test_workers_that_share_a_shard_download_it_once(site, tmp_path, name):
    texts = [random.Random(number).randbytes(5000).hex() for number in range(1000)]  # three parts
    if name == "a.parquet":
        pq.write_table(pa.table({"text": texts}), site.folder / name, row_group_size=100)
    elif name == "a.warc":
        head = "WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 10000\r\n\r\n"
        (site.folder / name).write_text("".join(f"{head}{text}\r\n\r\n" for text in texts))
    else:
        write_shard(site.folder / name, texts)
    assert run(f"{site.url}/{name}", tmp_path / "out", [], workers=3).kept.docs == 1000
    assert site.bytes_sent(name) == (site.folder / name).stat().st_size


def api_calls(hub):
    return sum(path.startswith("/api/") for _, path, _ in hub.requests)


@pytest.mark.heavy
def test_a_second_input_on_the_hub_leaves_the_first_its_listing(hub, tmp_path):
    write_shard(hub.folder / "test/a.jsonl", prose(3, 5))
    stages = [exact_dedup(against=["hf://datasets/me/corpus/test"])]
    funnel = run("hf://datasets/me/corpus/data", tmp_path / "out", stages, workers=2)
    assert (funnel.kept.docs, funnel.dropped.docs) == (24 * 5, 5)
    assert sum(f"/tree/{hub.commit}/data" in path for _, path, _ in hub.requests) == 3  # its pages

    sources = [f"hf://datasets/me/corpus/data/{number}" for number in range(2)]
    assert sum(file.docs for file in pack(sources, tmp_path / "packed", workers=2).files["train"]) == 25 * 5


@pytest.mark.heavy
def test_the_files_in_a_list_cost_one_listing_for_each_folder(hub, tmp_path):
    names = sorted(str(path.relative_to(hub.folder)) for path in hub.folder.rglob("*.jsonl"))
    (tmp_path / "all.paths").write_text("\n".join(names))
    assert len(find_inputs(tmp_path / "all.paths", base_url="hf://datasets/me/corpus").shards) == 25
    assert api_calls(hub) == 1 + 2 * 3  # the commit; a file's missing listing, and its folder's two pages


@pytest.mark.parametrize("status", [405, 501])
def test_a_server_need_not_answer_head(site, tmp_path, status):
    write_shard(site.folder / "a.jsonl", prose(0, 5))
    site.mishap = lambda method, path, headers: status if method == "HEAD" else None
    assert run(f"{site.url}/a.jsonl", tmp_path / "out", [], workers=1).kept.docs == 5
    with pytest.raises(UsageError, match="does not exist"):
        find_inputs(f"{site.url}/b.jsonl")
