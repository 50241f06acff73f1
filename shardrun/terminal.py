"""Words for a terminal."""

import contextlib
import re
import sys

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with terminal escapes, direction overrides and undecodable bytes spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def tell(message: str) -> None:
    """Print a notice on stderr, above the progress bar if there is one. No job ends for want of a reader."""
    with contextlib.suppress(BrokenPipeError):
        if (bars := sys.modules.get("tqdm")) and sys.stderr and sys.stderr.isatty():
            bars.tqdm.write(printable(message), file=sys.stderr)
        else:
            print(printable(message), file=sys.stderr, flush=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 5, total: int = 0) -> str:
    """The first few names, and how many more there are, of `total` if the list is only the start."""
    total = total or len(names)
    more = f" and {total - most:,} more" if total > most else ""
    return ", ".join(map(one_line, names[:most])) + more
