"""The examples in users' evaluation files."""

import csv
import html
import io
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from shardrun.api import UsageError, require, suggest
from shardrun.api.fetch import HUB, local_file

from ..text.list_files import as_text, plain_name, reading

_LONGEST_CELL = (1 << 31) - 1
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_OPENS_AS_JSON = re.compile(r'[\s[]*\{\s*"[^"\n]*"\s*:|\s*\[[\s[]*(?:\d+\s*,\s*)*"')
_BLANK_LINE = re.compile(r"\n\s*\n")
_TAG = re.compile(r"<[^<>]*>")
_ITEM_NUMBER = re.compile(r"^\s*(?:(?:Q|Question) ?)?[(\[]?\d{1,6}[.):\]]\s+", re.IGNORECASE)
_FIRST_CHOICE = re.compile(r"\s\(?[Aa][.)]\s(?=.{1,500}?\s\(?[Bb][.)]\s)", re.DOTALL)
_CHOICE = re.compile(r"\s\(?[A-Ja-j][.)]\s")
_ABOUT_THE_DATA = re.compile(
    r"(?:readme|licen[cs]e|copying|notice|citation|changelog|authors|datasheet|data_?card)(?:[._-].*)?"
    r"|(?:dataset_infos?|dataset_dict|state)\.json",
    re.IGNORECASE,
)
_QUESTION_KEYS = ("question", "q", "query", "goal", "problem", "stem")
_PROMPT_KEYS = ("prompt", "input", "ctx", "context", "premise", "sentence", "text")
_WRAPPER_KEYS = ("data", "examples", "instances", "items", "questions", "rows", "test", "validation")
_WORDS_IN_A_HEADING = 3
_LINES_IN_AN_EXAMPLE = 12
_ROWS_TO_SAMPLE = 20
_MOST_QUESTIONS = 32  # of one example, since each is indexed with all the other strings


class Question(NamedTuple):
    text: str
    others: tuple[str, ...]  # its example's other strings, and its numbers


class Example(NamedTuple):
    text: str  # its strings in a row, so that a run may go on from a question into its answer
    questions: tuple[Question, ...]


def find_files(given: Sequence[str]) -> tuple[dict[str, Path], list[str]]:
    """The evaluation files, and the names of those in their folders that only describe them.

    A file's name is its path below the folder that holds them all.
    """
    files: list[Path] = []
    left_out: list[Path] = []
    for name in given:
        path = local_file(name, "hub") if name.startswith(HUB) else Path(name).expanduser().absolute()
        below = (file for file in path.rglob("*") if file.is_file())
        shown = sorted(
            file for file in below if not any(part[0] == "." for part in file.relative_to(path).parts)
        )
        chosen = [file for file in shown if not _is_about_the_data(file)]
        if not chosen and not path.is_file():
            raise UsageError(f"There is no evaluation file at {path}.")
        files += chosen or [path]
        left_out += filter(_is_about_the_data, shown)
    root = os.path.commonpath([file.parent for file in (*files, *left_out)])
    named = {file.relative_to(root).as_posix(): file for file in files}
    return named, [file.relative_to(root).as_posix() for file in left_out if file not in files]


def _is_about_the_data(file: Path) -> bool:
    is_loading_script = file.name == f"{file.parent.name}.py"
    is_table = Path(plain_name(file.name)).suffix in (".jsonl", ".csv", ".tsv", ".parquet")
    return is_loading_script or (bool(_ABOUT_THE_DATA.fullmatch(file.name)) and not is_table)


