"""The parts of remote storage that need no server."""

import argparse
import contextlib
import errno
import io
import random
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun import UsageError, run
from shardrun.cli import verify
from shardrun.output.folder import OutputFolder
from shardrun.storage import lease, locate, storage_for, workspace
from shardrun.storage.remote import retry, stream
from shardrun.storage.urls import parse_url, without_credentials
from support import write_shard


@pytest.mark.parametrize(
    ("scheme", "module", "extra"),
    [("s3", "boto3", "s3"), ("gs", "google.auth", "gcs"), ("hf", "huggingface_hub", "hub")],
)
def test_a_missing_package_is_named(monkeypatch, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"shardrun.storage.remote.{extra}", raising=False)
    with pytest.raises(UsageError, match=f"'{extra}' extra"):
        storage_for(f"{scheme}://never-seen/in")


@pytest.mark.parametrize(
    "url",
    [
        "s3://SECRET@b/x",
        "s3://b/x?X-Amz-Signature=SECRET",
        "s3://key:SECRET",
        "s3:/a:SECRET@b/x",
        "s3://",
        "s3://b/x?password=SECRET",
        "https://SECRET@127.0.0.1/x",
        "https://127.0.0.1/x?sv=1&sig=SECRET",
        "https://me:SECRET/more@127.0.0.1/x",
        "ftp://a:SECRET@b/x",
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError) as refused:
        locate(url)
    assert "SECRET" not in str(refused.value).replace("KEY:SECRET@", "")


def test_credentials_come_off_a_url():
    url = parse_url("S3A://key:a/b%2Bc@bucket/me@home/")
    assert (str(url), url.login) == ("s3://bucket/me@home", ("key", "a/b+c"))
    assert str(parse_url("hf://datasets/a/b@main/x")) == "hf://datasets/a/b@main/x"
    assert without_credentials("see s3://key:a/b@bucket/x, s3://b/a:b@c") == "see s3://bucket/x, s3://b/a:b@c"
    assert without_credentials("no file 's3:/key:a/b@bucket/x'") == "no file 's3:/bucket/x'"


def test_a_web_url_has_a_port_and_a_query_where_a_bucket_has_options():
    assert parse_url("http://127.0.0.1:80/a@b?x=1") == ("http", "127.0.0.1:80/a@b?x=1", None, {})
    assert parse_url("https://me:hush@host/a") == ("https", "host/a", ("me", "hush"), {})
    assert without_credentials("https://me:hush@host/a http://h:80/a@b") == "https://host/a http://h:80/a@b"
    url = parse_url("s3://b/part-?.gz?endpoint=http://127.0.0.1:9&profile=p")
    assert (str(url), url.options) == ("s3://b/part-?.gz", {"endpoint": "http://127.0.0.1:9", "profile": "p"})


@given(
    st.lists(st.tuples(st.none() | st.integers(0, 700), st.integers(0, 300))),
    st.sampled_from([0, 4]),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_a_stream_is_its_object_whatever_is_cut(moves, first_range, has_ranges, draw):
    content = random.Random(0).randbytes(600)

    def get(byte_range):
        body, headers = content, {"content-length": "600"}
        if byte_range and has_ranges:
            first, last = (int(end or 599) for end in byte_range.removeprefix("bytes=").split("-"))
            body, headers = (
                content[first : last + 1],
                {"content-range": f"bytes {first}-{min(last, 599)}/600"},
            )
        return stream.Response(
            io.BytesIO(body[: draw.choice([None, draw.randrange(len(body))])]), headers, "1"
        )

    def persist(request):
        while True:
            with contextlib.suppress(ConnectionError):
                return request()

    with mock.patch.object(stream, "RANGE_BYTES", 16):
        file, plain = (
            io.BufferedReader(stream.ObjectStream(get, persist, first_range), 8),
            io.BytesIO(content),
        )
        for position, length in moves:
            if position is not None:
                assert file.seek(position) == plain.seek(position)
            assert file.read(length) == plain.read(length)
        assert file.read() == plain.read()


def test_only_passing_errors_are_retried(pauses):
    errors = [ValueError("no good"), TimeoutError(), ConnectionResetError()]

    def request():
        raise errors.pop()

    with pytest.raises(OSError, match="s3://b/x: no good"):
        retry.persist(request, "s3://b/x", True, 60, secrets=())
    assert len(pauses) == 2
    errors += [TimeoutError()] * 50
    with pytest.raises(OSError, match="TimeoutError"):
        retry.persist(request, "s3://b/x", True, 1800, secrets=())
    assert 60 <= sum(pauses) < 80


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOLCK])
def test_a_disk_without_flock_is_locked_by_a_lease(tmp_path, monkeypatch, number):
    monkeypatch.setattr("fcntl.flock", mock.Mock(side_effect=OSError(number, "no flock here")))
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    source, folder = write_shard(tmp_path / "a.jsonl", ["some text"]), OutputFolder(tmp_path / "out")
    with folder.locked():
        assert folder.is_running
        last_words = (tmp_path / "out/.shardrun/lock.lease").read_bytes()
        with pytest.raises(UsageError, match="Another shardrun"):
            run(source, folder.root, [])
    assert not folder.is_running
    (tmp_path / "out/.shardrun/lock.lease").write_bytes(last_words)  # as a killed run leaves it
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    assert run(source, folder.root, []).kept.docs == 1
    with pytest.raises(UsageError, match="Set TMPDIR"):
        workspace.enter("s3://bucket/out/scratch")


def test_a_workspace_is_private_keeps_caches_for_a_resume_and_is_swept():
    scratch = "s3://bucket/out/scratch"
    folder = workspace.enter(scratch)
    assert folder.parent.stat().st_mode & 0o777 == 0o700
    write_shard(folder / "stages/answers.jsonl", ["paid for"])
    (folder / "a.draft").touch()
    code = f"from {workspace.__name__} import *; enter({scratch!r}); leave({scratch!r}, finished=True)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert (folder / "a.draft").exists()  # since this process is still there
    workspace.leave(scratch, finished=False)
    assert workspace.enter(scratch) == folder and [path.name for path in folder.iterdir()] == ["stages"]
    workspace.leave(scratch, finished=True)
    assert not folder.exists()
    folder.parent.chmod(0o755)
    with pytest.raises(UsageError, match="only you can open"):
        workspace.enter(scratch)


@pytest.mark.parametrize("number", [errno.EROFS, errno.EACCES])
def test_verify_reads_a_read_only_folder(tmp_path, monkeypatch, capsys, number):
    run(write_shard(tmp_path / "a.jsonl", ["some text"]), out := tmp_path / "out", [])
    # Root may write anywhere, so the refusal has to be made up.
    monkeypatch.setattr("shardrun.storage.local.file_lock", mock.Mock(side_effect=OSError(number, "no")))
    assert verify.main(argparse.Namespace(out=out)) == 0
    (out / "data/a.jsonl.zst").write_bytes(b"corrupt")
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    assert verify.main(argparse.Namespace(out=out)) == 1
    assert "1 damaged. The folder is read-only" in capsys.readouterr().out
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before
