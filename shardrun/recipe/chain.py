"""The stages of a job, in order, each under a name of its own."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from shardrun.api import CorpusStep, Stage, Step, UsageError
from shardrun.api.stage import Composed, PerDocument
from shardrun.recipe.catalog import is_builtin
from shardrun.recipe.code_digest import mentions

_KEY_WORDS = r"\b(source_id|id|asdict|astuple)\b"
FUNCTION_RULE = "dropped"  # the one rule of a stage that declares none


class NamedStage(NamedTuple):
    """A stage of a chain, with its name in the funnel."""

    name: str
    stage: Stage
    keeps_state: bool = False
    place: int = 0  # in the chain
    gives_second_chances: bool = False  # for the ablation of `whatif`

    @property
    def step(self) -> Step | None:
        return self.stage if isinstance(self.stage, Step) else None

    @property
    def corpus_step(self) -> CorpusStep | None:
        return self.stage if isinstance(self.stage, CorpusStep) else None

    def reads_keys(self) -> bool:
        """Whether the stage may read a document's `source_id` or id, as far as its code and options show."""
        if self.step and any("id" in fields for fields in self.step.named_fields().values()):
            return True
        code = type(self.step) if self.step else self.stage
        return not (self.step and is_builtin(type(self.step))) and mentions(code, _KEY_WORDS)


def named_stages(stage: Any, keeps_state: bool = True) -> Iterator[NamedStage]:
    """Name a stage, or each stage of a composition."""
    if isinstance(stage, type) and issubclass(stage, Step):
        stage = stage()
    if isinstance(stage, Step):
        yield NamedStage(stage.name, stage)
    elif isinstance(stage, Composed):
        for inner in stage.stages:
            yield from named_stages(inner, keeps_state)
    elif isinstance(stage, PerDocument):
        yield from named_stages(stage.stage, keeps_state=False)
    elif callable(stage):
        function = stage.func if isinstance(stage, functools.partial) else stage
        yield NamedStage(
            getattr(function, "__name__", type(function).__name__).strip("<>"), stage, keeps_state
        )
    else:
        raise UsageError(f"{stage!r} is not a stage: a stage takes an iterator of documents and returns one.")


def number_repeats(chain: Iterable[NamedStage]) -> tuple[NamedStage, ...]:
    """Give the stages their places, and unique names: a second "lambda" becomes "lambda_2"."""
    by_name: dict[str, NamedStage] = {}
    for named in chain:
        name, repeat = named.name, 1
        while name in by_name:
            repeat += 1
            name = f"{named.name}_{repeat}"
        by_name[name] = named._replace(name=name, place=len(by_name))
    return tuple(by_name.values())


def steps_of(chain: Iterable[NamedStage]) -> list[Step]:
    """The declared stages, each told of those that follow it."""
    steps = [named.step for named in chain if named.step]
    for place, step in enumerate(steps):
        step.look_ahead(steps[place + 1 :])
    return steps
