"""What `compare` can tell apart, how often it errs, and how long it takes.

usage: python scripts/benchmarks/comparing.py CORPUS EVALUATION [--megabytes N] [--only SECTION...]
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import zstandard

import shardrun
from harness import SHARDRUN, measure, print_table
from shardrun.comparing.compare import compare_texts
from shardrun.comparing.evaluation import Evaluation

TRIALS = 20
MARK = "<copy>"


def show(corpora: dict[str, list[str]], evaluation: Evaluation) -> None:
    result = compare_texts(corpora, evaluation)
    first, rows = result.corpora[0].name, []
    for score in result.corpora:
        verdict = ""
        if score.name != first:
            pair = result.difference(first, score.name)
            verdict = f"{pair.verdict}: {pair.change:+.3f} ({pair.low:+.3f} to {pair.high:+.3f})"
        rows.append(
            [score.name, f"{score.bits_per_byte:.3f}", f"{score.low:.3f} to {score.high:.3f}", verdict]
        )
    print(f"Samples of {result.sample_bytes:,} bytes")
    print_table(["corpus", "bits per byte", "95% interval", "against the first"], rows)


def null_trials(texts: list[str], evaluation: Evaluation) -> None:
    unclear = overlapping = 0
    for seed in range(TRIALS):
        mixed, half = random.Random(seed).sample(texts, len(texts)), len(texts) // 2
        result = compare_texts({"a": mixed[:half], "b": mixed[half:]}, evaluation, seed)
        one, other = result.corpora
        unclear += result.differences[0].verdict == "unclear"
        overlapping += one.low <= other.high and other.low <= one.high
    print(f"Two random halves of the kept text: no difference found in {unclear} of {TRIALS} trials;")
    print(f"their intervals overlap in {overlapping}.\n")


def write_large(texts: list[str], path: Path, megabytes: int) -> None:
    """Write the texts over and over, each time with another first word, so that none is an exact copy."""
    lines = "".join(json.dumps({"text": f"{MARK} {text}"}) + "\n" for text in texts).encode()
    with path.open("wb") as file:
        for copy in range(megabytes * 10**6 // sum(len(text.encode()) for text in texts)):
            file.write(zstandard.compress(lines.replace(MARK.encode(), f"{path.stem}-{copy}".encode()), 1))


def timings(texts: list[str], evaluation: Path, megabytes: int, work: Path) -> None:
    paths, rows = [work / f"large-{number}.jsonl.zst" for number in range(8)], []
    for path in paths:
        write_large(texts, path, megabytes)
    for count in (2, 4, 8):
        cost = measure([*SHARDRUN, "compare", *paths[:count], "--eval", evaluation], work / "log")
        rows.append([count, f"{cost.wall:.0f}", f"{cost.cpu:.0f}", f"{cost.peak_mb:.0f}"])
    print_table([f"corpora of {megabytes} MB", "seconds", "CPU seconds", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of .jsonl.zst shards of web text, with ids")
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("--megabytes", type=int, default=500, help="of text in each large corpus")
    parser.add_argument("--only", nargs="+", choices=("ranking", "null", "time"), default=())
    args = parser.parse_args()
    evaluation, wanted = Evaluation(args.evaluation), args.only or ("ranking", "null", "time")

    with tempfile.TemporaryDirectory() as folder:
        work, cleaned = Path(folder), {}
        for recipe in ("fineweb-heuristics", "web"):
            shardrun.run(args.corpus, work / recipe, recipe=recipe, examples=False, progress=False)
            cleaned[recipe] = {doc.id: doc.text for doc in shardrun.read(work / recipe)}
        docs, kept, rng = list(shardrun.read(args.corpus)), cleaned["fineweb-heuristics"], random.Random(0)
        texts = list(kept.values())
        if "ranking" in wanted:
            corpora = {
                "kept by `fineweb-heuristics`": texts,
                "unfiltered": [doc.text for doc in docs],
                "dropped by it": [doc.text for doc in docs if doc.id not in kept],
                "a third of the kept text, three times": texts[::3] * 3,
                "the kept text, words shuffled": [
                    " ".join(rng.sample(words, len(words))) for words in map(str.split, texts)
                ],
            }
            show(corpora, evaluation)
            show({f"`{name}`": list(own.values()) for name, own in cleaned.items()}, evaluation)
        if "null" in wanted:
            null_trials(texts, evaluation)
        if "time" in wanted:
            timings([doc.text for doc in docs], args.evaluation, args.megabytes, work)


if __name__ == "__main__":
    main()
