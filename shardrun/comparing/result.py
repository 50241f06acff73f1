"""The result of `compare`, which is also its JSON, and the result in words."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from shardrun.report.layout import Row, TextTable
from shardrun.report.table import aligned
from shardrun.terminal import one_line, plural

CAVEAT = (
    "This is a cheap signal from a trigram model. It rewards likeness to the evaluation text, "
    "and is not known to rank corpora as large models do."
)
Verdict = Literal["better", "worse", "unclear"]


class Resemblance(Struct):
    """How like the reference a corpus is. In all but the median, lower is more alike."""

    word_divergence: float  # Jensen-Shannon, from 0 to 1
    sentence_distance: float  # Kolmogorov-Smirnov, between the sentence lengths, from 0 to 1
    median_sentence_words: int
    perplexity: float  # under a model of the reference


class Score(Struct):
    """A corpus's mean over its samples, with a 95% interval. Lower is better."""

    name: str
    bits_per_byte: float
    low: float
    high: float
    samples: list[float]
    documents: int  # that were drawn, which for a large corpus isn't all
    overlapping: int  # those of them that were left out, for overlap with the evaluation text
    resemblance: Resemblance | None = None


class Difference(Struct):
    """The second corpus's bits per byte less the first's, with a 99% interval over paired samples."""

    first: str
    second: str
    change: float
    low: float
    high: float
    verdict: Verdict  # on the second

    def in_words(self) -> str:
        if self.verdict == "unclear":
            return (
                f"Can't tell {self.first} and {self.second} apart: "
                f"the difference is between {self.low:+.3f} and {self.high:+.3f}."
            )
        better, worse = (self.second, self.first) if self.verdict == "better" else (self.first, self.second)
        least, most = sorted([abs(self.low), abs(self.high)])
        return f"{better} is better than {worse}, by {abs(self.change):.3f} ({least:.3f} to {most:.3f})."


class CorpusComparison(Struct):
    """`corpora` are in the order given, and `differences` has each pair of them."""

    corpora: list[Score]
    differences: list[Difference]
    sample_bytes: int  # that each model was trained on
    evaluation_examples: int
    evaluation_bytes: int
    seed: int
    reference: str | None = None
    reference_sentence_words: int | None = None  # the median
    caveat: str = CAVEAT

    def difference(self, first: str, second: str) -> Difference:
        """The difference between two corpora, named in the order in which they were given."""
        return {(pair.first, pair.second): pair for pair in self.differences}[first, second]

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, self._blocks()))

    def _blocks(self) -> Iterator[str]:
        yield (
            f"The mean of {len(self.corpora[0].samples)} models for each corpus, on {self.sample_bytes:,} "
            f"bytes each, scored on {plural(self.evaluation_examples, 'example')}. Lower is better."
        )
        header = ["Corpus", "", "bits per byte", "95% interval", "documents drawn", "overlap, left out"]
        yield aligned(TextTable("", header, list(map(_score_row, self.corpora))))
        yield "\n".join(one_line(pair.in_words()) for pair in self.differences)
        if rows := [_resemblance_row(one.name, one.resemblance) for one in self.corpora if one.resemblance]:
            yield one_line(
                f"Resemblance to {self.reference}, whose median sentence has "
                f"{plural(self.reference_sentence_words or 0, 'word')}. Lower is more alike."
            )
            header = ["Corpus", "", "word frequencies", "sentence lengths", "(median)", "perplexity"]
            yield aligned(TextTable("", header, rows))
        yield self.caveat


def _score_row(score: Score) -> Row:
    figures = f"{score.bits_per_byte:.3f}", f"{score.low:.3f} to {score.high:.3f}"
    return Row([score.name, "", *figures, f"{score.documents:,}", f"{score.overlapping:,}"])


def _resemblance_row(name: str, like: Resemblance) -> Row:
    distances = f"{like.word_divergence:.3f}", f"{like.sentence_distance:.3f}"
    return Row([name, "", *distances, f"({like.median_sentence_words})", f"{like.perplexity:,.0f}"])
