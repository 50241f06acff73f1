"""Cuts a corpus into samples of equal size that share no text, one for each model to be trained."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from shardrun.stages.dedup.shingling import shingles

SAMPLES = 10
_SHINGLE_WORDS = 8
_PIECE_BYTES, _EXCERPT_BYTES = 500, 4000
_KEYS = 1 << 64
_KEY_STEP = 0x9E3779B97F4A7C15  # _KEYS over the golden ratio, whose multiples are evenly spread

Sample = list[bytes]  # documents or pieces; the first and the last may be cut


def normalized(text: str) -> bytes:
    """The text as models see it: UTF-8, with one space before each word, and no other white space."""
    return " ".join(["", *text.split()]).encode(errors="replace")


class Document(NamedTuple):
    """A text, with the key by which it is shuffled.

    The key comes from a MinHash. So copies and near copies fall into one sample, where their repetition
    counts, and two recipes' versions of a page fall into the samples that are compared with each other.
    """

    key: int
    text: bytes

    @classmethod
    def of(cls, text: str, seed: int) -> "Document":
        content, hashes = normalized(text), shingles(text, _SHINGLE_WORDS)
        lowest = np.frombuffer(hashes, np.uint64).min().tobytes() if hashes else content
        return cls(xxh3_64_intdigest(lowest, seed % _KEYS), content)

    def pieces(self) -> list["Document"]:
        """Cut the text between words into pieces of about one size, with keys that spread them evenly."""
        pieces, start = list[Document](), 0
        while start < len(self.text):
            end = start + _PIECE_BYTES
            end = max(end, self.text.find(b" ", end, end + _PIECE_BYTES))
            pieces.append(Document((self.key + len(pieces) * _KEY_STEP) % _KEYS, self.text[start:end]))
            start = end
        return pieces


class Shuffled:
    """A corpus's documents, or their pieces, end to end, in the order of their keys."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._documents = sorted(document for document in documents if document.text)
        self._starts = list(itertools.accumulate((len(text) for _, text in self._documents), initial=0))
        self.bytes = self._starts[-1]

    def in_pieces(self) -> "Shuffled":
        return Shuffled(piece for document in self._documents for piece in document.pieces())

    def samples(self, size: int) -> list[Sample]:
        """Take SAMPLES samples of `size` bytes. The corpus must hold that much."""
        samples, end, stride = [], 0, self.bytes // SAMPLES
        for number in range(SAMPLES):
            # A sample starts at the same key in every corpus, unless that would skip a big cluster of copies.
            start = self._starts[bisect_left(self._documents, (number * _KEYS // SAMPLES,))]
            start = min(max(start, number * stride - stride // 2), number * stride + stride // 2)
            start = min(max(start, end), self.bytes - (SAMPLES - number) * size)
            samples.append(self._between(start, end := start + size))
        return samples

    def _between(self, start: int, end: int) -> Sample:
        places = range(bisect_right(self._starts, start) - 1, bisect_left(self._starts, end))
        return [
            self._documents[place].text[max(0, start - self._starts[place]) : end - self._starts[place]]
            for place in places
        ]


def excerpts(samples: Sequence[Sample], size: int) -> list[bytes]:
    """Take about `size` bytes, evenly from all over the samples, so that no long document weighs too much."""
    texts = [text for sample in samples for text in sample]
    share, owed, taken = size / sum(map(len, texts)), 0.0, []
    for text in texts:
        for start in range(0, len(text), _EXCERPT_BYTES):
            piece = text[start : start + _EXCERPT_BYTES]
            if (owed := owed + share * len(piece)) >= len(piece) / 2:
                taken.append(piece)
                owed -= len(piece)
    return taken
