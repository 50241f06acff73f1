import contextlib
import functools
import itertools
import json
import multiprocessing
import os
import pickle
import random
import re
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from clusters import ON_LOOPBACK, RayCluster, kill_tree
from shardrun import JobFailed, UsageError, run
from shardrun.api import Finding, Rule, ScoringStep, option
from shardrun.output.folder import OutputFolder
from shardrun.plan.inputs import find_inputs
from shardrun.stages import length_filter, minhash_dedup
from shardrun.storage import lease, locate, storage_for
from shardrun.storage.remote import export_access
from stores import KEY, SECRET, Bucket, s3_server
from support import SHARDRUN, cli, counts, output_bytes, prose, recipe_file, wait_until, write_shard

STAGES = [length_filter(min_chars=60)]
pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def port():
    with s3_server() as port:
        yield port


@pytest.fixture
def bucket(port, monkeypatch):
    with Bucket(port) as bucket:
        yield bucket.use(monkeypatch)


def corpus(folder, count=3):
    for number in range(count):
        write_shard(folder / f"part {number % 2}/{number}+é.jsonl.zst", prose(number, 40))
    return folder


def leftovers(temp):
    return [path for root in temp.glob("shardrun-*") for path in root.iterdir()]


def test_a_run_gives_the_local_bytes_and_every_command_works_on_it(bucket, tmp_path, temp):
    source, out = corpus(tmp_path / "in"), f"{bucket.url}/out"
    write_shard(source / "big.jsonl", prose(9, 1500, words=1000))  # two parts, in two lanes
    expected = run(source, tmp_path / "local", STAGES)
    funnel = run(bucket.upload(source), out + "/", STAGES, workers=2)
    assert bucket.contents("out/data/") == output_bytes(tmp_path / "local")
    assert counts(funnel.to_dict())["stages"][0]["rules"] == counts(expected.to_dict())["stages"][0]["rules"]
    assert not bucket.contents("out/.shardrun/scratch") and not bucket.contents("out/.shardrun/lock")

    assert json.loads(cli("report", out, "--format", "json").stdout)["kept"]["docs"] == expected.kept.docs
    assert "State:     complete" in cli("status", out).stdout
    assert len(cli("inspect", out, "--all", "--format", "jsonl").stdout.splitlines()) == expected.dropped.docs
    answer = cli("whatif", out, "--without", "length_filter", "--all", "--format", "json").stdout
    assert json.loads(answer)["kept_after"] == expected.read.docs
    bucket.put("out/data/big.jsonl.zst", b"corrupt")
    assert "big.jsonl.zst is damaged" in cli("verify", out, status=1).stdout
    bucket.mishap = lambda method, path, headers: None if method in ("GET", "HEAD") else 403
    assert "The folder is read-only" in cli("verify", out, status=1).stdout
    bucket.mishap = lambda *request: None
    assert not leftovers(temp)

    run(f"{bucket.url}/in", out, STAGES)
    assert bucket.contents("out/data/") == output_bytes(tmp_path / "local")


def test_scores_in_a_bucket_are_used_again_there_and_elsewhere(bucket, tmp_path, temp):
    class length(ScoringStep):
        min_chars: int = 60
        may_score: bool = option(True, shapes_output=False)
        rules = (Rule("short", "Short.", "chars", min="min_chars"),)

        def compute_scores(self, texts):
            assert self.may_score
            return list(map(len, texts))

        def measure(self, doc):
            return Finding({"chars": self.scores([doc.text])[0]})

    source, out, known = corpus(tmp_path / "in"), f"{bucket.url}/out", [length(100, may_score=False)]
    run(source, tmp_path / "fresh", [length(100)])
    run(source, out, [length()], workers=2)
    assert len(bucket.contents("out/.shardrun/scores/")) == 1
    run(source, out, known, overwrite=True, workers=2)
    run(source, tmp_path / "local", known, reuse=out)
    assert (
        bucket.contents("out/data/") == output_bytes(tmp_path / "local") == output_bytes(tmp_path / "fresh")
    )
    assert not leftovers(temp)


