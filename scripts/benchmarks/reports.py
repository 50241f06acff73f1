"""What the reports cost: collecting their evidence, a rerun over many shards, whatif, and the page's size."""

import argparse
import itertools
import json
import shutil
import tempfile
import time
from pathlib import Path
from unittest import mock

import zstandard

from harness import SHARDRUN, Cost, measure, print_table
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Job, Settings
from shardrun.plan.inputs import find_inputs
from shardrun.recipe.recipe import Recipe
from shardrun.worker.examples import ExamplePicker
from shardrun.worker.heartbeat import shared_cells
from shardrun.worker.segment import SegmentTask
from shardrun.worker.worker import Worker

RECIPE = "fineweb-heuristics"
CHANGE = ("--set", "gopher_quality.min_words=10", "--set", "fineweb_quality.min_line_punct_ratio=0.05")
ROUNDS = 7


def cleaning_seconds(worker: Worker, data: Path) -> float:
    """The CPU time of a worker's tasks, with no start-up."""
    tasks, start = list(map(SegmentTask.of, find_inputs(data).shards)), time.process_time()
    for task in tasks:
        task.run(worker)
    return time.process_time() - start


def collection(data: Path, work: Path) -> None:
    worker = Worker(Job(Recipe.load(RECIPE).build(), Settings(), str(work / "timed")), shared_cells(), 1)
    collecting, bare = [], []
    for _ in range(ROUNDS):
        collecting.append(cleaning_seconds(worker, data))
        with mock.patch.multiple(ExamplePicker, kept=lambda *_: None, dropped=lambda *_: None):
            bare.append(cleaning_seconds(worker, data))
    with_it, without = min(collecting), min(bare)
    print_table(
        ["Collecting evidence", "CPU without", "CPU with", "Cost"],
        [
            [
                f"{RECIPE}, best of {ROUNDS}",
                f"{without:.3f} s",
                f"{with_it:.3f} s",
                f"{with_it / without - 1:.1%}",
            ]
        ],
    )


def lines_of(data: Path) -> list[bytes]:
    rows = (row for shard in find_inputs(data).shards for row in open_reader(shard, Settings()).rows())
    return [row.history.origin.record + b"\n" for row in rows if hasattr(row, "history")]


def shardrun(work: Path, *words: object) -> Cost:
    return measure([*SHARDRUN, *words], work / "log", cores=2)


def run_job(work: Path, name: str) -> Cost:
    return shardrun(work, "run", work / name, "-o", work / f"{name}-out", "--recipe", RECIPE)


def page_size(work: Path, name: str) -> str:
    return f"report.html is {(work / f'{name}-out' / 'report.html').stat().st_size / 1000:.0f} kB"


def print_costs(title: str, rows: list[tuple[str, Cost, str]]) -> None:
    cells = [[name, f"{cost.wall:.1f} s", f"{cost.cpu:.1f} s", result] for name, cost, result in rows]
    print_table([f"{title}, on two cores", "Time", "CPU", "Result"], cells)


def many_shards(lines: list[bytes], work: Path, count: int) -> None:
    (work / "many").mkdir()
    endless = itertools.cycle(lines)
    for number in range(count):
        (work / "many" / f"{number:06}.jsonl").write_bytes(b"".join(itertools.islice(endless, 5)))
    first, again = run_job(work, "many"), run_job(work, "many")
    print_costs(
        f"{count:,} shards of 5 documents",
        [
            ("the job", first, f"{count / first.wall:,.0f} shards a second"),
            ("a rerun, with its reports", again, page_size(work, "many")),
        ],
    )


def large(lines: list[bytes], work: Path, gigabytes: float) -> None:
    """Each shard is the data sorted by length, the worst order for a sample of shards' starts."""
    (work / "large").mkdir()
    (first := work / "large" / "0.jsonl.zst").write_bytes(
        zstandard.compress(b"".join(sorted(lines, key=len)))
    )
    copies = max(1, round(gigabytes * 1e9 / sum(len(json.loads(line)["text"].encode()) for line in lines)))
    for number in range(1, copies):
        shutil.copy(first, work / "large" / f"{number}.jsonl.zst")
    rows = [("the job", run_job(work, "large"), page_size(work, "large"))]

    # Every shard is the same, so the exact answer for one gives the truth for all.
    shardrun(work, "run", first, "-o", work / "one", "--recipe", RECIPE)
    shardrun(work, "whatif", work / "one", *CHANGE, "--all", "--format", "json")
    truth = json.loads((work / "log").read_text())["docs_change"]["estimate"] * copies
    cost = shardrun(work, "whatif", work / "large-out", *CHANGE, "--format", "json")
    answer = json.loads((work / "log").read_text())
    estimate = "{estimate:+,} ({low:+,} to {high:+,})".format(**answer["docs_change"])
    sample = ("run", work / "large", "-o", work / "preview", "--recipe", RECIPE, "--sample", 1000)
    rows += [
        ("whatif", cost, f"{estimate} documents; truly {truth:+,}"),
        (
            "whatif's ablation",
            shardrun(work, "whatif", work / "large-out"),
            f"{answer['tried']:,} documents tried",
        ),
        ("run --sample 1000", shardrun(work, *sample), ""),
    ]
    print_costs(f"{gigabytes:g} GB of text in {copies} shards", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of web text in JSON Lines, some tens of megabytes")
    parser.add_argument("--gigabytes", type=float, default=2, help="0 leaves that part out")
    parser.add_argument("--shards", type=int, default=10_000, help="0 leaves that part out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, lines = Path(folder), lines_of(args.data)
        collection(args.data, work)
        if args.shards:
            many_shards(lines, work, args.shards)
        if args.gigabytes:
            large(lines, work, args.gigabytes)


if __name__ == "__main__":
    main()
