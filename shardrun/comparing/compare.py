"""Trains the same small model on samples of each corpus, and says which corpora differ.

A corpus's figure comes from samples of short pieces, since a sample of whole documents covers fewer topics
the longer they are. Those samples share documents, so they vary too little to show the luck of the draw.
An interval is therefore as wide as that of a second set of samples, of whole documents.
"""

import functools
import itertools
import operator
import os
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tqdm import tqdm

from shardrun.api import UsageError
from shardrun.comparing.corpora import Corpus
from shardrun.comparing.evaluation import Evaluation
from shardrun.comparing.models import TestSet
from shardrun.comparing.resemblance import Reference
from shardrun.comparing.result import CorpusComparison, Difference, Score, Verdict
from shardrun.comparing.samples import SAMPLES, Document, Sample, Shuffled, excerpts
from shardrun.plan.inputs import Paths

# Student's t for SAMPLES - 1 degrees of freedom. Verdicts use 99%, since there may be many pairs.
_T_95, _T_99 = 2.262, 3.250
# Bytes of text in a set of samples. They bound the time, whatever the number and the size of the corpora.
MOST_BYTES_OF_ONE, MOST_BYTES_OF_ALL, LEAST_BYTES = 10_000_000, 30_000_000, 10_000
_DRAW_FACTOR = 5  # more is drawn than is trained on, so that more copies meet
_BYTES_TO_SCAN = 1_200_000_000  # of all the corpora together, from which to draw
_RESEMBLANCE_BYTES = 1_500_000


class TooLittleText(UsageError):
    """A corpus is too small to compare."""


class _Figures(NamedTuple):
    """A figure for each sample of pieces, and for each sample of whole documents."""

    pieces: list[float]
    documents: list[float]

    def interval(self, t: float) -> tuple[float, float, float]:
        """The mean, and the ends of its confidence interval."""
        mean, margin = statistics.fmean(self.pieces), t * max(map(statistics.stdev, self)) / SAMPLES**0.5
        return round(mean, 5), round(mean - margin, 5), round(mean + margin, 5)

    def minus(self, other: "_Figures") -> "_Figures":
        return _Figures(
            list(map(operator.sub, self.pieces, other.pieces)),
            list(map(operator.sub, self.documents, other.documents)),
        )


def compare(
    corpora: Paths,
    eval: Paths,
    *,
    reference: str | os.PathLike[str] | None = None,
    text_key: str | None = None,
    eval_fields: Sequence[str] = (),
    seed: int = 0,
) -> CorpusComparison:
    """Compare corpora by the bits per byte of a trigram model on the evaluation text `eval`.

    The arguments are the options of `shardrun compare`. The result prints as that command's table.
    """
    paths = [corpora] if isinstance(corpora, str | os.PathLike) else list(corpora)
    if not paths:
        raise UsageError("Name a corpus: a job's output folder, a file, a folder or a glob.")
    found = [Corpus(path, text_key) for path in paths]
    other = None if reference is None else Corpus(reference, text_key)
    evaluation, amount = Evaluation(eval, eval_fields), _DRAW_FACTOR * _bytes_of_each(len(found))
    to_scan = max(amount, _BYTES_TO_SCAN // (len(found) + bool(other)))
    texts: dict[str, list[str]] = {}
    for place, corpus in enumerate(found, 1):
        name = f"{corpus.name} ({place})" if corpus.name in texts else corpus.name
        texts[name] = corpus.texts(amount, to_scan, seed)

    if other is None:
        like = "the evaluation text", evaluation.examples
    else:
        shuffled = Shuffled(Document.of(text, seed) for text in other.texts(amount, to_scan, seed))
        size = min(_checked_size(other.name, shuffled), MOST_BYTES_OF_ONE) // SAMPLES
        like = other.name, excerpts(shuffled.samples(size), _RESEMBLANCE_BYTES)
    return compare_texts(texts, evaluation, seed, like)


def compare_texts(
    corpora: Mapping[str, Sequence[str]],
    evaluation: Evaluation,
    seed: int = 0,
    reference: tuple[str, Sequence[bytes]] | None = None,
) -> CorpusComparison:
    """Compare corpora that are in memory, by name. Raises TooLittleText if any is too small.

    With a `reference`, which is a name and normalised texts, each corpus's resemblance to it is measured too.
    """

    @functools.cache  # corpora often share most of their texts
    def document(text: str) -> Document | None:
        return None if evaluation.overlaps(text) else Document.of(text, seed)

    shuffled = {name: Shuffled(filter(None, map(document, texts))) for name, texts in corpora.items()}
    smallest = min(itertools.starmap(_checked_size, shuffled.items()))
    size = min(smallest, _bytes_of_each(len(corpora))) // SAMPLES
    test_set, like = TestSet(evaluation.examples), reference and Reference(reference[1])
    scores, figures = list[Score](), dict[str, _Figures]()

    def score(samples: list[Sample]) -> list[float]:
        return [round(test_set.bits_per_byte(sample), 5) for sample in samples]

    for name, texts in tqdm(corpora.items(), "Training", unit=" corpora", disable=None, leave=False):
        whole, pieces = shuffled[name].samples(size), shuffled[name].in_pieces().samples(size)
        figures[name] = own = _Figures(score(pieces), score(whole))
        overlapping = sum(document(text) is None for text in texts)
        scores.append(Score(name, *own.interval(_T_95), own.pieces, len(texts), overlapping))
        if like:
            scores[-1].resemblance = like.resemblance(excerpts(whole, _RESEMBLANCE_BYTES))
    return CorpusComparison(
        corpora=scores,
        differences=[
            _difference(first, second, figures) for first, second in itertools.combinations(figures, 2)
        ],
        sample_bytes=size,
        evaluation_examples=len(evaluation.examples),
        evaluation_bytes=evaluation.bytes,
        seed=seed,
        reference=reference and reference[0],
        reference_sentence_words=like.median_sentence_words if like else None,
    )


def _bytes_of_each(corpora: int) -> int:
    return max(LEAST_BYTES, min(MOST_BYTES_OF_ONE, MOST_BYTES_OF_ALL // corpora))


def _checked_size(name: str, corpus: Shuffled) -> int:
    if corpus.bytes < LEAST_BYTES:
        raise TooLittleText(
            f"{name} has {corpus.bytes:,} bytes of text, not counting documents that overlap the evaluation "
            f"text. A comparison needs at least {LEAST_BYTES:,}."
        )
    return corpus.bytes


def _difference(first: str, second: str, figures: Mapping[str, _Figures]) -> Difference:
    change, low, high = figures[second].minus(figures[first]).interval(_T_99)
    verdict: Verdict = "better" if high < 0 else "worse" if low > 0 else "unclear"
    return Difference(first, second, change, low, high, verdict)
