import ipaddress
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from clusters import ON_LOOPBACK, RayCluster, free_port, is_alive, kill_tree
from model_support import LABELS, TEXTS, save_model
from shardrun import UsageError, run
from shardrun.api import Step
from shardrun.backends.ray import messages, node_checks
from shardrun.job import Job, Settings
from shardrun.output.fingerprint import fingerprint
from shardrun.output.folder import OutputFolder
from shardrun.recipe.chain import NamedStage
from support import SHARDRUN, cli, counts, output_bytes, prose, recipe_file, report, wait_until, write_shard

heavy = pytest.mark.heavy

# It notes the nodes that it runs on, and holds a node up while there is a file that says so.
GATE = """
    import os, pathlib, time
    from shardrun import per_document

    @per_document
    def gate(docs):
        here, node = pathlib.Path(os.environ.get("GATES", "/nowhere")), os.environ.get("NODE", "local")
        for doc in docs:
            if here.exists():
                (here / f"{node}.reached").touch()
            while (here / f"{node}.closed").exists():
                time.sleep(0.05)
            yield doc
"""


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    for name, value in ON_LOOPBACK.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    return tmp_path_factory.mktemp("gates")


@pytest.fixture(scope="module")
def cluster(gates):
    with RayCluster() as cluster:
        cluster.start_node("head", GATES=str(gates))
        yield cluster


def with_near_duplicates(folder):
    originals = [record["text"] + " end" * 30 for record in prose(0, 60, words=300)]
    for number in range(8):
        draw = random.Random(number)
        copies = [f"{text} {draw.random()}" for text in draw.sample(originals, 20)]
        write_shard(folder / f"{number}.jsonl.zst", [*copies, *prose(number + 1, 20, words=200)])
    return folder


@heavy
def test_nodes_die_and_join_and_the_bytes_are_the_local_ones(cluster, gates, tmp_path):
    source = with_near_duplicates(tmp_path / "in")
    recipe = recipe_file(tmp_path, "mine.py:gate", "minhash_dedup", "length_filter", code=GATE)
    expected = run(source, tmp_path / "local", recipe=recipe)
    assert expected.stages[1].docs_out < expected.stages[1].docs_in - 50

    second = cluster.start_node("second", GATES=str(gates))
    for node in ("head", "second"):
        (gates / f"{node}.closed").touch()
    arguments = ["run", source, "-o", tmp_path / "out", "--recipe", recipe, "--backend", "ray"]
    job = subprocess.Popen(
        [*SHARDRUN, *arguments, "--doc-timeout", "600"],
        env={**os.environ, **cluster.token, "RAY_ADDRESS": cluster.address},
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        wait_until(lambda: (gates / "second.reached").exists() and (gates / "head.reached").exists(), 120)
        kill_tree(second)
        third = cluster.start_node("third", GATES=str(gates))
        wait_until((gates / "third.reached").exists, 120)
        (gates / "head.closed").unlink()
        said = job.communicate(timeout=180)[1]
    finally:
        kill_tree(job)
    kill_tree(third)
    assert job.returncode == 0, said
    assert "was lost while running 1 task" in said and "set aside" not in said
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "local")
    assert counts(report(tmp_path / "out")) == counts(report(tmp_path / "local"))


@heavy
def test_a_job_with_a_model_reserves_gpus_and_uses_only_their_nodes(tmp_path):
    code = """
        import os
        from shardrun import per_document

        @per_document
        def where(docs):
            print("on", os.environ.get("NODE"), "with", os.environ.get("CUDA_VISIBLE_DEVICES"))
            yield from docs
    """
    recipe = recipe_file(tmp_path, "mine.py:where", "transformer_classifier", code=code)
    model = save_model(tmp_path / "model", LABELS)
    recipe.write_text(f'{recipe.read_text()}model = "{model}"\nkeep_labels = "news"\ndrop = false\n')
    for number in range(4):
        write_shard(tmp_path / f"in/{number}.jsonl", TEXTS[number::4])
    run(tmp_path / "in", tmp_path / "local", recipe=recipe, set=["transformer_classifier.devices=cpu"])

    with RayCluster() as cluster:
        # Ray takes the second node's word that it has GPUs. Torch finds none of that name, and uses the CPU.
        cluster.start_node("head")
        cluster.start_node(
            "second", RAY_OVERRIDE_RESOURCES='{"GPU": 2}', CUDA_VISIBLE_DEVICES="GPU-x,GPU-y,GPU-z"
        )
        arguments = [
            "run",
            tmp_path / "in",
            "--recipe",
            recipe,
            "--backend",
            "ray",
            "--address",
            cluster.address,
        ]
        said = cli(*arguments, "-o", tmp_path / "out", env=os.environ | cluster.token).stdout
        left = [process.cmdline() for process in psutil.Process(cluster.nodes["second"].pid).children(True)]
        arguments += ["-o", tmp_path / "refused", "--set", "transformer_classifier.devices=cuda"]
        refusal = cli(*arguments, env=os.environ | cluster.token, status=2).stderr
    places = {line for line in said.splitlines() if line.startswith("on ")}
    assert places in ({"on second with GPU-x,GPU-y"}, {"on second with GPU-y,GPU-x"})
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "local")
    assert not any("shardrun.api.models.server" in command for command in left)
    assert "(127.0.0.1, " in refusal and "torch finds no GPU" in refusal


