"""Runs a user's generator function over batches, and works out what became of each document.

A function may hold, split, reorder or rebuild documents, and says nothing of those that it drops. So each
one goes in with a token, which `dataclasses.replace` carries along. A document has been dropped once the
function has let go of its token, and has moved on to yielding documents of a later batch. A document
that comes out with no token is recognised by its marks: what it still shares with an input.
"""

import itertools
import operator
import time
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakSet

from shardrun.api import Doc
from shardrun.api.doc import History, Origin, TrackedDoc, well_formed, with_history
from shardrun.api.nested import with_path
from shardrun.formats.readers.base import PART_BYTES
from shardrun.recipe.chain import FUNCTION_RULE, NamedStage
from shardrun.worker.batch import BATCH_CHARS, BATCH_DOCS, Batch, Batches
from shardrun.worker.heartbeat import BETWEEN_STAGES, UNTIMED
from shardrun.worker.worker import StageError, Worker

_MOST_UNSETTLED_CHARS = 4 * PART_BYTES
_OVERHEAD_CHARS = 500  # what a document or a batch takes in memory besides its text


@dataclass(slots=True, eq=False)
class _Window:
    """A batch that has been given to the function, and whose drops aren't known yet."""

    batch: Batch
    number: int
    chars: int
    inputs: list["_Input"] = field(default_factory=list)
    tokens: "WeakSet[_Token]" = field(default_factory=WeakSet)  # those that the function still holds


@dataclass(slots=True, eq=False)
class _Input:
    """A document that the function has taken."""

    doc: TrackedDoc
    meta: Mapping[str, Any]  # the copy that the function got
    window: _Window
    place: tuple[int, int]  # its window's number, and its own in the window
    is_passed: bool = False
    outputs: list[TrackedDoc] = field(default_factory=list)

    @property
    def marks(self) -> tuple[Hashable, ...]:
        return self.place, *_marks(self.meta, self.doc)


@dataclass(slots=True, weakref_slot=True, eq=False)
class _Token:
    """Rides in a document's history. Only the function holds it, so it is freed with the last copy."""

    input: _Input

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self.input.place,)  # a document that has been to another process comes back with this


class _UpstreamError(BaseException):
    """Carries an earlier stage's or the reader's error through a user's `except Exception`."""


