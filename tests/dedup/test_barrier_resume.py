"""A job with barriers comes to the same end, whatever changed or broke on the way."""

import itertools
import os
import signal

import pytest

from copies import Calls, clean, ledger, outcome, records, write_corpus
from shardrun import Doc, JobFailed, per_document
from shardrun.coordinator.dispatch import Dispatcher
from shardrun.dedup.segment import SignatureSink
from shardrun.dedup.task import HashTask
from shardrun.output.folder import OutputFolder
from shardrun.output.verify import verify
from shardrun.stages import exact_dedup, length_filter, line_dedup, minhash_dedup, substring_dedup
from support import assert_adds_up, kept_records, report, write_shard

STAGES = [minhash_dedup(), line_dedup()]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def texts(out):
    return [record["text"] for record in kept_records(out)]


def stamps(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.iterdir()}


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    clean(write_corpus(folder / "in"), folder / "out", STAGES)
    return outcome(folder / "out")


def spoil(path):
    path.write_text("not JSON\nnor this\n" + (path.parent / "f.jsonl").read_text().splitlines()[0])


HISTORIES = {
    "added first": lambda source: (source / "b.jsonl").unlink(),
    "added last": lambda source: (source / "f.jsonl").unlink(),
    "changed": lambda source: write_shard(source / "b.jsonl", [*records("other"), *records("b")]),
    "renamed": lambda source: (source / "f.jsonl").rename(source / "a.jsonl"),
    "pruned": lambda source: write_shard(source / "a.jsonl", records("other")),
    "mended": lambda source: spoil(source / "b.jsonl"),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_any_history_of_the_inputs_ends_as_a_clean_run(tmp_path, expected, name):
    source, out = write_corpus(tmp_path / "in"), tmp_path / "out"
    HISTORIES[name](source)
    try:
        clean(source, out, STAGES)
    except JobFailed as failed:
        assert (name, failed.funnel.shards.done) == ("mended", 2)
        assert "b" not in {detail["survivor_shard"] for *_, detail in ledger(out) if detail}
    (source / "a.jsonl").unlink(missing_ok=True)
    clean(write_corpus(source), out, STAGES, prune=name == "pruned")
    assert outcome(out) == expected
    folder = OutputFolder(out)
    assert verify(folder)[1:] == ({}, [])
    needed = {path for receipt in folder.receipts() for path in folder.hash_paths(receipt.lineage)}
    assert {
        str(path) for path in (out / ".shardrun/hashes").iterdir() if path.suffix != ".features"
    } == needed


def test_only_what_must_be_is_done_again(tmp_path):
    source, out, calls = tmp_path / "in", tmp_path / "out", Calls(tmp_path / "calls")
    for key, shard in {"b": "xy", "c": "z", "d": "y"}.items():
        write_shard(source / f"{key}.jsonl", shard)
    stages = [calls.stage, exact_dedup]
    clean(source, out, stages)
    data, hashes = stamps(out / "data"), stamps(out / ".shardrun/hashes")
    calls.take()

    clean(source, out, stages)
    assert (calls.take(), stamps(out / "data"), stamps(out / ".shardrun/hashes")) == ([], data, hashes)
    write_shard(source / "e.jsonl", "xq")
    clean(source, out, stages)
    assert calls.take() == ["e", "e"]
    write_shard(source / "a.jsonl", "y")  # b loses a document, and d's only names another survivor
    clean(source, out, stages)
    assert calls.take() == ["a", "b", "b", "d"]
    assert [name for name in data if stamps(out / "data")[name] != data[name]] == ["b.jsonl.zst"]
    signed = {name: stamp for name, stamp in hashes.items() if name.endswith(".signatures")}
    assert signed.items() <= stamps(out / ".shardrun/hashes").items()


@pytest.mark.parametrize("hashes", ["intact", "damaged", "gone"])
def test_a_shard_whose_input_has_gone_is_frozen_and_what_it_kept_wins(tmp_path, hashes):
    source, out = tmp_path / "in", tmp_path / "out"
    stages = [exact_dedup(field="url"), length_filter(min_chars=2)]
    write_shard(source / "m.jsonl", [{"url": "1", "text": "m1"}])
    pages = [{"url": "1", "text": "z1"}, {"url": "2", "text": "z2"}, {"url": "3", "text": "z"}]
    gone = write_shard(source / "z.jsonl", pages)
    clean(source, out, stages)
    gone.unlink()
    before = outcome(out)
    clean(source, out, stages)
    assert outcome(out) == before
    for path in (out / ".shardrun/hashes").iterdir():
        {"intact": id, "damaged": flip_a_byte, "gone": os.remove}[hashes](path)
    write_shard(source / "a.jsonl", [{"url": url, "text": f"a{url}"} for url in "123"])
    assert clean(source, out, stages).complete
    assert texts(out) == ["a1", "a3", "z2"]


def test_a_line_that_a_frozen_shard_lost_is_not_lost_everywhere(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    write_shard(source / "m.jsonl", ["shared\nm"])
    gone = write_shard(source / "z.jsonl", ["shared\nz"])
    clean(source, out, [line_dedup])
    gone.unlink()
    write_shard(source / "n.jsonl", ["shared\nz\nn"])
    clean(source, out, [line_dedup])
    assert texts(out) == ["shared\nm", "n", "z"]


def test_a_stage_that_answers_differently_has_its_shard_signed_again(tmp_path):
    answer = tmp_path / "answer"

    def ask(docs):
        for doc in docs:
            yield Doc(doc.id, doc.source_id, doc.text.replace("?", open(str(answer)).read()))  # noqa: SIM115

    source, out = tmp_path / "in", tmp_path / "out"
    write_shard(source / "b.jsonl", "?y")
    answer.write_text("x")
    clean(source, out, [ask, exact_dedup])
    write_shard(source / "a.jsonl", "x")
    answer.write_text("y")
    clean(source, out, [ask, exact_dedup])
    assert texts(out) == ["x", "y"]


# Crashes and damage. Workers are forked, so they have the patches too.

STEPS = {
    "sign": (minhash_dedup, "sign"),
    "signatures": (SignatureSink, "commit"),
    **dict.fromkeys(
        ["match", "link", "write_features", "verify", "collect", "count_lost"], (HashTask, "run")
    ),
    "judge": (line_dedup, "judge"),
    "commit": (OutputFolder, "save_receipt"),
}


def test_a_worker_may_be_killed_in_every_phase(tmp_path, monkeypatch, expected, capfd):
    def killed_once(name, work):
        def patched(*args):
            result = work(*args)
            is_due = not isinstance(args[0], HashTask) or args[0].work.__name__ == name
            if is_due and not (tmp_path / name).exists():
                (tmp_path / name).touch()
                die()
            return result

        return patched

    for name, (owner, method) in STEPS.items():
        monkeypatch.setattr(owner, method, killed_once(name, getattr(owner, method)))
    clean(write_corpus(tmp_path / "in"), tmp_path / "out", STAGES)
    assert all((tmp_path / name).exists() for name in STEPS)
    assert "A worker died" in capfd.readouterr().err
    assert outcome(tmp_path / "out") == expected


def killed_after(results, source, out, stages=STAGES):
    """Run the job in a process that is killed once it has had some tasks' results. Whether it was."""
    if not (pid := os.fork()):
        settle, count = Dispatcher._settle, itertools.count(1)
        Dispatcher._settle = lambda *args: die() if next(count) == results else settle(*args)
        try:
            clean(source, out, stages)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


@pytest.mark.parametrize("damage", [None, flip_a_byte, os.remove, lambda path: os.truncate(path, 5)])
@pytest.mark.parametrize("results", [2, 4, 5, 7, 9, 11, 14, 17])  # in each phase
def test_a_job_may_be_killed_in_every_phase_and_its_files_damaged(tmp_path, expected, results, damage):
    source, out = write_corpus(tmp_path / "in"), tmp_path / "out"
    assert killed_after(results, source, out)
    assert not report(out)["complete"]
    files = [path for name in ("scratch", "hashes") for path in (out / ".shardrun" / name).rglob("*")]
    for path in filter(os.path.isfile, files if damage else ()):
        damage(path)
    clean(source, out, STAGES)
    assert outcome(out) == expected


def test_a_job_with_passages_and_preferences_may_be_killed_again_and_again(tmp_path):
    stages = [
        length_filter(min_chars=226),
        minhash_dedup(prefer="id", record_cluster_size=True),
        substring_dedup(min_words=8),
    ]
    source, out = write_corpus(tmp_path / "in"), tmp_path / "out"
    clean(source, tmp_path / "undisturbed", stages)
    kills = next(
        count for count in itertools.count() if not killed_after(4 + count // 2, source, out, stages)
    )
    assert kills > 3
    assert outcome(out) == outcome(tmp_path / "undisturbed")


def test_a_job_with_stale_output_is_never_called_complete(tmp_path, expected):
    source, out = write_corpus(tmp_path / "in", "abdf"), tmp_path / "out"
    clean(source, out, STAGES)
    (source / "a.jsonl").unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dispatcher, "run", lambda *args: signal.default_int_handler(signal.SIGINT, None))
        with pytest.raises(KeyboardInterrupt):
            clean(source, out, STAGES, prune=True)
    assert (report(out)["complete"], len(os.listdir(out / "data"))) == (False, 3)
    clean(source, out, STAGES)
    assert outcome(out) == expected


def test_verify_finds_damaged_hashes(tmp_path, expected):
    source, out = write_corpus(tmp_path / "in"), tmp_path / "out"
    clean(source, out, STAGES)
    flip_a_byte(min((out / ".shardrun/hashes").glob("*.signatures")))
    assert len(verify(OutputFolder(out))[1]) == 1
    clean(write_corpus(source, "a"), out, STAGES)
    (source / "a.jsonl").unlink()
    clean(source, out, STAGES, prune=True)
    assert (outcome(out), verify(OutputFolder(out))[1]) == (expected, {})


class allergic(exact_dedup):
    def sign(self, doc):
        return die() if doc.text == "in sign" else super().sign(doc)

    def judge(self, doc, verdict):
        return die() if doc.text == "in judge" else super().judge(doc, verdict)


@pytest.mark.parametrize("kind", [per_document, lambda stage: stage])
def test_a_document_that_kills_in_any_phase_is_set_aside(tmp_path, kind):
    def dies_on(text):
        return kind(lambda docs: (die() if doc.text == text else doc for doc in docs))

    poison = ["before", "in sign", "in judge", "after"]
    source = write_shard(tmp_path / "a.jsonl", [*"xy", *poison, *"xzpq"])
    funnel = clean(source, tmp_path / "out", [dies_on("before"), allergic, dies_on("after")])
    assert (funnel.read.docs, funnel.rejected.reasons) == (10, {"killed_worker": 4})
    assert texts(tmp_path / "out") == list("xyzpq")
    assert_adds_up(report(tmp_path / "out"))
