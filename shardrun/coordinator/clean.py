"""`shardrun.clean`: a recipe on documents in memory. It runs in this process, and writes nothing."""

import copy
import functools
import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, Generic, NamedTuple, TypeVar

from shardrun.api import Doc, Resources, Stage, UsageError, is_html
from shardrun.api.doc import TrackedDoc
from shardrun.api.processes import usable_cores
from shardrun.coordinator.run import chosen_recipe
from shardrun.formats.items import ItemParser, items_of
from shardrun.formats.readers.base import Rejected
from shardrun.job import Job, Settings, names_html
from shardrun.output.describe import describe_stage, library_versions
from shardrun.output.fingerprint import prepare
from shardrun.output.ledger import LedgerWriter
from shardrun.output.records import FORMAT, Fingerprint, JobRecord, PlanRecord, Receipt
from shardrun.plan.pages import check_pages_are_extracted, check_payloads_are_extracted_first
from shardrun.reading import read_reference
from shardrun.recipe.chain import NamedStage
from shardrun.recipe.recipe import Recipe
from shardrun.report.funnel import Funnel, make_funnel
from shardrun.storage import Stamp
from shardrun.terminal import plural, tell
from shardrun.worker.batch import BATCH_CHARS, BATCH_DOCS, Account, Batch, Batches
from shardrun.worker.chain import counted
from shardrun.worker.heartbeat import shared_cells
from shardrun.worker.worker import StageError, Worker

Item = TypeVar("Item")
_SOURCE = "items"
_ITEMS_TO_JUDGE_BY = 1000  # if most of so many are rejected, the rest aren't read


class Dropped(NamedTuple):
    """An item that isn't in the result, and why."""

    index: int  # type: ignore[assignment]  # among the items, from 0
    stage: str | None  # None if it was rejected, since it is no document
    rule: str  # or the reason for rejecting it
    value: float | None = None
    limit: float | None = None
    detail: Mapping[str, Any] | None = None


def clean(
    items: Iterable[Item],
    recipe: str | os.PathLike[str] | None = None,
    *,
    stages: Iterable[Stage | type] | None = None,
    set: Iterable[str] = (),
    skip: Iterable[str] = (),
    language: str | None = None,
    profiles: str | os.PathLike[str] | None = None,
    text_key: str = "text",
    id_key: str = "id",
) -> "Cleaned[Item]":
    """Run a recipe on strings, dicts, Docs or a `datasets.Dataset`, lazily, with a job's verdicts and text.

    The other arguments are those of `run`.
    """
    chosen = chosen_recipe(recipe, stages).changed(set, skip, language, profiles)
    return Cleaned(items, chosen, Settings(text_key, id_key))