class EvaluationFile:
    """One evaluation file. `keys` and `running_text` are known once the examples have been read."""

    def __init__(self, path: Path, fields: Sequence[str]) -> None:
        self._path = path
        self._fields = fields
        self.keys: set[str] = set()
        self.running_text = ""  # all of a plain text, since a run may go on from one line to the next

    def examples(self) -> Iterator[Example]:
        path, fields = self._path, self._fields
        with reading(path), path.open("rb") as file:
            try:
                for record in self._records(file):
                    if values := list(self._values(record, "", isinstance(record, str) or not fields)):
                        yield _example(values)
            except (UnicodeDecodeError, UsageError):
                raise
            except (ValueError, csv.Error, RecursionError) as error:
                raise UsageError(f"Can't read the evaluation file {path}: {error}") from None
        if fields and self.keys and self.keys.isdisjoint(fields):
            raise UsageError(f"{path} has no field {fields[0]!r}. {suggest(fields[0], self.keys)}")

    def _records(self, file: IO[bytes]) -> Iterator[Any]:
        suffix = Path(plain_name(self._path.name.lower())).suffix
        if suffix in (".parquet", ".pq"):
            parquet = require("pyarrow.parquet", "parquet").ParquetFile(file, page_checksum_verification=True)
            for batch in parquet.iter_batches():
                yield from batch.to_pylist()
            return
        if suffix == ".arrow":  # as `datasets` saves a set
            for batch in require("pyarrow.ipc", "parquet").open_stream(file):
                yield from batch.to_pylist()
            return
        text = as_text(file, self._path.name).read()
        csv.field_size_limit(_LONGEST_CELL)
        if suffix in (".xml", ".html"):
            text = html.unescape(_TAG.sub("\t", text))
        if suffix in (".json", ".jsonl", ".ndjson") or _OPENS_AS_JSON.match(text):
            yield from _json_values(text)
        elif suffix in (".csv", ".tsv"):
            yield from _rows(text, suffix)
        else:
            self.running_text = text
            yield from _rows(text, suffix) if _opens_as_csv(text) else _passages(text)

    def _values(self, value: Any, key: str, wanted: bool) -> Iterator[tuple[str, Any]]:
        """The strings and numbers under any of the fields, at any depth, each with its key."""
        if isinstance(value, Mapping):
            self.keys.update(value)
            for name, inner in value.items():
                is_asked = name == "content" and value.get("role") == "user"  # a turn of a chat
                yield from self._values(
                    inner, "question" if is_asked else str(name), wanted or name in self._fields
                )
        elif isinstance(value, list):
            for inner in value:
                yield from self._values(inner, key, wanted)
        elif wanted and isinstance(value, str | int | float):
            yield key, value


def _example(values: list[tuple[str, Any]]) -> Example:
    """Make an example of a record's values.

    Its questions are known by their key or a question mark. Failing that, take the prompt or longest string.
    """

    def rank(place: int) -> tuple[bool, bool, int]:
        key, value = values[place]
        text = value if isinstance(value, str) else ""
        asks = ("?" in text and " " in text) or (key.lower() in _QUESTION_KEYS and bool(text))
        prompts = key.lower() in _PROMPT_KEYS and text.count(" ") >= _WORDS_IN_A_HEADING
        return asks, prompts, len(text)

    strings, places = [str(value).removesuffix(".0") for _, value in values], range(len(values))
    asking = [place for place in places if rank(place)[0]] or [max(places, key=rank)]
    questions = (
        Question(text, (*strings[:place], *choices, *strings[place + 1 :]))
        for place in asking
        for prompt in _with_and_without_preamble(strings[place])
        for text, *choices in [_question_and_choices(prompt)]
    )
    text = "\n".join(value for _, value in values if isinstance(value, str))
    return Example(text, tuple(itertools.islice(questions, _MOST_QUESTIONS)))


def _with_and_without_preamble(prompt: str) -> Iterator[str]:
    """Yield a prompt, and its question without any instruction or solved examples that come first."""
    yield prompt
    breaks = [blank.end() for blank in _BLANK_LINE.finditer(prompt, 0, max(prompt.rfind("?"), 0))]
    if breaks:
        yield prompt[breaks[-1] :]


def _question_and_choices(prompt: str) -> list[str]:
    """A prompt's question, without its number in the set, and then any lettered choices."""
    prompt = _ITEM_NUMBER.sub("", prompt)
    first = _FIRST_CHOICE.search(prompt, max(prompt.rfind("?"), 0))
    return [prompt[: first.start()], *_CHOICE.split(prompt[first.end() :])] if first else [prompt]


def _passages(text: str) -> Iterator[str]:
    """The examples in plain text: short blocks between blank lines, or else lines."""
    blocks = _BLANK_LINE.split(text.strip())
    for block in blocks:
        lines = block.split("\n")
        is_one = len(blocks) > 1 and len(lines) <= _LINES_IN_AN_EXAMPLE and block.count("?") <= 1
        yield from [block] if is_one else filter(str.strip, lines)


