# cython: boundscheck=False, wraparound=False, cdivision=True
"""Words, and the lines that they form. The order in which a page draws its words plays no part."""

cimport cython
from libc.math cimport fabs

import re
from operator import attrgetter

include "scripts.pxi"
include "formulas.pxi"

cdef double ASCENT = 0.75, DESCENT = 0.2  # ems above and below the baseline

_LEFT, _BASELINE = attrgetter("left"), attrgetter("baseline")


@cython.no_gc
cdef class Word:
    """Characters in one style, on one baseline, with no space among them."""

    cdef readonly str text
    cdef readonly double left, right, baseline, size
    cdef readonly object style
    cdef public bint space_after

    def __init__(self, str text not None, double left, double right, double baseline, double size, style,
                 bint space_after=True):
        self.text, self.style, self.space_after = text, style, space_after
        self.left, self.right, self.baseline, self.size = left, right, baseline, size


@cython.no_gc
cdef class Line:
    """Words side by side, from left to right. Its size, style and baseline are those of most of its text."""

    cdef readonly list words
    cdef readonly str text
    cdef readonly double left, top, right, bottom, baseline, size
    cdef readonly object style
    cdef readonly double style_share  # the share of the characters that are in `style`
    cdef readonly bint right_to_left
    cdef bint only_dots

    def __init__(self, list words not None):
        if not words:
            raise ValueError("A line needs a word.")
        self.words = words
        self._measure()

    cdef _measure(self):
        cdef Word word, main = None
        cdef Py_ssize_t lead = 0, total = 0, in_style = 0, backward = 0, length
        cdef double largest = 0
        self.left, self.right = (<Word?>self.words[0]).left, (<Word>self.words[0]).right
        for word in self.words:
            if word is None:
                raise TypeError("A line holds only words.")
            if len(word.text) > 1 and word.size > largest and not _is_dots(word.text):
                largest = word.size
        for word in self.words:  # a majority vote, in one pass, in which superscripts count for little
            length = 0 if _is_dots(word.text) else len(word.text)
            total += length
            if length and is_right_to_left(word.text[0]):
                backward += length
            if word.size >= 0.8 * largest:
                length *= 3
            if main is not None and word.style is main.style and fabs(word.size - main.size) < 0.3:
                lead += length
            elif length > lead or main is None:
                main, lead = word, length - lead
            else:
                lead -= length
            self.right = max(self.right, word.right)
        for word in self.words:
            if word.style is main.style and not _is_dots(word.text):
                in_style += len(word.text)
        self.style, self.size, self.baseline = main.style, main.size, main.baseline
        if main.style.monospace and largest < 1.3 * main.size:  # often set smaller than the words around it
            self.size = max(main.size, largest)
        self.top, self.bottom = main.baseline - ASCENT * main.size, main.baseline + DESCENT * main.size
        self.style_share = <double>in_style / max(total, 1)
        self.right_to_left = 2 * backward > total
        self.text = _text(self.words, self.right_to_left, backward > 0)

    def split(self, double gap):
        """The parts between the gaps of over `gap` ems. A space of a fixed-width font is no such gap."""
        cdef Word word, last = None
        cdef list parts = [[]]
        for word in self.words:
            if last is not None and word.left - last.right > gap * self.size:
                if not last.style.monospace or word.left - last.right > 0.9 * self.size:
                    parts.append([])
            parts[len(parts) - 1].append(word)
            last = word
        return [self] if len(parts) == 1 else [Line(part) for part in parts]


cdef list _from_the_left(list words):
    """Sort words by their left edges, and then from the top down. Two sorts by a float beat one by a pair."""
    cdef list ordered = sorted(words, key=_BASELINE)
    ordered.sort(key=_LEFT)
    return ordered


cdef inline bint _is_dots(str text):
    """Whether a word is part of a leader or of a dotted line."""
    return len(text) > 0 and text[0] == "." and text[len(text) - 1] == "."


cdef inline bint _is_chinese_or_japanese(str text, Py_ssize_t at):
    """Whether the character is Chinese or Japanese, where justified text has gaps but no spaces."""
    return 0 <= at < len(text) and (0x3000 <= <int>text[at] < 0xA000 or 0xFF00 <= <int>text[at] < 0xFFA0)


