"""The segment of `shardrun profile`: stages that measure and drop nothing, and a sink for the measures."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

import msgspec

from shardrun.api import Doc, Finding, Step, host_of, url_of
from shardrun.api.checks import first_failure
from shardrun.api.doc import TrackedDoc
from shardrun.api.rules import Check
from shardrun.api.step import Verdict
from shardrun.formats.readers.base import Shard
from shardrun.formats.writers.files import Frame
from shardrun.output.distribution import add_values
from shardrun.output.masking import ledger_id
from shardrun.output.tally import PROFILE
from shardrun.recipe.catalog import is_builtin
from shardrun.storage.json_text import dumps
from shardrun.worker.batch import Account
from shardrun.worker.checkpoints import Checkpoints
from shardrun.worker.segment import Segment, SegmentTask
from shardrun.worker.sink import OutputSink
from shardrun.worker.source import InputSource
from shardrun.worker.worker import Worker


class _Failure(NamedTuple):
    stage: str
    check: Check
    value: float
    doc: TrackedDoc  # as the stage saw it
    drops: bool  # false if `bypass` or `drop = false` spares the document


@dataclass(slots=True)
class _Measures:
    """What the stages have found on one document."""

    values: dict[str, dict[str, Any]] = field(default_factory=dict)  # by stage, then by measure
    failures: list[_Failure] = field(default_factory=list)
    language: str | None = None
    extracted: str | None = None  # the text that was drawn from a page or a file
    is_unreadable: bool = False  # extraction failed and left no text, so later stages measure nothing


_ByLine = defaultdict[int, _Measures]


class _Measuring(Step):
    """Stands in for a stage. It records all of that stage's measures, makes its edits, and drops nothing."""

    _step: Step
    _found: _ByLine

    @classmethod
    def of(cls, step: Step, found: _ByLine) -> Self:
        made = cls(name=step.name)
        limits = {name: getattr(step, name) for name in ("waits_on_network", "has_own_time_limit")}
        vars(made).update(limits, _step=step, _found=found)
        return made

    @property
    def read_ahead(self) -> int:
        return self._step.read_ahead

    def named_fields(self) -> dict[str, tuple[str, ...]]:
        return self._step.named_fields()

    def evaluate(
        self, docs: Iterable[Doc], read_ahead: int = 0, histograms: dict[str, dict[str, int]] | None = None
    ) -> Iterator[Verdict]:
        unreadable: list[Doc] = []

        def readable() -> Iterator[Doc]:
            for doc in docs:
                if self._measures_of(doc).is_unreadable:
                    unreadable.append(doc)
                else:
                    yield doc

        for doc, finding, _, kept in self._step.evaluate(readable(), read_ahead):
            edited = kept or self._step.apply(doc, finding)
            self._record(cast(TrackedDoc, doc), finding, edited, histograms)
            yield doc, Finding(edits=finding.edits, labels=finding.labels), None, edited
        yield from ((doc, Finding(), None, doc) for doc in unreadable)

    def _measures_of(self, doc: Doc) -> _Measures:
        return self._found[cast(TrackedDoc, doc).history.origin.line]

    def _record(self, doc: TrackedDoc, finding: Finding, edited: Doc, histograms: Any) -> None:
        step, measures = self._step, self._measures_of(doc)
        values = measures.values[step.name] = {
            rule.measure: finding.values.get(rule.measure) for rule in step.rules
        }
        failed = [check for check in step.checks_for(finding) if first_failure((check,), values, histograms)]
        measures.failures += [
            _Failure(step.name, check, values[check.measure], doc, not step.spares(doc))
            for check in failed  # type: ignore[arg-type]
        ]
        if finding.extracted:
            measures.extracted = edited.text
        measures.is_unreadable = bool(failed and step.extracts and not edited.text.strip())
        if not measures.language and finding.labels and is_builtin(type(step)):
            measures.language = cast(str | None, finding.labels.get("language"))