def test_a_killed_run_shows_nothing_partial_and_the_next_starts_at_once(bucket, tmp_path, temp):
    source, out = corpus(tmp_path / "in", 6), f"{bucket.url}/out"
    recipe = recipe_file(tmp_path, "length_filter")
    run(source, tmp_path / "local", recipe=recipe)
    expected, writes = output_bytes(tmp_path / "local"), itertools.count()
    reached, killed = threading.Event(), threading.Event()

    def stall(method, path, headers):
        if method == "PUT" and "/out/data/" in path and next(writes) >= 2 and not killed.is_set():
            reached.set()
            killed.wait()
            return 500

    bucket.mishap = stall
    arguments = ["run", bucket.upload(source), "-o", out, "--recipe", str(recipe), "--workers", "1"]
    first = subprocess.Popen([*SHARDRUN, *arguments])
    try:
        assert reached.wait(60)
        assert OutputFolder(out).is_running
        with pytest.raises(UsageError, match="Another shardrun is running"):
            run(f"{bucket.url}/in", out, recipe=recipe)
    finally:
        kill_tree(first)
        killed.set()
    visible = bucket.contents("out/data/")
    assert len(visible) == 2 and visible.items() <= expected.items()
    assert bucket.contents("out/.shardrun/lock") and list(temp.rglob("*.draft"))
    wait_until(lambda: not OutputFolder(out).is_running, 5)

    said = cli(*arguments).stderr
    assert "2 of 6 shards were already done" in said and "Waiting" not in said
    assert bucket.contents("out/data/") == expected
    assert not leftovers(temp)


def test_shards_past_the_first_thousand_keys_are_found(bucket, tmp_path):
    source = corpus(tmp_path / "in")
    write_shard(source / "a.jsonl", prose(7, 10))
    run(source, tmp_path / "local", STAGES)
    for number in range(1001):
        bucket.put(f"in/logs/{number}.log", b"")
    bucket.put("in/part 0/", b"")  # a console's marker of a folder
    bucket.put("in/../outside.jsonl", b"{}")
    run(bucket.upload(source), tmp_path / "out", STAGES)
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "local")
    assert any("continuation-token" in path for _, path, _ in bucket.requests)
    storage_for(bucket.url).remove_tree(f"{bucket.url}/in")
    assert not bucket.contents("in/")


def test_globs_and_single_files_give_the_local_keys_and_listings_are_fresh(bucket, tmp_path):
    source = corpus(tmp_path / "in", 4)
    url = bucket.upload(source)
    for tail in ("", "/*", "/part 1", "/*/[01]*.zst", "/**/3*", "/part ?", "/part 0/0+é.jsonl.zst"):
        remote, local = (find_inputs(f"{root}{tail}").shards for root in (url, source))
        assert [shard.key for shard in remote] == [shard.key for shard in local]
    bucket.put("in/new.jsonl", b"")
    assert "new" in [shard.key for shard in find_inputs(url).shards]
    assert storage_for(url).open(f"{url}/new.jsonl").read() == b""
    with pytest.raises(UsageError, match="does not exist"):
        find_inputs(f"{url}/part")


def test_cut_connections_and_busy_answers_cost_nothing(bucket, tmp_path):
    write_shard(tmp_path / "in/a.jsonl", prose(1, 1000, words=600))
    run(tmp_path / "in", tmp_path / "local", STAGES)
    reads, writes, cut = itertools.count(), itertools.count(), []

    def mishap(method, path, headers):
        if method == "GET" and path.endswith("/in/a.jsonl") and next(reads) in (1, 2, 3):
            cut.append(headers["Range"].partition("-")[0])
            return "cut"
        return 503 if method == "PUT" and "/data/" in path and next(writes) < 3 else None

    bucket.mishap = mishap
    run(bucket.upload(tmp_path / "in"), f"{bucket.url}/out", STAGES, workers=1)
    assert bucket.contents("out/data/") == output_bytes(tmp_path / "local")
    starts = [int(start.removeprefix("bytes=")) for start in cut]
    assert len(starts) == 3 and 0 < starts[0] < starts[1] < starts[2]
    assert bucket.bytes_sent("/in/a.jsonl") == (tmp_path / "in/a.jsonl").stat().st_size


