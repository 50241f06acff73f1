import bisect
import functools
import math
from typing import Annotated

from msgspec import Meta

from shardrun.api import ClusterStep, Doc, Finding, Positive, Rule, Share, Signature, Survivor, option

from .shingling import band_keys, jaccard, shingles
from .text_key import key_of
from .word_chars import with_numbers_folded, without_accents, without_invisible

UpTo1000 = Annotated[int, Meta(ge=1, le=1000)]
_RISK = 0.001  # that a pair is less alike than its shared bands show


class minhash_dedup(ClusterStep):
    """Drop near-copies of earlier documents in the corpus.

    MinHash finds the candidates, and one is dropped only if its exact similarity to the survivor reaches
    `threshold`. Case and punctuation are ignored. In scripts without spaces, each character counts as a word.
    A text too short for one shingle is compared whole.
    """

    ngram: Positive = option(5, "The words in a shingle.")
    bands: UpTo1000 = option(14, "Documents that agree in any band are candidates.")
    rows: UpTo1000 = option(8, "The hashes in a band.")
    threshold: Share = option(
        0.7, "The Jaccard similarity of a duplicate. 0 gives FineWeb's unchecked clusters."
    )
    fold_accents: bool = option(False, "Take 'é' for 'e'.")
    fold_numbers: bool = option(False, "Take any number for any other, as FineWeb does.")

    version = 3
    rules = (Rule("near_duplicate", "Near-copies of an earlier document.", "is_duplicate"),)

    def sign(self, doc: Doc) -> Signature:
        text = without_accents(doc.text) if self.fold_accents else doc.text
        text = with_numbers_folded(text) if self.fold_numbers else text
        if hashes := shingles(text, self.ngram):
            return Signature(band_keys(hashes, self.bands, self.rows), hashes if self.threshold else b"")
        return Signature(key_of(without_invisible(text)))

    @property
    def min_similarity(self) -> float:
        return self.threshold

    def similarity(self, features: bytes, other: bytes) -> float:
        return jaccard(features, other)

    def similarity_at_least(self, shared_keys: int) -> float:
        return _lower_bound(shared_keys, self.bands, self.rows)

    def judge(self, doc: Doc, verdict: Survivor | None) -> Finding:
        return Finding({"is_duplicate": bool(verdict)}, detail=verdict.detail if verdict else None)


@functools.cache
def _lower_bound(shared: int, bands: int, rows: int) -> float:
    """The similarity below which a pair would hardly ever share so many bands."""

    def chance(thousandths: int) -> float:
        each = (thousandths / 1000) ** rows
        counts = range(shared, bands + 1)
        return sum(math.comb(bands, count) * each**count * (1 - each) ** (bands - count) for count in counts)

    return bisect.bisect(range(1, 1000), _RISK, key=chance) / 1000
