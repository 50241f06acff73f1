"""A worker's use of remembered scores: it looks them up in the job's tables, and saves the new ones."""

import contextlib
import fcntl
import functools
import shutil
from collections.abc import Iterator

from shardrun.api.files import write_atomically
from shardrun.job import SavedScores
from shardrun.output.folder import OutputFolder
from shardrun.output.score_tables import ScoreTable, key_of, row_of, score_in, write_table
from shardrun.storage import open_file
from shardrun.storage.archive import ArchiveReader
from shardrun.storage.checksum import checksum_of
from shardrun.storage.urls import is_url
from shardrun.worker.heartbeat import ALLOWANCE, LINE, UNTIMED


class StageScores:
    """The `ScoreMemory` of one stage. It holds the new scores of one part, and no others."""

    def __init__(self, saved: SavedScores, folder: OutputFolder, heartbeat: memoryview) -> None:
        self.has_saved_scores = bool(saved.own or saved.borrowed)
        self._saved, self._folder, self._heartbeat = saved, folder, heartbeat
        self._files = ArchiveReader()
        self._new: dict[bytes, bytes] = {}  # rows, by key

    def recall(self, text: str) -> float | None:
        key = key_of(text, self._saved.digest)
        if row := self._new.get(key):
            return score_in(row)
        for table, is_borrowed in self._tables:
            if row := table.find(self._files, key):
                if is_borrowed:  # so that this job's folder needs no other
                    self._new[key] = row
                return score_in(row)
        return None

    def remember(self, text: str, score: float) -> None:
        key = key_of(text, self._saved.digest)
        self._new[key] = row_of(key, score)

    def save(self) -> None:
        """Write the new scores as a table."""
        if self._new:
            place = f"{self._folder.scores}/{self._saved.digest}"
            write_table(self._folder, place, sorted(self._new.values()))
            self._new.clear()

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        heartbeat = self._heartbeat
        before = heartbeat[LINE], heartbeat[ALLOWANCE]
        heartbeat[LINE], heartbeat[ALLOWANCE] = 0, UNTIMED  # a crash here is no document's fault
        yield
        heartbeat[LINE], heartbeat[ALLOWANCE] = before

    @functools.cached_property
    def _tables(self) -> list[tuple[ScoreTable, bool]]:
        """Each table on this machine, and whether it is another job's."""
        kinds = (self._saved.own, False), (self._saved.borrowed, True)
        with self.untimed():
            return [
                (ScoreTable(self._local_copy(path) if is_url(path) else path, rows), is_borrowed)
                for tables, is_borrowed in kinds
                for path, rows in tables
            ]

    def _local_copy(self, path: str) -> str:
        """Download a table once for each machine, since a request for each text would be slow."""
        copy = self._folder.workspace / f"{checksum_of(path)}.scores"
        with open(f"{copy}.lock", "ab") as lock, contextlib.suppress(FileNotFoundError):
            with contextlib.suppress(OSError):  # without locks, each worker may download it
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not copy.exists():
                with open_file(path) as remote, write_atomically(copy) as file:
                    shutil.copyfileobj(remote, file)
        return str(copy)
