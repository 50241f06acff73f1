"""What a field may hold in place of plain text: JSON, bytes, or bytes in a data URL."""

import base64
import codecs
import itertools
import json
from collections.abc import Callable
from typing import Any

from .redaction import Replaced
from .regexes import regex

_DATA_URL = regex(r"data:[\w.+/;= -]{0,200};base64,")
_JSON_START = regex(r'\s*(?:\{\s*"|\[\s*["{[\d]|"[{[])')
_NOT_IN_TEXT = regex(r"[\x00-\x08\x0e-\x19]")
_WIDE_ENCODINGS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")


def split_data_url(url: str) -> tuple[str, bytes] | None:
    """A base64 data URL's head and content. None if the string is anything else."""
    if not (head := _DATA_URL.match(url)):
        return None
    digits = url[head.end() :].replace("\r", "").replace("\n", "").rstrip("=")
    try:
        return head[0], base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        return None


def scrub_bytes(content: bytes, scrub: Callable[[str], Replaced | None], head: str = "") -> Replaced | None:
    """Scrub the text in some bytes. With a `head`, the result is a data URL. None if nothing is found.

    Bytes that aren't UTF-8 are kept as they are, and so is what isn't text at all, such as an image.
    """
    may_be_wide = b"\0" in content or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-8", *_WIDE_ENCODINGS) if may_be_wide else ("utf-8",):
        errors = "surrogateescape" if encoding == "utf-8" else "replace"
        text = content.decode(encoding, errors)
        if _is_text(text.rstrip("\0")) and (found := scrub(text)):  # zeros may pad it
            content = str(found.value).encode(encoding, errors)
            return Replaced(head + base64.b64encode(content).decode() if head else content, found.kinds)
    return None


def _is_text(decoded: str) -> bool:
    """Whether control characters are as rare as in a page that has a few stray ones."""
    beyond_the_few = itertools.islice(_NOT_IN_TEXT.finditer(decoded), len(decoded) // 100, None)
    return not next(beyond_the_few, None)


def scrub_json(text: str, scrub: Callable[[Any], tuple[Any, list[str]]]) -> Replaced | None:
    """Scrub a string of JSON as the values that it holds. None if it isn't JSON, or if nothing is found."""
    if not _JSON_START.match(text):
        return None
    try:
        value, kinds = scrub(json.loads(text, strict=False))
        # Half a surrogate pair that came as an escape goes back as one.
        return Replaced(json.dumps(value, ensure_ascii="\\ud" in text.lower()), kinds) if kinds else None
    except (ValueError, RecursionError):
        return None
