"""What the benchmarks share: peers installed apart from the product, timed commands, and tables."""

import compileall
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SHARDRUN = [sys.executable, "-m", "shardrun"]
DATATROVE = ("datatrove==0.10.1", "spacy", "regex", "orjson", "zstandard", "xxhash", "tokenizers")

_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

# pip compiles a peer's bytecode. A checkout has none under PYTHONDONTWRITEBYTECODE, and would start slowly.
for _folder in ("shardrun", "stages"):
    compileall.compile_dir(ROOT / _folder, quiet=1)


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, of the command and the processes that it waited for
    peak_mb: float  # of the largest of those processes


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of an environment that holds only this peer. It is made on first use."""
    folder = ROOT / ".cache" / "peers" / name
    python, installed = folder / "bin" / "python", folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != "\n".join(requirements):
        print(f"Installing {name} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        installed.write_text("\n".join(requirements))
    return python


def measure(command: Sequence[object], log: Path, cores: int | None = 1) -> Cost:
    """Run a command to its end on `cores` cores (None: on all), with its output in `log`."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with log.open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            stdout=output,
            stderr=output,
            env=os.environ | _QUIET,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{log.read_text(errors='replace')[-3000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready for the docs."""
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
