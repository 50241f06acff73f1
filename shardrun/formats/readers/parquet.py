"""Parquet, by row group. A row's number stands for its line."""

import contextlib
import io
import itertools
import shutil
from collections.abc import Iterator
from typing import Any

from shardrun.api import require
from shardrun.api.doc import ANNOTATIONS_KEY
from shardrun.api.errors import DamagedInput
from shardrun.api.files import Draft
from shardrun.formats.arrow_values import JSON_TEXT, Column, pa
from shardrun.formats.readers.base import PART_BYTES, Part, Reader, Rejected, Row, not_utf8, too_long
from shardrun.formats.record import RecordParser
from shardrun.job import Settings
from shardrun.storage import open_file
from shardrun.storage.checksum import BLOCK_BYTES
from shardrun.storage.urls import is_url
from shardrun.terminal import some

_BATCH_ROWS = 256


@contextlib.contextmanager
def damage_named() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise DamagedInput(f"the file is truncated or damaged ({str(error).strip()})") from None


@contextlib.contextmanager
def open_parquet(path: str) -> Iterator[Any]:
    with open_file(path) as file:
        yield _parquet_file(file)


def _parquet_file(file: Any, **options: Any) -> Any:
    with damage_named():
        return require("pyarrow.parquet", "parquet").ParquetFile(
            file,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # as Spark writes them; nanoseconds wrap around in 2262
            **options,
        )


def _with_wide_indices(file: Any) -> Any:
    """The file, set to read dictionary columns with 32-bit indices.

    Narrower ones, as in pandas' categories, take a cast in Arrow that fails whole at one invalid string.
    """
    parquet = _parquet_file(file)
    names = [field.name for field in parquet.schema_arrow if pa.types.is_dictionary(field.type)]
    return _parquet_file(file, metadata=parquet.metadata, read_dictionary=names) if names else parquet


class Parquet(Reader):
    """Reads Parquet. A row group is cut evenly into parts of about PART_BYTES."""

    def parts(self) -> Iterator[Part]:
        with contextlib.ExitStack() as stack:
            parquet = _with_wide_indices(stack.enter_context(open_file(self._local_copy(stack))))
            numbers, line, total_rows = itertools.count(), 1, parquet.metadata.num_rows
            for group in range(parquet.num_row_groups):
                about = parquet.metadata.row_group(group)
                step = max(1, about.num_rows // max(1, round(about.total_byte_size / PART_BYTES)))
                cursor = _Cursor(parquet, group, min(step, _BATCH_ROWS))
                for start in range(0, about.num_rows, step):
                    count = min(step, about.num_rows - start)
                    share = -(-self.shard.stamp.size * count // total_rows)
                    yield Part(next(numbers), line + start, (count, _Rows(cursor, start, count)), share)
                line += about.num_rows

    def _local_copy(self, stack: contextlib.ExitStack) -> str:
        """Download a remote file that is to be read whole, since its checksum would be a second download."""
        if not self.workspace or not is_url(self.shard.path):
            return self.shard.path
        copy = stack.enter_context(Draft(self.workspace))
        with open_file(self.shard.path) as file:
            shutil.copyfileobj(file, copy, BLOCK_BYTES)
        copy.finish(durable=False)
        self._checksum = copy.checksum
        return str(copy.path)

    def parse(self, part: Part) -> Iterator[Row]:
        (count, rows), line, wanted = part.content, part.first_line, self.shard.only_lines
        if wanted is not None and wanted.isdisjoint(range(line, line + count)):
            return
        parser, decoder = RecordParser(self.shard.key, self.settings.text_key, self.settings.id_key), None
        for batch in pa.ipc.open_stream(rows) if isinstance(rows, bytes) else rows:
            decoder = decoder or _Decoder(batch.schema, self.settings)
            for number, row in enumerate(decoder.rows(batch, line), line):
                if wanted is None or number in wanted:
                    yield row if isinstance(row, Rejected) else parser.of_values(row, number)
            line += len(batch)

    def count_rows(self, part: Part) -> int:
        return int(part.content[0])

    def schema(self) -> Any:
        with open_parquet(self.shard.path) as parquet:
            return parquet.schema_arrow

    def diagnose(self) -> str:
        names = self.schema().names
        if self.settings.text_key in names:
            return ""
        return f"The columns found are: {some(names, 20)}. Name the one that holds the text with --text-key."


class _Decoder:
    """Makes plain rows of a file's batches. A value that can't be read costs only its row."""

    def __init__(self, schema: Any, settings: Settings) -> None:
        key = settings.text_key
        text_path = (key,) if key in schema.names else tuple(key.split("."))
        self._settings, self._names = settings, schema.names
        self._columns = [Column(field, text_path) for field in schema]
        # In the columns that shardrun makes, null stands for a key that the record lacked.
        self._optional = {
            field.name for field in schema if field.metadata == JSON_TEXT or field.name == ANNOTATIONS_KEY
        }

    def rows(self, batch: Any, line: int) -> list[dict[str, Any] | Rejected]:
        try:
            arrays = list(map(Column.stored, self._columns, batch.columns))
            if sum(array.nbytes for array in arrays) <= self._settings.max_line_mib << 20:
                return self._plain(arrays)
            problem = too_long(line, self._settings)
        except UnicodeDecodeError as error:
            problem = not_utf8(line, error, "one of its strings")
        except (OverflowError, ValueError):
            problem = Rejected(line, "invalid_value", "it has an invalid value, such as a date past 9999")
        if len(batch) == 1:
            return [problem]
        half = len(batch) // 2
        return self.rows(batch[:half], line) + self.rows(batch[half:], line + half)

    def _plain(self, arrays: list[Any]) -> list[Any]:
        values = map(Column.to_plain, self._columns, arrays)
        rows = [dict(zip(self._names, row, strict=False)) for row in zip(*values, strict=False)]
        for name in self._optional:
            for row in rows:
                if row[name] is None:
                    del row[name]
        return rows


class _Cursor:
    """Moves forward through a row group, which isn't opened until some of its rows are wanted."""

    def __init__(self, parquet: Any, group: int, batch_rows: int) -> None:
        self.schema = parquet.schema_arrow
        self._open = lambda: parquet.iter_batches(batch_rows, row_groups=[group], use_threads=False)
        self._batches: Iterator[Any] | None = None
        self._batch: Any = None
        self._end = 0  # of the batch in hand

    def slices(self, start: int, end: int) -> Iterator[Any]:
        while start < end:
            while start >= self._end:
                with damage_named():
                    self._batches = self._batches or self._open()
                    if (batch := next(self._batches, None)) is None:
                        raise DamagedInput("the file is damaged: a row group has fewer rows than it says")
                self._batch, self._end = batch, self._end + len(batch)
            yield self._batch.slice(start - self._end + len(self._batch), end - start)
            start = self._end


class _Rows:
    """Some rows of a row group, as Arrow's batches, or as its stream format for another worker."""

    def __init__(self, cursor: _Cursor, start: int, count: int) -> None:
        self._cursor, self._start, self._end = cursor, start, start + count

    def __iter__(self) -> Iterator[Any]:
        return self._cursor.slices(self._start, self._end)

    def __bytes__(self) -> bytes:
        with pa.ipc.new_stream(content := io.BytesIO(), self._cursor.schema) as stream:
            for batch in self:
                stream.write_batch(batch)
        return content.getvalue()
