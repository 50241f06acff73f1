"""Times every stage, recipe, reader, writer and command, from Python and from the command line, on one core.

Speeds are MB of text per second. "Python" is in this process, less the cost of one short document. "Job" is
`shardrun run` on short and long documents together, less its start-up. Each figure has a time budget: texts
are repeated to fill it, and a slow stage gets the start of one. A row that is out of time ends in blanks.
"""

import argparse
import collections
import contextlib
import functools
import io
import itertools
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import shardrun
import shardrun.stages
from harness import SHARDRUN, measure, print_table
from sample_files import (
    LENGTHS,
    LOOSE_FILES,
    SHARDS,
    SOURCES,
    Texts,
    megabytes,
    repeated,
    sample_texts,
    write_input,
)
from shardrun.api import Step
from shardrun.cli.main import COMMANDS

# isort: split
from chat_servers import completion, scripted_server

SECTIONS = ("stages", "recipes", "readers", "writers", "commands")
FOUR_FILTERS = ("gopher_repetition", "gopher_quality", "c4_quality", "fineweb_quality")
INPUT_OF = {"extract_html": ".html", "extract_document": ".docx"}
SECONDS, MOST_MEGABYTES = 0.3, 12  # for each figure
ROW_SECONDS = 25  # after which a row starts no more jobs
BASELINE = "FineWeb's four filters"
RULE_PACKAGES = ("basic", "cleaning", "code", "language", "quality")
OTHER_RULE_STAGES = ("pii", "url_filter")
TRANSFORMER = "hf://distilbert/distilbert-base-uncased-finetuned-sst-2-english"

Timer = Callable[[str, Texts], float]  # the seconds for some texts in a language


