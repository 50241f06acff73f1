"""Trains the same small model on samples of each corpus, and says which corpora differ."""

import functools
import itertools
import os
import statistics
from collections.abc import Mapping, Sequence

from tqdm import tqdm

from shardrun.api import UsageError
from shardrun.comparing.corpora import Corpus
from shardrun.comparing.evaluation import Evaluation
from shardrun.comparing.models import TestSet
from shardrun.comparing.resemblance import Reference
from shardrun.comparing.result import CorpusComparison, Difference, Score
from shardrun.comparing.samples import SAMPLES, Document, Shuffled, excerpts
from shardrun.plan.inputs import Paths

# Student's t for SAMPLES - 1 degrees of freedom. Verdicts use 99%, since there may be many pairs.
_T_95, _T_99 = 2.262, 3.250
# Bytes of text to train on. They bound the time, whatever the number and the size of the corpora.
MOST_BYTES_OF_ONE, MOST_BYTES_OF_ALL, LEAST_BYTES = 15_000_000, 60_000_000, 10_000
_READ_FACTOR = 5  # more is read than is trained on, so that samples aren't only the shards' first documents
_RESEMBLANCE_BYTES = 1_500_000


class TooLittleText(UsageError):
    """A corpus is too small to compare."""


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
    evaluation, amount = Evaluation(eval, eval_fields), _READ_FACTOR * _bytes_of_each(len(found))
    texts: dict[str, list[str]] = {}
    for place, corpus in enumerate(found, 1):
        texts[f"{corpus.name} ({place})" if corpus.name in texts else corpus.name] = corpus.texts(
            amount, seed
        )

    if other is None:
        like = "the evaluation text", evaluation.examples
    else:
        shuffled = Shuffled(Document.of(text, seed) for text in other.texts(amount, seed))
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
    test_set, like, scores = TestSet(evaluation.examples), reference and Reference(reference[1]), []
    for name, texts in tqdm(corpora.items(), "Training", unit=" corpora", disable=None, leave=False):
        samples = shuffled[name].samples(size)
        figures = [round(test_set.bits_per_byte(sample), 5) for sample in samples]
        overlapping = sum(document(text) is None for text in texts)
        scores.append(Score(name, *_interval(figures, _T_95), figures, len(texts), overlapping))
        if like:
            scores[-1].resemblance = like.resemblance(excerpts(samples, _RESEMBLANCE_BYTES))
    return CorpusComparison(
        corpora=scores,
        differences=list(itertools.starmap(_difference, itertools.combinations(scores, 2))),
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


def _interval(figures: Sequence[float], t: float) -> tuple[float, float, float]:
    """The mean of independent figures, and the ends of its confidence interval."""
    mean, margin = statistics.fmean(figures), t * statistics.stdev(figures) / len(figures) ** 0.5
    return round(mean, 5), round(mean - margin, 5), round(mean + margin, 5)


def _difference(first: Score, second: Score) -> Difference:
    changes = [after - before for before, after in zip(first.samples, second.samples, strict=True)]
    change, low, high = _interval(changes, _T_99)
    return Difference(
        first.name,
        second.name,
        change,
        low,
        high,
        "better" if high < 0 else "worse" if low > 0 else "unclear",
    )