class _ProfileSink(OutputSink):
    """Writes a row of measures in place of each document, and counts what each rule would drop."""

    def __init__(self, worker: Worker, shard: Shard, checkpoints: Checkpoints, found: _ByLine) -> None:
        super().__init__(worker, shard, checkpoints, lineage=None)
        self._found = found
        self._rows: list[tuple[int, bytes]] = []
        self._columns = defaultdict[tuple[str, str], list[float]](list)  # by stage and measure
        self._flags = {
            (named.name, rule.measure)
            for named in worker.job.chain
            for rule in (named.step.rules if named.step else ())
            if rule.min is None and rule.max is None
        }

    def add(self, docs: list[TrackedDoc], account: Account) -> None:
        self._account = account
        account.count(account.tally.kept, docs)
        account.examples.kept(docs)
        for doc in docs:
            line = doc.history.origin.line
            measures = self._found.pop(line, None) or _Measures()
            row = self._row(doc, measures)
            self._count(measures.failures, row, account)
            self._rows.append(
                (line, dumps({name: value for name, value in row.items() if value is not None}))
            )

    def _row(self, doc: TrackedDoc, measures: _Measures) -> dict[str, Any]:
        origin, url = doc.history.origin, url_of(doc)
        text = origin.text if measures.extracted is None else measures.extracted
        names = [f"{failure.stage}.{failure.check.rule.name}" for failure in measures.failures]
        drops = [name for name, failure in zip(names, measures.failures, strict=True) if failure.drops]
        domain = host_of(url).removeprefix("www.") if url else ""
        row: dict[str, Any] = {
            "id": ledger_id(doc.id),
            "line": origin.line,
            "domain": self.worker.masker.name(domain) if domain[-1:].isdigit() or ":" in domain else domain,
            "language": measures.language or "",
            "chars": len(text),
            "words": len(text.split()),
            "dropped_by": drops[0] if drops else "",
            "fails": names,
        }
        for name in ("chars", "words"):
            self._columns[PROFILE, name].append(row[name])
        for stage, values in measures.values.items():
            for measure, value in values.items():
                if value is not None and (stage, measure) in self._flags:
                    row[f"{stage}.{measure}"] = bool(value)
                elif value is not None:
                    row[f"{stage}.{measure}"] = number = value if type(value) is int else float(value)
                    self._columns[stage, measure].append(number)
        return row

    @staticmethod
    def _count(failures: list[_Failure], row: dict[str, Any], account: Account) -> None:
        def count(label: str, rule: str, amount: int = 1) -> None:
            counts = account.stage(PROFILE).labels.setdefault(label, {})
            counts[rule] = counts.get(rule, 0) + amount

        count("first", row["dropped_by"])
        count("first_chars", row["dropped_by"], row["chars"])
        if sum(failure.drops for failure in failures) == 1:
            count("alone", row["dropped_by"])
        for name, (stage, check, value, doc, _) in zip(row["fails"], failures, strict=True):
            failed = account.stage(stage).spared
            failed[check.rule.name] = failed.get(check.rule.name, 0) + 1
            count("chars", name, row["chars"])
            account.examples.failed(name, doc, value, check.limit_passed(value))

    def take_part(self) -> bytes:
        for (stage, measure), values in self._columns.items():
            add_values(self._account.stage(stage).distributions, {measure: values})
        records = [record for _, record in sorted(self._rows)]
        self._rows.clear()
        self._columns.clear()
        return msgspec.msgpack.encode([Frame.of("", records, "parquet")] if records else [])


@dataclass(frozen=True)
class ProfileTask(SegmentTask):
    """Takes a shard through a job's declared stages, for their measures."""

    def segment(self, worker: Worker, cleanup: contextlib.ExitStack) -> Segment:
        found: _ByLine = defaultdict(_Measures)
        worker.load(chain := worker.job.chain)
        return Segment(
            InputSource(worker, self.shard, self.set_aside, worker.job.settings),
            [named._replace(stage=_Measuring.of(named.step, found)) for named in chain if named.step],
            _ProfileSink(worker, self.shard, self.checkpoints(worker, "output", cleanup), found),
        )
