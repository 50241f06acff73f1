"""Estimate an n-gram model with interpolated modified Kneser-Ney smoothing, and write it as ARPA.

The method is Chen and Goodman's, as in KenLM's `lmplz`. It works in memory, on arrays of token numbers.
"""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardrun.api import UsageError
from shardrun.api.files import Draft

MARKERS = (b"<unk>", b"<s>", b"</s>")
START, END = 1, 2
_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # for text too small or regular to estimate them from
_LINES_AT_ONCE = 1 << 16

Numbers = NDArray[np.int32]


class Corpus(NamedTuple):
    words: list[bytes]
    tokens: Numbers  # indexes into `words`, with each sentence between <s> and </s>
    sentences: int

    @property
    def length(self) -> int:
        return len(self.tokens) - 2 * self.sentences


@dataclass
class Grams:
    """The distinct n-grams of one length. Each array has an entry for each."""

    position: Numbers  # of one occurrence in the tokens; for single words, unused
    context: Numbers  # the shorter gram that lacks the last word
    shorter: Numbers  # the shorter gram that lacks the first word
    count: Numbers


class Estimates(NamedTuple):
    position: Numbers
    context: Numbers
    probability: NDArray[np.float32]
    backoff: NDArray[np.float32]


def read_corpus(sentences: Iterable[bytes], max_tokens: int) -> Corpus:
    numbers: dict[bytes, int] = defaultdict(itertools.count(len(MARKERS)).__next__)
    tokens, total = array("i"), 0
    for sentence in sentences:
        if words := [numbers[word] for word in sentence.split() if word not in MARKERS]:
            tokens.extend([START, *words, END])
            total += 1
        if len(tokens) - 2 * total > max_tokens:
            raise UsageError(
                f"The input has over {max_tokens:,} tokens, and training holds them all in memory. "
                "Give fewer shards, or raise --max-tokens."
            )
    if not total:
        raise UsageError("The input holds no text to train on.")
    return Corpus([*MARKERS, *numbers], np.frombuffer(tokens, np.int32), total)


def _count_grams(corpus: Corpus, order: int) -> list[Grams]:
    tokens, size = corpus.tokens, len(corpus.words)
    nothing = np.zeros(size, np.int32)
    levels = [Grams(nothing, nothing, np.arange(size, dtype=np.int32), nothing)]
    starts = np.arange(len(tokens), dtype=np.int32)
    gram_at = tokens.copy()
    for length in range(2, order + 1):
        starts = starts[tokens[starts + (length - 2)] != END]
        if not len(starts):
            break
        keys = gram_at[starts].astype(np.int64) * size + tokens[starts + (length - 1)]
        _, first, inverse, count = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        position = starts[first]
        levels.append(Grams(position, gram_at[position], gram_at[position + 1], count.astype(np.int32)))
        gram_at[starts] = inverse

    # Below the top order a gram counts the distinct words before it, unless nothing can come before it.
    for lower, higher in itertools.pairwise(levels):
        continued = np.bincount(higher.shorter, minlength=len(lower.count)).astype(np.int32)
        lower.count = np.where(continued > 0, continued, lower.count)
    return levels


def _discounts(count: Numbers) -> Sequence[float]:
    """What is taken from a count of 0, 1, 2, and 3 or more."""
    seen = np.bincount(np.minimum(count, 5), minlength=6).tolist()
    if not all(seen[1:4]):
        return _FALLBACK_DISCOUNTS
    ratio = seen[1] / (seen[1] + 2 * seen[2])
    discounts = [times - (times + 1) * ratio * seen[times + 1] / seen[times] for times in (1, 2, 3)]
    return (0.0, *discounts) if min(discounts) > 0 else _FALLBACK_DISCOUNTS


def estimate(corpus: Corpus, order: int, prior: NDArray[np.float32] | None = None) -> list[Estimates]:
    """Estimate the grams of each length, from single words up.

    `prior` is the distribution over the words to which single words back off. By default it is uniform.
    """
    levels = _count_grams(corpus, order)
    if prior is None:  # <s> is never predicted
        prior = np.full(len(corpus.words), 1 / (len(corpus.words) - 1), np.float32)
    model = [Estimates(np.zeros(1, np.int32), np.zeros(1, np.int32), prior, np.ones(1, np.float32))]
    while levels:
        grams, lower = levels.pop(0), model[-1]
        discount = np.array(_discounts(grams.count))[np.minimum(grams.count, 3)]
        total = np.bincount(grams.context, grams.count, len(lower.backoff))
        freed = np.bincount(grams.context, discount, len(lower.backoff))
        np.divide(freed, total, out=lower.backoff, where=total > 0)
        probability = (grams.count - discount) / total[grams.context]
        probability += lower.backoff[grams.context] * lower.probability[grams.shorter]
        backoff = np.ones(len(probability), np.float32)
        model.append(Estimates(grams.position, grams.context, probability.astype(np.float32), backoff))
    return model[1:]


def write_arpa(corpus: Corpus, model: Sequence[Estimates], file: IO[bytes] | Draft) -> None:
    file.write(b"\\data\\\n")
    for length, grams in enumerate(model, 1):
        file.write(b"ngram %d=%d\n" % (length, len(grams.position)))
    words = np.array(corpus.words, object)
    for length, grams in enumerate(model, 1):
        file.write(b"\n\\%d-grams:\n" % length)
        has_backoff = length < len(model)
        line = b"%.6f\t" + b" ".join([b"%b"] * length) + (b"\t%.6f\n" if has_backoff else b"\n")
        for start in range(0, len(grams.position), _LINES_AT_ONCE):
            rows = slice(start, start + _LINES_AT_ONCE)
            columns = [np.log10(np.minimum(grams.probability[rows], 1))]
            if length == 1:
                columns.append(words[rows])
            else:
                columns += [words[corpus.tokens[grams.position[rows] + place]] for place in range(length)]
            if has_backoff:
                columns.append(np.log10(grams.backoff[rows]))
            file.writelines(line % row for row in zip(*(column.tolist() for column in columns), strict=True))
    file.write(b"\n\\end\\\n")
