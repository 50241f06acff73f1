"""A bounded summary of many numbers, from which quantiles are read.

Bins are narrow near 0 and near 1, where a classifier's scores crowd. They are exact while there are few
distinct values, and are then joined in pairs. The result doesn't depend on the order of adding or merging.
"""

import itertools
import math
import struct
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

MOST_BINS = 512
_DOUBLE, _INTEGER = struct.Struct("d"), struct.Struct("q")
_SPARE_BITS = 29  # of a double's 52 bits of fraction


def _bits(distance: float) -> int:
    return int(_INTEGER.unpack(_DOUBLE.pack(distance))[0]) >> _SPARE_BITS


def _distance(bits: int) -> float:
    distance = _DOUBLE.unpack(_INTEGER.pack(bits << _SPARE_BITS))[0]
    return float(f"{distance:.6g}") if distance > 1e-200 else 0.0


_HALF = _bits(0.5)
_ONE = 2 * _HALF


def _key(value: float) -> int:
    """An integer that rises with the value, and with the logarithm of its distance from 0 or from 1."""
    if value < 0.5:
        return -_bits(-value) if value < 0 else _bits(abs(value))  # -0.0 has its sign bit set
    return _ONE - _bits(1 - value) if value <= 1 else _ONE + _bits(value - 1)


def _value(key: int) -> float:
    if key < _HALF:
        return math.copysign(_distance(abs(key)), key)
    return round(1 + math.copysign(_distance(abs(key - _ONE)), key - _ONE), 15)


class Distribution(Struct, array_like=True):
    """Counts of values by bin. A bin is the keys that are equal but for their last `shift` bits."""

    shift: int = 0
    counts: dict[str, int] = {}  # by the bin's number
    least: float = math.inf
    most: float = -math.inf
    is_whole: bool = True  # whether all the values are whole numbers

    @classmethod
    def of(cls, values: Iterable[float]) -> "Distribution | None":
        """Summarise the finite values, if there are any."""
        counts = {float(value): count for value, count in Counter(values).items() if abs(value) < 1e300}
        if not counts:
            return None
        made = cls(0, {}, min(counts), max(counts), all(map(float.is_integer, counts)))
        made._enter((_key(value), count) for value, count in counts.items())
        return made

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def absorb(self, more: "Distribution") -> None:
        self.least, self.most = min(self.least, more.least), max(self.most, more.most)
        self.is_whole &= more.is_whole
        self._widen(more.shift - self.shift)
        self._enter(more._bins(self.shift - more.shift))

    def _bins(self, widened_by: int = 0) -> list[tuple[int, int]]:
        return [(int(number) >> widened_by, count) for number, count in self.counts.items()]

    def _enter(self, bins: Iterable[tuple[int, int]]) -> None:
        counts = self.counts
        for number, count in bins:
            name = str(number)
            counts[name] = counts.get(name, 0) + count
        if len(counts) > MOST_BINS:
            numbers = list(map(int, counts))
            self._widen(
                bisect_left(range(64), True, key=lambda by: len({n >> by for n in numbers}) <= MOST_BINS)
            )

    def _widen(self, by: int) -> None:
        if by > 0:
            wider, self.counts, self.shift = self._bins(by), {}, self.shift + by
            self._enter(wider)

    def quantiles(self, shares: Iterable[float]) -> list[float]:
        """For each share, the least value that so many of the values don't exceed."""
        bins = sorted(self._bins())
        ends, found = list(itertools.accumulate(count for _, count in bins)), []
        for share in shares:
            rank = max(1, math.ceil(round(share * ends[-1], 6)))
            number, count = bins[place := bisect_left(ends, rank)]
            within = 1 - (ends[place] - rank + 0.5) / count
            value = _value((number << self.shift) + int(within * (1 << self.shift)))
            value = self.least if rank == 1 else self.most if rank == ends[-1] else value
            value = min(max(value, self.least), self.most)
            found.append(math.floor(value) if self.is_whole else value)
        return found


def add_values(distributions: dict[str, Distribution], columns: Mapping[str, Iterable[float]]) -> None:
    """Add each column's values to the distribution of its name."""
    for name, values in columns.items():
        if (more := Distribution.of(values)) and distributions.setdefault(name, more) is not more:
            distributions[name].absorb(more)
