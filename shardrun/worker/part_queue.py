"""Shares a shard's parts among workers, through a folder, so that only one of them reads the file.

The reading worker keeps the folder stocked, and takes parts from it as the others do. The others may leave
at any time: whatever has no checkpoint at the end is done by the task that commits the shard.

A part is queued only once, even if the reader dies and starts again. So a document that kills workers is left
to the committing task, which goes in order, as finding the document to blame requires.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from shardrun.api.files import Draft
from shardrun.formats.readers.base import Part

_END, _NEXT = "end", "next"  # files: the reader has finished; the first part that it has not yet queued
_PARTS_PER_WORKER = 2
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.05  # seconds between two looks for a part
_SECONDS_TO_APPEAR = 3  # if the folder doesn't, the reader is on a machine with another workspace
_SECONDS_TO_WAIT = 300


class Sharing(NamedTuple):
    """One worker's role in a shard that several share."""

    queue: str  # the folder's name
    workers: int
    is_reader: bool


class PartQueue:
    def __init__(self, workspace: Path, sharing: Sharing, content_kind: str) -> None:
        self._folder = workspace / "queues" / sharing.queue
        self._workers, self._suffix = sharing.workers, f".{content_kind}"

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Keep the queue open while the reader works. Afterwards no text is left in it."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            yield
        finally:
            (self._folder / _END).touch()
            for name in set(os.listdir(self._folder)) - {_END}:
                (self._folder / name).unlink(missing_ok=True)

    def share(self, parts: Iterator[Part]) -> Iterator[Part]:
        """Queue the reader's parts, and yield those that no other worker takes."""
        (mark := self._folder / _NEXT).touch()
        first = int(mark.read_text() or 0)
        for part in (part for part in parts if part.number >= first):
            mark.write_text(str(part.number + 1))
            with Draft(self._folder) as draft:
                draft.write(msgspec.msgpack.encode(part, enc_hook=bytes))
                draft.finish(durable=False)
                draft.path.rename(self._folder / f"{part.number:010}{self._suffix}")
            if len(self._waiting()) >= _PARTS_PER_WORKER * self._workers and (own := self._take()):
                yield own
        yield from iter(self._take, None)

    def take(self, on_wait: Callable[[], None]) -> Iterator[Part]:
        """Yield parts to another worker as they come, until the reader has finished."""
        since, end = time.monotonic(), self._folder / _END
        while not end.exists():
            if part := self._take():
                yield part
                since = time.monotonic()
                continue
            patience = _SECONDS_TO_WAIT if self._folder.exists() else _SECONDS_TO_APPEAR
            if (waited := time.monotonic() - since) > patience:
                return
            on_wait()
            time.sleep(min(_SHORTEST_PAUSE + waited / 2, _LONGEST_PAUSE))

    def _waiting(self) -> list[str]:
        names = os.listdir(self._folder) if self._folder.exists() else []
        return sorted(name for name in names if name.endswith(self._suffix))

    def _take(self) -> Part | None:
        for name in self._waiting():
            with contextlib.suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                (self._folder / name).unlink()  # only one worker can, and the part is then its own
                return Part(*msgspec.msgpack.decode(file.read()))
        return None


def remove_queues(workspace: Path) -> None:
    """Remove the raw text that workers left when they were killed."""
    shutil.rmtree(workspace / "queues", ignore_errors=True)
