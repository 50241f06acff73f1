"""The listing that the lock's holder remembers must be what the store would answer, whenever it is used."""

import argparse
from concurrent.futures import ThreadPoolExecutor

import pytest

from shardrun import pack, run
from shardrun.cli import verify
from shardrun.stages import length_filter, minhash_dedup
from shardrun.storage.remote.store import RemoteStorage
from support import output_bytes, prose, write_shard

pytestmark = pytest.mark.heavy


@pytest.fixture
def checked(gcs, monkeypatch):
    """The paths that were answered from a listing. Each answer is checked against the store."""
    paths = []

    def checking(method):
        def check(storage, path, *arguments, **options):
            if (files := storage._remembered(path)) is not None:
                live = {f"gs://bucket/{name}": version for name, version in gcs.live.copy().items()}
                listed = {name: stamp.version for name, stamp in files.copy().items()}
                stale = (name for name, _ in live.items() ^ listed.items())
                assert not [name for name in stale if f"{name}/".startswith(f"{path}/")]
                paths.append(path)
            return method(storage, path, *arguments, **options)

        return check

    for name in ("stamp", "walk", "open"):
        monkeypatch.setattr(RemoteStorage, name, checking(getattr(RemoteStorage, name)))
    return paths


@pytest.mark.parametrize(
    ("stage", "output_format"), [(length_filter, "jsonl.zst"), (minhash_dedup, "parquet")]
)
def test_a_folder_in_a_bucket_keeps_step_with_a_local_one(gcs, checked, tmp_path, stage, output_format):
    source, local, out = tmp_path / "in", tmp_path / "out", "gs://bucket/out"
    stages = [stage()]

    def run_both(**options):
        for name in gcs.contents("in/").keys() - {path.name for path in source.iterdir()}:
            del gcs.live[f"in/{name}"]
        for path in source.iterdir():
            if gcs.contents("in/").get(path.name) != path.read_bytes():
                gcs.put(f"in/{path.name}", path.read_bytes())
        options |= {"output_format": output_format, "workers": 2}
        expected = run(source, local, stages, **options)
        assert run("gs://bucket/in", out, stages, **options).kept == expected.kept
        assert gcs.contents("out/data/") == output_bytes(local)

    for number in range(1, 4):
        write_shard(source / f"{number}.jsonl", prose(number, 20))
    run_both()
    write_shard(source / "0.jsonl", [*prose(1, 5), {"text": "new " * 30, "extra": 1}])
    run_both()
    (source / "2.jsonl").rename(source / "9.jsonl")
    run_both()
    write_shard(source / "3.jsonl", prose(3, 25))
    run_both()
    (source / "1.jsonl").unlink()
    run_both()
    run_both(prune=True)
    gcs.put(f"out/data/3.{output_format}", b"corrupt")
    assert verify.main(argparse.Namespace(out=out)) == 1
    run_both()
    assert verify.main(argparse.Namespace(out=out)) == 0
    run_both(overwrite=True, keep_fields=["id"])
    for seed in (1, 1, 2):
        options = {"seed": seed, "overwrite": True, "workers": 2}
        expected = pack(local, tmp_path / "packed", **options)
        assert pack(out, "gs://bucket/packed", **options).files == expected.files
    assert checked


def test_two_jobs_in_one_process_share_a_bucket(gcs, tmp_path):
    for number in range(6):
        shard = write_shard(tmp_path / f"in/{number}.jsonl", prose(number % 4, 20))
        gcs.put(f"in/{shard.name}", shard.read_bytes())
    run(tmp_path / "in", tmp_path / "out", [minhash_dedup()])
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: run("gs://bucket/in", f"gs://bucket/{name}", [minhash_dedup()]), "ab"))
    assert gcs.contents("a/data/") == gcs.contents("b/data/") == output_bytes(tmp_path / "out")
