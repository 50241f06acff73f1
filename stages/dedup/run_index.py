"""A table from runs of words to numbers, in flat buffers that workers can map from one file."""

from collections.abc import Sequence
from typing import NamedTuple

from .run_search import find_runs

_BLOOM_BITS_PER_RUN = 16


class RunIndex(NamedTuple):
    hashes: memoryview  # sorted, of 64 bits
    numbers: memoryview  # one of 32 bits for each hash
    bloom: memoryview  # a Bloom filter with one bit for each hash

    @classmethod
    def of(cls, hashes: bytes | bytearray, numbers: Sequence[int], counts: Sequence[int]) -> "RunIndex":
        """Build an index. The first `counts[0]` of the hashes belong to `numbers[0]`, and so on."""
        import numpy as np

        runs = np.frombuffer(hashes, np.uint64)
        order = np.argsort(runs, kind="stable")
        runs, owners = runs[order], np.repeat(np.array(numbers, np.uint32), counts)[order]
        is_new = np.ones(len(runs), bool)
        is_new[1:] = (runs[1:] != runs[:-1]) | (owners[1:] != owners[:-1])
        runs, owners = runs[is_new], owners[is_new]
        bloom = np.zeros(1 << (_BLOOM_BITS_PER_RUN * len(runs) // 8).bit_length(), np.uint8)
        places = (runs >> np.uint64(3)) & np.uint64(len(bloom) - 1)
        np.bitwise_or.at(bloom, places, np.uint8(1) << (runs.astype(np.uint8) & 7))
        return cls(runs.view(np.uint8).data, owners.view(np.uint8).data, bloom.data)

    def find(self, hashes: bytes) -> list[tuple[int, int]]:
        """Each match, as its place in `hashes` and the number that it has here."""
        found = find_runs(hashes, self.hashes.cast("Q"), self.bloom) if self.hashes else []
        numbers = self.numbers.cast("I") if found else ()
        return [(place, numbers[entry]) for place, entry in found]
