"""Standard streams that may be closed, or piped to a reader that leaves early."""

import errno
import io
import os
import sys
from typing import Any

_READER_HAS_LEFT = (errno.EPIPE, errno.EIO)  # a pipe's, or a terminal's
_STDOUT = 1


class _Optional(io.FileIO):
    """A stream whose output is thrown away once it can't be written."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError as error:
            silence(self.fileno())
            if self.fileno() == _STDOUT and error.errno not in _READER_HAS_LEFT:
                raise  # a result was lost, as on a full disk
            return len(content)


def silence(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)


def open_streams(stop_with_reader: bool) -> None:
    """Set up the streams so that losing one ends no job. A listing, with `stop_with_reader`, does end."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if (stream := getattr(sys, name)) is None:  # the next file to be opened would take its place
            silence(descriptor)
            setattr(sys, name, stream := open(descriptor, "w" if descriptor else "r", closefd=False))  # noqa: SIM115
        if descriptor:
            kind = io.FileIO if stop_with_reader and name == "stdout" else _Optional
            buffer = io.BufferedWriter(kind(descriptor, "w", closefd=False))
            by_line = name == "stderr" or stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", None, by_line))
