"""A worker process's state, the tasks that it takes, and the outcomes that it sends back."""

import errno
import functools
import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from shardrun.api import Resources, ScoringStep, UsageError
from shardrun.api.errors import DamagedInput
from shardrun.api.tokenizer import Tokenizer
from shardrun.formats.readers.base import Rejected
from shardrun.job import Job
from shardrun.output.folder import OutputFolder
from shardrun.output.masking import Masker
from shardrun.recipe.chain import NamedStage
from shardrun.storage.archive import CorruptFile
from shardrun.worker.heartbeat import ALLOWANCE, LINE, STAGE, UNTIMED
from shardrun.worker.scores import StageScores

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
_TOKEN_COUNTS_TO_KEEP = 1024


@dataclass(frozen=True)
class Task:
    """A small, picklable piece of work. Running it again, whole or after a crash, must be harmless."""

    key: str  # what fails if it does: as a rule, a shard
    path: str  # the file to name in messages
    size: int  # in bytes, for the progress bar
    # The coordinator sets these two, after a document has killed or stalled some workers.
    set_aside: Mapping[int, Rejected] = field(default_factory=dict, kw_only=True)  # by line
    one_at_a_time: bool = field(default=False, kw_only=True)

    runs_stages: ClassVar[bool] = False

    def run(self, worker: "Worker") -> Any:
        raise NotImplementedError


class Done(NamedTuple):
    result: Any


class Failed(NamedTuple):
    message: str
    traceback: str = ""
    kind: str = ""  # failures of one kind are alike; empty if it says nothing about other shards
    ends_job: bool = False


class StageError(Exception):
    """A stage raised the exception that is this one's cause."""

    def __init__(self, stage: str, line: int) -> None:
        super().__init__(stage, line)
        self.stage, self.line = stage, line


class Worker:
    """What a process keeps from one task to the next."""

    def __init__(self, job: Job, heartbeat: memoryview, threads: int) -> None:
        self.job = job
        self.heartbeat = heartbeat
        self.folder = OutputFolder(job.out)
        self.masker = Masker(job.private_patterns)
        self.scores = {
            place: StageScores(saved, self.folder, heartbeat) for place, saved in job.scores.items()
        }
        self._threads = threads
        self._token_counts: dict[str, int] = {}  # every stage asks about a text, until one changes it
        self._limit_threads()

    def _limit_threads(self) -> None:
        for variable in _THREAD_LIMITS:
            os.environ.setdefault(variable, str(self._threads))

    def beat(self, allowance: int, line: int = 0, stage: int = 0) -> None:
        """Say where the worker is, and how many times the time limit it may stay there."""
        self.heartbeat[LINE], self.heartbeat[STAGE], self.heartbeat[ALLOWANCE] = line, stage, allowance

    def load(self, chain: Sequence[NamedStage]) -> None:
        """Load these stages' models, if that hasn't been done. It isn't timed."""
        self.beat(UNTIMED)
        for named in chain:
            if isinstance(named.step, ScoringStep):
                named.step.use_memory(self.scores.get(named.place))
            try:
                if named.step:
                    named.step.ready(self._resources)
            except Exception as error:
                raise StageError(named.name, 0) from error

    @functools.cached_property
    def _resources(self) -> Resources:
        (scratch := self.folder.workspace / "stages").mkdir(exist_ok=True)
        return Resources(self._threads, scratch)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer | None:
        return Tokenizer(name) if (name := self.job.settings.count_tokens) else None

    def count_tokens(self, texts: Sequence[str]) -> int:
        assert self.tokenizer
        counts = self._token_counts
        if new := [text for text in texts if text not in counts]:
            if len(counts) > _TOKEN_COUNTS_TO_KEEP:
                counts = self._token_counts = {text: counts[text] for text in texts if text in counts}
            counts.update(zip(new, self.tokenizer.count(new), strict=True))
        return sum(map(counts.__getitem__, texts))

    def attempt(self, task: Task) -> Done | Failed:
        return outcome_of(lambda: task.run(self))


def outcome_of(work: Callable[[], Any]) -> Done | Failed:
    """Do some work. MemoryError is let through: it ends the worker, as the kernel would have."""
    try:
        return Done(work())
    except BaseException as error:
        cause = error.__cause__ if isinstance(error, StageError) and error.__cause__ else error
        if isinstance(cause, MemoryError):
            raise
        if isinstance(cause, CorruptFile):  # no failure: the coordinator has the file made again
            return Done(CorruptFile(cause.path))
        return _failure(error, cause)


def _failure(error: BaseException, cause: BaseException) -> Failed:
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        return Failed(
            f"the disk is full ({cause.strerror}). Make room, and run the same command", ends_job=True
        )
    if isinstance(error, DamagedInput):
        message = str(error)
        return Failed(message, kind="text key" if "--text-key" in message else "")
    if isinstance(error, OSError | UsageError):
        return Failed(str(error), kind=f"{type(error).__name__} {getattr(error, 'errno', '')}")
    where = ""
    if isinstance(error, StageError):
        where = f"stage {error.stage} " + (f"on line {error.line:,} " if error.line else "")
    if isinstance(cause, UsageError):
        return Failed(f"{where}failed: {cause}", kind=str(cause))
    described = traceback.TracebackException.from_exception(cause)
    if isinstance(error, StageError):
        described.stack[:] = described.stack[1:] or described.stack  # the first frame is the engine's
    raised_at = described.stack[-1]
    return Failed(
        f"{where}raised {''.join(described.format_exception_only()).strip()}",
        "".join(described.format()),
        kind=f"{type(cause).__name__} {raised_at.filename} {raised_at.lineno}",
    )