cdef bint _has_space_between(Word first, Word second):
    cdef double gap = (second.left - first.right) / max(first.size, second.size, 0.1)
    if _is_chinese_or_japanese(first.text, len(first.text) - 1) and _is_chinese_or_japanese(second.text, 0):
        return gap > 0.7
    if gap > 0 and first.style is second.style and first.style.monospace:
        return gap > 0.3  # listings spread their tokens over a grid
    return gap > 0.14 or (first.space_after and gap > -0.12)


cdef double _letter_spacing(list words):
    """The gap between the letters of a line that is  S P A C E D  O U T, and 0 for any other line."""
    cdef Word word, last = None
    cdef double least = 1e9
    if len(words) < 6:
        return 0
    for word in words:
        if len(word.text) != 1 or not word.text.isalpha() or word.style.italic or word.style.monospace:
            return 0
        if last is not None:
            least = min(least, word.left - last.right)
        last = word
    return least


cdef bint _is_note_number(Word first, Word second):
    """Whether a line starts with a footnote's raised number, and not with an isotope's."""
    is_raised = first.baseline < second.baseline and _is_script(first, second)
    return is_raised and first.text.isdigit() and len(second.text) > 2 and second.text[1].islower()


cdef str _text(list words, bint right_to_left, bint mixed):
    cdef Word word, last = None
    cdef list parts = []
    cdef double tracking = _letter_spacing(words)
    if len(words) > 1 and not mixed and _is_note_number(<Word>words[0], <Word>words[1]):
        return f"{_script('^', words[:1], False)} {_text(words[1:], False, False)}"
    if not mixed and _has_scripts(words):
        words = _with_scripts_marked(words)
    for word in words:
        if last is not None and _has_space_between(last, word) and not 0 < word.left - last.right < 1.4 * tracking:
            parts.append(" ")
        parts.append(word.text)
        last = word
    return "".join(_in_reading_order(parts, right_to_left) if mixed else parts)


cdef list _in_reading_order(list parts, bint right_to_left):
    """Turn words from their order on the page into the order in which they are read."""
    cdef list ordered = [], run = [], neutral = []
    cdef str part
    for part in reversed(parts) if right_to_left else parts:
        if not any(map(str.isalpha, part)):
            (neutral if run else ordered).append(part)
        elif any([is_right_to_left(code) for code in part]) != right_to_left:
            run += [*neutral, part]
            neutral = []
        else:
            ordered += [*reversed(run), *neutral, part]
            run, neutral = [], []
    return [*ordered, *reversed(run), *neutral]


def build_lines(list words not None, double gap=0.75):
    """Group words into lines, from the top of the page down. A gap of over `gap` ems ends a line."""
    cdef list lines = [], growing = []
    cdef Line line, best
    cdef Word word, last
    cdef Py_ssize_t at
    cdef bint dots
    cdef double offset, least, larger
    for word in _from_the_left(words):
        best, least, at, dots = None, 0, 0, _is_dots(word.text)
        while at < len(growing):
            line = <Line>growing[at]
            if word.left - line.right > 2 * gap * line.size:
                del growing[at]
                continue
            at += 1
            offset, larger = fabs(word.baseline - line.baseline), max(word.size, line.size)
            if offset > 0.55 * larger or word.left - line.right > gap * larger:
                continue
            if offset > 0.25 * larger and min(word.size, line.size) < 0.4 * larger:
                continue  # too small to be a superscript
            if offset > 0.1 * larger and dots != line.only_dots and (line.only_dots or word.baseline > line.baseline):
                continue  # a dotted line under the text
            if best is None or offset < least:
                best, least = line, offset
        if best is None:
            best = Line.__new__(Line)
            best.words, best.right, best.baseline, best.size = [], word.right, word.baseline, word.size
            best.only_dots = True
            lines.append(best)
            growing.append(best)
        else:
            last = <Word>best.words[len(best.words) - 1]
            if word.left - last.left < 0.1 * word.size and word.text == last.text:
                continue  # drawn twice, for a shadow or to look bold
            if word.size > 1.1 * best.size or (word.size > 0.9 * best.size and len(word.text) > 2):
                best.baseline, best.size = word.baseline, word.size
        best.words.append(word)
        best.only_dots &= dots
        best.right = max(best.right, word.right)
    for line in lines:
        line._measure()
    lines.sort(key=attrgetter("baseline", "left"))
    return lines
