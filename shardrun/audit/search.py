"""Finds a job's documents by their fate, and joins the ledgers' rows to the input's text."""

import heapq
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from shardrun.api import UsageError, suggest
from shardrun.api.doc import default_id
from shardrun.api.errors import DamagedInput
from shardrun.audit import originals
from shardrun.audit.originals import InputMissing, Line, in_line_order, shard_of
from shardrun.audit.replay import Replay
from shardrun.formats.readers.base import Shard
from shardrun.output.folder import OutputFolder
from shardrun.output.ledger import LedgerRow
from shardrun.output.masking import ledger_id
from shardrun.output.records import JobRecord, Receipt

RuleName = tuple[str, str]  # a stage, and one of its rules


class Found(NamedTuple):
    """A line of the input, and what became of it."""

    shard: str
    row: LedgerRow  # with no stage and no rule, if it was kept
    id: str
    text: str | None  # None if the input can't give it
    text_is: Literal["original", "judged", "approximate"] = "original"  # the last may lack some edit

    def to_dict(self) -> dict[str, Any]:
        row = self.row
        fields = {"id": self.id, "shard": self.shard, "line": row.line, "stage": row.stage}
        fields |= {"rule": row.rule or None, "value": row.value, "limit": row.limit}
        details = {key: value for key, value in (row.detail or {}).items() if key not in fields}
        return {**fields, **details, "text_is": self.text_is, "text": self.text}


def rules_named(job: JobRecord, name: str | None) -> set[RuleName]:
    """The rules that STAGE.RULE, a stage or a bare rule stands for; with no name, all of them."""
    rules = {(stage.name, rule) for stage in job.stages for rule in stage.rules}
    stages = {stage.name for stage in job.stages}
    if name is None or name in stages:
        return {pair for pair in rules if name in (None, pair[0])}
    if found := {pair for pair in rules if name in (".".join(pair), pair[1])}:
        return found
    known = [*stages, *map(".".join, rules)]
    raise UsageError(f"This job has no rule or stage {name!r}. {suggest(name, known)}")


def distance(value: float, limit: float) -> float:
    """How far a value is past its limit, as a share of the limit, so that rules can be compared."""
    return abs(value - limit) / (abs(limit) or 1)


