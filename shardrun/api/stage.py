"""Stages are functions from documents to documents, and compose as such."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from shardrun.api.doc import Doc
from shardrun.api.step import Step

Stage = Callable[[Iterator[Doc]], Iterator[Doc]]


@dataclass(frozen=True)
class Composed:
    """Stages in a row. The engine takes it apart, to give each its own row in the funnel."""

    stages: tuple[Stage, ...]

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        stream = iter(docs)
        for stage in self.stages:
            stream = iter(stage(stream))
        return stream


def compose(*stages: Stage) -> Stage:
    """One lazy stage that runs the given ones, first to last."""
    return Composed(tuple(in_sequence(_flattened(stages))))


def _flattened(stages: Iterable[Stage]) -> Iterator[Stage]:
    for stage in stages:
        yield from _flattened(stage.stages) if isinstance(stage, Composed) else (stage,)


def in_sequence(stages: Iterable[Any]) -> Iterator[Stage]:
    """Yield each stage as it is to run after the earlier ones: in the languages that they keep, say."""
    earlier: list[Step] = []
    for stage in stages:
        if isinstance(stage, type) and issubclass(stage, Step):
            stage = stage()
        if isinstance(stage, Step):
            stage = stage.after(earlier)
            earlier.append(stage)
        yield stage


@dataclass(frozen=True)
class PerDocument:
    stage: Stage

    def __call__(self, docs: Iterator[Doc]) -> Iterator[Doc]:
        return self.stage(docs)


def per_document(stage: Stage) -> Stage:
    """Declare that a function's verdicts depend on no other document, so that workers may share a shard."""
    return PerDocument(stage)
