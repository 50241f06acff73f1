"""Estimates a total for the corpus from a sample's sums, with a 95% interval.

Changed verdicts are rare and documents' lengths are skewed, so a normal interval would be too short. A
total of gains, or of losses, gets a gamma interval (Fay and Feuer, 1997), which allows for one more unit as
large as the largest seen. The two are joined by adding their distances in squares (Zou and Donner, 2008).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

_Z = 1.959964
_MISSED = -math.log(0.025)  # a sample may hold none of a kind of which this many are expected


class Sums(Struct):
    """The sum, sum of squares and maximum of a quantity that is never negative, over some documents."""

    total: int = 0
    squares: int = 0
    largest: int = 0

    def add(self, amount: int) -> None:
        self.total += amount
        self.squares += amount * amount
        self.largest = max(self.largest, amount)

    def absorb(self, more: "Sums") -> None:
        self.total += more.total
        self.squares += more.squares
        self.largest = max(self.largest, more.largest)


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Estimate":
        return cls(value, value, value)

    def minus(self, other: "Estimate") -> "Estimate":
        net = self.value - other.value
        return Estimate(
            net,
            net - math.hypot(self.value - self.low, other.high - other.value),
            net + math.hypot(self.high - self.value, other.value - other.low),
        )

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(*(min(max(number, least), most) for number in self))

    def rounded(self) -> dict[str, int]:
        return {"estimate": round(self.value), "low": math.floor(self.low), "high": math.ceil(self.high)}


def _gamma_quantile(mean: float, variance: float, z: float) -> float:
    """Approximate a gamma distribution's quantile, by Wilson and Hilferty's cube."""
    if not mean:
        return 0
    spread = math.sqrt(variance) / (3 * mean)
    return mean * max(0, 1 - spread * spread + z * spread) ** 3


def _interval(total: float, variance: float, unseen: float, typical: float, z: float) -> Estimate:
    """Give a total its gamma interval. One more large unit would add `unseen`, and a document `typical`."""
    high = _gamma_quantile(total + unseen, variance + unseen * unseen, z)
    # If every document sampled is alike there is no variance, but a few others may have been missed.
    low = min(_gamma_quantile(total, variance, -z), max(0, total - _MISSED * typical))
    return Estimate(total, low, high)


def from_documents(sums: Sums, sampled: int, population: int, typical: float) -> Estimate:
    """Estimate from a simple random sample. An unseen document is taken to add at least `typical`."""
    if sampled >= population:
        return Estimate.exactly(sums.total)
    weight, unsampled = population / max(sampled, 1), 1 - sampled / population
    variance = (sums.squares - sums.total**2 / sampled) * sampled / (sampled - 1) if sampled > 1 else 0
    unseen = weight * max(sums.largest, typical) * unsampled
    return _interval(
        weight * sums.total, weight**2 * variance * unsampled, unseen, weight * typical * unsampled, _Z
    )


def from_shards(draws: Sequence[tuple[Sums, int]], population: int, typical: float) -> Estimate:
    """Estimate from shards drawn with replacement, in proportion to their documents, and a sample of each.

    A draw is its sums and its number of documents. The variance is that between draws, so it holds
    however unlike the shards are.
    """
    count = len(draws)
    shares = [population * sums.total / max(sampled, 1) / count for sums, sampled in draws]
    total = sum(shares)
    variance = sum((share - total / count) ** 2 for share in shares) * count / (count - 1)
    typical *= population / max(1, sum(sampled for _, sampled in draws))
    student = _Z + (_Z**3 + _Z) / (4 * (count - 1))
    return _interval(total, variance, max(*shares, typical), typical, student)
