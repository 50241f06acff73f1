"""minhash_dedup's accuracy, its speed against datatrove and its scaling; and substring_dedup.

usage: dedup.py DATA [--only accuracy|speed|scale|passages] [--large]
"""

import argparse
import itertools
import random
import shutil
import string
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson
import zstandard

import shardrun
from harness import DATATROVE, SHARDRUN, Cost, measure, peer_python, print_table
from shardrun.output.folder import OutputFolder

THRESHOLD = 0.7
BANDS = ((0.9, "0.9 to 1"), (0.8, "0.8 to 0.9"), (THRESHOLD, "0.7 to 0.8"), (0, "under 0.7"))
DOCS_PER_SHARD = 250_000
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "IDEOGRAPHIC")


def write_shards(folder: Path, texts: Iterable[tuple[str, str]], per_shard: int = DOCS_PER_SHARD) -> None:
    folder.mkdir()
    stream = iter(texts)
    for number, first in enumerate(stream):
        with zstandard.open(folder / f"{number:03}.jsonl.zst", "wb") as file:
            for name, text in itertools.chain([first], itertools.islice(stream, per_shard - 1)):
                file.write(orjson.dumps({"id": name, "text": text}) + b"\n")


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def deduplicate(source: Path, out: Path, stage: str = "minhash_dedup") -> Cost:
    recipe = out.with_suffix(".toml")
    recipe.write_text(f'[[stage]]\nuse = "{stage}"\n')
    command = [*SHARDRUN, "run", source, "-o", out, "--recipe", recipe, "--workers", 1]
    return measure(command, out.with_suffix(".log"))


class Spacing(dict[int, str]):
    """For `str.translate`, so that `split` finds the documented words with none of the stage's code."""

    def __missing__(self, code: int) -> str:
        char, category = chr(code), unicodedata.category(chr(code))
        if category[0] in "PZ" or category == "Cc" or char in string.punctuation:
            spaced = " "
        elif category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(char, ""):
            spaced = ""
        elif category[0] == "S" or unicodedata.name(char, "").startswith(UNSPACED):
            spaced = f" {char} "
        else:
            spaced = char.casefold()
        return self.setdefault(code, spaced)


def edited(text: str, rng: random.Random) -> str:
    """With up to 6% of its words deleted, replaced or followed by another."""
    words, rate = text.split(" "), 0.06 * rng.random() ** 2
    edits = (lambda word: "", lambda word: rng.choice(words), lambda word: f"{word} {rng.choice(words)}")
    return " ".join(rng.choice(edits)(word) if rng.random() < rate else word for word in words)


def accuracy(web: Path, work: Path) -> None:
    rng, spacing = random.Random(0), Spacing()
    texts = {doc.id: doc.text for doc in shardrun.read(web)}
    planted = {}
    for name in rng.sample([name for name, text in texts.items() if len(text.split()) >= 50], 2000):
        texts[f"copy of {name}"] = edited(texts[name], rng)
        planted[f"copy of {name}"] = name
    write_shards(work / "planted", texts.items())
    deduplicate(work / "planted", work / "planted-out")
    folder = OutputFolder(work / "planted-out")
    rows = (row for receipt in folder.finished() for row in folder.ledger_rows(receipt))
    survivors = {row.id: row.detail["duplicate_of"] for row in rows}

    def shingles(name: str) -> set[object]:
        words = unicodedata.normalize("NFC", texts[name]).translate(spacing).split()
        return set(zip(*(words[start:] for start in range(5)), strict=False)) or {texts[name]}

    def jaccard(name: str, other: str) -> float:
        some, others = shingles(name), shingles(other)
        return len(some & others) / len(some | others)

    bands = defaultdict(Counter)
    for copy, original in planted.items():
        similarity = jaccard(copy, original)
        bands[next(label for low, label in BANDS if similarity >= low)][copy in survivors] += 1
    print_table(
        ["Jaccard to its original", "planted copies", "dropped", "share"],
        [
            [label, counts.total(), counts[True], f"{counts[True] / counts.total():.1%}"]
            for _, label in BANDS
            if (counts := bands[label])
        ],
    )
    similarities = [jaccard(*pair) for pair in survivors.items()]
    print_table(
        ["all drops", "lowest Jaccard to the survivor", "under the threshold", "survivors that were dropped"],
        [
            [
                len(survivors),
                f"{min(similarities):.4f}",
                sum(similarity < THRESHOLD for similarity in similarities),
                sum(survivor in survivors for survivor in survivors.values()),
            ]
        ],
    )


