"""Times every stage, recipe, reader, writer and command, from Python and from the command line, on one core.

Speeds are MB of text per second. "Python" is in this process, less the cost of one document. "Job" is
`shardrun run` on short and long documents together, less its start-up. Texts are repeated to fill the time.
"""

import argparse
import collections
import contextlib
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
TRANSFORMER = "hf://distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def seconds_for(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        work()
    return time.perf_counter() - start


def figure(speed: float) -> str:
    return f"{speed:.0f}" if speed >= 10 else f"{speed:.2g}"


def exhaust(items: Iterable[Any]) -> None:
    collections.deque(items, 0)


class Benchmark:
    def __init__(self, data: Path, work: Path, endpoint: dict[str, str]) -> None:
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

    def row(
        self, name: str, in_python: Callable[[str, Texts], float], in_a_job: Callable[[str, Texts], float]
    ) -> list[str]:
        """Each of the two gives the seconds for some texts in a language."""
        speeds = {}
        for (language, length), texts in self.texts.items():
            fixed = min(in_python(language, texts[:1]) for _ in range(2))
            some, seconds = texts[:1], 0.0
            while seconds < SECONDS / 3 and megabytes(some) < MOST_MEGABYTES / 4:
                some = repeated(texts, 4 * megabytes(some))
                seconds = in_python(language, some) - fixed
            speeds[language, length] = megabytes(some) / max(seconds, 0.001)
        cells, start_ups = list(map(figure, speeds.values())), []
        for language in SOURCES:
            size = min(SECONDS * min(speeds[language, length] for length in LENGTHS), MOST_MEGABYTES / 2)
            texts = [text for length in LENGTHS for text in repeated(self.texts[language, length], size)]
            start_ups.append(in_a_job(language, texts[:1]))
            cells.append(figure(megabytes(texts) / max(in_a_job(language, texts) - start_ups[-1], 0.01)))
        return [name, *cells, f"{start_ups[0]:.2f}"]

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
            if language not in built:
                steps = [
                    getattr(shardrun.stages, table.pop("use"))(**table) for table in tables_for(language)
                ]
                built[language] = shardrun.compose(*steps)
            docs = list(shardrun.read(source := write_input(self.path(), suffix, texts), payloads=True))
            shutil.rmtree(source)
            return seconds_for(lambda: exhaust(built[language](iter(docs))))

        def in_a_job(language: str, texts: Texts) -> float:
            return self.job(suffix, texts, "--recipe", self.recipe(*tables_for(language)))

        return self.row(name, in_python, in_a_job)

    def stages(self, names: list[str]) -> None:
        options = self.stage_options()
        cases = {"FineWeb's four filters": [{"use": name} for name in FOUR_FILTERS]}
        for name in dir(shardrun.stages):
            if isinstance(stage := getattr(shardrun.stages, name), type) and issubclass(stage, Step):
                cases[name] = [{"use": name} | options.get(name, {})]
        cases["lang_filter, langid"] = [{"use": "lang_filter", "model": "langid"}]
        rows = (self.stage_row(name, *tables) for name, tables in cases.items() if not names or name in names)
        print_table(["stage", *self.header], rows)

    def recipes(self, names: list[str]) -> None:
        def row(name: str) -> list[str]:
            def in_python(language: str, texts: Texts) -> float:
                return seconds_for(lambda: exhaust(shardrun.clean(texts, name, language=language)))

            def in_a_job(language: str, texts: Texts) -> float:
                return self.job(".jsonl.zst", texts, "--recipe", name, "--language", language)

            return self.row(name, in_python, in_a_job)

        print_table(["recipe", *self.header], map(row, names or ["basic", "fineweb-heuristics", "web"]))

    def readers(self, names: list[str]) -> None:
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
        print_table(["reader", *self.header], map(row, names or suffixes))

    def writers(self, names: list[str]) -> None:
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

        print_table(["writer", *self.header], map(row, names or ["jsonl.zst", "jsonl.gz", "parquet"]))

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

    def commands(self, names: list[str]) -> None:
        sizes, cells = (1, 20), collections.defaultdict(list)
        for calls in map(self.calls, sizes):
            assert calls.keys() == COMMANDS.keys()
            for name, (words, function) in calls.items():
                if not names or name in (*names, "run", "pack"):
                    cells[name].append(f"{self.command(*name.split(), *words):.2f}")
                    cells[name].append(f"{seconds_for(function):.2f}" if function else "")
        header = [f"{where}, {size} MB" for size in sizes for where in ("command", "Python")]
        print_table(["seconds", *header], [[name, *own] for name, own in cells.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public test data")
    parser.add_argument("--only", choices=SECTIONS, help="one table")
    parser.add_argument("--rows", nargs="+", default=[], help="with --only, some of its rows")
    args = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as work, scripted_server() as server:
        server.socket.listen(128)  # with the default of 5, connections would wait a second
        server.answer = lambda prompt: completion("3")
        benchmark = Benchmark(args.data.resolve(), Path(work), server.llm)
        for section in [args.only] if args.only else SECTIONS:
            getattr(benchmark, section)(args.rows)


if __name__ == "__main__":
    main()
