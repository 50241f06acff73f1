"""The evaluation text: the examples that models are scored on, and the test for overlap with them."""

import os
from collections.abc import Iterator, Sequence

from xxhash import xxh3_64_intdigest

from shardrun.api import UsageError
from shardrun.comparing.samples import normalized
from shardrun.output.folder import OutputFolder
from shardrun.plan.inputs import Paths
from shardrun.stages.dedup.decontaminate import decontaminate
from shardrun.stages.dedup.evaluation_files import EvaluationFile, find_files
from shardrun.stages.dedup.evaluation_index import EvaluationIndex, Matching

MOST_BYTES = 2_000_000  # to score; overlap is checked against every example


class Evaluation:
    """Evaluation files or folders, read as `decontaminate` reads them. `fields` are the keys to read."""

    def __init__(self, files: Paths, fields: Sequence[str] = ()) -> None:
        given = [files] if isinstance(files, str | os.PathLike) else list(files)
        if not given:
            raise UsageError("Name a file or a folder of evaluation text.")
        fields = [fields] if isinstance(fields, str) else fields
        paths = list(find_files([_without_reports(os.fspath(path)) for path in given])[0].values())
        examples = {text for path in paths for text in _prose(EvaluationFile(path, fields))}
        if not examples:
            raise UsageError("The evaluation files hold no text of more than one word.")
        self.examples: list[bytes] = []
        self.bytes = 0
        for example in sorted(examples, key=xxh3_64_intdigest):
            if self.bytes < MOST_BYTES:
                self.examples.append(example[:MOST_BYTES])
                self.bytes += len(self.examples[-1])
        usual = decontaminate(files=paths)
        self._index = EvaluationIndex(paths, Matching(usual.ngram, usual.min_words, tuple(fields)))

    def overlaps(self, text: str) -> bool:
        """Whether `decontaminate` would drop the text."""
        return bool(self._index.find(text)[0])


def _without_reports(path: str) -> str:
    """A job's output folder stands for its data/."""
    return f"{path}/data" if os.path.isdir(path) and OutputFolder(path).find_job() else path


def _prose(file: EvaluationFile) -> Iterator[bytes]:
    """Yield each example's text. Values of one ASCII word, such as ids, URLs and labels, are left out."""
    for example in file.examples():
        lines = (line for line in example.text.split("\n") if " " in line.strip() or not line.isascii())
        if text := normalized("\n".join(lines)):
            yield text
