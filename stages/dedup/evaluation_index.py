"""The index of the evaluation files, and the search for their examples in a text."""

import array
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from shardrun.api import UsageError, suggest

from ..text.cached_index import cached_index
from .evaluation_files import EvaluationFile, Question
from .run_index import RunIndex
from .shingling import runs_of, shingles
from .short_examples import SEED_WORDS, WORD_BYTES, ShortExample, openings_of, short_form

_CACHE_FORMAT = 4  # raise it when the same files give another index
_TEMPLATE_EXAMPLES = 3  # a question that this many different examples of a file ask is an instruction


class Matching(NamedTuple):
    """The options that shape the index."""

    ngram: int
    min_words: int | None
    fields: tuple[str, ...]


class Coverage(NamedTuple):
    examples: int
    unmatchable: int


class _Header(msgspec.Struct):
    coverage: list[Coverage]  # by file
    sizes: list[int]  # of the buffers that follow


class EvaluationIndex:
    """The evaluation files' runs of words and short examples, ready to be searched for in a text."""

    def __init__(self, paths: Sequence[Path], matching: Matching) -> None:
        settings = _CACHE_FORMAT, matching, [path.suffixes for path in paths]
        content = cached_index("evaluation", settings, paths, lambda: memoryview(_build(paths, matching)))
        header, buffers = _unpack(content)
        self.coverage = header.coverage
        self._matching = matching
        self._runs, self._seeds = RunIndex(*buffers[:3]), RunIndex(*buffers[3:6])
        self._starts, self._short_examples = buffers[6].cast("Q"), buffers[7]

    def find(self, text: str) -> tuple[int, set[int]]:
        """The number of matches in a text, and the numbers of the files that they come from.

        The matches are the distinct shared runs, or if there are none, the short examples that it contains.
        """
        words = shingles(text, 1)
        hashes = runs_of(words, self._matching.ngram)
        shared = self._runs.find(hashes)
        runs = {hashes[WORD_BYTES * place : WORD_BYTES * (place + 1)] for place, _ in shared}
        found = self._short_examples_in(words, self._matching.min_words) if self._matching.min_words else {}
        return len(runs) or len(found), {*(file for _, file in shared), *found.values()}

    def _short_examples_in(self, words: bytes, min_words: int) -> dict[int, int]:
        """The file of each short example that these words contain, by the example's number."""
        found = {}
        for place, number in self._seeds.find(runs_of(words, SEED_WORDS)):
            if number not in found:
                encoded = self._short_examples[self._starts[number] : self._starts[number + 1]]
                example = msgspec.msgpack.decode(encoded, type=ShortExample)
                if example.is_at(words, place, min_words):
                    found[number] = example.file
        return found


def _build(paths: Sequence[Path], matching: Matching) -> bytes:
    runs, seeds = bytearray(), bytearray()
    run_counts, seed_counts, encoded, coverage = [], [], [], []
    keys: set[str] = set()
    for number, path in enumerate(paths):
        file, start = EvaluationFile(path, matching.fields), len(runs)
        examples = unmatchable = 0
        for hashes, shorts in _runs_and_short_forms(file, number, matching):
            runs += hashes
            for short, own_seeds in shorts:
                encoded.append(msgspec.msgpack.encode(short))
                seeds += own_seeds
                seed_counts.append(len(own_seeds) // WORD_BYTES)
            examples += 1
            unmatchable += not (hashes or shorts)
        runs += runs_of(shingles(file.running_text, 1), matching.ngram)
        if unmatchable == examples and len(runs) == start:
            raise UsageError(
                f"Every example in {path} is too short or too common a phrase, so it could match nothing. "
                "Lower ngram or min_words, check fields, or leave the file out."
            )
        run_counts.append((len(runs) - start) // WORD_BYTES)
        coverage.append(Coverage(examples, unmatchable))
        keys |= file.keys
    for field in matching.fields:
        if keys and field not in keys:
            raise UsageError(f"No evaluation file has the field {field!r}. {suggest(field, keys)}")
    starts = array.array("Q", itertools.accumulate(map(len, encoded), initial=0))
    tables = (
        *RunIndex.of(runs, range(len(paths)), run_counts),
        *RunIndex.of(seeds, range(len(encoded)), seed_counts),
    )
    return _pack(coverage, [*tables, starts.tobytes(), b"".join(encoded)])


def _runs_and_short_forms(
    file: EvaluationFile, number: int, matching: Matching
) -> Iterator[tuple[bytes, list[tuple[ShortExample, bytes]]]]:
    """Each example's runs, and the short forms of the questions that need one."""
    # The file is read twice, so that its examples needn't stay in memory.
    templates = _templates(file)
    ngram, min_words, _ = matching
    for example in file.examples():
        questions = (_without_instruction(question, templates) for question in example.questions)
        shorts = (
            short_form(question, number, ngram, min_words, hash(question.text) in templates)
            for question in dict.fromkeys((*example.questions, *questions))
            if min_words
        )
        yield runs_of(shingles(example.text, 1), ngram), list(filter(None, shorts))


def _templates(file: EvaluationFile) -> set[int]:
    """The hashes of what several unlike examples share: a question, or its first or last sentences."""
    seen, uses = set[int](), Counter[int]()
    for _, questions in file.examples():
        if hash(questions) not in seen:
            seen.add(hash(questions))
            parts = {part for text, _ in questions for cut in openings_of(text) for part in cut}
            uses.update(map(hash, parts.union(text for text, _ in questions)))
    return {text for text, count in uses.items() if count >= _TEMPLATE_EXAMPLES}


def _without_instruction(question: Question, templates: set[int]) -> Question:
    """A question without the first sentences that other examples open with too."""
    rests = [rest for opening, rest in openings_of(question.text) if hash(opening) in templates]
    return question._replace(text=rests[-1]) if rests else question


def _pack(coverage: list[Coverage], buffers: Sequence[bytes | memoryview]) -> bytes:
    """The header's length, the header and the buffers, each padded to a multiple of 8 bytes."""
    header = msgspec.msgpack.encode(_Header(coverage, [len(buffer) for buffer in buffers]))
    parts = (len(header).to_bytes(8, "little"), header, *buffers)
    return b"".join(piece for part in parts for piece in (part, bytes(-len(part) % 8)))


def _unpack(content: memoryview) -> tuple[_Header, list[memoryview]]:
    end = 8 + int.from_bytes(content[:8], "little")
    header = msgspec.msgpack.decode(content[8:end], type=_Header)
    buffers = []
    for size in header.sizes:
        start = end + -end % 8
        end = start + size
        buffers.append(content[start:end])
    return header, buffers
