"""A document's usual fonts and spacing, and the marks that open and end its paragraphs."""

import re
from collections import Counter, defaultdict

from .page import Style, UprightPage
from .words import Line

_BULLETS = "•◦▪▫■□●○◆◇‣⁃∙·▶►▸➢➤✓✔❖"
BULLET = re.compile(rf"[{_BULLETS}]\s*(?=\S)|[-–—*] (?=\S)|[\ue000-\uf8ff\ufffd] ?(?=\w\w|\w \w\w)")
ENUMERATOR = re.compile(r"(?:\[\w{1,8}\]|\(?(?:\d{1,3}|[a-z]|[ivx]{1,4})\)|(?:\d{1,3}|[a-z])\.) (?=\S)")
SECTION_NUMBER = re.compile(
    r"(?:\d{1,2}(?:\.\d{1,2})*\.?|[A-Z](?:\.\d{1,2})+\.?|[IVX]{1,4}\.|[A-Z]\.) +(?:\| +)?(?=\S)"
)
CAPTION = re.compile(
    r"(?i:(?:supplementary )?(?:fig(?:ure|ura)?|tab(?:le|leau|elle|la|ela|ella)?|scheme|chart|exhibit|box"
    r"|listing|abb(?:ildung)?|рис(?:унок)?|таблица|图|図|表|그림|표))\.? ?"
    r"(?:[A-Z]{0,2}[-.]?\d+(?:[-.–]\d+)*[a-z]?|[IVX]+\b)"
    r"(?:$|[.:|](?!\d)| ?[-–—|:]| (?![a-z(]))"
)
LEADER = re.compile(r"(?: ?[.·…_]){5,} ?")
FORMULA_NUMBER = re.compile(r"\(\d{1,3}(?:\.\d+)?[a-z]?\)")
_SHORT_LEADER = re.compile(r" \. \. \d+$|(?: \.){4}$")  # after a title that nearly fills its line
_LATIN = re.compile("[a-zA-Z]")
_SENTENCE_END = re.compile(r"[.!?:。！？：؟।][\"'”’)\]」]*(?: ?\[?\d[\d,–-]*\]?(?<!\.\d))?$")


def ends_sentence(line: Line) -> bool:
    return _SENTENCE_END.search(line.text[-16:]) is not None


def is_entry(line: Line) -> bool:
    """Whether a line is an entry in a table of contents or an index."""
    text = line.text
    has_leader = text[-1].isdigit() and LEADER.search(text) is not None
    return has_leader or (" . ." in text and _SHORT_LEADER.search(text) is not None)


def is_spread(line: Line) -> bool:
    """Whether a line has a gap too wide for running text, other than after a section's number."""
    parts = line.split(2.5)
    return len(parts) > 1 + (len(parts[0].text) < 10 and parts[0].text[-1] in "0123456789.")


def same_size(first: float, second: float) -> bool:
    return abs(first - second) <= 0.06 * first


class Typography:
    """The size and style of the body text, and the usual line spacing at each size."""

    def __init__(self, pages: list[UprightPage]) -> None:
        lengths: defaultdict[tuple[int, Style], int] = defaultdict(int)  # by tenths of a point
        pitches: defaultdict[int, Counter[float]] = defaultdict(Counter)
        for page in pages:
            last_baselines: dict[int, float] = {}  # by left edge
            for line in page.lines:
                size, length, edge = line.size, len(line.text), round(line.left / 40)
                # Long lines count for more than a table's cells, and code for less than prose.
                weight = length * length if length < 50 else 2500
                lengths[round(size * 10), line.style] += weight // 4 if line.style.monospace else weight
                pitch = (line.baseline - last_baselines.get(edge, -1e9)) / size
                if 0.9 < pitch < 2.6 and length > 20:
                    pitches[round(size * 2)][round(pitch * 20) / 20] += 1
                last_baselines[edge] = line.baseline
        tenths, self.style = max(lengths, key=lengths.__getitem__)
        self.size = tenths / 10
        self._pitches = {size: _usual(counts) for size, counts in pitches.items() if counts.total() >= 8}

    def pitch(self, size: float) -> float:
        """The distance between the baselines of a paragraph."""
        return size * self._pitches.get(round(size * 2), 1.3)

    def is_code(self, line: Line) -> bool:
        """Whether a line is in a fixed-width font, but for line numbers and slanted or non-Latin words."""
        if not line.style.monospace or self.style.monospace or line.size > 1.15 * self.size:
            return False
        if line.text[0] in _BULLETS and not line.words[0].style.monospace:
            return False  # a list's item
        return all(
            word.style.monospace or word.style.italic or not _LATIN.search(word.text) for word in line.words
        )


def _usual(pitches: Counter[float]) -> float:
    """The least pitch that is common. Short paragraphs can make the distance between them commoner."""
    most = max(pitches.values())
    return min(pitch for pitch, count in pitches.items() if count >= 0.5 * most)