@heavy
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize(
    ("source", "out", "prelude", "problem"),
    [
        ("/proc/self/fd/99/in", "out", "", "can't see the input /"),
        ("in", "/proc/self/fd/99/out", "", "can't see the output folder /proc/self/fd/99/out"),
        ("in", "out", "shardrun.version.__version__ = '0.0.1'", ", and not 0.0.1"),
    ],
)
def test_an_unusable_node_is_named_before_any_work(cluster, tmp_path, source, out, prelude, problem):
    write_shard(tmp_path / "in/a.jsonl", ["text"])
    # Only the coordinator has descriptor 99, so only it can see what lies below that.
    script = f"""
import os, sys, shardrun.version
os.dup2(os.open(".", os.O_RDONLY), 99)
{prelude}
from shardrun.cli.main import main
sys.exit(main())
"""
    arguments = ["run", source, "-o", out, "--recipe", recipe_file(tmp_path), "--backend", "ray"]
    command = [sys.executable, "-c", script, *arguments, "--address", cluster.address]
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | cluster.token, capture_output=True, text=True
    )
    assert result.returncode == 2, result.stderr
    assert "(127.0.0.1, " in result.stderr and problem in result.stderr and "Traceback" not in result.stderr
    assert not output_bytes(tmp_path / "out")


def test_a_node_with_another_library_or_list_is_unusable(tmp_path):
    (words := tmp_path / "words.txt").write_text("spam")

    class listed(Step):
        def prepare(self):
            return [words]

    job = Job((NamedStage("listed", listed()),), Settings(), str(tmp_path))
    folder, files = OutputFolder(tmp_path), node_checks.file_digests(fingerprint(job.chain, job.settings))
    folder.write(node_checks.probe_path(folder), b"token")
    init = messages.Init(b"", job.out, "token", [], {"tqdm": "0"}, files, ({}, {}), "", 1)
    node_checks.check_versions(init)
    node_checks.check_files(init, job)
    with pytest.raises(node_checks.UnusableNode, match=r"has zstandard .*, and not 0"):
        node_checks.check_versions(init._replace(versions={"zstandard": "0"}))
    words.write_text("eggs")
    with pytest.raises(node_checks.UnusableNode, match="other content in listed's list or model files"):
        node_checks.check_files(init, job)


@heavy
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_local_cluster_stays_on_loopback_and_leaves_no_orphan(tmp_path, monkeypatch, number):
    for name in ON_LOOPBACK:
        monkeypatch.delenv(name)
    (tmp_path / "local.closed").touch()
    recipe, out = recipe_file(tmp_path, "mine.py:gate", code=GATE), tmp_path / "out"
    arguments = ["run", write_shard(tmp_path / "a.jsonl", ["text"]), "-o", out, "--recipe", recipe]
    command = [*SHARDRUN, *arguments, "--backend", "ray", "--workers", "1"]
    job = subprocess.Popen(command, env={**os.environ, "GATES": str(tmp_path)})
    try:
        wait_until((tmp_path / "local.reached").exists, 120)
        family = [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]
        words = [word for member in filter(is_alive, family) for word in member.cmdline()]
        assert not any(word.endswith("dashboard/dashboard.py") for word in words)
        sockets = [socket for member in filter(is_alive, family) for socket in member.net_connections()]
        hosts = {
            end.ip.removeprefix("::ffff:")
            for socket in sockets
            for end in (socket.laddr, socket.raddr)
            if end
        }
        assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts)
        (folder,) = {word.partition("=")[2] for word in words if word.startswith("--temp_dir=")}
        job.send_signal(number)
        assert job.wait(60) == (130 if number == signal.SIGTERM else -number)
        wait_until(lambda: not any(map(is_alive, family)), 20)
    finally:
        kill_tree(job)
    assert not Path(folder).exists()
    (tmp_path / "local.closed").unlink()
    cli(*arguments)
    assert report(out)["kept"]["docs"] == 1


@heavy
@pytest.mark.parametrize("address", ["127.0.0.1:{}", "nonsense", "ray://127.0.0.1:{}"])
def test_an_address_with_no_cluster_is_refused(tmp_path, address):
    shard, address = write_shard(tmp_path / "a.jsonl", ["text"]), address.format(free_port())
    with pytest.raises(UsageError, match=r"Can't join|on a node of the cluster"):
        run(shard, tmp_path / "out", [], backend="ray", address=address)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(UsageError, match="'ray' extra"):
        run(write_shard(tmp_path / "a.jsonl", ["text"]), tmp_path / "out", [], backend="ray")
