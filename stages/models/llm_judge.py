import math
from collections.abc import Mapping, Sequence
from typing import Any

from shardrun.api import Doc, Finding, Label, Positive, Rule, Score, ScoringStep, UsageError, linear, option

from .endpoint_step import EndpointStep
from .judge_prompts import BUILT_IN, GRADES
from .questions import Question

_SCALE = linear(0, 10, 20)


class llm_judge(EndpointStep, ScoringStep):
    """Have a language model at an OpenAI-compatible endpoint grade each document.

    The score is recorded under the stage's name. Without min_score or max_score, nothing is dropped.
    With one, a document that gets no grade is dropped too.
    """

    endpoint: str  # named again, to come first
    model: str
    prompt: str = option(
        "educational",
        "'educational' (0 to 5), 'safety' (1 is unsafe), or your own, with {text} where the text goes.",
    )
    answers: tuple[int, ...] | dict[str, float] = option(
        GRADES, "For your own prompt: the grades, or a score for each answer, as in {yes = 1, no = 0}."
    )
    min_score: float | None = None
    max_score: float | None = None
    max_chars: Positive = option(6000, "How much of a document's start the model reads.")

    rules = (
        Rule("no_grade", "Documents that got no grade, when there is a limit to meet.", "lacks_grade"),
        Rule("low_score", "Text that the model grades low.", "score", min="min_score", scale=_SCALE),
        Rule("high_score", "Text that the model grades high.", "score", max="max_score", scale=_SCALE),
    )
    labels = (Label("grade", "Documents by score, or by why they have none."),)

    def defaults(self) -> Mapping[str, Any]:
        return {"answers": BUILT_IN[self.prompt][1]} if self.prompt in BUILT_IN else {}

    def validate(self) -> None:
        super().validate()
        self._template, answers = BUILT_IN.get(self.prompt, (self.prompt, self.answers))
        if "{text}" not in self._template:
            raise UsageError(
                f"{self.name}.prompt must be {' or '.join(BUILT_IN)}, or have {{text}} where the text goes."
            )
        if answers != self.answers:
            raise UsageError(
                f"The prompt {self.prompt!r} has its own answers. Leave out {self.name}.answers."
            )
        self._scores = answers if isinstance(answers, dict) else {str(grade): grade for grade in answers}
        spellings = {answer.lower() for answer in self._scores if answer.strip() == answer}
        if not 2 <= len(self._scores) == len(spellings - {""}):
            raise UsageError(
                f"{self.name}.answers needs two or more different answers, with no space around."
            )
        if not all(map(math.isfinite, self._scores.values())):
            raise UsageError(f"{self.name}.answers needs a finite score for each answer.")
        low = -math.inf if self.min_score is None else self.min_score
        high = math.inf if self.max_score is None else self.max_score
        if not any(low <= score <= high for score in self._scores.values()):
            raise UsageError(f"{self.name}: no answer's score is within min_score and max_score.")

    @property
    def gives_shares(self) -> bool:
        """Whether every answer's score is from 0 to 1."""
        return all(0 <= score <= 1 for score in self._scores.values())

    def compute_scores(self, texts: Sequence[str]) -> Sequence[Score]:
        starts = {text: start for text in texts if (start := text.strip()[: self.max_chars])}
        questions = [Question.about(start, self._template, list(self._scores)) for start in starts.values()]
        answers = dict(zip(starts, self.choose(questions), strict=True))
        self._problems = {text: answer.problem for text, answer in answers.items()}
        return [self._scores.get(answers[text].text) if text in answers else None for text in texts]

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        texts = [doc.text for doc in docs]
        return list(map(self._finding, texts, self.scores(texts)))

    def _finding(self, text: str, score: Score) -> Finding:
        if score is not None:
            values = {"lacks_grade": False, "score": score}
            return Finding(values, labels={"grade": f"{score:g}"}, notes={self.name: score})
        problem = self._problems.get(text) or "blank"
        has_limit = any(not check.is_flag for check in self.checks)
        return Finding(
            {"lacks_grade": has_limit, "score": None}, labels={"grade": problem}, detail={"problem": problem}
        )
