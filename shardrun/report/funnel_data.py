"""The figures of a funnel, in the shape of report.json."""

from typing import Any

import msgspec
from msgspec import Struct

from shardrun.output.records import UnreadFiles
from shardrun.report.languages import LanguageRow
from shardrun.report.quantiles import Quantiles


class Size(Struct, omit_defaults=True):
    docs: int
    chars: int
    tokens: int | None = None


class RuleRow(Size, kw_only=True):
    about: str
    on: bool = True
    measure: str = ""
    min: float | None = None
    max: float | None = None
    by_language: bool = False  # if so, it has no one limit
    spared: int = 0  # failed the rule, but were kept by `bypass` or `drop = false`
    edges: tuple[float, ...] = ()
    histogram: list[int] = []  # of the documents that reached the rule; one bin more than there are edges


class EditRow(Struct):
    count: int
    unit: str
    chars: int  # removed, net
    about: str


class LabelRow(Struct, omit_defaults=True):
    about: str
    counts: dict[str, int]  # the commonest first
    others: int = 0  # the sum of the counts that are too many to list


class StageRow(Struct, omit_defaults=True):
    name: str
    about: str
    options: dict[str, Any]
    docs_in: int
    docs_out: int
    chars_in: int
    chars_out: int
    added: Size
    rules: dict[str, RuleRow]
    edits: dict[str, EditRow]
    labels: dict[str, LabelRow]
    seconds: float  # summed over the workers
    tokens_in: int | None = None
    tokens_out: int | None = None
    quantiles: dict[str, Quantiles] = {}  # of the scores that it records, dropped documents' too


class Shards(Struct):
    total: int
    done: int
    failed: int


class RejectedLine(Struct):
    shard: str
    file: str
    line: int
    reason: str
    message: str


class Rejections(Struct):
    docs: int
    reasons: dict[str, int]
    first: list[RejectedLine]


class FailedShard(Struct):
    shard: str
    file: str
    message: str
    traceback: str


class FunnelData(Struct):
    """read + added = kept + dropped + rejected, over the shards that are in data/."""

    format: int
    complete: bool
    recipe: str
    shards: Shards
    read: Size
    added: Size
    rejected: Rejections
    dropped: Size
    kept: Size
    stages: list[StageRow]
    by_language: dict[str, LanguageRow]  # the commonest first
    failures: list[FailedShard]
    skipped: dict[str, str]
    unread: dict[str, UnreadFiles]  # by kind
    doubts: list[str]  # the warnings that fail --strict
    warnings: list[str]
    settings: dict[str, Any]
    versions: dict[str, str]
    seconds: float  # summed over the workers, with reading and writing

    @property
    def all_text(self) -> Size:
        """What was read, plus the text extracted from files such as PDFs. Shares are of this size."""
        chars, tokens = self.read.chars, self.read.tokens or 0
        for stage in self.stages:
            if any(edit.unit == "files" for edit in stage.edits.values()):
                chars -= sum(edit.chars for edit in stage.edits.values())
                tokens += (stage.tokens_out or 0) - (stage.tokens_in or 0)
        return Size(self.read.docs, chars, tokens)

    def to_dict(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self))
