"""Users' functions in a job: how their documents are counted, and how often they and the models start."""

import copy
import itertools
import os
import pickle
import random
import subprocess
import sys
import threading
from dataclasses import asdict, replace

import pytest

from shardrun import Doc, JobFailed, per_document, read, run
from shardrun.api import Finding, Step, analysis_slot
from shardrun.stages import gopher_repetition
from support import assert_adds_up, counts, kept_records, output_bytes, prose, report, write_shard

KINDS = pytest.mark.parametrize("kind", [per_document, lambda stage: stage], ids=["per_document", "stateful"])


@pytest.fixture
def tiny(monkeypatch):
    """Many parts and batches from little data. The workers are forked, so they see it too."""
    monkeypatch.setattr("shardrun.formats.readers.jsonl.PART_BYTES", 3000)
    monkeypatch.setattr("shardrun.coordinator.schedule.PART_BYTES", 3000)
    monkeypatch.setattr("shardrun.worker.source.BATCH_DOCS", 5)
    monkeypatch.setattr("shardrun.worker.functions._MOST_UNSETTLED_CHARS", 60_000)


REBUILDERS = {
    "id and meta": lambda doc: Doc(doc.id, doc.source_id, doc.text.upper(), doc.meta),
    "id": lambda doc: Doc(doc.id, doc.source_id, doc.text.upper()),
    "a copy of meta": lambda doc: Doc(doc.id, doc.source_id, doc.text.upper(), dict(doc.meta)),
}


@KINDS
@pytest.mark.parametrize("name", REBUILDERS)
def test_documents_that_are_built_anew_in_batches_are_the_same_documents(tmp_path, tiny, kind, name):
    def in_batches(docs):
        while batch := list(itertools.islice(docs, 4)):
            yield from [REBUILDERS[name](doc) for doc in batch if doc.meta["n"] % 7]

    records = [{"id": f"twice {n // 2}", "page": {"body": f"text {n}"}, "n": n} for n in range(300)]
    shard = write_shard(tmp_path / "a.jsonl", records)
    funnel = run(shard, tmp_path / "out", [kind(in_batches)], text_key="page.body", workers=2)
    assert (funnel.added.docs, funnel.dropped.docs) == (0, 43)
    assert kept_records(tmp_path / "out") == [
        record | {"page": {"body": f"TEXT {record['n']}"}} for record in records if record["n"] % 7
    ]


@KINDS
def test_a_wholly_new_document_has_its_text_under_the_jobs_key(tmp_path, kind):
    stage = kind(lambda docs: (Doc("new", "mine", f"about {doc.text}", {"n": 1}) for doc in docs))
    funnel = run(
        write_shard(tmp_path / "a.jsonl", [{"body": "x"}]), tmp_path / "out", [stage], text_key="body"
    )
    assert (funnel.added.docs, funnel.dropped.docs) == (1, 1)
    assert kept_records(tmp_path / "out") == [{"n": 1, "id": "new", "body": "about x"}]


COPIERS = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda doc: pickle.loads(pickle.dumps(doc)),  # as a pool of processes does
    "asdict": lambda doc: replace(doc, text=asdict(doc)["text"]),
}


@KINDS
@pytest.mark.parametrize("name", COPIERS)
def test_a_copy_of_a_document_is_the_same_document(tmp_path, tiny, kind, name):
    def copies(docs):
        while batch := list(itertools.islice(docs, 4)):
            yield from map(COPIERS[name], batch)

    records = [record | {"id": "same", "title": f"title {n}"} for n, record in enumerate(prose(1, 40))]
    stages = [gopher_repetition(drop=False), kind(copies)]  # the first leaves its analysis on each document
    funnel = run(write_shard(tmp_path / "a.jsonl", records), tmp_path / "out", stages, examples=False)
    assert (funnel.added.docs, funnel.dropped.docs) == (0, 0)
    assert kept_records(tmp_path / "out") == records


def test_a_function_that_stops_early_and_closes_its_input_has_dropped_the_rest(tmp_path, tiny):
    def passed_on(docs):
        yield from docs

    def first_three(docs):
        yield from itertools.islice(passed_on(docs), 3)

    funnel = run(write_shard(tmp_path / "a.jsonl", prose(1, 40)), tmp_path / "out", [first_three])
    assert (funnel.kept.docs, funnel.dropped.docs) == (3, 37)


def test_a_value_that_cannot_be_written_fails_with_a_plain_message(tmp_path, capsys):
    stage = per_document(lambda docs: (replace(doc, meta={"model": object()}) for doc in docs))
    with pytest.raises(JobFailed):
        run(write_shard(tmp_path / "a.jsonl", ["text"]), tmp_path / "out", [stage], examples=False)
    assert "in `meta` must be JSON" in (told := capsys.readouterr().err)
    assert "Traceback" not in told


def test_documents_that_are_read_outside_a_job_keep_no_analysis(tmp_path):
    docs = list(gopher_repetition(drop=False)(read(write_shard(tmp_path / "a.jsonl", prose(1, 20)))))
    assert len({id(analysis_slot(doc).analysis) for doc in docs}) == 1
    assert pickle.loads(pickle.dumps(docs)) == docs


