"""Arrow's file and stream formats, as `datasets.save_to_disk` writes. A row's number stands for its line."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import Any

from shardrun.api.errors import DamagedInput
from shardrun.formats.arrow_values import pa
from shardrun.formats.readers.base import PART_BYTES, Part
from shardrun.formats.readers.parquet import Parquet, damage_named
from shardrun.storage import open_file

_FILE_MARK, _END_OF_STREAM = b"ARROW1", b"\xff\xff\xff\xff\0\0\0\0"


class Arrow(Parquet):
    """Reads Arrow. A part is a slice of one record batch, or several whole ones."""

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        with open_file(self.shard.path) as file, damage_named():
            # A stream that is cut between two batches would read without an error.
            file.seek(max(0, self.shard.stamp.size - len(_END_OF_STREAM)))
            if not file.read().endswith((_FILE_MARK, _END_OF_STREAM)):
                raise DamagedInput("the file is truncated, or is not in Arrow's format")
            file.seek(0)
            file.seek(8 if file.read(6) == _FILE_MARK else 0)  # a file holds a stream
            yield file, pa.ipc.open_stream(file)

    def schema(self) -> Any:
        with self._opened() as (_, stream):
            return stream.schema

    def parts(self) -> Iterator[Part]:
        with self._opened() as (file, stream):
            slices, line, position = _slices(stream), 1, 0
            for number in itertools.count():
                with pa.ipc.new_stream(content := io.BytesIO(), stream.schema) as part:
                    count = 0
                    while content.tell() < PART_BYTES and (rows := next(slices, None)) is not None:
                        part.write_batch(rows)
                        count += len(rows)
                if not count:
                    return
                yield Part(number, line, (count, content.getvalue()), file.tell() - position)
                line, position = line + count, file.tell()


def _slices(stream: Any) -> Iterator[Any]:
    for batch in stream:
        batch.validate(full=True)  # Arrow trusts a file's offsets
        step = max(1, len(batch) * PART_BYTES // max(1, 4 * batch.nbytes))
        yield from (batch.slice(start, step) for start in range(0, len(batch), step))
