"""The base of stages whose model is costly. A job remembers their scores, by a hash of the text."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, Protocol, Self

from shardrun.api.step import Resources, Step

Score = float | None


class ScoreMemory(Protocol):
    """The scores that a job has for one stage."""

    has_saved_scores: bool  # if so, the model may never be needed

    def recall(self, text: str) -> Score: ...

    def remember(self, text: str, score: float) -> None: ...

    def untimed(self) -> AbstractContextManager[None]:
        """A block in which the time limit per document doesn't apply."""


class ScoringStep(Step):
    """A stage that gives each text one costly number. It implements `compute_scores`, and calls `scores`.

    A score is used again while the text, the stage's version, its files and `libraries`, and its options are
    the same. The rules' limits don't count, nor do options with `shapes_score=False`, so `compute_scores`
    must read none of those.
    """

    libraries: ClassVar[tuple[str, ...]] = ()  # the distributions whose versions may change a score

    _memory: ScoreMemory | None = None
    _has_model = False

    def load_model(self, resources: Resources) -> None:
        """Load what only `compute_scores` needs. It isn't called if every score is known."""

    def compute_scores(self, texts: Sequence[str]) -> Sequence[Score]:
        """Score some distinct texts. None is no score, and isn't remembered."""
        raise NotImplementedError(f"{type(self).__name__} must implement compute_scores")

    def scores(self, texts: Sequence[str]) -> list[Score]:
        """Each text's score. Only those that aren't remembered are computed."""
        memory = self.ready()._memory
        found = {text: memory.recall(text) if memory else None for text in texts}
        if unknown := [text for text, score in found.items() if score is None]:
            self._ready_model()
            for text, score in zip(unknown, self.compute_scores(unknown), strict=True):
                if score is not None:
                    found[text] = score = float(score)
                    if memory:
                        memory.remember(text, score)
        return [found[text] for text in texts]

    def use_memory(self, memory: ScoreMemory | None) -> None:
        """Take the scores of a job. Its worker calls this before `ready`."""
        self._memory = memory

    def ready(self, resources: Resources | None = None) -> Self:
        if not self._loaded:
            self._model_resources = resources or Resources()
            if not (self._memory and self._memory.has_saved_scores):
                self._ready_model()
        return super().ready(resources)

    def _ready_model(self) -> None:
        if not self._has_model:
            with self._memory.untimed() if self._memory else nullcontext():
                self.load_model(self._model_resources)
            self._has_model = True
