"""The model server, with real processes. "cpu:0" is run as a GPU is: by a new program, in padded batches."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from clusters import is_alive
from model_support import LABELS, TEXTS, WORDS, save_decoder, save_model
from shardrun import JobFailed, UsageError, per_document, run
from shardrun.api.models import loading
from shardrun.api.models.client import ModelServer, model_server
from shardrun.api.models.messages import Model
from shardrun.stages import transformer_classifier
from shardrun.stages.models.hub_model import HubModel
from support import SHARDRUN, cli, kept_records, output_bytes, wait_until, write_shard

pytestmark = pytest.mark.heavy

SEQUENCES, TOKENS = "AutoModelForSequenceClassification", "AutoModelForTokenClassification"
SERVER = "shardrun.api.models.server"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), LABELS)


@pytest.fixture
def own_server():
    """This process's server, stopped before and after the test. The tests that share one come first."""
    model_server().stop()
    yield model_server()
    model_server().stop()


def classifier(folder, **options):
    return transformer_classifier(folder, keep_labels="news", drop=False, name="q", **options)


def shards(folder, count, documents):
    for number in range(count):
        rng = random.Random(number)
        texts = [" ".join(rng.choices(WORDS, k=rng.randint(1, 62))) for _ in range(documents)]
        write_shard(folder / f"{number}.jsonl", texts)
    return folder


def recipe(folder, model, more=""):
    table = f'use = "transformer_classifier"\nmodel = "{model}"\nkeep_labels = "news"\ndrop = false\n{more}'
    (folder / "r.toml").write_text(f"[[stage]]\n{table}")
    return folder / "r.toml"


