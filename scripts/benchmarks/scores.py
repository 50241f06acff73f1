"""What remembered scores save after a threshold changes, and `shardrun.clean` against a job.

Usage: python scripts/benchmarks/scores.py DATA
The first table needs the extra models, and downloads a DistilBERT classifier.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import shardrun
from harness import SHARDRUN, measure, print_table

MODEL = "hf://distilbert/distilbert-base-uncased-finetuned-sst-2-english"
RECIPE = (
    f'[[stage]]\nuse = "transformer_classifier"\nname = "mood"\nmodel = "{MODEL}"\nkeep_labels = "POSITIVE"\n'
)
LOWER = ("--set", "mood.threshold=0.1")
ROUNDS = 3

# Each prints the CPU time of its one call, with its workers'. Imports and a first call are left out of both.
TIMED = """
import json, os, sys, tempfile, shardrun
path, recipe, how = sys.argv[1:]
records = [json.loads(line) for line in open(path)]
texts = [record["text"] for record in records]
list(shardrun.clean(texts[:50], recipe))
with tempfile.TemporaryDirectory() as out:
    shardrun.run(path, f"{out}/first", recipe=recipe, sample=50, progress=False)
    start = sum(os.times()[:4])
    if how == "job":
        kept = shardrun.run(path, f"{out}/timed", recipe=recipe, workers=1, progress=False).kept.docs
    else:
        kept = len(list(shardrun.clean(records if how == "dicts" else texts, recipe)))
    print(json.dumps([sum(os.times()[:4]) - start, kept]))
"""


def write_web_text(data: Path, path: Path, step: int = 1) -> int:
    docs = list(shardrun.read(data / "web"))[::step]
    path.write_text("".join(json.dumps({"id": doc.id, "text": doc.text, **doc.meta}) + "\n" for doc in docs))
    return len(docs)


def output(out: Path) -> list[bytes]:
    return [path.read_bytes() for path in sorted(out.glob("data/*"))]


def remembered(data: Path, work: Path, step: int) -> None:
    count = write_web_text(data, shard := work / "some.jsonl", step)
    (recipe := work / "mood.toml").write_text(RECIPE)
    measure([*SHARDRUN, "run", shard, "-o", work / "warm", "--recipe", recipe, "--sample", 1], work / "log")

    def job(out: str, *words: object) -> float:
        return measure(
            [*SHARDRUN, "run", shard, "-o", work / out, "--recipe", recipe, *words], work / "log"
        ).cpu

    first = job("out")
    shutil.copytree(work / "out", work / "first")
    job("fresh", *LOWER)
    if output(work / "fresh") == output(work / "first"):
        sys.exit("The new threshold changes nothing, so the bytes would show nothing.")
    seconds = {
        "whatif": measure([*SHARDRUN, "whatif", work / "out", *LOWER], work / "log").cpu,
        "run --overwrite": job("out", *LOWER, "--overwrite"),
        "run --reuse": job("second", *LOWER, "--reuse", work / "first"),
    }
    same = {
        name: "yes" if output(work / out) == output(work / "fresh") else "NO"
        for name, out in (("run --overwrite", "out"), ("run --reuse", "second"))
    }
    rows = [
        [f"`{name}`", f"{cpu:.2f}", f"{cpu / first:.1%}", same.get(name, "")] for name, cpu in seconds.items()
    ]
    header = [f"DistilBERT on {count} documents", "CPU s", "Of the first run", "A fresh run's bytes"]
    print_table(header, [["the first run", f"{first:.2f}", "", ""], *rows])


def in_memory(data: Path, work: Path) -> None:
    count = write_web_text(data, shard := work / "web.jsonl")
    (dedup := work / "dedup.toml").write_text(
        '[[stage]]\nuse = "exact_dedup"\n[[stage]]\nuse = "minhash_dedup"\n'
    )
    rows = []
    for recipe in ("web", "fineweb-heuristics", dedup):
        results: dict[str, list[tuple[float, int]]] = {"job": [], "dicts": [], "strings": []}
        for how in [*results] * ROUNDS:
            measure([sys.executable, "-c", TIMED, shard, recipe, how], work / "log")
            results[how].append(json.loads((work / "log").read_text().splitlines()[-1]))
        if len({kept for own in results.values() for _, kept in own}) > 1:
            sys.exit(f"{recipe} keeps different numbers of documents: {results}")
        job, *others = (min(own)[0] for own in results.values())
        name = "exact and MinHash deduplication" if recipe == dedup else f"`{recipe}`"
        rows.append([name, f"{job:.2f}", *(f"{cpu:.2f} ({job / cpu:.2f}x)" for cpu in others)])
    print_table(
        [f"CPU s for {count:,} documents, best of {ROUNDS}", "A job", "`clean`, dicts", "`clean`, strings"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds web/")
    parser.add_argument(
        "--step", type=int, default=120, help="score every Nth document; 0 leaves that part out"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.step:
            remembered(args.data, Path(folder), args.step)
        in_memory(args.data, Path(folder))
