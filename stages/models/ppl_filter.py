from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from shardrun.api import (
    COUNTS,
    Doc,
    File,
    Finding,
    Label,
    Ratio,
    Resources,
    Rule,
    ScoringStep,
    UsageError,
    option,
)
from shardrun.api.fetch import local_file

from .ngram_model import NgramModel, NgramTokenizer


class ppl_filter(ScoringStep):
    """Drop text that a language model finds unlikely, and record its perplexity as `ppl`.

    With both cut-offs set, `ppl_bucket` is head, middle or tail, as in CCNet.
    A model file needs the `ngram` extra, and `shardrun train ngram` makes one.
    """

    lm: File | Any = option(about="An ARPA or KenLM file, or from Python any object with perplexity(text).")
    max_ppl: Ratio | None = None
    sentencepiece: File | None = option(None, "The SentencePiece model whose pieces `lm` was trained on.")
    normalize: bool = option(False, "Normalise the scored text as CCNet does. On with `sentencepiece`.")
    max_head_ppl: Ratio | None = option(
        None, "Up to this, a document is in the head bucket.", shapes_score=False
    )
    max_middle_ppl: Ratio | None = option(
        None, "Up to this it is in the middle, and above it in the tail.", shapes_score=False
    )
    note: str = option("ppl", "The name under which the perplexity is recorded.", shapes_score=False)

    rules = (
        Rule(
            "high_perplexity",
            "Text unlike that on which the language model was trained.",
            "perplexity",
            max="max_ppl",
            scale=COUNTS,
        ),
    )
    labels = (Label("bucket", "Documents by perplexity: the head is closest to the model's text."),)
    libraries = ("kenlm", "ufal.kenlm", "sentencepiece")

    _model: Any = None

    def defaults(self) -> Mapping[str, Any]:
        return {"normalize": self.sentencepiece is not None}

    def validate(self) -> None:
        if not isinstance(self.lm, str):
            if not callable(getattr(self.lm, "perplexity", None)):
                raise UsageError(f"{self.name}.lm must be a model file, or an object with perplexity(text).")
            if self.sentencepiece or self.normalize:
                raise UsageError(f"{self.name}: sentencepiece and normalize need `lm` to be a file.")
        head, middle = self.max_head_ppl, self.max_middle_ppl
        if (head, middle) != (None, None) and (head is None or middle is None or head > middle):
            raise UsageError(f"{self.name}: buckets need max_head_ppl, and a max_middle_ppl no lower.")

    def prepare(self) -> Iterable[Path]:
        self._model = self._open()  # the only full check of an ARPA file, and forked workers share this copy
        return [local_file(name, "ngram") for name in (self.lm, self.sentencepiece) if isinstance(name, str)]

    def load_model(self, resources: Resources) -> None:
        if self._model is None:
            self._model = self._open()

    def _open(self) -> Any:
        if not isinstance(self.lm, str):
            return self.lm
        return NgramModel(self.lm, NgramTokenizer(self.sentencepiece, self.normalize))

    def compute_scores(self, texts: Sequence[str]) -> list[float]:
        return [float(self._model.perplexity(text)) for text in texts]

    def measure(self, doc: Doc) -> Finding:
        ppl = cast(float, self.scores([doc.text])[0])
        if self.max_head_ppl is None or self.max_middle_ppl is None:
            return Finding({"perplexity": ppl}, notes={self.note: ppl})
        bucket = "head" if ppl <= self.max_head_ppl else "middle" if ppl <= self.max_middle_ppl else "tail"
        notes = {self.note: ppl, f"{self.note}_bucket": bucket}
        return Finding({"perplexity": ppl}, labels={"bucket": bucket}, notes=notes)
