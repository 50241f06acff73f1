import json
import os

import pytest

from shardrun import UsageError, run
from shardrun.output.folder import OutputFolder
from shardrun.plan.inputs import find_inputs
from shardrun.stages import minhash_dedup
from shardrun.storage import lease
from support import cli, output_bytes, prose, wait_until, write_shard

pytestmark = pytest.mark.heavy


def test_forked_workers_read_and_write_and_leave_no_version_of_scratch(gcs, tmp_path):
    for number in range(7):
        name = f"part {number % 2}/{number}+é.jsonl"
        path = write_shard(tmp_path / "in" / name, prose(number % 6, 40 if number else 300, 400))
        gcs.put(f"in/{name}", path.read_bytes())
    run(tmp_path / "in", tmp_path / "local", [minhash_dedup()])
    assert find_inputs("gs://bucket/in/*/0*").shards[0].stamp.version == gcs.live["in/part 0/0+é.jsonl"]
    run("gs://bucket/in", "gs://bucket/out", [minhash_dedup()], workers=2)
    assert gcs.contents("out/data/") == output_bytes(tmp_path / "local")
    assert any("scratch" in path for method, path, _ in gcs.requests if method == "POST")
    assert not [name for name, _ in gcs.versions if "/scratch/" in name]

    gcs.put("out/data/part 1/1+é.jsonl.zst", b"corrupt")
    assert "1+é.jsonl.zst is damaged" in cli("verify", "gs://bucket/out", status=1).stdout
    run("gs://bucket/in", "gs://bucket/out", [minhash_dedup()], workers=2)
    assert gcs.contents("out/data/") == output_bytes(tmp_path / "local")


def test_a_lease_is_taken_over_and_renewed(gcs, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.1)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
    gcs.put("out/.shardrun/lock", b'{"host": "dead"}')
    with OutputFolder("gs://bucket/out").locked():
        wait_until(lambda: json.loads(gcs.contents("out/.shardrun/")["lock"])["renewals"] > 1, 20)
        with pytest.raises(UsageError, match="Another"), OutputFolder("gs://bucket/out").locked():
            pass
    assert not gcs.contents("out/")


def test_a_token_is_fetched_once_and_sent_only_where_it_is_needed(gcs, tmp_path, monkeypatch):
    (tmp_path / "key").write_text(json.dumps(gcs.service_account()))
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    gcs.put("in/a.jsonl", b'{"text": "some text"}\n')
    urls = [f"gs://bucket/in?anonymous=true&endpoint={gcs.url}", "-o", f"gs://bucket/out?endpoint={gcs.url}"]
    cli(
        "run",
        *urls,
        "--recipe",
        "basic",
        env=os.environ | {"GOOGLE_APPLICATION_CREDENTIALS": f"{tmp_path}/key"},
    )
    sent = {("out" in path, headers["Authorization"]) for _, path, headers in gcs.requests}
    assert sent == {(False, None), (True, "Bearer made-up-access-token")}
    assert [path for _, path, _ in gcs.requests].count("/token") == 1
