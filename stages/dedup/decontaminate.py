from collections.abc import Iterable, Mapping
from pathlib import Path

from shardrun.api import (
    COUNTS,
    Count,
    Doc,
    File,
    Finding,
    Label,
    Positive,
    Resources,
    Rule,
    Step,
    UsageError,
    option,
)

from .evaluation_files import find_files
from .evaluation_index import EvaluationIndex, Matching


class decontaminate(Step):
    """Drop documents that share a run of words with your evaluation sets, or hold a short example.

    A short question must be there whole; its answers may be lettered, labelled or in another order.
    Case and punctuation are ignored. In scripts without spaces, each character counts as a word.
    """

    files: tuple[File, ...] = option(
        about="Evaluation files, folders or hf:// files: JSON Lines, JSON, CSV, TSV, Parquet, Arrow or text."
    )
    ngram: Positive = option(13, "The words in a run.")
    fields: tuple[str, ...] = option((), "The keys or columns to read. By default, all are.")
    max_shared_runs: Count = 0
    min_words: Positive | None = option(
        8, "The fewest words of a short question, with the answers that are near it, that make a match."
    )

    version = 4
    rules = (
        Rule(
            "contaminated",
            "Text that is also in an evaluation set.",
            "shared_runs",
            max="max_shared_runs",
            scale=COUNTS,
        ),
    )
    labels = (
        Label("hits", "Documents that match each evaluation file."),
        Label("examples", "The examples in each file."),
        Label("unmatchable_examples", "Those that are too short, or too common a phrase, ever to match."),
        Label("unread_files", "Files in the folders that only describe the data, such as a README."),
    )

    def validate(self) -> None:
        if not self.files:
            raise UsageError(f"{self.name}.files must name at least one evaluation file.")

    def prepare(self) -> Iterable[Path]:
        self.load(Resources())  # it refuses a damaged file now, and caches the index for the workers
        return self._files.values()

    def load(self, resources: Resources) -> None:
        self._files, self._left_out = find_files(self.files)
        matching = Matching(self.ngram, self.min_words, self.fields)
        self._index = EvaluationIndex(list(self._files.values()), matching)

    def fixed_labels(self) -> Mapping[str, Mapping[str, int]]:
        coverage = dict(zip(self._files, self._index.coverage, strict=True))
        return {
            "examples": {name: file.examples for name, file in coverage.items()},
            "unmatchable_examples": {name: file.unmatchable for name, file in coverage.items()},
            "unread_files": dict.fromkeys(self._left_out, 1),
        }

    def measure(self, doc: Doc) -> Finding:
        shared, numbers = self._index.find(doc.text)
        # Zeros are kept, so that the report lists every file.
        hits = {name: int(number in numbers) for number, name in enumerate(self._files)}
        detail = {"files": [name for name, hit in hits.items() if hit]}
        return Finding({"shared_runs": shared}, labels={"hits": hits}, detail=detail)
