import itertools
import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from shardrun.api import (
    Doc,
    File,
    Finding,
    Positive,
    Resources,
    Rule,
    ScoringStep,
    Share,
    UsageError,
    linear,
    option,
    suggest,
)

from .hub_model import LIBRARIES, HubModel, HubModelStep, Window

_AUTO_CLASS = "AutoModelForSequenceClassification"
_CHARS_PER_TOKEN = 16  # far above any prose, so that text beyond the windows need not be tokenised
_GRADES = linear(0, 5)  # as FineWeb-Edu's and its like


class transformer_classifier(HubModelStep, ScoringStep):
    """Keep or drop text by a Hugging Face classification or regression model. It needs the `models` extra.

    For a classifier, name labels: the score is their probability, held against `threshold`. For a model
    with one output, name none: the score is that output, held against `min_score` and `max_score`.
    It is recorded under the stage's name. Of several windows, `drop_labels` take the highest score,
    and the others the mean by length.
    """

    model: File = option(about="A folder, or a hub model as hf://ORG/REPO.")
    keep_labels: tuple[str, ...] = option((), "Keep text that scores at least `threshold` on these labels.")
    drop_labels: tuple[str, ...] = option((), "Drop text that scores above `threshold` on these labels.")
    threshold: Share | None = 0.5
    min_score: float | None = None
    max_score: float | None = None
    window_tokens: Positive = option(512, "Tokens read at once, if the model takes as many.")
    max_windows: Positive | None = option(1, "Windows read, from the start; 8 with drop_labels; off for all.")

    rules = (
        Rule("low_score", "Text unlike the labels to keep.", "keep_score", min="threshold"),
        Rule("high_score", "Text like the labels to drop.", "drop_score", max="threshold"),
        Rule(
            "low_output", "Text that a regression model rates low.", "output", min="min_score", scale=_GRADES
        ),
        Rule(
            "high_output",
            "Text that a regression model rates high.",
            "output",
            max="max_score",
            scale=_GRADES,
        ),
    )
    libraries = LIBRARIES

    def defaults(self) -> Mapping[str, Any]:
        if self.drop_labels:
            return {"max_windows": 8}  # what is unwanted may be anywhere on the page
        return {} if self.keep_labels else {"threshold": None}

    def validate(self) -> None:
        self._named = self.keep_labels or self.drop_labels
        if self.keep_labels and self.drop_labels:
            raise UsageError(f"{self.name} takes keep_labels or drop_labels, and not both.")
        if self._named and (self.min_score, self.max_score) != (None, None):
            raise UsageError(
                f"{self.name}: with labels the limit is `threshold`, not min_score or max_score."
            )
        if not self._named and self.threshold is not None:
            raise UsageError(f"{self.name}.threshold needs labels. A regression model takes min_score.")
        if self.window_tokens < 8:
            raise UsageError(f"{self.name}.window_tokens must be at least 8.")

    def open_model(self) -> HubModel:
        model = HubModel(self.model, _AUTO_CLASS, self.devices, self.dtype, window_tokens=self.window_tokens)
        known, problem = model.labels, model.config.get("problem_type")
        if problem == "regression" and (self._named or len(known) > 1):
            raise UsageError(
                f"{self.model} is a regression model: it must have one output, and takes no labels."
            )
        if len(known) > 1 and not self._named:
            raise UsageError(f"{self.name} needs keep_labels or drop_labels, from: {', '.join(known)}.")
        for label in self._named:
            if label not in known:
                raise UsageError(f"{self.model} has no label {label!r}. {suggest(label, known)}")
        self._places = [place for place, label in enumerate(known) if label in self._named]
        self._exclusive = len(known) > 1 and problem != "multi_label_classification"
        return model

    def load_model(self, resources: Resources) -> None:
        self._model = self.open_model()

    def compute_scores(self, texts: Sequence[str]) -> list[float]:
        windows = [self._windows(text) for text in texts]
        outputs = iter(self._model.logits([window for own in windows for window in own]))
        results = []
        for own in windows:
            scores = [self._score(logits[0].tolist()) for logits in itertools.islice(outputs, len(own))]
            results.append(round(max(scores) if self.drop_labels else fmean(scores, list(map(len, own))), 6))
        return results

    def _windows(self, text: str) -> list[Window]:
        if self.max_windows:
            text = text.lstrip()[: self.max_windows * self.window_tokens * _CHARS_PER_TOKEN]
        text = text or " "  # a decoder's tokenizer adds no special token, and a model needs one token
        return self._model.windows(text)[: self.max_windows]

    def _score(self, logits: list[float]) -> float:
        if not self._named:
            return logits[0]
        if not self._exclusive:
            return (1 + math.tanh(max(logits[place] for place in self._places) / 2)) / 2  # the sigmoid
        highest = max(logits)
        odds = [math.exp(logit - highest) for logit in logits]
        return sum(odds[place] for place in self._places) / sum(odds)

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        unused = dict.fromkeys(rule.measure for rule in self.rules)
        measure = "keep_score" if self.keep_labels else "drop_score" if self.drop_labels else "output"
        return [
            Finding(unused | {measure: score}, notes={self.name: score})
            for score in self.scores([doc.text for doc in docs])
        ]