class _FunctionRunner:
    """Feeds the function one document at a time, and makes batches again of what it yields."""

    def __init__(self, worker: Worker, named: NamedStage, batches: Batches) -> None:
        self._worker, self._named, self._batches = worker, named, enumerate(batches)
        self._windows: deque[_Window] = deque()
        self._unsettled_chars = 0
        self._by_mark: dict[Hashable, _Input] = {}
        self._held: WeakSet[_Token] = WeakSet()  # taken, and neither passed on nor let go
        self._last: _Input | None = None
        self._latest_window_out = -1
        self._keeps_tokens = False  # whether a token has come out, so that what the function holds is known
        self._ready: deque[Batch] = deque()

    def run(self) -> Batches:
        for number, first in self._batches:  # more than once only if `_must_restart`
            self._last = None
            # Unlike a generator, a chain isn't closed when a `yield from` of the function's ends early.
            fed = itertools.chain(self._feed(self._open(number, first)))
            try:
                self._resume()
                for result in self._named.stage(fed):
                    self._pause()
                    self._accept(result)
                    del result  # or its token would seem to be held
                    while self._ready:
                        yield self._ready.popleft()
                    self._resume()
                deque(fed, 0)  # if it stopped early, the rest are its drops too
                self._pause()
            except _UpstreamError as carrier:
                cause = cast(Exception, carrier.__cause__)
                raise cause from cause.__cause__
            except (Exception, SystemExit) as error:
                raise StageError(self._named.name, self._line) from error
            self._finish()
            while self._ready:
                yield self._ready.popleft()

    # What the two kinds of function differ in.

    def _put(self, doc: TrackedDoc, source: _Input | None) -> None:
        """Pass on a document that belongs beside the input `source`, if the function has taken any."""
        raise NotImplementedError

    def _settle_old_windows(self) -> None:
        raise NotImplementedError

    def _must_restart(self) -> bool:
        return False

    def _finish(self) -> None:
        while self._windows:
            self._settle(self._windows.popleft())

    # Into the function.

    def _open(self, number: int, batch: Batch) -> _Window:
        batch.account.count(batch.account.stage(self._named.name).entered, batch.docs)
        chars = sum(len(doc.text) + _OVERHEAD_CHARS for doc in batch.docs) + _OVERHEAD_CHARS
        self._windows.append(window := _Window(batch, number, chars))
        self._unsettled_chars += chars
        self._account = batch.account
        return window

    def _feed(self, window: _Window) -> Iterator[TrackedDoc]:
        while True:
            for doc in window.batch.docs:
                yield self._with_token(doc, window)
            self._pause()
            for waiting in window.inputs:
                if not waiting.is_passed:  # it may wait long, and an analysis is larger than its text
                    waiting.doc.history.origin.analysis = None
            self._settle_old_windows()
            try:
                following = None if self._must_restart() else next(self._batches, None)
            except Exception as error:
                raise _UpstreamError from error
            if following:
                window = self._open(*following)
            self._resume()
            if not following:
                return

    def _with_token(self, doc: TrackedDoc, window: _Window) -> TrackedDoc:
        self._last = given = _Input(doc, dict(doc.meta), window, (window.number, len(window.inputs)))
        window.inputs.append(given)
        self._by_mark.update(dict.fromkeys(given.marks, given))
        self._show()
        window.tokens.add(token := _Token(given))
        self._held.add(token)
        return with_history(doc, given.meta, token=token)

    # The clock and the heartbeat.

    @property
    def _line(self) -> int:
        return self._last.doc.history.origin.line if self._last else 0

    def _show(self) -> None:
        # A batch gets the time of all its documents. Before the first, a function may load a model.
        allowance = len(self._held) + 1 if len(self._held) > 1 else 1 if self._last else UNTIMED
        self._worker.beat(allowance, self._line, self._named.place)

    def _resume(self) -> None:
        self._show()
        self._start = time.perf_counter_ns()

    def _pause(self) -> None:
        self._account.stage(self._named.name).nanoseconds += time.perf_counter_ns() - self._start
        self._worker.beat(BETWEEN_STAGES)

    # Out of the function.

    def _accept(self, result: object) -> None:
        """Count what the function has yielded: as its input passing, or as a document that it added."""
        doc = _checked(result)
        source = self._source_of(doc)
        output = well_formed(_with_changes(doc, source.doc) if source else self._new_document(doc))
        beside = source or self._last
        account = beside.window.batch.account if beside else self._account
        tally = account.stage(self._named.name)
        account.count(tally.left, [output])
        if not source or source.is_passed:
            account.count(tally.added, [output])
        if source:
            source.is_passed = True
            self._latest_window_out = max(self._latest_window_out, source.window.number)
        self._put(output, beside)

    def _source_of(self, doc: Doc) -> _Input | None:
        token = doc.history.token if isinstance(doc, TrackedDoc) else None
        if isinstance(token, _Token):
            self._held.discard(token)
            self._keeps_tokens = True
            return token.input
        marks = token, *_marks(doc.meta, doc)
        return next((self._by_mark[mark] for mark in marks if mark in self._by_mark), None)

    def _new_document(self, doc: Doc) -> TrackedDoc:
        """A document that resembles no input. Its text and id go under the keys of its neighbours'."""
        settings, last = self._worker.job.settings, self._last and self._last.doc.history
        text_path = last.text_path if last else (settings.text_key,)
        id_path = last.origin.id_path if last else (settings.id_key,)
        record = with_path(with_path(doc.meta, id_path, doc.id), text_path, doc.text)
        origin = Origin(self._line, doc.id, doc.text, doc.meta, record, text_path, id_path)
        return TrackedDoc(doc.id, doc.source_id, doc.text, doc.meta, history=History(origin, text_path))

    def _is_done_with(self, window: _Window) -> bool:
        return window.number < self._latest_window_out and not window.tokens

    def _settle(self, window: _Window) -> None:
        """Count as dropped the window's documents that haven't come out, and forget them all."""
        self._unsettled_chars -= window.chars
        for given in window.inputs:
            if not given.is_passed:
                window.batch.account.drop(given.doc, self._named.name, FUNCTION_RULE)
            for mark in given.marks:
                if self._by_mark.get(mark) is given:
                    del self._by_mark[mark]
        window.inputs.clear()