class Cleaned(Generic[Item]):
    """An iterator of the items that a recipe keeps, edited, each of the kind that it was.

    If the items have a length, `funnel` and `dropped` finish the work. If not, they cover what has been read.
    """

    def __init__(self, items: Iterable[Item], recipe: Recipe, settings: Settings) -> None:
        self._recipe, self._settings, self._is_finite = recipe, settings, isinstance(items, Sized)
        self._parser = ItemParser(_SOURCE, settings)
        self._start(has_pages=names_html(settings.text_key))
        self._kept, self._waiting = self._run(items_of(items)), deque[Item]()
        self._is_done = False

    def __iter__(self) -> Iterator[Item]:
        return self

    def __next__(self) -> Item:
        return self._waiting.popleft() if self._waiting else next(self._kept)

    @property
    def dropped(self) -> list[Dropped]:
        """The items that were dropped or rejected, in their order."""
        self._finish()
        self._drops.dropped.sort(key=lambda row: row.index)
        return self._drops.dropped

    @property
    def funnel(self) -> Funnel:
        self._finish()
        stages = list(map(describe_stage, self._worker.job.chain))
        marks, versions, tally = Fingerprint([], {}), library_versions(), self._account.tally
        job = JobRecord(FORMAT, self._recipe.name, [], stages, self._settings, marks, "", versions)
        receipt = Receipt(
            _SOURCE, "", _SOURCE, "", Stamp(0, ""), "", [], None, tally, outdated=not self._is_done
        )
        return make_funnel(job, PlanRecord([_SOURCE]), [copy.deepcopy(receipt)])

    def _finish(self) -> None:
        if self._is_finite:
            self._waiting.extend(self._kept)

    def _start(self, has_pages: bool) -> None:
        """Build the stages, and fetch and check their models."""
        chain = self._recipe.for_pages(has_pages).build()
        check_payloads_are_extracted_first(chain)
        if has_pages:
            check_pages_are_extracted(chain, "The input")
        prepare(chain)
        self._worker = _InProcess(Job(chain, self._settings, "", examples=False), shared_cells(), 1)
        self._account, self._has_pages = Account(self._worker), has_pages
        self._account.ledger = self._drops = _Drops()

    def _run(self, items: Iterator[Item]) -> Iterator[Item]:
        first = list(itertools.islice(items, 1))
        if not self._has_pages and any(isinstance(item, Doc) and is_html(item) for item in first):
            self._start(has_pages=True)
        batches = self._batches(itertools.chain(first, items))
        for named in self._worker.job.chain:
            through = self._through_barrier if named.corpus_step else counted
            batches = through(self._worker, named, batches)
        try:
            for batch in batches:
                self._account.keep(batch.docs)
                yield from map(self._parser.item_of, batch.docs)
        except StageError as error:
            cause = error.__cause__ or error
            cause.add_note(
                f"In the stage {error.stage}" + (f", near item {error.line - 1:,}." if error.line else ".")
            )
            raise cause from cause.__cause__
        self._is_done = True

    def _batches(self, items: Iterator[Item]) -> Batches:
        """Batches start with one document and double, so that taking a few items reads few."""
        account, docs, chars, size = self._account, list[TrackedDoc](), 0, 1
        for line, item in enumerate(items, 1):
            doc = self._parser.parse(item, line)
            if isinstance(doc, Rejected):
                account.reject(doc)
                if account.tally.lines >= _ITEMS_TO_JUDGE_BY:
                    self._check_rejected(len(docs))
                continue
            if not self._has_pages and doc.history.payload and is_html(doc):
                check_pages_are_extracted(self._worker.job.chain, f"Item {line - 1:,}")
            docs.append(doc)
            if (chars := chars + len(doc.text)) >= BATCH_CHARS or len(docs) == size:
                account.count(account.tally.parsed, docs)
                yield Batch(docs, account, 0)
                docs, chars, size = [], 0, min(2 * size, BATCH_DOCS)
        if rejected := self._check_rejected(len(docs)):
            tell(f"Warning: {rejected}")
        account.count(account.tally.parsed, docs)
        yield Batch(docs, account, 0, ends_part=True, ends_account=True)

    def _check_rejected(self, uncounted: int) -> str:
        """Say what was rejected, if anything. Raises UsageError if most items were."""
        tally, first = self._account.tally, self._account.first_rejected
        if not first:
            return ""
        count = sum(tally.rejected.values())
        message = f"{count:,} of {plural(tally.lines + uncounted, 'item')} were rejected. "
        message += f"The first is item {first[0].line - 1:,}: {first[0].message}."
        if count > tally.parsed.docs + uncounted:
            hint = " Name the key of the text in text_key." if first[0].reason == "missing_text" else ""
            raise UsageError(message + hint)
        return message

    def _through_barrier(self, worker: Worker, named: NamedStage, batches: Batches) -> Batches:
        """Gather every document, match them all in memory, and pass the batches on with their verdicts."""
        step, waiting = named.corpus_step, list[Batch]()
        assert step
        for batch in batches:
            waiting.append(batch)
            for doc in batch.docs:
                doc.history.origin.analysis = None  # it is larger than the text
        worker.load([named])
        reader = functools.partial(read_reference, text_key=self._settings.text_key)
        verdicts = iter(step.verdicts_on([doc for batch in waiting for doc in batch.docs], reader))
        judge = named._replace(stage=step.with_verdicts(lambda doc: next(verdicts)))
        waiting.reverse()
        yield from counted(worker, judge, (waiting.pop() for _ in range(len(waiting))))


class _InProcess(Worker):
    """A worker with no folder, in the user's own process."""

    def _limit_threads(self) -> None:
        pass

    @functools.cached_property
    def _resources(self) -> Resources:
        return Resources(usable_cores())


class _Drops(LedgerWriter):
    """A ledger that stays in memory."""

    def __init__(self) -> None:
        self.dropped: list[Dropped] = []

    def add(self, row: tuple[Any, ...]) -> None:
        self.dropped.append(Dropped(row[0] - 1, *row[2:]))
