from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from shardrun.api import (
    Doc,
    Dtype,
    Field,
    File,
    Finding,
    Label,
    Model,
    OptionsOf,
    Positive,
    Resources,
    Rule,
    Score,
    ScoringStep,
    Share,
    UsageError,
    host_and_parents,
    host_of,
    option,
    url_of,
)

from .fasttext_classifier import fasttext_classifier
from .hub_model import DEVICES, DTYPE, Devices
from .llm_judge import llm_judge
from .transformer_classifier import transformer_classifier

EXEMPT_DOMAINS = (
    *("nih.gov", "cdc.gov", "medlineplus.gov", "who.int", "nhs.uk", "mayoclinic.org", "msdmanuals.com"),
    *("uscourts.gov", "supremecourt.gov", "courtlistener.com", "legislation.gov.uk", "eur-lex.europa.eu"),
    *("edu", "ac.uk", "edu.au", "edu.cn", "ac.jp", "britannica.com", "khanacademy.org"),
)


class safety(ScoringStep):
    """Drop unsafe text: a fast model decides the clear cases, and a stronger one those in between.

    Without a stronger model, the cases in between are kept and marked for review. The fast score is recorded
    under the stage's name, the other as NAME_strong, and NAME_verdict is safe, unsafe, review or exempt.
    """

    model: File = option(about="The fast model: a fastText classifier, as a path or hf://ORG/REPO/FILE.")
    drop_labels: tuple[str, ...] = option(("toxic",), "The fast model's labels for unsafe text.")
    max_score: Share | None = 0.95
    min_review_score: Share = option(
        0.7, "From here to max_score the fast model is in doubt. Below, text stays.", shapes_score=False
    )
    strong_model: File | None = option(None, "A Hugging Face classifier. It needs the `models` extra.")
    strong_labels: tuple[str, ...] = option((), "Its labels for unsafe text, if they aren't drop_labels.")
    max_strong_score: Share | None = 0.5
    max_windows: Positive | None = option(8, "Windows of 512 tokens that the stronger model reads.")
    exempt_domains: tuple[str, ...] = option(
        EXEMPT_DOMAINS, "Sites, with their subdomains, that get the benefit of the doubt.", shapes_score=False
    )
    url_key: Field | None = option(
        None, "The field that holds the URL, if it isn't a usual one.", shapes_score=False
    )
    devices: Devices = DEVICES
    dtype: Dtype = DTYPE
    llm: Annotated[dict[str, Any], OptionsOf(llm_judge)] | None = option(
        None, "In place of strong_model, an llm_judge with the prompt 'safety': {endpoint, model, ...}."
    )

    rules = (
        Rule("unsafe", "Text that the fast model is sure is unsafe.", "fast_score", max="max_score"),
        Rule(
            "confirmed_unsafe",
            "Doubtful text that the stronger model finds unsafe.",
            "strong_score",
            max="max_strong_score",
        ),
        Rule(
            "no_grade", "Doubtful text that the language model would not or could not grade.", "lacks_grade"
        ),
    )
    labels = (Label("route", "What settled each document: a model, its domain, or nothing yet (review)."),)
    libraries = transformer_classifier.libraries

    @property
    def read_ahead(self) -> int:
        return 256 if self._strong else 1  # few of them go to the stronger model

    def validate(self) -> None:
        if not self.drop_labels:
            raise UsageError(f"{self.name}.drop_labels must name at least one label.")
        if self.max_score is not None and self.min_review_score > self.max_score:
            raise UsageError(f"{self.name}.min_review_score can't be above max_score.")
        if self.strong_labels and not self.strong_model:
            raise UsageError(f"{self.name}.strong_labels needs a strong_model.")
        self._exempt = {host_of(domain.removeprefix("*")) for domain in self.exempt_domains}
        self._fast = fasttext_classifier(self.model, drop_labels=self.drop_labels, name=self.name)
        self._strong: transformer_classifier | llm_judge | None = None
        if self.llm is not None:
            if self.strong_model:
                raise UsageError(f"{self.name} takes strong_model or llm, and not both.")
            self._strong = llm_judge.inside(self, {"prompt": "safety"} | self.llm)
            if not self._strong.gives_shares:
                raise UsageError(f"{self.name}.llm.answers needs scores from 0 (safe) to 1 (unsafe).")
        if self.strong_model:
            self._strong = transformer_classifier(
                self.strong_model,
                drop_labels=self.strong_labels or self.drop_labels,
                max_windows=self.max_windows,
                devices=self.devices,
                dtype=self.dtype,
                name=self.name,
            )

    def prepare(self) -> Iterable[Path]:
        return [*self._fast.prepare(), *(self._strong.prepare() if self._strong else ())]

    def models(self) -> Iterable[Model]:
        return self._strong.models() if self._strong else ()

    def load(self, resources: Resources) -> None:
        self._fast.ready(resources)

    def load_model(self, resources: Resources) -> None:
        if self._strong:
            self._strong.ready(resources)

    def compute_scores(self, texts: Sequence[str]) -> Sequence[Score]:
        """The stronger model's scores, which are the ones to remember."""
        assert self._strong
        return self._strong.scores(texts)

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        scores = [self._fast.score(doc.text) for doc in docs]
        routes = [self._route(doc, score) for doc, score in zip(docs, scores, strict=True)]
        doubtful = [doc.text for doc, route in zip(docs, routes, strict=True) if route == "strong_model"]
        second_opinions = iter(self.scores(doubtful))
        return [
            self._finding(score, route, next(second_opinions) if route == "strong_model" else None)
            for score, route in zip(scores, routes, strict=True)
        ]

    def _route(self, doc: Doc, score: float) -> str:
        is_sure = self.max_score is not None and score > self.max_score and "unsafe" not in self.off
        if is_sure or score < self.min_review_score:
            return "fast_model"
        if self._exempt.intersection(host_and_parents(host_of(url_of(doc, self.url_key) or ""))):
            return "exempt"
        return "strong_model" if self._strong else "review"

    def _finding(self, score: float, route: str, strong_score: float | None) -> Finding:
        lacks_grade = route == "strong_model" and strong_score is None
        if lacks_grade:
            route = "review"
        # A model is likeliest to refuse the worst text, so no grade counts as a bad one.
        has_limit = self.max_strong_score is not None and "confirmed_unsafe" not in self.off
        values = {"fast_score": score, "strong_score": strong_score, "lacks_grade": lacks_grade and has_limit}
        verdict = route
        if route.endswith("_model"):
            verdict = "unsafe" if self.first_failure(Finding(values)) else "safe"
        notes = {self.name: score, f"{self.name}_verdict": verdict}
        if strong_score is not None:
            notes[f"{self.name}_strong"] = strong_score
        return Finding(values, labels={"route": route}, notes=notes)
