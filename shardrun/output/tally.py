"""What a part, a shard or a job counted. The counts are integers, so the order of merging doesn't matter."""

from typing import Any

from msgspec import Struct, field

from shardrun.output.distribution import Distribution
from shardrun.output.evidence import Evidence

PROFILE = ".profile"  # in `Tally.stages`, what a profile counts for no one stage
NOT_DROPPED = "kept"  # in `Tally.languages`, in place of a rule


class Amount(Struct, array_like=True):
    docs: int = 0
    chars: int = 0
    tokens: int = 0


class Change(Struct, array_like=True):
    count: int = 0
    chars: int = 0  # removed, net


class StageTally(Struct, omit_defaults=True):
    entered: Amount = field(default_factory=Amount)
    left: Amount = field(default_factory=Amount)
    added: Amount = field(default_factory=Amount)
    rules: dict[str, Amount] = {}
    spared: dict[str, int] = {}  # by rule: documents that failed it and were kept all the same
    edits: dict[str, Change] = {}
    histograms: dict[str, dict[str, int]] = {}  # by rule, then by the number of the bin
    labels: dict[str, dict[str, int]] = {}
    distributions: dict[str, Distribution] = {}  # of the numbers that it records; in a profile, its measures
    nanoseconds: int = 0


class Tally(Struct, omit_defaults=True):
    parsed: Amount = field(default_factory=Amount)  # the documents read; rejected lines are apart
    rejected: dict[str, int] = {}
    kept: Amount = field(default_factory=Amount)
    stages: dict[str, StageTally] = {}
    nanoseconds: int = 0  # in all, with reading and writing
    fields: dict[str, dict[str, int]] = {}  # by option, then by a field that it names: 0 if no record had it
    languages: dict[str, dict[str, int]] = {}  # documents by a stage's `lang`, then by STAGE.RULE
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def lines(self) -> int:
        return self.parsed.docs + sum(self.rejected.values())


def merge(total: Any, more: Any) -> Any:
    """Add counters, and tables and structs of them, into `total`. It may take over parts of `more`.

    What is bounded can't just be added, and has an `absorb` of its own.
    """
    if type(total) is int:
        return total + more
    if type(total) is dict:
        for key, value in more.items():
            if key not in total:
                total[key] = value
            else:
                total[key] = total[key] + value if type(value) is int else merge(total[key], value)
    elif type(total) in (Evidence, Distribution):
        total.absorb(more)
    else:
        for name in total.__struct_fields__:
            if value := getattr(more, name):
                setattr(total, name, merge(getattr(total, name), value))
    return total
