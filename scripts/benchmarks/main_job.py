"""The main job beside datatrove and dolma: speed, agreement, memory, scaling and awkward documents.

Every command is a new process, so caches are cold. Documents are streamed, because a child's peak
memory would include whatever this process held when it forked.
"""

import argparse
import functools
import gzip
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import zstandard

from harness import DATATROVE, SHARDRUN, Cost, measure, peer_python, print_table

HERE = Path(__file__).parent
HEURISTICS = "fineweb-heuristics"
FILTERS = ("gopher_repetition", "gopher_quality", "c4_quality", "fineweb_quality")
DOLMA = ("dolma==1.2.1", "smart-open[zst]", "boto3==1.28.17")  # unpinned, pip tries boto3 for many minutes
LARGE_MB = 150
SHORT_DOCS = 400_000
# It passes every filter, so that start-up includes all that is loaded on first use.
PROSE = (
    "The ferry left the harbour at dawn with a dozen people on board. Fog hid the islands for an hour. "
    "Later the wind rose, and the captain chose to wait behind the cliffs. Nobody seemed to mind that delay. "
    "Children counted seals while parents drank coffee. By noon everyone had reached the village."
)

Command = Callable[[Path, Path], Sequence[object]]  # from an input and an output folder


def read(place: Path) -> Iterator[dict[str, Any]]:
    """The records of a shard, or of a folder of them."""
    for path in [place] if place.is_file() else sorted(place.rglob("*.jsonl.zst")):
        with zstandard.open(path, "rt", encoding="utf-8", newline="\n") as lines:
            yield from map(json.loads, lines)


