import functools
import math
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun import run
from shardrun.api import Finding, Rule, Step
from shardrun.output.distribution import MOST_BINS, Distribution
from shardrun.output.tally import merge
from support import cli, report, write_shard

SHARES = [0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1]
KINDS = {
    "near 0": lambda rng: 10 ** rng.gauss(-5, 1),
    "near 1": lambda rng: 1 - 10 ** rng.gauss(-5, 1),
    "at both ends": lambda rng: 1 / (1 + math.exp(rng.gauss(0, 4))),
    "near a half": lambda rng: rng.gauss(0.5, 0.001),
    "mostly 0": lambda rng: max(0, rng.gauss(-0.1, 0.1)),
    "negative": lambda rng: rng.gauss(-7, 2),
    "counts": lambda rng: int(10 ** rng.gauss(3, 1)),
}


def true_quantiles(values):
    return [sorted(values)[max(1, math.ceil(round(share * len(values), 6))) - 1] for share in SHARES]


@given(st.lists(st.integers(-(10**6), 10**6) | st.integers(0, 10**6).map(lambda n: n / 10**6), min_size=1))
def test_few_values_give_exact_quantiles(values):
    assert Distribution.of(values).quantiles(SHARES) == pytest.approx(true_quantiles(values), rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_many_values_are_bounded_close_and_independent_of_the_order(kind):
    rng = random.Random(0)
    values = [KINDS[kind](rng) for _ in range(20_000)]
    whole = Distribution.of(values)
    assert len(whole.counts) <= MOST_BINS
    for share, found in zip(SHARES, whole.quantiles(SHARES), strict=True):
        below, up_to = sum(value < found for value in values), sum(value <= found for value in values)
        assert below / len(values) - 0.003 <= share <= up_to / len(values) + 0.003

    values.sort()
    pieces = [Distribution.of(values[start : start + 700]) for start in range(0, len(values), 700)]
    rng.shuffle(pieces)
    stored = (msgspec.json.decode(msgspec.json.encode(piece), type=Distribution) for piece in pieces)
    assert functools.reduce(merge, stored) == whole


def test_values_that_are_not_finite_are_left_out():
    assert Distribution.of([math.nan, math.inf]) is None
    assert Distribution.of([math.nan, -0.0, 2]).quantiles([0, 1]) == [0, 2]


class quality(Step):
    threshold: float = 0.5
    rules = (Rule("low_score", "A low score.", "score", min="threshold"),)

    def measure(self, doc):
        return Finding({"score": float(doc.text)}, notes={"quality": float(doc.text), "kind": "number"})


def test_a_jobs_reports_have_quantiles_of_scores_that_one_bin_of_the_histogram_holds(tmp_path):
    for shard in range(2):
        write_shard(tmp_path / f"in/{shard}.jsonl", [str(1 - n / 10**6) for n in range(1 + shard, 101, 2)])
    run(tmp_path / "in", tmp_path / "out", [quality(threshold=0.99995)])
    (stage,) = report(tmp_path / "out")["stages"]
    assert max(stage["rules"]["low_score"]["histogram"]) == stage["quantiles"]["quality"]["docs"] == 100
    assert list(stage["quantiles"]) == ["quality"]
    assert stage["quantiles"]["quality"]["values"]["75%"] == 0.999974
    for form in ("table", "markdown", "html"):
        assert "0.999974" in cli("report", tmp_path / "out", "--format", form).stdout
