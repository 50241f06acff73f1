import math
from collections.abc import Mapping, Sequence
from typing import Any

from shardrun.api import Doc, Finding, Label, Positive, Rule, UsageError, linear, option

from .endpoint_step import EndpointStep
from .judge_prompts import BUILT_IN, GRADES
from .questions import Question
from .replies import Answer

_SCALE = linear(0, 10, 20)


class llm_judge(EndpointStep):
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
    labels = (Label("answer", "The model's answer, or why there was none."),)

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

    def scores(self, texts: Sequence[str]) -> list[float | None]:
        """Each text's score, or None if it got no grade."""
        return [self._score(answer) for answer in self._grade(texts)]

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        return [self._finding(answer) for answer in self._grade([doc.text for doc in docs])]

    def _grade(self, texts: Sequence[str]) -> list[Answer]:
        starts = [text.strip()[: self.max_chars] for text in texts]
        questions = [Question.about(start, self._template, list(self._scores)) for start in starts if start]
        answers = iter(self.choose(questions))
        return [next(answers) if start else Answer("", "blank") for start in starts]

    def _score(self, answer: Answer) -> float | None:
        return None if answer.problem else float(self._scores[answer.text])

    def _finding(self, answer: Answer) -> Finding:
        score = self._score(answer)
        has_limit = any(not check.is_flag for check in self.checks)
        return Finding(
            {"lacks_grade": score is None and has_limit, "score": score},
            labels={"answer": answer.problem or answer.text},
            notes=None if score is None else {self.name: score},
            detail={"problem": answer.problem} if answer.problem else None,
        )
