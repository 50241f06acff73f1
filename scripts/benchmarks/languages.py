"""FineWeb-2's three filters against datatrove's: agreement and speed. Then a job's memory over 50 languages.

python scripts/benchmarks/languages.py DATA
"""

import argparse
import json
import random
import tarfile
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import shardrun
from harness import DATATROVE, SHARDRUN, measure, peer_python, print_table
from labelled_pages import read_pages
from shardrun import Doc
from shardrun.recipe.recipe import Recipe
from shardrun.stages import extract_html
from shardrun.stages.language.profiles import Profiles

LANGUAGES = {
    "de": "deu_Latn",
    "fr": "fra_Latn",
    "es": "spa_Latn",
    "ru": "rus_Cyrl",
    "zh": "cmn_Hani",
    "ja": "jpn_Jpan",
}
FILTERS = ("gopher_repetition", "fineweb_quality", "gopher_quality")
WORD_TOKENIZERS = ("jieba", "sudachipy<0.7", "sudachidict_core")
# Every tokenizer and segmenter is among them.
HARDEST = (*LANGUAGES.values(), "eng_Latn", "tha_Thai", "khm_Khmr", "mya_Mymr", "lao_Laoo", "bod_Tibt")
LEAST_PAGES = 20
DOCUMENTS_IN_A_JOB = 5000

Texts = dict[str, dict[str, list[str]]]  # by language, then by kind


def read_texts(data: Path) -> Texts:
    """Each language's excerpts, those up to their last full stop, and the main text of whole pages."""
    pages = defaultdict(list)
    for page in read_pages(data / "html-more"):
        pages[page.get("lang")].append(Doc("", "", page["html"]))
    texts = {}
    for code, language in LANGUAGES.items():
        excerpts = shardrun.read(data / "multilingual" / f"{code}.jsonl.zst")
        listed = [doc.text for doc in excerpts]
        # Most excerpts stop in mid-sentence, and fail on that before any rule on words is tried.
        ended = [text[: max(map(text.rfind, ".。")) + 1] for text in listed]
        texts[language] = {"excerpts": listed, "ended": list(filter(None, ended))}
        if len(pages[code]) >= LEAST_PAGES:
            extracted = extract_html(all_html=True, format="text")(pages[code])
            texts[language]["pages"] = [doc.text for doc in extracted]
    return texts


def our_verdicts(language: str, texts: list[str], configs: Path) -> tuple[list[str | None], float]:
    """The rule that drops each text, and the CPU time of one pass. The tokenizer is loaded before it."""
    chain = Recipe.load("fineweb-2").changed(language=language, profiles=configs).build()
    steps = [named.step.ready() for named in chain if named.name in FILTERS]
    for step in steps:
        step.measure(Doc("", "", texts[0]))
    docs = [Doc("", "", text) for text in texts]
    start = time.process_time()
    list(shardrun.compose(*steps)(docs))
    seconds = time.process_time() - start
    failures = ((step.first_failure(step.measure(doc)) for step in steps) for doc in docs)
    return [next((failed.rule.name for failed in each if failed), None) for each in failures], seconds


def compare(texts: Texts, configs: Path, work: Path) -> None:
    peer = peer_python("datatrove-languages", *DATATROVE, *WORD_TOKENIZERS)
    (work / "texts.json").write_text(json.dumps(texts))
    measure([peer, Path(__file__).with_name("languages_peer.py"), configs, work / "texts.json"], work / "log")
    rows = []
    for name, (theirs, their_seconds) in json.loads((work / "peer.json").read_text()).items():
        language, kind = name.split()
        listed = texts[language][kind]
        ours, seconds = our_verdicts(language, listed, configs)
        agreed = sum((one is None) == (other is None) for one, other in zip(ours, theirs, strict=True))
        megabytes = sum(len(text.encode()) for text in listed) / 1e6
        kept = theirs.count(None), ours.count(None)
        speeds = (
            f"{megabytes / their_seconds:.2f}",
            f"{megabytes / seconds:.0f}",
            f"{their_seconds / seconds:.0f}x",
        )
        rows.append([language, kind, len(listed), *kept, f"{agreed / len(listed):.1%}", *speeds])
    kept, speeds = ["datatrove keeps", "shardrun keeps"], ["datatrove, MB/s", "shardrun, MB/s", "ratio"]
    print_table(["language", "text", "documents", *kept, "agree", *speeds], rows)


def compare_memory(texts: Texts, configs: Path, work: Path) -> None:
    """Where the data has no text in a language, its documents are made of its stop words."""
    profiles, rng = Profiles(str(configs), {}), random.Random(0)
    names = sorted(path.stem for path in configs.iterdir())
    loaded = sum(profiles.find(name).limits["min_conf"] > 0 for name in names)
    print(f"{loaded:,} of {len(names):,} files load.\n")
    fifty = [*HARDEST, *rng.sample(sorted({*names} - {*HARDEST}), 50 - len(HARDEST))]

    def text_in(language: str) -> str:
        if language in texts:
            return rng.choice(texts[language]["excerpts"])
        return " ".join(rng.choices(profiles.find(language).stop_words or ["ལ་ནི་", "དང་"], k=200)) + "."

    recipes = {
        "`fineweb-2`, with langid": ["--set=lang_filter.model=langid", "--set=lang_filter.drop=false"],
        "its three filters alone": [
            f"--skip={entry.name}" for entry in Recipe.load("fineweb-2").entries if entry.name not in FILTERS
        ],
    }
    peaks = defaultdict(list)
    for languages in (["deu_Latn"], fifty):
        shard = work / f"{len(languages)}.jsonl"
        chosen = (languages[number % len(languages)] for number in range(DOCUMENTS_IN_A_JOB))
        shard.write_text("".join(json.dumps({"text": text_in(one), "lang": one}) + "\n" for one in chosen))
        for number, (name, options) in enumerate(recipes.items()):
            job = [
                "run",
                shard,
                "-o",
                work / f"out-{len(languages)}-{number}",
                "--recipe=fineweb-2",
                *options,
            ]
            job += ["--profiles", configs, "--language", "auto" if languages is fifty else languages[0]]
            # A child's peak starts at its parent's size, so a small process starts the job and reports on it.
            measure([SHARDRUN[0], "-c", _PEAK, work / "peak", *SHARDRUN, *job], work / "log")
            peaks[name].append(int((work / "peak").read_text()) / 1024)
    rows = [[name, f"{one:.0f}", f"{many:.0f}", f"{many / one:.2f}"] for name, (one, many) in peaks.items()]
    print_table(["largest process, MB", "German", "50 languages", "ratio"], rows)


_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], "w"))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of test data")
    data = parser.parse_args().data
    texts = read_texts(data)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / "fineweb-2-configs.tar.gz") as archive:
        work = Path(folder)
        archive.extractall(work, filter="data")
        compare(texts, work / "configs", work)
        compare_memory(texts, work / "configs", work)


if __name__ == "__main__":
    main()