def shuffle_buffer(docs):
    waiting, rng = [], random.Random(os.getpid())
    for doc in docs:
        waiting.append(replace(doc, text=doc.text + "!"))
        if len(waiting) > 12:
            yield waiting.pop(rng.randrange(len(waiting)))
    yield from waiting


HOLDERS = {
    "shuffle buffer": shuffle_buffer,
    "everything": lambda docs: [replace(doc, text=doc.text + "!") for doc in list(docs)[::-1]],
    "only the texts": lambda docs: [
        Doc(key, "a", text + "!") for key, text in [(d.id, d.text) for d in docs]
    ],
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_per_document_function_that_holds_and_reorders_gives_the_same_for_any_workers(tmp_path, tiny, name):
    shard = write_shard(tmp_path / "a.jsonl", records := prose(1, 600))
    stages = [per_document(HOLDERS[name]), per_document(lambda docs: (d for d in docs if len(d.text) > 99))]
    for workers in (1, 3):
        run(shard, tmp_path / str(workers), stages, workers=workers)
    assert output_bytes(tmp_path / "1") == output_bytes(tmp_path / "3")
    assert counts(report(tmp_path / "1")) == counts(report(tmp_path / "3"))
    assert kept_records(tmp_path / "1") == [
        r | {"text": r["text"] + "!"} for r in records if len(r["text"]) > 98
    ]
    assert_adds_up(report(tmp_path / "1"))


def test_a_stateful_function_may_hold_a_few_documents_to_the_end(tmp_path, tiny):
    def longest(docs):
        best = []
        for doc in docs:
            best = sorted([*best, doc], key=lambda doc: -len(doc.text))[:3]
        return [Doc(doc.id, doc.source_id, doc.text[:9]) for doc in best]

    funnel = run(write_shard(tmp_path / "a.jsonl", prose(1, 900)), tmp_path / "out", [longest])
    assert (funnel.kept.docs, funnel.added.docs, funnel.dropped.docs) == (3, 0, 897)


def test_a_per_document_function_starts_once_for_a_shard_of_many_parts(tmp_path, tiny):
    @per_document
    def model(docs):
        with (tmp_path / "loads").open("a") as file:
            file.write("x")
        while batch := list(itertools.islice(docs, 8)):
            yield from batch[1:]

    run(write_shard(tmp_path / "a.jsonl", prose(1, 2000)), tmp_path / "out", [model], workers=1)
    assert (tmp_path / "loads").read_text() == "x"


def test_a_long_run_of_drops_does_not_restart_a_per_document_function(tmp_path, tiny):
    @per_document
    def model(docs):
        with (tmp_path / "loads").open("a") as file:
            file.write("x")
        yield from (doc for doc in docs if doc.id in ("1-3", "1-1500"))

    funnel = run(write_shard(tmp_path / "a.jsonl", prose(1, 2000)), tmp_path / "out", [model], workers=1)
    assert (funnel.kept.docs, funnel.dropped.docs, funnel.added.docs) == (2, 1998, 0)
    assert (tmp_path / "loads").read_text() == "x"


@pytest.mark.parametrize("has_thread", [False, True])
def test_a_function_that_keeps_state_costs_no_model_another_load(tmp_path, has_thread):
    class model(Step):
        def load(self, resources):
            with (tmp_path / "loads").open("a") as file:
                file.write("x")
            self.thread = threading.Thread(target=threading.Event().wait, daemon=True)
            if has_thread:  # a fork would lose it, so each shard gets a new worker after all
                self.thread.start()

        def measure(self, doc):
            assert self.thread.is_alive() == has_thread
            return Finding()

    for name in "abcd":
        write_shard(tmp_path / f"in/{name}.jsonl", ["same", "same"])
    seen = set()
    stages = [model, lambda docs: (doc for doc in docs if doc.text not in seen and not seen.add(doc.text))]
    assert run(tmp_path / "in", tmp_path / "out", stages, workers=1).kept.docs == 4
    assert (tmp_path / "loads").read_text() == "x" * (4 if has_thread else 1)


NUMPY_MODEL = """
import shardrun
from shardrun.api import Finding, Step

class model(Step):
    def load(self, resources):
        import numpy
        self.weights = numpy.ones((300, 300))
        print("loaded", flush=True)

    def measure(self, doc):
        assert (self.weights @ self.weights)[0, 0] == 300
        return Finding()

assert shardrun.run("in", "out", [model, lambda docs: docs], workers=1, examples=False).kept.docs == 3
"""


def test_numpys_own_threads_cost_no_model_another_load(tmp_path):
    for name in "abc":
        write_shard(tmp_path / f"in/{name}.jsonl", ["text"])
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", NUMPY_MODEL], cwd=tmp_path, env=environment)
    assert printed.split() == [b"loaded"]


class halve(Step):
    def measure(self, doc):
        return Finding(text=f"{doc.text} \ud83d")


@pytest.mark.parametrize(
    "stage", [halve, lambda docs: (replace(doc, text=f"{doc.text} \ud83d") for doc in docs)]
)
@pytest.mark.parametrize("text", ["a", "😀" * 40])
def test_half_a_surrogate_pair_that_a_stage_makes_is_replaced(tmp_path, stage, text):
    run(write_shard(tmp_path / "a.jsonl", [text]), tmp_path / "out", [stage], workers=1)
    assert [record["text"] for record in kept_records(tmp_path / "out")] == [f"{text} \ufffd"]