def test_a_stream_reads_anywhere_but_only_one_version(bucket):
    draw = random.Random(0)
    bucket.put("file", content := draw.randbytes(3 << 20))
    with storage_for(bucket.url).open(f"{bucket.url}/file") as file:
        for _ in range(10):
            start, length = draw.randrange(len(content) + 9), draw.randrange(1 << 20)
            file.seek(start)
            assert file.read(length) == content[start : start + length]
        bucket.put("file", content[::-1])
        file.seek(0)
        with pytest.raises(OSError, match="changed while it was being read"):
            file.read()


def test_a_big_file_goes_up_in_parts_and_can_be_moved(bucket, monkeypatch):
    for name in ("multipart_threshold", "multipart_chunksize"):
        monkeypatch.setattr(f"shardrun.storage.remote.s3._TRANSFER.{name}", 5 << 20)
    folder, content = OutputFolder(f"{bucket.url}/out"), random.Random(0).randbytes(11 << 20)
    folder.write(f"{folder.data}/a[1]", content)
    assert any("partNumber=3" in path for _, path, _ in bucket.requests)
    stamp = folder.storage.move(f"{folder.data}/a[1]", f"{folder.data}/b")
    assert folder.listing() == {"b": stamp} and folder.read(f"{folder.data}/b") == content


def test_receipts_are_fetched_together(bucket, tmp_path):
    run(corpus(tmp_path / "in", 5), f"{bucket.url}/out", [], workers=1)
    together, reads = threading.Barrier(4, timeout=20), itertools.count()

    def gather(method, path, headers):
        if "/receipts/" in path and 1 <= next(reads) <= 4:
            together.wait()

    bucket.mishap = gather
    assert len(list(OutputFolder(f"{bucket.url}/out").receipts())) == 5
    assert not together.broken


@pytest.mark.parametrize("on_sigint", [signal.default_int_handler, signal.SIG_IGN])
def test_another_machines_lease_holds_while_it_is_renewed(bucket, monkeypatch, capfd, request, on_sigint):
    for number, handler in ((signal.SIGINT, on_sigint), (signal.SIGTERM, signal.default_int_handler)):
        request.addfinalizer(functools.partial(signal.signal, number, signal.signal(number, handler)))
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.2)
    folder = OutputFolder(f"{bucket.url}/out")
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "elsewhere")
        (theirs := contextlib.ExitStack()).enter_context(folder.locked())
    with theirs:
        last_words = bucket.contents("out/.shardrun/")["lock"]
        with pytest.raises(UsageError, match="Another shardrun"), folder.locked():
            pass
    bucket.put("out/.shardrun/lock", last_words)
    assert folder.is_running
    monkeypatch.setattr(lease, "LEASE_SECONDS", 2)
    with pytest.raises(KeyboardInterrupt), folder.locked():
        assert b"elsewhere" not in bucket.contents("out/.shardrun/")["lock"]
        with lease._renewing:
            bucket.put("out/.shardrun/lock", last_words)
        wait_until(lambda: False, 20)
    assert "A run on elsewhere took over" in capfd.readouterr().err
    assert bucket.contents("out/.shardrun/")["lock"] == last_words


@pytest.mark.parametrize("where", ["environment", "profile", "url"])
def test_credentials_reach_the_store_and_nothing_else(bucket, tmp_path, monkeypatch, capfd, where):
    bucket.upload(corpus(tmp_path / "in", 2))
    root = bucket.url.replace("://", f"://{KEY}:{SECRET}@") if where == "url" else bucket.url
    if where != "environment":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    if where == "profile":
        (tmp_path / "aws").write_text(f"[work]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n")
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
        monkeypatch.setenv("AWS_PROFILE", "work")
    # The refusal quotes the request's Authorization header, as some stores' do.
    bucket.mishap = lambda method, path, headers: 403 if "/in/part%201/" in path else None
    with pytest.raises(JobFailed, match="1 of 2 shards") as failed:
        run(f"{root}/in", f"{root}/out", STAGES, workers=1)
    assert all(KEY in headers["Authorization"] for *_, headers in bucket.requests)
    everything = repr([failed.value, capfd.readouterr(), bucket.contents("out/")])
    assert "AWS4-HMAC" in everything and KEY not in everything and SECRET not in everything


