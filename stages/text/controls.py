"""Control characters that stand for something, so that deleting them would change words."""

import re

_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]{0,30}[mK]")
# UTF-8 that was read as Latin-1. "é\x92" and the like are no such thing, since they are too short.
_MISREAD_UTF8 = re.compile(r"[\xc2-\xc5][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}")
_SURELY_MISREAD = re.compile(r"[\xc2\xc3][\x80-\x90\x98-\x9f]|[\xe2\xe3\xef][\x80-\x9f][\x80-\xbf]|\xf0\x9f")
_WINDOWS_PUNCTUATION = re.compile(r"[\x91-\x94\x96\x97]")
_NEL_AFTER_WORD = re.compile(r"\x85(?!\w)")
# It opens with the control, and looks behind from there, since `re` then skips the rest of a text quickly.
_CONTROL = r"[\x00-\x08\x0e-\x1b\x7f]"
_BETWEEN_WORDS = re.compile(rf"{_CONTROL}(?:(?<=\w[\x13\x14\x19])(?=\w)|(?<=\d.){_CONTROL}*(?=\d))")
_LOW_BYTES = {"\x13": "–", "\x14": "—", "\x19": "’"}  # of U+2013, U+2014 and U+2019

_WINDOWS_1252 = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_REPLACEMENTS = _WINDOWS_1252 | dict.fromkeys(b"\v\f\x85", "\n") | dict.fromkeys(b"\x1c\x1d\x1e\x1f", " ")
_REPLACED = re.compile(r"[\v\f\x1c-\x1f\x80-\x9f]")


def with_controls_repaired(text: str) -> str:
    """The text with those controls replaced by what they stand for. Others are left."""
    text = _TERMINAL_COLOUR.sub("", text)
    if _SURELY_MISREAD.search(text):
        text = _MISREAD_UTF8.sub(_reread, text)
    text = _BETWEEN_WORDS.sub(lambda control: _LOW_BYTES.get(control[0], " "), text)
    # Among Windows quotes and dashes, NEL is the Windows ellipsis.
    if _WINDOWS_PUNCTUATION.search(text):
        text = _NEL_AFTER_WORD.sub("…", text)
    return _REPLACED.sub(lambda control: _REPLACEMENTS[ord(control[0])], text)


def _reread(garbled: re.Match[str]) -> str:
    char = garbled[0].encode("latin-1").decode("utf-8", "ignore")
    return char if char not in ("", "\uffff") else garbled[0]
