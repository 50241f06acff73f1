"""Progress across all workers: a bar on a terminal, and a plain line now and then anywhere else."""

import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from shardrun.terminal import tell
from shardrun.worker.heartbeat import Heartbeat

_SECONDS_BETWEEN_LINES = 10
_FORMAT = "{desc}: {percentage:3.0f}%BAR{n_fmt}B of {total_fmt}B, {rate_fmt}{postfix}, {remaining} left"


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # no thread, since workers are forked


class Progress:
    def __init__(self, phase: str, total_bytes: int, shown: bool = True, drops: bool = True) -> None:
        self._drops = drops
        self._phase, self._total, self._shown = phase, max(total_bytes, 1), shown
        self._finished = Heartbeat()
        self._start = self._last_line = time.monotonic()
        self._bar: Any = None
        if shown and sys.stderr and sys.stderr.isatty():
            layout = _FORMAT.replace("BAR", "|{bar}| ")
            self._bar = _Bar(
                desc=phase,
                total=self._total,
                unit="B",
                unit_scale=True,
                smoothing=0,
                dynamic_ncols=True,
                bar_format=layout,
            )

    def add(self, finished: Heartbeat) -> None:
        self._finished = _sum([self._finished, finished])

    def show(self, running: Iterable[Heartbeat], last: bool = False) -> None:
        now = _sum([self._finished, *running])
        done = min(now.bytes, self._total)
        documents = f"{now.read:,} documents" if now.read else ""
        if now.read and self._drops:
            documents = f"{now.kept / now.read:.1%} of {documents} kept"
        if self._bar is not None:
            self._bar.n = done
            self._bar.set_postfix_str(documents)
        elif self._shown and (last or time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES):
            self._last_line = time.monotonic()
            line = tqdm.format_meter(
                done,
                self._total,
                self._last_line - self._start,
                prefix=self._phase,
                unit="B",
                unit_scale=True,
                postfix=documents,
                bar_format=_FORMAT.replace("BAR", ", "),
            )
            tell(line)

    def close(self) -> None:
        self.show((), last=True)
        if self._bar is not None:
            self._bar.close()


def _sum(heartbeats: list[Heartbeat]) -> Heartbeat:
    return Heartbeat(*map(sum, zip(*heartbeats, strict=True)))