def test_dedup_on_ray_with_credentials_only_in_the_url(bucket, tmp_path, temp, monkeypatch):
    source, recipe = corpus(tmp_path / "in"), recipe_file(tmp_path, "minhash_dedup")
    write_shard(source / "z.jsonl", prose(0, 40))
    assert run(source, tmp_path / "local", recipe=recipe).dropped.docs >= 40
    bucket.upload(source)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    root = bucket.url.replace("://", f"://{KEY}:{SECRET}@")
    with RayCluster() as cluster:
        cluster.start_node("head")
        options = ["--recipe", recipe, "--backend", "ray", "--address", cluster.address]
        cli("run", f"{root}/in", "-o", f"{root}/out", *options, env=os.environ | ON_LOOPBACK | cluster.token)
        logs = b"".join(path.read_bytes() for path in Path(cluster.folder).rglob("*") if path.is_file())
    assert b"NodeActor" in logs and SECRET.encode() not in logs
    assert bucket.contents("out/data/") == output_bytes(tmp_path / "local")
    assert not leftovers(temp) and not bucket.contents("out/.shardrun/scratch")


def test_the_nodes_get_the_profile_and_each_urls_options(bucket, tmp_path, monkeypatch):
    url = bucket.upload(corpus(tmp_path / "in", 1))
    (tmp_path / "aws").write_text(f"[work]\naws_access_key_id={KEY}\naws_secret_access_key={SECRET}\n")
    node = os.environ | {"AWS_ACCESS_KEY_ID": "THE-NODES-OWN"}
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_PROFILE", "work")
    (shard,) = find_inputs(f"{url}?region=far-away").shards
    code = """if True:
        import pickle, sys
        from shardrun.storage.remote import import_access, remote_storage
        import_access(pickle.load(sys.stdin.buffer))
        assert remote_storage(sys.argv[1]).stamp(sys.argv[1])"""
    bucket.requests.clear()
    subprocess.run(
        [sys.executable, "-c", code, shard.path], input=pickle.dumps(export_access()), env=node, check=True
    )
    assert re.search(f"{KEY}/.*/far-away/", bucket.requests[0][2]["Authorization"])


@pytest.mark.parametrize("how", ["options", "variable"])
def test_a_public_input_goes_to_a_private_out(bucket, port, tmp_path, monkeypatch, how):
    run(source := corpus(tmp_path / "in"), tmp_path / "local", STAGES)
    bucket.mishap = lambda method, path, headers: None if "Authorization" in headers else 403
    with Bucket(port) as public:
        public.client.put_bucket_acl(Bucket=public.name, ACL="public-read")
        url, out = public.upload(source, ACL="public-read"), f"{bucket.url}/out"
        url += f"?endpoint={public.endpoint}" + "&anonymous=true" * (how == "options")
        monkeypatch.setenv("FSSPEC_S3_ANON", str(how == "variable"))
        run(url, out, STAGES, workers=2)
        assert cli("inspect", out, env=os.environ | {"SHARDRUN_URLS": url}).stdout.count("too_short") > 1
    assert bucket.contents("out/data/") == output_bytes(tmp_path / "local")
    assert not any("Authorization" in headers for *_, headers in public.requests)
    assert not any(public.name in path for _, path, _ in bucket.requests)


def test_options_hold_only_below_their_url(bucket):
    public = storage_for(locate(f"{bucket.url}/public/*.gz?anonymous=true"))
    assert storage_for(f"{bucket.url}/public/a/b.gz") is public
    assert not storage_for(f"{bucket.url}/publication").url.options


def test_a_public_bucket_needs_no_search_for_credentials(bucket, monkeypatch):
    bucket.put("a", b"public", ACL="public-read")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("FSSPEC_S3_ANON", "true")
    monkeypatch.setattr("botocore.credentials.CredentialResolver.load_credentials", pytest.fail)
    assert storage_for(bucket.url).open(f"{bucket.url}/a").read() == b"public"


def test_an_object_named_in_full_needs_no_listing(bucket, tmp_path):
    run(write_shard(tmp_path / "in/a.jsonl", prose(0, 40)), tmp_path / "local", STAGES)
    bucket.mishap = lambda method, path, headers: 403 if "list-type" in path else None
    run(f"{bucket.upload(tmp_path / 'in')}/a.jsonl", tmp_path / "out", STAGES)
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "local")