def write(path: Path, records: Iterable[dict[str, Any]]) -> float:
    """Write a shard, and return the megabytes of text in it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = 0
    with zstandard.open(path, "wt", encoding="utf-8") as shard:
        for record in records:
            size += len(record["text"].encode())
            shard.write(json.dumps(record, ensure_ascii=False) + "\n")
    return size / 1e6


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def shardrun(recipe: object, *options: object, workers: int = 1) -> Command:
    return lambda folder, out: [
        *(*SHARDRUN, "run", folder, "-o", out),
        *("--recipe", recipe, "--workers", workers, *options),
    ]


def peer(name: str, *requirements: str) -> Command:
    python = peer_python(name, *requirements)
    return lambda folder, out: [python, HERE / f"main_job_{name}.py", folder, out]


class Benchmark:
    def __init__(self, source: Path, most_docs: int, work: Path) -> None:
        """Copy the input with unique ids and no bad or empty records, so that all tools read the same."""
        self.work, self.corpus, self.tiny = work, work / "corpus", work / "tiny"
        self.no_stages = work / "no-stages.toml"
        self.no_stages.write_text("")
        self.run(shardrun(self.no_stages, "--sample", most_docs), source, "copy")
        ids = itertools.count()
        self.mb = 0.0
        for number, shard in enumerate(sorted((work / "copy" / "data").rglob("*.jsonl.zst"))):
            records = (record | {"id": str(next(ids))} for record in read(shard) if record["text"])
            self.mb += write(self.corpus / f"{number:05}.jsonl.zst", records)
        self.docs = next(ids)
        if not self.docs:
            sys.exit(f"{source} holds no text.")
        write(self.tiny / "0.jsonl.zst", [{"id": "0", "text": PROSE}])

    def run(self, command: Command, folder: Path, out: str = "out", cores: int = 1, times: int = 1) -> Cost:
        """The median run."""
        costs = []
        for _ in range(times):
            shutil.rmtree(self.work / out, ignore_errors=True)
            costs.append(measure(command(folder, self.work / out), self.work / "log", cores))
        return sorted(costs)[times // 2]

    def net_cost(self, command: Command, out: str = "out", times: int = 1) -> tuple[Cost, Cost]:
        """Start-up, and one pass over the corpus without it."""
        start = self.run(command, self.tiny, out, times=max(times, 3))
        whole = self.run(command, self.corpus, out, times=times)
        return start, Cost(whole.wall - start.wall, whole.cpu - start.cpu, whole.peak_mb)

    def repeated(self, name: str, shards: int, passes: int) -> tuple[Path, float]:
        """A folder of shards that each hold the corpus `passes` times, and its megabytes of text."""
        first = self.work / name / "0.jsonl.zst"
        mb = write(first, (record for _ in range(passes) for record in read(self.corpus)))
        for number in range(1, shards):
            shutil.copy(first, first.with_name(f"{number}.jsonl.zst"))
        return first.parent, mb * shards

    @functools.cached_property
    def datatrove(self) -> tuple[Cost, Cost]:
        return self.net_cost(peer("datatrove", *DATATROVE), "datatrove")

    def speed(self) -> None:
        """One core, reading and writing included, one pass, start-up taken off."""
        costs = {
            f"shardrun `{HEURISTICS}`": self.net_cost(shardrun(HEURISTICS), times=5),
            "shardrun `web`": self.net_cost(shardrun("web"), times=3),
            "shardrun, no stages (the I/O floor)": self.net_cost(shardrun(self.no_stages), times=5),
            "datatrove 0.10.1, the four filters": self.datatrove,
        }
        try:
            costs["dolma 1.2.1, Gopher and C4 taggers"] = self.net_cost(peer("dolma", *DOLMA))
        except (subprocess.CalledProcessError, RuntimeError) as error:
            print(f"dolma is left out, as it can't be installed or run: {str(error).splitlines()[-1]}\n")
        if min(min(net.wall, net.cpu) for _, net in costs.values()) < 0.02:
            print("This input is too small to tell a run from its start-up. Use 10 MB of text or more.\n")
            return
        base = self.datatrove[1]
        print_table(
            ["", "seconds", "MB/s", "x datatrove", "x datatrove, by CPU time", "start-up, s", "peak MB"],
            [
                [
                    *(name, f"{net.wall:.2f}", f"{self.mb / net.wall:.3g}"),
                    *(f"{base.wall / net.wall:.1f}", f"{base.cpu / net.cpu:.1f}"),
                    *(f"{start.wall:.2f}", f"{net.peak_mb:.0f}"),
                ]
                for name, (start, net) in costs.items()
            ],
        )

    def agreement(self) -> None:
        """Documents on which `fineweb-heuristics` and datatrove agree."""
        _ = self.datatrove
        self.run(shardrun(HEURISTICS), self.corpus)
        listing = [*SHARDRUN, "inspect", self.work / "out", "--all", "--format", "jsonl"]
        with subprocess.Popen(listing, stdout=subprocess.PIPE) as inspect:
            ours = {row["id"]: f"{row['stage']}.{row['rule']}" for row in map(json.loads, inspect.stdout)}
        theirs = json.loads((self.work / "datatrove" / "drops.json").read_text())
        for outcomes, out in ((ours, "out"), (theirs, "datatrove")):
            outcomes |= {doc["id"]: digest(doc["text"].encode()) for doc in read(self.work / out / "data")}
        same: Counter[str] = Counter()
        for key in map(str, range(self.docs)):
            kept = [isinstance(outcomes[key], bytes) for outcomes in (ours, theirs)]
            same["keep or drop"] += kept[0] == kept[1]
            same["and the rule"] += all(kept) or ours[key] == theirs[key]
            same["and the kept text"] += ours[key] == theirs[key]
        rows = [
            [name, f"{count:,} of {self.docs:,}", f"{count / self.docs:.2%}"] for name, count in same.items()
        ]
        print_table(["the same", "documents", "share"], rows)

    def memory(self) -> None:
        """One shard and one ten times as large, start-up included. Memory is the largest process's peak."""
        rows = []
        for passes in (1, 10):
            folder, mb = self.repeated(f"x{passes}", 1, passes)
            for recipe in (HEURISTICS, "web"):
                cost = self.run(shardrun(recipe), folder)
                rows.append([f"`{recipe}`", f"{mb:.0f}", f"{cost.wall:.2f}", f"{cost.peak_mb:.0f}"])
        print_table(["recipe", "MB of text", "seconds", "peak MB"], sorted(rows, key=lambda row: row[0]))

    def workers(self) -> None:
        """Two workers on two cores against one on one, start-up included; the median of three runs."""
        if len(os.sched_getaffinity(0)) < 2:
            print("This needs two cores.\n")
            return
        passes = int(LARGE_MB / self.mb) + 1
        per_shard = max(passes // 8, 1)
        inputs = {
            "8 shards": self.repeated("many", 8, per_shard),
            "one shard": self.repeated("single", 1, passes),
        }
        rows = []
        for name, (folder, mb) in inputs.items():
            walls, outputs = [], []
            for count in (1, 2):
                walls.append(self.run(shardrun(HEURISTICS, workers=count), folder, cores=count, times=3).wall)
                outputs.append([digest(path.read_bytes()) for path in sorted(self.work.glob("out/data/*"))])
            seconds = [f"{wall:.2f}" for wall in walls]
            rows.append([name, f"{mb:.0f}", *seconds, f"{walls[0] / walls[1]:.2f}", outputs[0] == outputs[1]])
        print_table(["input", "MB of text", "1 worker, s", "2 workers, s", "speed-up", "same bytes"], rows)

    def sharing(self) -> None:
        """CPU time of 16 workers that share one file, against one worker's; start-up included."""
        folder, mb = self.repeated("shared", 1, int(LARGE_MB / self.mb) + 1)
        (packed := self.work / "shared-gz").mkdir()
        with (
            zstandard.open(folder / "0.jsonl.zst") as source,
            gzip.open(packed / "0.jsonl.gz", "wb", 3) as out,
        ):
            shutil.copyfileobj(source, out)
        rows = []
        for name, place in ((".zst", folder), (".gz", packed)):
            one, many = (
                self.run(shardrun(HEURISTICS, workers=n), place, cores=16, times=3).cpu for n in (1, 16)
            )
            rows.append([name, f"{mb:.0f}", f"{one:.2f}", f"{many:.2f}", f"{many / one:.2f}"])
        print_table(["file", "MB of text", "1 worker, CPU s", "16 workers, CPU s", "ratio"], rows)

    def short(self) -> None:
        """Short documents with no stages, against a plain zstandard and orjson loop; start-up included."""
        rows = []
        for name, has_url in (("id and text", False), ("with a URL too", True)):
            texts = (
                doc["text"][at : at + 75]
                for doc in read(self.corpus)
                for at in range(0, len(doc["text"]) - 75, 25)
            )
            records = (
                {"id": str(number), "text": text}
                | ({"url": f"https://site{number % 9000}.org/a"} if has_url else {})
                for number, text in enumerate(itertools.islice(texts, SHORT_DOCS))
            )
            write(shard := self.work / "short" / "0.jsonl.zst", records)
            ours = self.run(shardrun(self.no_stages), shard, times=3).cpu
            plain = self.run(
                lambda source, out: [sys.executable, HERE / "plain_loop.py", source, f"{out}.zst"],
                shard,
                times=3,
            ).cpu
            rows.append([name, f"{ours:.2f}", f"{plain:.2f}", f"{ours / plain:.2f}"])
        print_table([f"{SHORT_DOCS:,} records", "shardrun, CPU s", "plain loop, CPU s", "ratio"], rows)

    def awkward(self) -> None:
        """One document through all four filters, with none allowed to drop it; start-up included."""
        texts = (record["text"] + "\n" for _ in itertools.count() for record in read(self.corpus))
        documents = {
            "20 MB of the corpus": (texts, 20_000_000),
            "a 1 MB word": (itertools.repeat("abcdefghij"), 1_000_000),
            "a million punctuation marks": (itertools.repeat("(:-).,!?'\""), 1_000_000),
        }
        keep_all = [word for name in FILTERS for word in ("--set", f"{name}.drop=false")]
        rows = []
        for name, (pieces, size) in documents.items():
            shard = self.work / "awkward" / "0.jsonl"
            shard.parent.mkdir(exist_ok=True)
            with shard.open("w", encoding="utf-8") as file:
                file.write('{"text": "')
                while size > 0:
                    piece = next(pieces)
                    size -= len(piece.encode())
                    file.write(json.dumps(piece, ensure_ascii=False)[1:-1])
                file.write('"}\n')
            cost = self.run(shardrun(HEURISTICS, *keep_all), shard.parent)
            rows.append([name, f"{cost.wall:.2f}", f"{cost.peak_mb:.0f}"])
        print_table(["document", "seconds", "peak MB"], rows)


SECTIONS = ("speed", "agreement", "memory", "workers", "sharing", "short", "awkward")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a folder of shards")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections to run")
    parser.add_argument("--docs", type=int, default=5000, help="the most documents to use (default: 5000)")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory(prefix="shardrun-benchmark-") as work:
        try:
            benchmark = Benchmark(args.folder, args.docs, Path(work))
        except RuntimeError as error:
            sys.exit(str(error).partition("\n")[2])
        print(f"{benchmark.docs:,} documents, {benchmark.mb:.1f} MB of text, from {args.folder}\n")
        for name in args.only:
            section = getattr(benchmark, name)
            print(f"## {name.capitalize()}\n\n{section.__doc__}\n")
            section()


if __name__ == "__main__":
    main()
