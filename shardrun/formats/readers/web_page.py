"""A web page's bytes, as text."""

import re

HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html)", re.IGNORECASE)

# Hardly any page has these, and English pages in Windows-1252 get taken for them.
_TOO_RARE = ("iso8859-3", "iso8859-10", "iso8859-14", "iso8859-16", "johab")
_HEAD_BYTES = 4096  # as far as chardet looks for a <meta>
_LONG_ASCII = re.compile(rb"(?<![\0-\x7f])([\0-\x7f]{16})[\0-\x7f]{32,}([\0-\x7f]{16})")
_DECLARED = re.compile(rb"""(?:charset|encoding)\s*=[\s"']*([\w-]+)""", re.IGNORECASE)
# The codec for each label of a charset in which a byte can be out of place.
_MULTIBYTE = {
    **dict.fromkeys((b"utf-8", b"utf8"), "utf-8"),
    **dict.fromkeys((b"gb2312", b"gbk", b"gb18030"), "gb18030"),
    **dict.fromkeys((b"shift_jis", b"shift-jis", b"sjis", b"x-sjis", b"windows-31j"), "cp932"),
    **dict.fromkeys((b"euc-kr", b"ks_c_5601-1987"), "cp949"),
    b"euc-jp": "euc_jis_2004",
    b"big5": "cp950",
}
_FEW_ERRORS = 8
_CHARACTERS_PER_ERROR = 50  # at least, in a page whose legacy charset is what it declares


def decode_page(content: bytes, content_type: str = "") -> str | None:
    """A page's text, or None if it is binary data. The charset is detected, since pages misstate it."""
    import chardet  # it is slow to import, and most jobs have no pages

    charset = chardet.detect(
        _without_long_ascii(content),
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=_TOO_RARE,
        max_bytes=len(content) + 1,  # the charset must fit all of the page
        prefer_superset=True,
    )["encoding"]
    if not charset:
        return None
    if not charset.lower().startswith("utf"):
        charset = _despite_stray_bytes(content, content_type) or charset
    return content.decode(charset, errors="replace")


def _despite_stray_bytes(content: bytes, content_type: str) -> str | None:
    """UTF-8 or the declared charset, if it fits all but a few bytes. chardet rules it out for just one."""
    labels = _DECLARED.findall(content_type.encode() + b"\n" + content[:_HEAD_BYTES])
    declared = [_MULTIBYTE[label] for label in map(bytes.lower, labels) if label in _MULTIBYTE]
    # Read as UTF-8, text in another charset has several errors for each character that it forms by chance.
    characters, errors = _fit(content, "utf-8")
    if characters and errors <= characters + (_FEW_ERRORS if "utf-8" in declared else 0):
        return "utf-8"
    for charset in dict.fromkeys(declared):
        characters, errors = _fit(content, charset)
        if 0 < errors * _CHARACTERS_PER_ERROR <= characters:
            return charset
    return None


def _fit(content: bytes, charset: str) -> tuple[int, int]:
    """How many characters beyond ASCII a charset finds in the bytes, and how many errors."""
    readable = content.decode(charset, errors="ignore")
    characters = len(readable) - len(readable.encode("ascii", errors="ignore"))
    return characters, len(content.decode(charset, errors="replace")) - len(readable)


def _without_long_ascii(content: bytes) -> bytes:
    """A page with its runs of ASCII shortened. chardet scores only 16 KiB, which markup often fills."""
    if content.isascii() or b"\0" in content:  # ISO-2022, UTF-16 and binary data are told by their low bytes
        return content
    return content[:_HEAD_BYTES] + _LONG_ASCII.sub(rb"\1\2", content[_HEAD_BYTES:])
