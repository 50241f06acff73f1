"""Where credentials go, when a stranger has written the names, the lists or the server's answers."""

import json
from unittest import mock
from urllib.parse import quote

import pytest
import requests

import shardrun
from shardrun import UsageError
from shardrun.cli.main import command_parser
from shardrun.plan.inputs import find_inputs
from stores import Hub, Site
from support import write_shard

LINE = b'{"text": "some text"}\n'


@pytest.fixture
def other(tmp_path):
    """A server that must get no request."""
    with Site(tmp_path) as server:
        yield server
    assert not server.requests


def manifest(part):
    return json.dumps({"sources": [{"source_id": "a", "status": "ok", "parts": [part]}]}).encode()


def test_an_objects_name_is_never_taken_for_options(gcs, other):
    names = ["page?id=3.jsonl", f"a?endpoint={other.url}/.jsonl".replace("/", "%2F"), "b?token=1.jsonl"]
    for name in names:
        gcs.put(f"in/{name}", LINE)
    gcs.put(f"in/c?endpoint={quote(other.url, safe='')}/.shardrun/job.json", b"{}")
    gcs.put("all.paths", "\n".join(f"in/{name}" for name in names).encode())
    gcs.put("manifest.json", manifest(f"in/{names[1]}"))
    for given, count in (("in", 3), ("all.paths", 3), ("manifest.json", 1)):
        assert len(list(shardrun.read(f"gs://bucket/{given}"))) == count


def test_a_remote_manifest_leads_nowhere_else(gcs, other, tmp_path):
    local = write_shard(tmp_path / "private.jsonl", ["private text"])
    for part in (str(local), f"{other.url}/private.jsonl", "gs://other/a.jsonl", "../a", "%2e%2e/a"):
        gcs.put("manifest.json", manifest(part))
        with pytest.raises(UsageError, match="isn't below gs://bucket"):
            find_inputs("gs://bucket/manifest.json")


def test_a_downloaded_list_or_manifest_cannot_choose_an_endpoint(gcs, other, tmp_path):
    url = f"gs://bucket/a.jsonl?endpoint={other.url}"
    for name, content in (("manifest.json", manifest(url)), ("a.paths", url.encode())):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UsageError, match="SHARDRUN_URLS"):
            find_inputs(tmp_path / name)


def test_a_public_bucket_needs_no_search_for_googles_credentials(gcs, monkeypatch):
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    search = mock.Mock(return_value=mock.Mock(token="made-up-token"))
    monkeypatch.setattr("shardrun.storage.remote.gcs._credentials", search)
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    gcs.put("in/a.jsonl", LINE)
    assert list(shardrun.read(f"gs://bucket/in?endpoint={gcs.url}")) and not search.called
    gcs.mishap = lambda method, path, headers: None if headers["Authorization"] else 401
    assert list(shardrun.read(f"gs://bucket/in?endpoint={gcs.url}")) and search.called


@pytest.mark.parametrize(
    "host", ["169.254.169.254", "2852039166", "metadata.google.internal.", "[fd00:ec2::254]"]
)
def test_a_redirect_to_a_metadata_address_is_refused(monkeypatch, host):
    asked = []

    def send(adapter, request, **options):  # in place of the network
        asked.append(request.url)
        response = requests.Response()
        response.status_code, response.url, response.request = 302, request.url, request
        response.headers["Location"] = f"http://{host}/latest"
        return response

    monkeypatch.setattr("requests.adapters.HTTPAdapter.send", send)
    with pytest.raises(OSError, match="metadata address"):
        find_inputs("http://127.0.0.1/a.jsonl")
    assert asked == ["http://127.0.0.1/a.jsonl"]


def test_a_password_does_not_follow_a_redirect_or_come_back_in_a_message(tmp_path):
    write_shard(tmp_path / "a.jsonl", ["some text"])
    with Site(tmp_path) as first, Site(tmp_path) as second:
        url = first.url.replace("://", "://me:hush@") + "/a.jsonl"
        first.mishap = lambda *request: (302, {"Location": f"{second.url}/a.jsonl?sig=hush"}, b"")
        assert list(shardrun.read(url))
        assert not any(headers["Authorization"] for *_, headers in second.requests)
        sent = first.requests[0][2]["Authorization"]
        second.mishap = lambda method, path, _: (
            (403, {"Content-Type": "application/json"}, json.dumps([path, sent]).encode())
            if method == "GET"
            else None
        )
        with pytest.raises(PermissionError, match=r"a.jsonl\?\*\*\*.*Basic \*\*\*") as refused:
            list(shardrun.read(url))
    assert "hush" not in str(refused.value) and sent not in str(refused.value)


def test_the_hubs_token_does_not_follow_a_listing_to_another_host(other, tmp_path, monkeypatch):
    for number in range(12):
        write_shard(tmp_path / f"repo/{number}.jsonl", ["some text"])
    with Hub(tmp_path / "repo") as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", "hf_made_up_token")
        hub.url = other.url  # for the link to the next page
        assert len(find_inputs("hf://datasets/me/corpus").shards) == 12


def test_a_misplaced_url_is_quoted_without_its_login(capsys):
    words = ["status", "out", "s3://key:hush@bucket/more"]
    with pytest.raises(SystemExit):
        command_parser(words).parse_args(words)
    assert "s3://bucket/more" in capsys.readouterr().err


def test_pack_takes_a_login_and_keeps_it_out_of_its_output(gcs, tmp_path, capfd):
    gcs.put("in/a.jsonl", LINE)
    shardrun.pack("gs://me:made-up-token@bucket/in", "gs://me:made-up-token@bucket/out", workers=1)
    assert gcs.contents("out/train/")
    assert "made-up-token" not in repr([gcs.contents("out/"), capfd.readouterr()])


def test_an_inputs_login_serves_an_out_in_the_same_bucket(gcs):
    gcs.put("in/a.jsonl", LINE)
    gcs.mishap = lambda method, path, headers: None if headers["Authorization"] else 401
    assert shardrun.run("gs://me:made-up-token@bucket/in", "gs://bucket/out", [], workers=1).kept.docs == 1