class PerDocumentRunner(_FunctionRunner):
    """Runs a `per_document` function. Each batch keeps its order, so that parts can be checkpointed."""

    def _put(self, doc: TrackedDoc, source: _Input | None) -> None:
        if source is None or not source.window.inputs:
            raise TypeError("a per_document stage may yield only what it makes of this call's documents")
        source.outputs.append(doc)

    def _settle_old_windows(self) -> None:
        windows = self._windows
        while self._is_done_with(windows[0]):
            self._settle(windows.popleft())
        # A long run of drops yields nothing either, and mustn't cost the function its model.
        while self._must_restart() and self._keeps_tokens and len(windows) > 1 and not windows[0].tokens:
            self._settle(windows.popleft())

    def _must_restart(self) -> bool:
        # Ending its input is the only way to make a function give up what it holds.
        return self._unsettled_chars > _MOST_UNSETTLED_CHARS

    def _settle(self, window: _Window) -> None:
        window.batch.docs = [doc for given in window.inputs for doc in given.outputs]
        super()._settle(window)
        self._ready.append(window.batch)


class StatefulRunner(_FunctionRunner):
    """Runs a function that sees its shard whole. Documents go on in the order that it gives them."""

    def __init__(self, worker: Worker, named: NamedStage, batches: Batches) -> None:
        super().__init__(worker, named, batches)
        self._docs: list[TrackedDoc] = []
        self._chars = self._part = 0
        self._long_held: list[_Window] = []

    def _put(self, doc: TrackedDoc, source: _Input | None) -> None:
        part = max(self._part, source.window.batch.part if source else 0)
        if part > self._part or self._chars >= BATCH_CHARS or len(self._docs) >= BATCH_DOCS:
            self._ready.append(Batch(self._docs, self._account, self._part, ends_part=part > self._part))
            self._docs, self._chars, self._part = [], 0, part
        self._docs.append(doc)
        self._chars += len(doc.text)

    def _settle_old_windows(self) -> None:
        windows = self._windows
        while len(windows) > 1 and (
            self._is_done_with(windows[0]) or self._unsettled_chars > _MOST_UNSETTLED_CHARS
        ):
            window = windows.popleft()
            # Only the documents that the function still holds need wait, in a window of their own.
            held = {token.input for token in window.tokens}
            self._long_held.append(
                _Window(window.batch, window.number, 0, [one for one in window.inputs if one in held])
            )
            window.inputs, window.batch.docs = [one for one in window.inputs if one not in held], []
            self._settle(window)

    def _finish(self) -> None:
        self._windows.extendleft(reversed(self._long_held))
        super()._finish()
        self._ready.append(Batch(self._docs, self._account, self._part, ends_part=True, ends_account=True))


def _checked(result: object) -> Doc:
    if not isinstance(result, Doc):
        raise TypeError(f"a stage must yield Doc objects, and this one yielded {type(result).__name__}")
    if not isinstance(result.text, str):
        raise TypeError(f"a Doc's text must be a string, and this one's is {type(result.text).__name__}")
    if not isinstance(result.meta, Mapping):
        raise TypeError(f"a Doc's meta must be a dict, and this one's is {type(result.meta).__name__}")
    return result


def _marks(meta: Mapping[str, Any], doc: Doc) -> tuple[Hashable, ...]:
    """What a document that was built anew may share with its input, the surest first. Ids may repeat."""
    return id(meta), id(doc.id), doc.id, id(doc.text)


def _with_changes(doc: Doc, source: TrackedDoc) -> TrackedDoc:
    """What a function yielded, with its input's history and a note of the `meta` keys that were set."""
    before, history = source.meta, doc.history if isinstance(doc, TrackedDoc) else source.history
    was_set = operator.ne if isinstance(history.token, tuple) else _was_set  # pickling copied every value
    changed = [key for key, value in doc.meta.items() if key not in before or was_set(before[key], value)]
    output = TrackedDoc(doc.id, doc.source_id, doc.text, doc.meta, history=history)
    return with_history(
        output, doc.meta, annotated=tuple(dict.fromkeys([*history.annotated, *changed])), token=None
    )


def _was_set(before: Any, after: Any) -> bool:
    # An equal string that isn't the same object was put there by the stage. A copied container wasn't.
    return before is not after and not (isinstance(after, dict | list) and before == after)