def speed(web: Path, work: Path) -> None:
    # datatrove hashes strings, which xxhash 4 refuses.
    python = peer_python("datatrove-minhash", *DATATROVE, "xxhash<4")
    megabytes = sum(len(doc.text.encode()) for doc in shardrun.read(web)) / 1e6
    write_shards(work / "tiny", [(name, "The river rose in the night, and fell by noon.") for name in "ab"])

    def ours(source: Path) -> Cost:
        return sorted(deduplicate(source, work / f"{source.name}-{run}") for run in range(5))[2]

    def peer(source: Path) -> Cost:
        script = Path(__file__).with_name("dedup_peer.py")
        return measure([python, script, source, work / f"{source.name}-peer"], work / "peer.log")

    (whole, start), (peer_whole, peer_start) = (
        (tool(web).wall, tool(work / "tiny").wall) for tool in (ours, peer)
    )
    rows = []
    for name, out, seconds, start_up in (
        ("shardrun (median of 5)", "0", whole, start),
        ("datatrove", "peer", peer_whole, peer_start),
    ):
        kept = sum(1 for _ in shardrun.read(work / f"{web.name}-{out}" / "data"))
        ratios = peer_whole / seconds, (peer_whole - peer_start) / (seconds - start_up)
        times = f"{seconds:.2f}", f"{start_up:.2f}", f"{megabytes / (seconds - start_up):.3g}"
        rows.append([name, *times, *(f"{ratio:.1f}" for ratio in ratios), f"{kept:,}"])
    header = [
        "seconds",
        "of which start-up",
        "MB/s after it",
        "x datatrove",
        "x datatrove, after start-up",
        "kept",
    ]
    print_table(["whole job, one core", *header], rows)
    left = size_of(out := work / f"{web.name}-0") - size_of(out / "data")
    print(f"Besides its output, shardrun leaves {left / size_of(web):.2f} times the compressed input.\n")


def short_documents(count: int) -> Iterator[tuple[str, str]]:
    """Of 30 words. Every tenth is an earlier one, from anywhere in the corpus, with a word added."""
    rng = random.Random(0)

    def text(number: int) -> str:
        return random.Random(number).randbytes(90).hex(" ", 3)

    for number in range(count):
        yield (
            f"doc-{number}",
            f"{text(rng.randrange(number) // 10 * 10)} more" if number % 10 == 9 else text(number),
        )


def one_cluster(count: int) -> Iterator[tuple[str, str]]:
    page = random.Random(0).randbytes(300).hex(" ", 3)
    return ((f"doc-{number}", f"{page} visitor {number}") for number in range(count))


def scale(work: Path, large: bool) -> None:
    cases = [("short documents", short_documents, count) for count in (500_000, 5_000_000)[: 1 + large]]
    cases += [("one cluster", one_cluster, count) for count in (25_000, 100_000)]
    rows = []
    for number, (name, make, count) in enumerate(cases):
        source, out = work / f"scale-{number}", work / f"scale-{number}-out"
        write_shards(source, make(count))
        cost = deduplicate(source, out)
        dropped = orjson.loads((out / "report.json").read_bytes())["dropped"]["docs"]
        hashes = size_of(out / ".shardrun" / "hashes")
        times = [f"{cost.wall:.1f}", f"{cost.cpu:.1f}", f"{cost.cpu / count * 1e6:.0f}"]
        rows.append(
            [name, f"{count:,}", f"{dropped:,}", *times, f"{cost.peak_mb:.0f}", f"{hashes / 1e6:.0f}"]
        )
    header = [
        "corpus",
        "documents",
        "dropped",
        "seconds",
        "CPU seconds",
        "CPU µs each",
        "peak MB",
        "hashes, MB",
    ]
    print_table(header, rows)


def enciphered_pages(web: Path, copies: int) -> Iterator[tuple[str, str]]:
    """The web corpus, again and again. A tenth of the pages are as they were, and the rest have new words."""
    for copy in range(copies):
        rng = random.Random(copy)
        for doc in shardrun.read(web):
            letters = "".join(rng.sample(string.ascii_lowercase, 26)).encode()
            cipher = bytes.maketrans(string.ascii_lowercase.encode(), letters)
            yield (
                f"{copy}-{doc.id}",
                doc.text if rng.random() < 0.1 else doc.text.encode().translate(cipher).decode(),
            )


def passages(web: Path, work: Path, sizes: Iterable[int]) -> None:
    megabytes, rows = sum(len(doc.text.encode()) for doc in shardrun.read(web)) / 1e6, []
    for copies in sizes:
        source = work / f"passages-{copies}"
        write_shards(source, enciphered_pages(web, copies), per_shard=20_000)
        minhash, cost = (
            deduplicate(source, work / stage, stage) for stage in ("minhash_dedup", "substring_dedup")
        )
        funnel = orjson.loads((work / "substring_dedup" / "report.json").read_bytes())
        removed = 1 - funnel["kept"]["chars"] / funnel["read"]["chars"]
        size = copies * megabytes
        speeds = f"{size / cost.cpu:.1f}", f"{minhash.cpu / cost.cpu:.2f}"
        rows.append([f"{size:,.0f}", f"{removed:.1%}", f"{cost.cpu:.1f}", *speeds, f"{cost.peak_mb:.0f}"])
        for folder in (source, work / "minhash_dedup", work / "substring_dedup"):
            shutil.rmtree(folder)
    print_table(["text, MB", "removed", "CPU seconds", "MB/s", "of minhash_dedup's speed", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has web/")
    parser.add_argument("--only", choices=("accuracy", "speed", "scale", "passages"))
    parser.add_argument(
        "--large",
        action="store_true",
        help="add 5 million documents and 2 GB of text: minutes, and 25 GB of disk",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # These two go first: a child's peak memory starts at this process's size.
        if args.only in (None, "scale"):
            scale(Path(folder), args.large)
        if args.only in (None, "passages"):
            passages(args.data / "web", Path(folder), (1, 5, 20, 95)[: 3 + args.large])
        if args.only in (None, "speed"):
            speed(args.data / "web", Path(folder))
        if args.only in (None, "accuracy"):
            accuracy(args.data / "web", Path(folder))


if __name__ == "__main__":
    main()
