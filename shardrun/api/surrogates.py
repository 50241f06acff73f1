"""Halves of surrogate pairs, which JSON's escapes and Python's strings can hold, and UTF-8 can't."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    """The text with U+FFFD for each surrogate. A text that has none is returned as it is, and quickly."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text
