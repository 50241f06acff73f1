"""What a field's string may hold in place of plain text: JSON, or bytes in a data URL."""

import base64
import codecs
import json
from collections.abc import Callable
from typing import Any

from .redaction import Redacted, Replaced
from .regexes import regex

_DATA_URL = regex(r"data:[\w.+/;=-]{0,200};base64,")
_JSON_START = regex(r'\s*(?:\{\s*"|\[\s*["{[])')
_NOT_IN_TEXT = regex(r"[\x00-\x08\x0e-\x19]")
_UTF_16_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def scrub_data_url(url: str, scrub: Callable[[str], Redacted]) -> Redacted | None:
    """Scrub the text in a data URL, as binary columns are read. None if the string is no data URL.

    Bytes that aren't UTF-8 are kept as they are, and so is what isn't text at all, such as an image.
    """
    if not (lead := _DATA_URL.match(url)):
        return None
    try:
        content = base64.b64decode(url[lead.end() :], validate=True)
        encoding = _UTF_16_MARKS.get(content[:2], "utf-8")
        text = content.decode(encoding, "surrogateescape")
    except ValueError:
        return None
    if _NOT_IN_TEXT.search(text) or not (redacted := scrub(text)).changes:
        return Redacted(url)
    content = redacted.text.encode(encoding, "surrogateescape")
    return Redacted(lead[0] + base64.b64encode(content).decode(), redacted.changes)


def scrub_json(text: str, scrub: Callable[[Any], tuple[Any, list[str]]]) -> Replaced | None:
    """Scrub a string of JSON as the values that it holds. None if it isn't JSON, or if nothing is found."""
    if not _JSON_START.match(text):
        return None
    try:
        value, kinds = scrub(json.loads(text))
        return Replaced(json.dumps(value, ensure_ascii=False), kinds) if kinds else None
    except (ValueError, RecursionError):
        return None