def seconds_for(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        work()
    return time.perf_counter() - start


def figure(speed: float) -> str:
    return f"{speed:.0f}" if speed >= 10 else f"{speed:.2g}"


def exhaust(items: Iterable[Any]) -> None:
    collections.deque(items, 0)


def speed_of(seconds_of: Callable[[Texts], float], texts: Texts) -> float:
    """MB a second, on as much of the texts as fills the time budget."""
    some = repeated(texts, 0)
    fixed, seconds = min(seconds_of(some) for _ in range(2)), 0.0
    while seconds < SECONDS / 4 and megabytes(some) < MOST_MEGABYTES / 4:
        some = repeated(texts, 4 * megabytes(some))
        seconds = seconds_of(some) - fixed
    if seconds < SECONDS:  # the first pass also filled the stage's tables
        seconds = min(seconds, seconds_of(some) - fixed)
    return megabytes(some) / max(seconds, 0.001)


def is_rule_stage(name: str) -> bool:
    package = getattr(shardrun.stages, name).__module__.split(".")[-2]
    return package in RULE_PACKAGES or name in OTHER_RULE_STAGES


class Benchmark:
    def __init__(self, data: Path, work: Path, endpoint: dict[str, str], rows: list[str]) -> None:
        self.rows = rows  # to run; all if it is empty
        self.unknown_rows = set(rows)
        self.speeds: dict[str, dict[tuple[str, str], float]] = {}  # from Python, by row
        self.data, self.work, self.endpoint, self.numbers = data, work, endpoint, itertools.count()
        self.texts = {
            (language, length): sample_texts(data, language, length)
            for language in SOURCES
            for length in LENGTHS
        }
        self.header = [f"Python, {language} {length}" for language, length in self.texts]
        self.header += [*(f"job, {language}" for language in SOURCES), "start-up, s"]

    def path(self, suffix: str = "") -> Path:
        return self.work / f"{next(self.numbers)}{suffix}"

    def file(self, suffix: str, content: str) -> str:
        (path := self.path(suffix)).write_text(content)
        return str(path)

    def command(self, *words: object) -> float:
        return measure([*SHARDRUN, *words], self.work / "log").wall

    def job(self, suffix: str, texts: Texts, *options: object) -> float:
        source, out = write_input(self.path(), suffix, texts), self.path()
        seconds = self.command("run", source, "-o", out, "--workers", 1, *options)
        exhaust(map(shutil.rmtree, (source, out)))
        return seconds

    def recipe(self, *tables: dict[str, Any]) -> str:
        lines = (
            "[[stage]]\n" + "".join(f"{key} = {json.dumps(table[key])}\n" for key in table)
            for table in tables
        )
        return self.file(".toml", "".join(lines) or "stage = []")

    def chosen(self, names: Iterable[str]) -> list[str]:
        chosen = [name for name in names if not self.rows or name in self.rows]
        self.unknown_rows -= set(chosen)
        return chosen

    def table(self, title: str, names: list[str], row_of: Callable[[str], list[str]]) -> None:
        if names:
            print_table([title, *self.header], map(row_of, names))

    def row(self, name: str, in_python: Timer, in_a_job: Timer) -> list[str]:
        deadline = time.monotonic() + ROW_SECONDS
        speeds = self.speeds[name] = {
            (language, length): speed_of(functools.partial(in_python, language), texts)
            for (language, length), texts in self.texts.items()
        }
        jobs, start_ups = dict.fromkeys(SOURCES, ""), []
        for language in SOURCES:
            if start_ups and time.monotonic() > deadline:
                break
            start_ups.append(start_up := in_a_job(language, self.texts[language, "short"][:1]))
            # A long start-up varies by more, so the work must be longer to show beside it.
            seconds = max(SECONDS, start_up / 2)
            size = min(seconds * min(speeds[language, length] for length in LENGTHS), MOST_MEGABYTES / 2)
            texts = [text for length in LENGTHS for text in repeated(self.texts[language, length], size)]
            jobs[language] = figure(megabytes(texts) / max(in_a_job(language, texts) - start_up, 0.01))
        return [name, *map(figure, speeds.values()), *jobs.values(), f"{start_ups[0]:.2f}"]

    def print_slower(self, names: Iterable[str], baseline: str) -> None:
        """Say on which texts these rows were slower from Python than the baseline's."""
        least = self.speeds[baseline]
        slower = [
            f"- {name}, {' '.join(kind)}: {figure(speed)} against {figure(least[kind])} MB/s"
            for name in names
            for kind, speed in self.speeds[name].items()
            if speed < least[kind]
        ]
        print(f"Slower than {baseline}:", *slower or ["nothing"], sep="\n", end="\n\n", flush=True)

    def stage_options(self) -> dict[str, dict[str, Any]]:
        """For the stages that need a list, a model or an endpoint."""
        words = collections.Counter(word for text in self.texts["en", "long"] for word in text.split())
        counts = self.file(
            ".csv", "".join(f"{word},{count}\n" for word, count in words.items() if word.isalpha())
        )
        hapaxes = [word for word in words if word.isalpha() and words[word] == 1 and len(word) > 5]
        rare = self.file(".txt", "\n".join(hapaxes[-5:] + [word[::-1] for word in hapaxes[:400]]))
        labelled, classifier, ngrams = self.data / SOURCES["en"], self.path(".bin"), self.path(".arpa")
        self.command("train", "classifier", labelled, "--label-key", "label", "-o", classifier)
        self.command("train", "ngram", labelled, "-o", ngrams)
        return {
            "c4_bad_words": {"lists": rare},
            "decontaminate": {"files": [str(self.data / "evaluation")]},
            "ensemble": {"scores": ["score"]},
            "fasttext_classifier": {"model": str(classifier), "keep_labels": ["1"]},
            "llm_judge": self.endpoint,
            "ppl_filter": {"lm": str(ngrams), "max_ppl": 1000},
            "regex_filter": {"pattern": "lorem ipsum"},
            "rewrite": self.endpoint,
            "safety": {"model": str(classifier), "drop_labels": ["0"]},
            "transformer_classifier": {"model": TRANSFORMER, "keep_labels": ["POSITIVE"]},
            "unigram_logprob": {"frequencies": counts},
            "url_filter": {"lists": [self.file(".txt", "site-3.example.org\n")]},
        }

    def stage_row(self, name: str, *tables: dict[str, Any]) -> list[str]:
        suffix, built = INPUT_OF.get(name, ".jsonl.zst"), {}

        def tables_for(language: str) -> Iterator[dict[str, Any]]:
            for table in tables:
                follows = "language" in getattr(shardrun.stages, table["use"]).options
                yield table | (
                    {"language": language}
                    if follows and name not in ("chinese_quality", "lang_filter")
                    else {}
                )

        def in_python(language: str, texts: Texts) -> float:
            if (key := repr(own := list(tables_for(language)))) not in built:
                steps = [getattr(shardrun.stages, table.pop("use"))(**table) for table in own]
                built[key] = shardrun.compose(*steps)
            docs = list(shardrun.read(source := write_input(self.path(), suffix, texts), payloads=True))
            shutil.rmtree(source)
            return seconds_for(lambda: exhaust(built[key](iter(docs))))

        def in_a_job(language: str, texts: Texts) -> float:
            return self.job(suffix, texts, "--recipe", self.recipe(*tables_for(language)))

        return self.row(name, in_python, in_a_job)

    def stages(self) -> None:
        classes = {name: getattr(shardrun.stages, name) for name in dir(shardrun.stages)}
        cases = {
            name: {"use": name}
            for name, stage in classes.items()
            if isinstance(stage, type) and issubclass(stage, Step)
        }
        cases["lang_filter, langid"] = {"use": "lang_filter", "model": "langid"}
        if not (names := self.chosen(sorted(cases))):
            return
        options = self.stage_options()
        tables = {name: [cases[name] | options.get(name, {})] for name in names}
        tables[BASELINE] = [{"use": name} for name in FOUR_FILTERS]
        self.table("stage", [BASELINE, *names], lambda name: self.stage_row(name, *tables[name]))
        self.print_slower([name for name in names if is_rule_stage(cases[name]["use"])], BASELINE)

    def recipes(self) -> None:
        def row(name: str) -> list[str]:
            def in_python(language: str, texts: Texts) -> float:
                return seconds_for(lambda: exhaust(shardrun.clean(texts, name, language=language)))

            def in_a_job(language: str, texts: Texts) -> float:
                return self.job(".jsonl.zst", texts, "--recipe", name, "--language", language)

            return self.row(name, in_python, in_a_job)

        self.table("recipe", names := self.chosen(["basic", "fineweb-heuristics", "web"]), row)
        if "basic" in names and "web" in names:
            self.print_slower(["basic"], "web")

    def readers(self) -> None:
        """A job has no stages but one that drops every document, so that it writes no text."""

        def row(suffix: str) -> list[str]:
            def in_python(language: str, texts: Texts) -> float:
                source = write_input(self.path(), suffix, texts)
                seconds = seconds_for(lambda: exhaust(shardrun.read(source)))
                shutil.rmtree(source)
                return seconds

            return self.row(suffix, in_python, lambda _, texts: self.job(suffix, texts, "--recipe", nothing))

        nothing = self.recipe({"use": "sample", "rate": 0})
        suffixes = [suffix for suffix in (*SHARDS, *LOOSE_FILES) if suffix != ".docx"]
        self.table("reader", self.chosen(suffixes), row)

    def writers(self) -> None:
        """Whole jobs with no stages, from .jsonl.zst."""

        def row(output_format: str) -> list[str]:
            def in_python(language: str, texts: Texts) -> float:
                source, out = write_input(self.path(), ".jsonl.zst", texts), self.path()
                seconds = seconds_for(
                    lambda: shardrun.run(source, out, [], workers=1, output_format=output_format)
                )
                exhaust(map(shutil.rmtree, (source, out)))
                return seconds

            options = "--recipe", self.recipe(), "--output-format", output_format
            return self.row(
                output_format, in_python, lambda _, texts: self.job(".jsonl.zst", texts, *options)
            )

        self.table("writer", self.chosen(["jsonl.zst", "jsonl.gz", "parquet"]), row)

    def calls(self, size: float) -> dict[str, tuple[list[object], Callable[[], Any] | None]]:
        """Each command's arguments on that many MB, in an order in which they can run, and its function."""
        texts = [text for own in self.texts.values() for text in repeated(own, size / len(self.texts))]
        source, out, packed = write_input(self.path(), ".jsonl.zst", texts), self.path(), self.path()
        text, evaluation, new = self.file(".txt", texts[0]), self.data / "evaluation", self.path
        change, one = "gopher_quality.min_words=20", ("--workers", 1)
        labels = "--label-key", "score", "--positive-from", 0.5
        return {
            "run": ([source, "-o", out, *one], lambda: shardrun.run(source, new(), workers=1)),
            "profile": ([source, "-o", new(), *one], lambda: shardrun.profile(source, new(), workers=1)),
            "pack": ([out, "-o", packed, *one], lambda: shardrun.pack(out, new(), workers=1)),
            "trace": (
                [packed, "train/00000.jsonl.zst", 0],
                lambda: shardrun.trace(packed, "train/00000.jsonl.zst", 0),
            ),
            "inspect": ([out], lambda: shardrun.inspect(out)),
            "explain": ([text], lambda: shardrun.explain(texts[0])),
            "whatif": ([out, "--set", change, *one], lambda: shardrun.whatif(out, set=[change], workers=1)),
            "compare": (
                [out, source, "--eval", evaluation],
                lambda: shardrun.compare([out, source], evaluation),
            ),
            "train classifier": ([source, *labels, "-o", new(".bin")], None),
            "train ngram": ([source, "-o", new(".arpa")], None),
            **{name: ([out], None) for name in ("report", "status", "verify")},
            **{name: ([], None) for name in ("stages", "recipes")},
        }

    def commands(self) -> None:
        if not (names := self.chosen(COMMANDS)):
            return
        sizes, cells = (1, 20), collections.defaultdict(list)
        for calls in map(self.calls, sizes):
            assert calls.keys() == COMMANDS.keys()
            for name, (words, function) in calls.items():
                if name in (*names, "run", "pack"):  # the others read what these two write
                    cells[name].append(f"{self.command(*name.split(), *words):.2f}")
                    cells[name].append(f"{seconds_for(function):.2f}" if function else "")
        header = [f"{where}, {size} MB" for size in sizes for where in ("command", "Python")]
        print_table(["seconds", *header], [[name, *own] for name, own in cells.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public test data")
    parser.add_argument("--only", choices=SECTIONS, help="one table")
    parser.add_argument("--rows", nargs="+", default=[], help="some rows, such as pii web .csv")
    args = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as work, scripted_server() as server:
        server.socket.listen(128)  # with the default of 5, connections would wait a second
        server.answer = lambda prompt: completion("3")
        benchmark = Benchmark(args.data.resolve(), Path(work), server.llm, args.rows)
        for section in [args.only] if args.only else SECTIONS:
            getattr(benchmark, section)()
    if benchmark.unknown_rows:
        parser.error(f"there is no such row: {', '.join(sorted(benchmark.unknown_rows))}")


if __name__ == "__main__":
    main()
