"""What workers and the model server share as processes: their cores, their memory settings and their ends."""

import contextlib
import ctypes
import gc
import math
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # more than a batch makes, so most are freed before any is visited


def die_with_parent(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)


def how_it_ended(status: int) -> str:
    """An exit status in words, such as "Killed"."""
    return signal.strsignal(-status) or "a signal" if status < 0 else f"exit status {status}"


def collect_seldom() -> None:
    """Have the garbage collector run seldom, and pass over all that exists now. A fork would copy that."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()


def tune_memory() -> None:
    collect_seldom()
    # Or glibc gives each part's buffers back to the kernel, which has to clear them again for the next.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *container_quotas(Path("/"))])


def container_quotas(root: Path) -> Iterator[int]:
    """The CPU quota, in cores, of each cgroup (v1 or v2) from this process's own up to the top."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        below = Path(group.lstrip("/"))
        for level in (below, *below.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level
            with contextlib.suppress(OSError, ValueError):  # no such level, or "max"
                quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)
