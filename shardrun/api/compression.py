"""Decompression in bounded blocks, which fails on a file that is cut or damaged anywhere."""

import bz2
import gzip
import io
import lzma
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

from zlib_ng import gzip_ng, zlib_ng

from shardrun.api.errors import DamagedInput

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

_BLOCK_BYTES, _OUTPUT_BYTES = 1 << 17, 1 << 20  # read at a time, and decompressed at a time
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # for `zstd --long=31`
_ZSTD_FRAME, _DICTIONARY_FRAME, _DICTIONARY = b"\x28\xb5\x2f\xfd", b"\x5d\x2a\x4d\x18", b"\x37\xa4\x30\xec"
_MAX_DICTIONARY_BYTES = 64 << 20
_GZIP_ERRORS: Any = (zlib_ng.error, gzip.BadGzipFile, OverflowError)  # the last for a header with no end


def _gzip(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(gzip_ng.GzipNGFile(fileobj=file, mode="rb").read, _BLOCK_BYTES), b"")


def _streams(new_decompressor: Callable[[], Any], file: IO[bytes], padding: bytes = b"\0") -> Iterator[bytes]:
    """Decompress concatenated streams. The libraries' `open` may ignore a damaged one as trailing garbage."""
    pending = b""
    while pending or (pending := file.read(_BLOCK_BYTES)):
        if not (pending := pending.lstrip(padding)):
            continue
        stream = new_decompressor()
        while not stream.eof:
            if stream.needs_input and not pending and not (pending := file.read(_BLOCK_BYTES)):
                raise EOFError
            try:
                block, pending = stream.decompress(pending, _OUTPUT_BYTES), b""
            except (OSError, lzma.LZMAError, zstd.ZstdError) as error:  # bz2 raises the first
                raise _damaged(error) from None
            yield block
        pending = stream.unused_data


def _zstd(file: Any) -> Iterator[bytes]:
    dictionary = _zstd_dictionary(file) if file.peek(4).startswith(_DICTIONARY_FRAME) else None
    yield from _streams(partial(zstd.ZstdDecompressor, dictionary, _ZSTD_OPTIONS), file, padding=b"")


def _zstd_dictionary(file: Any) -> Any:
    """Read the skippable frame in which a .warc.zst file keeps its dictionary, compressed or not."""
    size = int.from_bytes(file.read(8)[4:], "little")
    if size > _MAX_DICTIONARY_BYTES:
        raise DamagedInput(
            f"the file is damaged, or its dictionary is over {_MAX_DICTIONARY_BYTES >> 20} MiB"
        )
    if len(content := file.read(size)) < size or not file.peek(1):
        raise EOFError
    try:
        if content.startswith(_ZSTD_FRAME):
            content = zstd.ZstdDecompressor().decompress(content, _MAX_DICTIONARY_BYTES)
        dictionary = zstd.ZstdDict(content) if content.startswith(_DICTIONARY) else None
        zstd.ZstdDecompressor(dictionary)  # a damaged one fails only when it is loaded
    except (ValueError, zstd.ZstdError) as error:
        raise _damaged(error) from None
    return dictionary


CODECS: dict[str, Callable[[IO[bytes]], Iterator[bytes]]] = {
    ".zst": _zstd,
    ".zstd": _zstd,
    ".gz": _gzip,
    ".xz": partial(_streams, lzma.LZMADecompressor),
    ".bz2": partial(_streams, bz2.BZ2Decompressor),
}


def compression_suffix(path: str) -> str:
    return suffix if (suffix := path[path.rfind(".") :].lower()) in CODECS else ""


def decompressed(file: Any, path: str) -> IO[bytes]:
    """The content of an open file, decompressed as its name says. Reading it may raise DamagedInput."""
    buffered = io.BufferedReader(file, _BLOCK_BYTES)
    if not (suffix := compression_suffix(path)):
        return buffered
    if not buffered.peek(1).strip(b"\0"):
        raise DamagedInput("the file is truncated or damaged: it holds no compressed data at all")
    return io.BufferedReader(_BlockReader(CODECS[suffix](buffered)), _BLOCK_BYTES)


def _damaged(cause: Exception) -> DamagedInput:
    return DamagedInput(f"the file is damaged, or not compressed as its name says ({cause})")


class _BlockReader(io.RawIOBase):
    """A codec's blocks as a file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            rest = self._rest or memoryview(next(self._blocks, b""))
        except EOFError:
            raise DamagedInput("the file is truncated: it ends inside its compressed data") from None
        except _GZIP_ERRORS as error:
            raise _damaged(error) from None
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