def _rows(text: str, suffix: str) -> Iterator[Any]:
    if suffix == ".tsv":
        rows = csv.reader(io.StringIO(text), "excel-tab", quoting=csv.QUOTE_NONE)
    else:
        rows = csv.reader(io.StringIO(text), delimiter=_delimiter_of(text))
    sample = list(itertools.islice(filter(None, rows), _ROWS_TO_SAMPLE))
    filled = [[cell for cell in row if cell] for row in sample]
    is_table = 2 * sum(len(cells) > 1 for cells in filled) > len(filled)
    start = next(at for at, cells in enumerate(filled) if len(cells) > 1) if is_table else 0
    header = sample[start] if sample else []
    # What stands above the header may be a title, or an example. Many such files have no header at all.
    yield from sample[: start + (not _is_header(header))]
    for row in itertools.chain(sample[start + 1 :], rows):
        yield [{key.strip(): cell} for key, cell in itertools.zip_longest(header, row, fillvalue="")]


def _is_header(row: list[str]) -> bool:
    return all(len(cell.split()) <= _WORDS_IN_A_HEADING for cell in row)


def _first_rows(text: str, delimiter: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text[: 1 << 20]), delimiter=delimiter)
    return list(itertools.islice(filter(None, rows), _ROWS_TO_SAMPLE))


def _delimiter_of(text: str) -> str:
    """The delimiter that cuts most of the first rows into one number of columns."""

    def fit(delimiter: str) -> tuple[int, int]:
        widths = Counter(map(len, _first_rows(text, delimiter)))
        fits = [(count, width) for width, count in widths.items() if width > 1 and count >= widths[1]]
        return max(fits, default=(0, 0))

    return max(",;\t|", key=fit)


def _opens_as_csv(text: str) -> bool:
    """Whether a text starts with a header of several columns, and then rows of as many."""
    rows = _first_rows(text, _delimiter_of(text))
    return len(rows) > 1 and _is_header(rows[0]) and all(len(row) == len(rows[0]) > 1 for row in rows)


def _json_values(text: str) -> Iterator[Any]:
    """The records in JSON Lines, or in one value."""
    decoder, at = json.JSONDecoder(), 0
    while start := _NOT_BLANK.search(text, at):
        is_first = not at
        value, at = decoder.raw_decode(text, start.start())
        is_whole_file = is_first and not _NOT_BLANK.search(text, at)
        for record in _records_in(value) if is_whole_file or _is_table(value) else [value]:
            yield from _unnested(record)


def _records_in(value: Any) -> Iterable[Any]:
    """The records of a table: an array, an object of columns, or an object by id, subject or question."""
    if isinstance(value, list):
        return value
    if isinstance(value, dict) and len(value) > 1 and not any(_is_header([key]) for key in value):
        return ({"question": key, "answer": answer} for key, answer in value.items())
    if not isinstance(value, dict) or not all(isinstance(inner, list | dict) for inner in value.values()):
        return [value]
    if all(isinstance(inner, dict) and all(map(str.isdigit, inner)) for inner in value.values()):
        value = {key: list(inner.values()) for key, inner in value.items()}  # as pandas writes columns
    if all(isinstance(inner, list) for inner in value.values()):
        if len({*map(len, value.values())}) == 1 and not all(map(_is_table, value.values())):
            return (dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True))
        return ({key: record} for key, table in value.items() for record in table)
    first_keys = {next(iter(inner), None) if isinstance(inner, dict) else key for key, inner in value.items()}
    is_by_id = len(first_keys) < len(value)
    return ({key: record} for key, record in value.items()) if is_by_id else [value]


def _unnested(record: Any) -> Iterator[Any]:
    """A record's inner examples, such as the questions on one passage, and then the rest of it."""
    if not isinstance(record, dict):
        yield record
        return
    nested = [key for key, inner in record.items() if _holds_examples(key, inner)]
    for key in nested:
        for inner in record[key] if isinstance(record[key], list) else [record[key]]:
            yield from ({key: example} for example in _unnested(inner))
    yield {key: inner for key, inner in record.items() if key not in nested}


def _holds_examples(key: str, value: Any) -> bool:
    """Whether a value is or contains a list of records that are examples, and not choices or turns."""
    if isinstance(value, dict):
        return any(itertools.starmap(_holds_examples, value.items()))
    if not value or not _is_table(value):
        return False
    is_named = key.lower() in _WRAPPER_KEYS or any(name.lower() in _QUESTION_KEYS for name in value[0])
    return is_named or _holds_examples(key, value[0])


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(record, dict) for record in value)