def test_an_empty_page_is_not_the_end_of_a_listing(bucket):
    def pages(method, path, headers):
        more = "<IsTruncated>true</IsTruncated><NextContinuationToken>on</NextContinuationToken>"
        last = '<Contents><Key>in/a.jsonl</Key><Size>5</Size><ETag>"e"</ETag></Contents>'
        page = f"<ListBucketResult>{last if 'token=on' in path else more}</ListBucketResult>"
        return (200, {}, page.encode()) if "list-type" in path else None

    bucket.mishap = pages
    assert [shard.stamp for shard in find_inputs(f"{bucket.url}/in").shards] == [(5, "e")]


@pytest.mark.parametrize("refused", [None, "versions", "versionId"])
def test_a_versioned_bucket_keeps_no_scratch(bucket, tmp_path, capfd, refused):
    bucket.client.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": "Enabled"})

    def strict(method, path, headers):
        if "?delete" in path and "Content-MD5" not in headers:
            return 400
        return 403 if refused and f"?{refused}" in path else None

    bucket.mishap = strict
    run(corpus(tmp_path / "in"), f"{bucket.url}/out", [minhash_dedup()], workers=1)
    assert any(method == "PUT" and "/scratch/" in path for method, path, _ in bucket.requests)
    assert not bucket.contents("out/.shardrun/scratch")
    left = bucket.client.list_object_versions(Bucket=bucket.name, Prefix="out/.shardrun/scratch")
    assert bool(left.keys() & {"Versions", "DeleteMarkers"}) == bool(refused)
    assert ("old versions remain" in capfd.readouterr().err) == bool(refused)


@pytest.mark.parametrize("quirk", ["bare tags", "no conditions"])
def test_a_lease_is_taken_over_and_renewed_in_other_stores(bucket, monkeypatch, quirk):
    def refuse(method, path, headers):
        if quirk == "bare tags":
            return 412 if '"' in headers.get("If-Match", "") else None
        return 501 if "If-Match" in headers or "If-None-Match" in headers else None

    bucket.mishap = refuse
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
    bucket.put("out/.shardrun/lock", b'{"host": "dead"}')
    with OutputFolder(f"{bucket.url}/out").locked():
        wait_until(lambda: json.loads(bucket.contents("out/.shardrun/")["lock"])["renewals"] > 1, 20)


def test_forked_processes_share_no_connection(bucket):
    contents = {f"{bucket.url}/{number}": random.Random(number).randbytes(300_000) for number in range(4)}
    for path, content in contents.items():
        bucket.put(path.rpartition("/")[2], content)
    storage, context = storage_for(bucket.url), multiprocessing.get_context("fork")

    def read(path):
        assert all(storage.open(path).read() == contents[path] for _ in range(10))

    list(storage.map(read, contents))  # which leaves connections open
    children = [context.Process(target=read, args=(path,), daemon=True) for path in contents]
    for child in children:
        child.start()
    list(storage.map(read, contents))
    wait_until(lambda: all(child.exitcode == 0 for child in children), 30)
    assert len(bucket.requests) == 3 * 4 * 10 * 2  # none had to be repeated


def test_mistakes_get_one_clear_message(bucket, tmp_path, monkeypatch):
    source = corpus(tmp_path / "in", 1)
    assert (
        "NoSuchBucket" in cli("run", source, "-o", "s3://no-such/out", "--recipe", "basic", status=2).stderr
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(PermissionError, match="Set AWS_ACCESS_KEY_ID"):
        find_inputs(f"{bucket.url}/in")


def test_a_small_shard_costs_five_requests_and_the_folder_is_listed_twice(bucket, tmp_path):
    url = bucket.upload(corpus(tmp_path / "in"))
    run(url, f"{bucket.url}/out", [length_filter(min_chars=400)], workers=1)
    asked = [f"{method} {path}" for method, path, _ in bucket.requests]
    assert sum(bool(re.search(r"/(in|out/data|receipts|ledgers)/\w", one)) for one in asked) == 5 * 3
    assert sum("prefix=out%2Fdata" in one for one in asked) == 2
