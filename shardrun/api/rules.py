"""Rules as data. The funnel, the histograms, `explain` and the stage reference all read these."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from shardrun.api.doc import FieldPath, FieldValue

Scale = tuple[float, ...]
"""Fixed bin edges. Bin i holds edges[i - 1] <= value < edges[i]; the first and last bins are open."""


def linear(low: float, high: float, bins: int = 50) -> Scale:
    return tuple(round(low + (high - low) * step / bins, 10) for step in range(bins + 1))


SHARES: Scale = linear(0, 1)
COUNTS: Scale = (0, *sorted({round(10 ** (step / 10)) for step in range(71)}))


class Rule(NamedTuple):
    """A name, a measure and a limit. A document exactly at the limit is kept.

    A rule with neither `min` nor `max` is a flag: it drops a document whose measure is true.
    """

    name: str
    about: str  # one sentence on what it catches
    measure: str  # a key of `Finding.values`; reports show it with spaces for underscores
    min: str | None = None  # the option that holds the lower limit
    max: str | None = None  # the option that holds the upper limit
    scale: Scale = SHARES


class Edit(NamedTuple):
    """A kind of change to the text of kept documents."""

    name: str
    about: str
    unit: str = "lines"


class Label(NamedTuple):
    """Something counted by value over all the documents that a stage sees, such as their language."""

    name: str
    about: str


class Check(NamedTuple):
    """A rule that is on, with its limits filled in."""

    rule: Rule
    measure: str
    low: float
    high: float
    scale: Scale  # empty for a flag

    @property
    def is_flag(self) -> bool:
        return self.rule.min is None and self.rule.max is None

    def fails(self, value: float | None) -> bool:
        return value is not None and not self.low <= value <= self.high

    def limit_passed(self, value: float) -> float | None:
        if self.is_flag:
            return None
        return self.low if value < self.low or self.rule.max is None else self.high


class Finding(msgspec.Struct, gc=False):
    """What a stage measured on one document, and what it would change if the document is kept."""

    values: Mapping[str, float | None] = {}
    """By measure. None passes: the rule doesn't apply. Read in rule order, up to the first failure."""
    text: str | None = None
    edits: Mapping[str, tuple[int, int]] | None = None
    """By edit: how many, and the net characters removed. They add up to the text's change in length."""
    labels: Mapping[str, str | Mapping[str, int]] | None = None
    """By label: the document's value, or a count for each of several."""
    notes: Mapping[str, Any] | None = None
    """Annotations for `meta`."""
    fields: Mapping[FieldPath, FieldValue] | None = None
    """New values for strings and numbers in `meta`, by path."""
    detail: Mapping[str, Any] | None = None
    """For the ledger, if the document is dropped. Never the document's text."""
    extracted: bool = False
    """`text` was drawn from a page or a payload, which is left out. It is written under the key "text"."""
    id: str | None = None
    """A new id for the document."""
    keys: Mapping[str, str] | None = None
    """New names for keys of `meta`, at any depth. The paths in `fields` have the old ones."""
    checks: tuple[Check, ...] | None = None
    """The limits for this document, such as its language's, if they aren't the stage's own."""
