"""How like a reference corpus some text is: in word frequencies, sentence lengths and perplexity."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shardrun.comparing.models import Vocabulary, bits, tokens_of
from shardrun.comparing.result import Resemblance
from shardrun.stages.models.ngram_training import MARKERS, START

_SENTENCE_END = re.compile(r"(?:[.!?…।؟][\"'”’»)]?(?= )|[。！？])")
_LONGEST_SENTENCE = 200  # in words; longer ones count as this long


class Reference:
    """A sample of the reference corpus."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._vocabulary = Vocabulary()
        self._tokens = self._vocabulary.encode(map(tokens_of, texts))
        self._sentences = _sentence_lengths(texts)
        self.median_sentence_words = _median(self._sentences)

    def resemblance(self, texts: Sequence[bytes]) -> Resemblance:
        vocabulary = self._vocabulary.copy()
        tokens, sentences = vocabulary.encode(map(tokens_of, texts)), _sentence_lengths(texts)
        own, reference = (
            _shares(np.bincount(some, minlength=len(vocabulary))[len(MARKERS) :])
            for some in (tokens, self._tokens)
        )
        # Each unknown word gets the probability of <unk>, as in `ppl_filter`.
        prior = np.full(len(vocabulary), 1 / (len(self._vocabulary) - 1), np.float32)
        spent = bits(self._tokens, tokens, prior)[tokens != START]
        return Resemblance(
            word_divergence=round(
                _entropy((own + reference) / 2) - (_entropy(own) + _entropy(reference)) / 2, 4
            ),
            sentence_distance=round(float(np.abs(np.cumsum(sentences - self._sentences)).max()), 4),
            median_sentence_words=_median(sentences),
            perplexity=round(float(np.exp2(spent.mean())), 1),
        )


def _shares(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    return counts / max(1, int(counts.sum()))


def _entropy(shares: NDArray[np.float64]) -> float:
    present = shares[shares > 0]
    return float(-(present * np.log2(present)).sum())


def _sentence_lengths(texts: Sequence[bytes]) -> NDArray[np.float64]:
    """The share of the sentences that have each number of words."""
    lengths = (
        sum(token[-1].isalnum() or len(token.lstrip()) > 1 for token in tokens_of(sentence.encode()))
        for text in texts
        for sentence in _SENTENCE_END.split(text.decode(errors="ignore"))
    )
    counted = np.array([min(length, _LONGEST_SENTENCE) for length in lengths if length], np.int64)
    return _shares(np.bincount(counted, minlength=_LONGEST_SENTENCE + 1))


def _median(shares: NDArray[np.float64]) -> int:
    return int(np.argmax(np.cumsum(shares) >= 0.5))
