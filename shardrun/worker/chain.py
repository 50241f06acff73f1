"""Runs one stage of a chain over batches, and accounts for every document."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, cast

from shardrun.api import Step
from shardrun.api.doc import TrackedDoc, well_formed
from shardrun.output.distribution import add_values
from shardrun.output.tally import Change, StageTally
from shardrun.recipe.chain import NamedStage
from shardrun.worker.batch import Batch, Batches
from shardrun.worker.functions import PerDocumentRunner, StatefulRunner
from shardrun.worker.heartbeat import BETWEEN_STAGES, LINE, UNTIMED
from shardrun.worker.second_chance import second_chance
from shardrun.worker.worker import StageError, Worker


def counted(worker: Worker, named: NamedStage, batches: Batches, one_at_a_time: bool = False) -> Batches:
    """Pass batches through one stage, lazily. Its drops, edits and time go into the batches' accounts."""
    if named.step:
        return _through_step(worker, named, named.step, batches, one_at_a_time)
    return (StatefulRunner if named.keeps_state else PerDocumentRunner)(worker, named, batches).run()


def _through_step(worker: Worker, named: NamedStage, step: Step, batches: Batches, singly: bool) -> Batches:
    worker.load([named])
    read_ahead = 1 if singly and not step.waits_on_network else step.read_ahead
    is_untimed = step.waits_on_network or step.has_own_time_limit
    fields = {f"{named.name}.{option}": names for option, names in step.named_fields().items()}
    scores = defaultdict[str, list[float]](list)  # of the part in hand
    for batch in batches if step.read_ahead == 1 else _resized(batches, step.read_ahead):
        account, tally = batch.account, batch.account.stage(named.name)
        account.count(tally.entered, batch.docs)
        account.look_for_fields(fields, batch.docs)
        start = time.perf_counter_ns()
        worker.beat(UNTIMED if is_untimed else min(read_ahead, len(batch.docs)), 0, named.place)
        try:
            docs = with_heartbeat(worker, batch.docs)
            verdicts = list(step.evaluate(docs, read_ahead, tally.histograms))
            if named.gives_second_chances:
                verdicts = [second_chance(worker, named, verdict) for verdict in verdicts]
        except (Exception, SystemExit) as error:
            raise StageError(named.name, worker.heartbeat[LINE]) from error
        worker.beat(BETWEEN_STAGES)
        tally.nanoseconds += time.perf_counter_ns() - start
        if batch.ends_part and named.place in worker.scores:
            worker.scores[named.place].save()

        kept = []
        for doc, finding, failed, result in verdicts:
            if finding.notes:
                _note_scores(scores, finding.notes)
            if finding.labels:
                _count_labels(tally, finding.labels)
            if failed and result is None:
                value = None if failed.is_flag else finding.values[failed.measure]
                limit = None if value is None else failed.limit_passed(value)
                cause = named.name, failed.rule.name, value, limit
                account.drop(cast(TrackedDoc, doc), *cause, finding.detail, finding.notes)
                continue
            if failed:
                tally.spared[failed.rule.name] = tally.spared.get(failed.rule.name, 0) + 1
            if finding.edits:
                _count_edits(tally, finding.edits)
            kept.append(result if finding.text is None else well_formed(cast(TrackedDoc, result)))
        batch.docs = cast(list[TrackedDoc], kept)
        account.count(tally.left, batch.docs)
        if batch.ends_part:
            add_values(tally.distributions, scores)
            scores.clear()
        yield batch


def with_heartbeat(worker: Worker, docs: list[TrackedDoc]) -> Iterator[TrackedDoc]:
    """Yield documents, each with its line in the heartbeat, so that one that kills the worker is known."""
    heartbeat = worker.heartbeat
    for doc in docs:
        heartbeat[LINE] = doc.history.origin.line
        yield doc


def _resized(batches: Batches, size: int) -> Batches:
    """Regroup each part's documents into batches of a model's own size."""
    waiting: list[TrackedDoc] = []
    for batch in batches:
        waiting += batch.docs
        if batch.ends_part:
            batch.docs, waiting = waiting, []
            yield batch
        elif full := len(waiting) // size * size:
            yield Batch(waiting[:full], batch.account, batch.part)
            del waiting[:full]


def _note_scores(scores: Mapping[str, list[float]], notes: Mapping[str, Any]) -> None:
    for name, value in notes.items():
        if isinstance(value, float) or type(value) is int:
            scores[name].append(value)


def _count_labels(tally: StageTally, labels: Mapping[str, str | Mapping[str, int]]) -> None:
    for label, found in labels.items():
        counts = tally.labels.setdefault(label, {})
        for value, count in ((found, 1),) if isinstance(found, str) else found.items():
            counts[value] = counts.get(value, 0) + count


def _count_edits(tally: StageTally, edits: Mapping[str, tuple[int, int]]) -> None:
    for edit, (count, chars) in edits.items():
        change = tally.edits.get(edit) or tally.edits.setdefault(edit, Change())
        change.count += count
        change.chars += chars
