"""Users' lists: UTF-8 text files with an entry on each line, plain or compressed."""

import io
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from shardrun.api import UsageError
from shardrun.api.compression import compression_suffix, decompressed
from shardrun.api.errors import DamagedInput

_ZEROS = bytes(8)  # no text holds these, but a file that was being written at a power cut may


def plain_name(name: str) -> str:
    """A file's name without the suffixes that say how it is stored: `en` for `en.txt.gz`."""
    return name[: len(name) - len(compression_suffix(name))].removesuffix(".txt")


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Put a failure to read this list in a user's words."""
    try:
        yield
    except UnicodeDecodeError:
        raise UsageError(f"The list {name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, DamagedInput, tarfile.TarError) as error:
        raise UsageError(f"Can't read the list {name}: {getattr(error, 'strerror', '') or error}.") from None


def as_text(file: IO[bytes], name: str) -> IO[str]:
    """Decompress and decode an open file. Read the result inside `reading`."""
    return io.TextIOWrapper(io.BufferedReader(_RefuseZeros(decompressed(file, name))), encoding="utf-8-sig")


class _RefuseZeros(io.RawIOBase):
    """A file that fails on a run of zero bytes, the only sign of damage that plain text can show."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        if b"\0" in block and _ZEROS in block:
            raise DamagedInput("the file is damaged: it holds a run of zero bytes")
        buffer[: len(block)] = block
        return len(block)


def read_entries(path: Path) -> Iterator[tuple[int, str]]:
    """Each entry with its line's number. Blank lines and lines that start with # hold none."""
    with reading(path), path.open("rb") as file:
        for number, line in enumerate(as_text(file, path.name), 1):
            if (entry := line.strip()) and not entry.startswith("#"):
                yield number, entry


def read_words(path: Path) -> list[str]:
    """The entries of a list that would be of no use without any."""
    words = [entry for _, entry in read_entries(path)]
    if not words:
        raise UsageError(f"The list {path} has no entries.")
    return words
