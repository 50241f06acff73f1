"""The small language model: a Kneser-Ney trigram model of words, which spells the words that it never saw."""

import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from shardrun.stages.models.ngram_scoring import surprisals
from shardrun.stages.models.ngram_training import END, MARKERS, START, Corpus, Numbers, estimate
from shardrun.stages.text.scripts import UNSPACED_CHARS

ORDER = 3
# Each of these is a token: the scripts without spaces, CJK signs, full-width forms and emoji.
_ALONE = UNSPACED_CHARS + "\u2e80-\u33ff\uff00-\uffef\U0001f000-\U0001ffff"
_MARKS = r"!-@\[-`{-~\xa1-\xbf\u2000-\u2bff"  # with the digits
_TOKEN = re.compile(rf" ?(?:[^ {_MARKS}{_ALONE}]{{1,24}}|[0-9]{{1,3}}|[^ ])")
_LEAST_PRIOR = 1e-30  # within a float32's range


def tokens_of(text: bytes) -> list[str]:
    """Split normalised text into words, digits and marks, each with the space before it. Nothing is lost."""
    return _TOKEN.findall(text.decode(errors="ignore"))  # a sample may cut a character in two


class Vocabulary:
    """Numbers tokens as they are met."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = defaultdict(itertools.count(len(MARKERS)).__next__)

    def __len__(self) -> int:
        return len(MARKERS) + len(self.numbers)

    def copy(self) -> "Vocabulary":
        twin = Vocabulary()
        twin.numbers = defaultdict(itertools.count(len(self)).__next__, self.numbers)
        return twin

    def encode(self, sentences: Iterable[Iterable[str]]) -> Numbers:
        tokens = array("i")
        for sentence in sentences:
            tokens.extend([START, *map(self.numbers.__getitem__, sentence), END])
        return np.frombuffer(tokens, np.int32)


def bits(training: Numbers, test: Numbers, prior: NDArray[np.float32]) -> NDArray[np.float64]:
    """Train a model, and return the bits that it spends on each token of `test`.

    `prior` has an entry for each word of the vocabulary.
    """
    corpus = Corpus([b""] * len(prior), training, int(np.count_nonzero(training == START)))
    return np.asarray(surprisals(corpus, estimate(corpus, ORDER, prior), test))


class TestSet:
    """Evaluation text, with the vocabulary that all the models share.

    Every string is a word of it. A word's prior is the probability of its spelling, so a corpus gains
    nothing by knowing few words, and its figure doesn't depend on the corpora that it is compared with.
    """

    def __init__(self, examples: Sequence[bytes]) -> None:
        self._vocabulary = Vocabulary()
        self._tokens = self._vocabulary.encode(map(tokens_of, examples))
        self._bytes = sum(map(len, examples))
        self._prior = np.concatenate([np.ones(len(MARKERS)), _spellings(list(self._vocabulary.numbers))])

    def bits_per_byte(self, sample: Iterable[bytes]) -> float:
        """Train a model on the sample, and score it. Where an example ends is not scored."""
        vocabulary = self._vocabulary.copy()
        training = vocabulary.encode(map(tokens_of, sample))
        prior = np.zeros(len(vocabulary), np.float32)  # that of a word outside the test set is never read
        prior[: len(self._prior)] = self._prior
        return float(bits(training, self._tokens, prior)[self._tokens != END].sum() / self._bytes)


def _spellings(words: Sequence[str]) -> NDArray[np.float64]:
    """Each word's probability under a model of the characters of these words."""
    characters = Vocabulary()
    tokens = characters.encode(words)
    spent = bits(tokens, tokens, np.full(len(characters), 1 / len(characters), np.float32))
    return np.maximum(np.exp2(-np.add.reduceat(spent, np.flatnonzero(tokens == START))), _LEAST_PRIOR)
