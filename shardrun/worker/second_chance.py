"""Second chances, by which one job finds what each of its rules alone removes.

A document goes on past the first rule that it fails, as if that rule were off. Any other rule drops it.
"""

import functools

from shardrun.api import Step
from shardrun.api.doc import TrackedDoc, with_history
from shardrun.api.step import Verdict
from shardrun.recipe.chain import NamedStage, steps_of
from shardrun.worker.heartbeat import ALLOWANCE
from shardrun.worker.worker import Worker

_USED = "\0second chance"  # an annotation that has no value, and so is never written


def second_chance(worker: Worker, named: NamedStage, verdict: Verdict) -> Verdict:
    """Judge a dropped document again without the rule that it failed, unless it has had its chance."""
    doc, _, failed, result = verdict
    assert isinstance(doc, TrackedDoc)
    if not failed or result is not None or _USED in doc.history.annotated:
        return verdict
    allowance = worker.heartbeat[ALLOWANCE]
    step = _without(worker, named, failed.rule.name)
    worker.beat(allowance, doc.history.origin.line, named.place)
    return next(step.evaluate([with_history(doc, doc.meta, annotated=(*doc.history.annotated, _USED))]))


@functools.cache
def _without(worker: Worker, named: NamedStage, rule: str) -> Step:
    assert named.step
    step = named.step.with_options(off=(*named.step.off, rule))
    step.look_ahead(steps_of(worker.job.chain[named.place + 1 :]))
    worker.load([named._replace(stage=step)])
    return step
