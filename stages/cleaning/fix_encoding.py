import re
from collections.abc import Iterable
from pathlib import Path

from shardrun.api import Doc, Edit, Finding, Resources, Step, require

from ..text.char_set import CharSet

# UTF-8 read in a one-byte encoding gives Latin-1's upper half, or else a letter or sign of that encoding and
# then one that it has for the bytes 0x80 to 0xBF. Most lines have neither, and needn't wait for ftfy.
_FIRST = "[\x80-\u04ff\u2000-\u25ff\uf8ff\ufb01\ufb02]"
_SECOND = "[\x80-\u038fΩπ\u0400-\u040f\u0450-\u0491\u2000-\u25ff\uf8ff\ufb01\ufb02\ufffd]"
_MAY_BE_GARBLED = re.compile(f"{_SECOND}(?:(?<=[\x80-\xff])|(?<={_FIRST}.))")
# ftfy repairs a line only if it has an unlikely sequence. Each is short, and holds one of `_SECOND`.
_SUSPECTS, _REACH = CharSet(re.compile(_SECOND).match), 5
# Correct text that is also valid UTF-8 when encoded in Windows-1252.
_MAY_BE_RIGHT = re.compile(
    r"""[ÅØ][²³] (?![^\W\d])                          # 25 eÅ²
      | (?<![^\W\d]) Å[²³]                            # Å²K, since no word starts with Ų or ų
      | (?<![^\W\d]) [ÅØ][¹¼½¾±°] (?![^\W\d])         # Ø½ and Å±0.1, outside a word
      | ×[¹²³¼½¾±]                                    # 3×½
      | (?<=[A-Z]) [Â-Þ][”’»›…®™²³–—] (?![a-z])       # IRMÃ before a closing mark
    """,
    re.VERBOSE,
)


class fix_encoding(Step):
    """Repair mojibake, such as "cafÃ©" for "café", line by line with ftfy.

    Nothing else changes: quotes, CJK punctuation, full-width letters and HTML entities stay as they are.
    Put it before normalize_unicode, which removes control characters that the repair needs.
    """

    version = 3
    edits = (Edit("mojibake", "Lines that had been decoded in the wrong encoding, now repaired."),)

    def prepare(self) -> Iterable[Path]:
        self.ready()
        return ()

    def load(self, resources: Resources) -> None:
        self._fix = require("ftfy", "multilingual").fix_encoding
        self._is_unlikely = require("ftfy.badness", "multilingual").is_bad

    def _may_be_garbled(self, text: str) -> bool:
        """Whether ftfy might repair any line. Only the surroundings of a few characters need be read."""
        lines = _SUSPECTS.surroundings(text, _REACH).split("\n")
        return any(map(self._is_unlikely, filter(_MAY_BE_GARBLED.search, lines)))

    def _repaired(self, line: str) -> str:
        """Repair a line, unless all that looks garbled in it may be correct text."""
        rest = _MAY_BE_RIGHT.sub("", line)
        return line if rest != line and self._fix(rest) == rest else str(self._fix(line))

    def measure(self, doc: Doc) -> Finding:
        if doc.text.isascii() or "mojibake" in self.off or not self._may_be_garbled(doc.text):
            return Finding()
        lines = doc.text.split("\n")
        repaired = [
            self._repaired(line) if not line.isascii() and self._may_be_garbled(line) else line
            for line in lines
        ]
        if repaired == lines:
            return Finding()
        text = "\n".join(repaired)
        changed = sum(old != new for old, new in zip(lines, repaired, strict=True))
        return Finding(text=text, edits={"mojibake": (changed, len(doc.text) - len(text))})
