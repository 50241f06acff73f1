"""Quantiles of scores and measures, as report.json and the tables show them."""

from collections.abc import Mapping

from msgspec import Struct

from shardrun.output.distribution import Distribution
from shardrun.report.words import figure

_PERCENTS = (1, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99)
_SHARES = {"min": 0.0, **{f"{percent}%": percent / 100 for percent in _PERCENTS}, "max": 1.0}
SHOWN = ["min", "1%", "10%", "25%", "50%", "75%", "90%", "99%", "max"]


class Quantiles(Struct):
    docs: int  # that have a value
    values: dict[str, float]  # by "min", "1%" and so on

    def cells(self) -> list[str]:
        return [_shown(self.values[name]) for name in SHOWN]


def quantiles_of(distributions: Mapping[str, Distribution]) -> dict[str, Quantiles]:
    return {
        name: Quantiles(one.total, dict(zip(_SHARES, one.quantiles(_SHARES.values()), strict=True)))
        for name, one in sorted(distributions.items())
    }


def _shown(value: float) -> str:
    """Three digits; or near 1, as many as show two digits of the distance from 1."""
    if 0 < abs(value - 1) < 0.01:
        return f"{1 + float(f'{value - 1:.2g}'):.15g}"
    return figure(value)