class Search:
    """Queries on a job's documents, whose results come lazily, in the order of shard and line.

    Texts are those of the input. With a `replay`, they are as the rule judged them, or as they were kept.
    `problems` lists what couldn't be read.
    """

    def __init__(
        self,
        folder: OutputFolder,
        warn: Callable[[str], None] = lambda message: None,
        replay: Replay | None = None,
    ) -> None:
        self.folder, self.job, self._replay = folder, folder.job(), replay
        self.problems: list[str] = []
        self._warn = warn

    def dropped(self, rules: set[RuleName]) -> Iterator[Found]:
        for receipt in self._receipts(lambda receipt: _drops(receipt, rules)):
            rows = (row for row in self._ledger(receipt) if (row.stage, row.rule) in rules)
            yield from self.with_text(receipt, rows)

    def rejected(self) -> Iterator[Found]:
        for receipt in self._receipts(lambda receipt: bool(receipt.tally.rejected)):
            rows = (row for row in self._ledger(receipt) if row.stage is None)
            yield from self.with_text(receipt, rows, raw=receipt.input_format == "jsonl")

    def kept(self) -> Iterator[Found]:
        for receipt in self._receipts(lambda receipt: bool(receipt.tally.kept.docs)):
            yield from self._kept_in(receipt)

    def nearest(self, rules: set[RuleName], most: int) -> list[Found]:
        """The `most` dropped documents that are nearest to their limits, the nearest first."""
        measured = (
            (distance(row.value, row.limit), receipt.key, row)
            for receipt in self._receipts(lambda receipt: _drops(receipt, rules))
            for row in self._ledger(receipt)
            if (row.stage, row.rule) in rules and row.value is not None and row.limit is not None
            if row.value == row.value
        )
        chosen = heapq.nsmallest(most, measured, key=lambda item: item[0])
        found = self._fetch([(key, row) for _, key, row in chosen])
        return sorted(found, key=lambda item: distance(item.row.value or 0, item.row.limit or 0))

    def with_id(self, wanted: str) -> Iterator[Found]:
        """Yield the documents with an id: from the ledgers, or else from the input, if it was kept."""
        in_ledger, masked = False, ledger_id(wanted)
        for receipt in self._receipts(lambda receipt: True):
            rows = [row for row in self._ledger(receipt) if _id(receipt, row) in (wanted, masked)]
            for found in self.with_text(receipt, rows):
                if found.id == wanted or found.text is None:
                    in_ledger = True
                    yield found
        if in_ledger:
            return
        named = self.folder.receipt(wanted.rpartition(":")[0])
        others = self._receipts(lambda receipt: named is None or receipt.key != named.key)
        for receipt in itertools.chain([named] if named else [], others):
            if kept := list(self._kept_in(receipt, wanted)):
                yield from kept
                return

    def _fetch(self, rows: Iterable[tuple[str, LedgerRow]]) -> Iterator[Found]:
        """The documents of a few rows, each given with its shard's key."""
        for key, group in itertools.groupby(sorted(rows, key=lambda item: item[0]), lambda item: item[0]):
            if receipt := self.folder.receipt(key):
                yield from self.with_text(receipt, (row for _, row in group))

    def with_text(self, receipt: Receipt, rows: Iterable[LedgerRow], raw: bool = False) -> Iterator[Found]:
        ordered = in_line_order(rows)
        first = list(itertools.islice(ordered, originals.ROWS_IN_MEMORY))
        if not first:
            return
        shard = self._shard(receipt)
        if shard and len(first) < originals.ROWS_IN_MEMORY:
            shard = shard._replace(only_lines=frozenset(row.line for row in first))
        source = self._read(shard, raw)
        line = Line(-1, "", "")
        for row in itertools.chain(first, ordered):
            while line.number < row.line and (read := next(source, None)):
                line = read
            if line.number == row.line:
                yield self._found(
                    receipt, row, line.id if row.id == ledger_id(line.id) else _id(receipt, row), line
                )
            else:
                yield Found(receipt.key, row, _id(receipt, row), None)

    def _kept_in(self, receipt: Receipt, only_id: str | None = None) -> Iterator[Found]:
        gone = (row.line for row in in_line_order(self._ledger(receipt)))
        next_gone: float = -1
        for line in self._read(self._shard(receipt)):
            while next_gone < line.number:
                next_gone = next(gone, float("inf"))
            if next_gone != line.number and only_id in (None, line.id):
                yield self._found(receipt, LedgerRow(line.number, None, None, ""), line.id, line)

    def _found(self, receipt: Receipt, row: LedgerRow, doc_id: str, line: Line) -> Found:
        is_rejected = row.stage is None and row.rule  # it may be one that kills a process
        if not self._replay or not line.doc or is_rejected:
            return Found(receipt.key, row, doc_id, line.text)
        text, is_exact = self._replay.text_at(row.stage, line.doc, receipt)
        return Found(receipt.key, row, doc_id, text, "judged" if is_exact else "approximate")

    def _receipts(self, wanted: Callable[[Receipt], bool]) -> Iterator[Receipt]:
        keys = sorted(receipt.key for receipt in self.folder.finished() if wanted(receipt))
        return filter(None, self.folder.storage.map(self.folder.receipt, keys))

    def _ledger(self, receipt: Receipt) -> Iterator[LedgerRow]:
        try:
            yield from self.folder.ledger_rows(receipt)
        except (DamagedInput, FileNotFoundError):
            self._note_problem(f"The ledger of {receipt.key} is missing or damaged. Run `shardrun verify`.")

    def _shard(self, receipt: Receipt) -> Shard | None:
        try:
            return shard_of(receipt, self.job.settings)
        except InputMissing as error:
            self._note_problem(f"The input {error}, so its text can't be shown.")
            return None

    def _read(self, shard: Shard | None, raw: bool = False) -> Iterator[Line]:
        if shard:
            try:
                yield from originals.raw_lines(shard) if raw else originals.lines(shard, self.job.settings)
            except DamagedInput as error:
                self._note_problem(f"The input {shard.path} has changed since the job read it: {error}.")

    def _note_problem(self, message: str) -> None:
        self.problems.append(message)
        self._warn(message)


def _drops(receipt: Receipt, rules: set[RuleName]) -> bool:
    return any(
        amount.docs and (name, rule) in rules
        for name, stage in receipt.tally.stages.items()
        for rule, amount in stage.rules.items()
    )


def _id(receipt: Receipt, row: LedgerRow) -> str:
    return default_id(receipt.key, row.line) if row.id is None else row.id
