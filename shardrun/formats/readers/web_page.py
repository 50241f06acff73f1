"""A web page's bytes, as text."""

import re

HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)", re.IGNORECASE)

# Hardly any page has these, and English pages in Windows-1252 get taken for them.
_TOO_RARE = ("iso8859-3", "iso8859-10", "iso8859-14", "iso8859-16", "johab")
_HEAD_BYTES = 4096  # as far as chardet looks for a <meta>
_LONG_ASCII = re.compile(rb"(?<![\0-\x7f])([\0-\x7f]{16})[\0-\x7f]{32,}([\0-\x7f]{16})")


def decode_page(content: bytes) -> str | None:
    """A page's text, or None if it is binary data. The charset is detected, since pages misstate it."""
    import chardet  # it is slow to import, and most jobs have no pages

    charset = chardet.detect(
        _without_long_ascii(content),
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=_TOO_RARE,
        max_bytes=len(content) + 1,  # the charset must fit all of the page
        prefer_superset=True,
    )["encoding"]
    return content.decode(charset, errors="replace") if charset else None


def _without_long_ascii(content: bytes) -> bytes:
    """A page with its runs of ASCII shortened. chardet scores only 16 KiB, which markup often fills."""
    if content.isascii() or b"\0" in content:  # ISO-2022, UTF-16 and binary data are told by their low bytes
        return content
    return content[:_HEAD_BYTES] + _LONG_ASCII.sub(rb"\1\2", content[_HEAD_BYTES:])
