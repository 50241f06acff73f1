"""Progress across all workers: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from shardrun.terminal import plural, tell
from shardrun.worker.heartbeat import Heartbeat

_SECONDS_BETWEEN_LINES = 10
_BAR_FORMAT = (
    "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}B of {total_fmt}B, {rate_fmt}{postfix}, {remaining} left"
)


class Progress:
    def __init__(self, phase: str, total_bytes: int, shown: bool = True, drops: bool = True) -> None:
        self._drops = drops
        self._phase, self._total, self._shown = phase, max(total_bytes, 1), shown
        self._finished = Heartbeat()
        self._start = self._last_line = time.monotonic()
        self._bar = _bar(phase, self._total) if shown and sys.stderr and sys.stderr.isatty() else None

    def add(self, finished: Heartbeat) -> None:
        self._finished = _sum([self._finished, finished])

    def show(self, running: Iterable[Heartbeat], last: bool = False) -> None:
        now = _sum([self._finished, *running])
        done = min(now.bytes, self._total)
        documents = plural(now.read, "document") if now.read else ""
        if now.read and self._drops:
            documents = f"{now.kept / now.read:.1%} of {documents} kept"
        if self._bar is not None:
            self._bar.n = done
            self._bar.set_postfix_str(documents)
        elif self._shown and (last or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES):
            self._last_line = time.monotonic()
            tell(self._line(done, documents))

    def _line(self, done: int, documents: str) -> str:
        rate = done / max(self._last_line - self._start, 1e-6)
        figures = [
            f"{done / self._total:.0%} of {_size(self._total)}",
            f"{_size(rate)}/s",
            documents,
        ]
        if 0 < done < self._total:
            figures.append(f"{timedelta(seconds=round(min((self._total - done) / rate, 1e9)))} left")
        return f"{self._phase}: {', '.join(filter(None, figures))}"

    def close(self) -> None:
        self.show((), last=True)
        if self._bar is not None:
            self._bar.close()


def _bar(phase: str, total: int) -> Any:
    from tqdm import tqdm  # it is slow to import, and a log has no use for it

    tqdm.monitor_interval = 0  # no thread, since workers are forked
    return tqdm(
        desc=phase,
        total=total,
        unit="B",
        unit_scale=True,
        smoothing=0,
        dynamic_ncols=True,
        bar_format=_BAR_FORMAT,
    )


def _size(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.1f} kB"


def _sum(heartbeats: list[Heartbeat]) -> Heartbeat:
    return Heartbeat(*map(sum, zip(*heartbeats, strict=True)))