def server_below(pid):
    for child in psutil.Process(pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if SERVER in child.cmdline():
                return child
    return None


def busy_runner_below(pid):
    """A runner that is at work on a batch."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for runner in server.children() if (server := server_below(pid)) else ():
            if runner.status() == psutil.STATUS_RUNNING and runner.cpu_times().user > 0.1:
                return runner
    return None


def logits_of(hub_model, texts):
    return hub_model.logits([hub_model.windows(text)[0] for text in texts])


def test_the_cpu_gives_the_bits_of_one_thread_and_one_window(model):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    module = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    torch.set_num_threads(1)
    with torch.inference_mode():
        expected = [module(**tokenizer(text, return_tensors="pt")).logits.numpy().tobytes() for text in TEXTS]
    assert [row.tobytes() for row in logits_of(HubModel(str(model), SEQUENCES, ("cpu",)), TEXTS)] == expected


@pytest.mark.parametrize("name", ["dslim/bert-base-NER", "decoder"])
def test_windows_are_those_of_the_models_own_tokenizer(name, tmp_path):
    import transformers

    name, kind = (str(save_decoder(tmp_path)), SEQUENCES) if name == "decoder" else (name, TOKENS)
    hub_model = HubModel(name, kind, window_tokens=12, overlap=2)
    text = "Zoë's café [SEP] a bad cab <|endoftext|> 東京 " * 5
    expected = transformers.AutoTokenizer.from_pretrained(hub_model.folder)(
        text, truncation=True, max_length=12, stride=2, return_overflowing_tokens=True
    ).encodings
    assert len(expected) > 3
    assert [(one.ids, one.offsets, one.word_ids) for one in hub_model.windows(text)] == [
        (one.ids, one.offsets, one.word_ids) for one in expected
    ]


@pytest.mark.parametrize("kind", ["classifier", "tagger", "decoder", "decoder with -1", "decoder with eos"])
def test_one_padded_pass_gives_what_a_pass_for_each_window_does(kind, tmp_path):
    if kind.startswith("decoder"):
        save_decoder(tmp_path, pad_token_id={"decoder": None, "decoder with -1": -1}.get(kind, 0))
        rows = [[1, 2, 3, 4, 5], [0, 3, 0], [2, 1], [0], [2]]  # they end in each of the first three ids
    else:
        save_model(tmp_path, LABELS, f"BertFor{'Token' if kind == 'tagger' else 'Sequence'}Classification")
        rows = [[2, *range(5, 5 + length), 3] for length in (40, 17, 17, 0)]
    windows = [np.array([row, [0] * len(row)], np.int32).tobytes() for row in rows]
    served = Model(kind, str(tmp_path), "", TOKENS if kind == "tagger" else SEQUENCES)
    padded, passes = loading.LoadedModel(served, "cpu:0"), []
    padded.module.register_forward_hook(lambda *_: passes.append(1))
    for found, expected in zip(
        padded.logits(windows), loading.LoadedModel(served, "cpu").logits(windows), strict=True
    ):
        assert np.frombuffer(found, np.float32) == pytest.approx(
            np.frombuffer(expected, np.float32), abs=1e-4
        )
    assert passes == [1]


def test_an_output_that_is_not_a_number_is_an_error(tmp_path):
    with pytest.raises(UsageError, match="not a number"):
        classifier(save_model(tmp_path, LABELS, layer_norm_eps=-1e9)).scores(["w1"])


def test_a_model_that_is_saved_again_is_loaded_again(tmp_path):
    before = classifier(save_model(tmp_path, LABELS)).scores(TEXTS)
    assert classifier(save_model(tmp_path, LABELS, num_hidden_layers=1)).scores(TEXTS) != before


def test_a_window_that_always_fails_fails_its_own_shard_with_the_cause(tmp_path):
    folder = save_model(tmp_path / "model", LABELS)
    settings = json.loads((folder / "tokenizer.json").read_text())
    settings["model"]["vocab"]["beyond"] = 55  # an id that has no embedding
    (folder / "tokenizer.json").write_text(json.dumps(settings))
    write_shard(shards(tmp_path / "in", 2, 50) / "bad.jsonl", ["w1", "w2 beyond", "w3"])
    with pytest.raises(JobFailed) as failed:
        run(tmp_path / "in", tmp_path / "out", [classifier(folder)], workers=2)
    (failure,) = failed.value.funnel.failures
    assert failure.shard.startswith("bad") and "failed on cpu: index out of range" in failure.message
    assert len(kept_records(tmp_path / "out")) == 100


def test_each_device_has_one_runner_and_the_type_that_was_asked_for(model):
    exact = classifier(model, devices="cpu").scores(TEXTS)
    before = len(server_below(os.getpid()).children())
    rough = classifier(model, devices=["cpu:0", "cpu:1"], dtype="bfloat16").scores(TEXTS)
    assert len(server_below(os.getpid()).children()) == before + 2
    assert rough == pytest.approx(exact, abs=0.05) and rough != pytest.approx(exact, abs=1e-4)


def test_the_devices_follow_from_the_option_and_the_gpus(monkeypatch):
    import torch

    def devices(gpus, *wanted):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        return loading.find_devices(Model("m", "", "", SEQUENCES, wanted))

    assert devices(0) == devices(2, "cpu") == ["cpu"]
    assert devices(2) == devices(2, "cuda") == devices(4, "cuda:0", "cuda:1") == ["cuda:0", "cuda:1"]
    for gpus, wanted, found in [(0, "cuda", "no GPU"), (1, "cuda:1", "cuda:0")]:
        with pytest.raises(UsageError, match=f"on {wanted}: torch finds {found}"):
            devices(gpus, wanted)


def test_a_runner_that_runs_out_of_memory_is_restarted_with_smaller_batches(tmp_path, own_server, capfd):
    stage = classifier(
        save_model(tmp_path, LABELS, intermediate_size=8192, num_hidden_layers=1), devices="cpu:0"
    )
    (expected,) = stage.scores([text := " ".join(WORDS + WORDS)])
    server = server_below(os.getpid())
    (runner,) = server.children()
    # 512 windows need 2 GB. The next runner inherits the server's limit.
    for process in (server, runner):
        process.rlimit(psutil.RLIMIT_AS, (runner.memory_info().vms + (400 << 20),) * 2)
    assert stage.scores([f"{text} {number}" for number in range(512)]) == pytest.approx(
        [expected] * 512, abs=1e-4
    )
    assert "ran out of memory. Restarting it with batches of up to 16,384 tokens." in capfd.readouterr().err
    assert not is_alive(runner)


def test_a_job_survives_kills_and_a_long_wait_with_no_document_blamed(model, tmp_path, own_server, capfd):
    source = shards(tmp_path / "in", 4, 250)
    run(source, tmp_path / "calm", [classifier(model)], workers=1)

    def harm():
        wait_until(lambda: busy_runner_below(os.getpid())).kill()
        wait_until(lambda: busy_runner_below(os.getpid())).suspend()
        time.sleep(3)
        server_below(os.getpid()).kill()

    (thread := threading.Thread(target=harm)).start()
    funnel = run(source, tmp_path / "out", [classifier(model, batch_size=1)], workers=3, doc_timeout=1)
    thread.join()
    assert (funnel.rejected.docs, output_bytes(tmp_path / "out")) == (0, output_bytes(tmp_path / "calm"))
    told = capfd.readouterr().err
    assert "its process died (Killed). Restarting it" in told and "The model server died (Killed)" in told
    assert "worker" not in told
    assert not server_below(os.getpid())


def test_a_stage_called_alone_restarts_its_server_and_outlives_the_thread_that_started_it(model, own_server):
    stage, scores = classifier(model), []
    (thread := threading.Thread(target=lambda: scores.append(stage.scores(TEXTS)))).start()
    thread.join()
    first = server_below(os.getpid())
    assert stage.scores(TEXTS) == scores[0] and is_alive(first)
    first.kill()
    assert stage.scores(TEXTS) == scores[0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_the_coordinator_and_none_has_an_address(model, tmp_path, stop):
    arguments = ["run", shards(tmp_path / "in", 2, 20_000), "-o", tmp_path / "out"]
    with subprocess.Popen([*SHARDRUN, *arguments, "--recipe", recipe(tmp_path, model)]) as job:
        wait_until(lambda: busy_runner_below(job.pid))
        family = psutil.Process(job.pid).children(recursive=True)
        sockets = [one for process in family for one in process.net_connections("all")]
        job.send_signal(stop)
    assert sockets and not any(one.laddr or one.raddr for one in sockets)
    wait_until(lambda: not any(map(is_alive, family)), 5 if stop == signal.SIGKILL else 0)


def test_a_model_that_cannot_be_loaded_is_refused_before_any_work(model, tmp_path):
    source, cut = shards(tmp_path / "in", 1, 5), save_model(tmp_path / "cut", LABELS)
    os.truncate(cut / "model.safetensors", 5000)
    told = cli("run", source, "-o", tmp_path / "out", "--recipe", recipe(tmp_path, cut), status=2).stderr
    assert f"Can't load the model {cut}" in told and len(told.splitlines()) == 1
    assert not (tmp_path / "out").exists()
    absent = recipe(tmp_path, model, 'devices = "cuda:99"')
    told = cli("run", source, "-o", tmp_path / "out", "--recipe", absent, status=2).stderr
    assert "on cuda:99: torch finds" in told and "Traceback" not in told


def test_no_server_is_started_if_every_score_is_known(model, tmp_path, own_server, monkeypatch):
    source = shards(tmp_path / "in", 2, 10)
    run(source, tmp_path / "first", [classifier(model)])
    monkeypatch.setattr(ModelServer, "_start", lambda _: pytest.fail("a server was started"))
    run(source, tmp_path / "second", [classifier(model, threshold=0.1)], reuse=[tmp_path / "first"])
    assert output_bytes(tmp_path / "second") == output_bytes(tmp_path / "first")


def test_a_parent_that_has_used_torch_and_the_stage_can_run_a_job(model, tmp_path):
    script = """
import sys, shardrun, torch
from shardrun.stages import transformer_classifier
torch.set_num_threads(3)
(torch.ones(999, 999) @ torch.ones(999, 999)).sum()  # OpenMP's threads, like CUDA, are lost in a fork
stage = transformer_classifier(sys.argv[1], keep_labels="news", drop=False)
stage.scores(["w1"])
funnel = shardrun.run(sys.argv[2], sys.argv[3], [stage, lambda docs: stage(docs)], workers=2)
print(funnel.kept.docs, torch.get_num_threads())
"""
    arguments = model, shards(tmp_path / "in", 3, 10), tmp_path / "out"
    assert subprocess.check_output([sys.executable, "-c", script, *arguments], timeout=300) == b"30 3\n"


def test_four_workers_hold_one_copy_of_a_bert_sized_model(model, tmp_path, own_server, monkeypatch):
    monkeypatch.setattr("shardrun.backends.local.usable_cores", lambda: 4)
    sizes = {
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
    }
    # Stored as float16, so that the weights in use are not the file's pages, which anyone would share.
    big = save_model(tmp_path / "big", LABELS, dtype="float16", **sizes)
    one_copy = 2 * (big / "model.safetensors").stat().st_size

    def memory_with(folder):
        """The PSS of the server, its runners and the workers, once each worker has had its scores."""
        (reached := tmp_path / f"{folder.name}-reached").mkdir()

        @per_document
        def gate(docs):
            for doc in docs:
                (reached / str(os.getpid())).touch()
                wait_until((tmp_path / f"{folder.name}-open").exists, 300)
                yield doc

        arguments = shards(tmp_path / "in", 4, 4), tmp_path / f"{folder.name}-out", [classifier(folder), gate]
        (job := threading.Thread(target=run, args=arguments, kwargs={"workers": 4})).start()
        wait_until(lambda: len(os.listdir(reached)) == 4, 300)
        server = server_below(os.getpid())
        runners, workers = server.children(), [psutil.Process(int(pid)) for pid in os.listdir(reached)]
        memory = sum(process.memory_full_info().pss for process in (server, *runners, *workers))
        seconds = [sum(runner.cpu_times()[:2]) for runner in runners]
        (tmp_path / f"{folder.name}-open").touch()
        job.join()
        return memory, seconds

    (without, _), (memory, seconds) = memory_with(model), memory_with(big)
    assert 0.8 < (memory - without) / one_copy < 1.5
    assert len(seconds) == 4 and min(seconds) > 0.05  # every core had work
