# cython: boundscheck=False, wraparound=False, cdivision=True
"""A PDF page's words and graphics, read from PDFium."""

from cpython.unicode cimport PyUnicode_FromKindAndData
from libc.math cimport INFINITY, fabs, hypot
from libc.string cimport memcmp

import ctypes
import unicodedata

import pypdfium2.raw

from .page import style_of
from .tex_fonts import LARGE_SYMBOLS, tex_encoding
from .words import Word

include "scripts.pxi"
include "pdfium_api.pxi"
include "pdfium_graphics.pxi"

bind(pypdfium2.raw)

cdef enum:
    MAX_WORD = 256
    DIAGONAL = -1
    LINE_END_HYPHEN = 2  # PDFium's code for it

# TeX draws an accent as a character of its own, over its letter.
cdef dict COMBINING = dict(zip(
    map(ord, "`´ˆ˜¯˘˙¨˚˝ˇ¸"), map(ord, "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")
))


cdef inline bint is_accent(unsigned code) noexcept:
    return code in (0x60, 0xA8, 0xAF, 0xB4, 0xB8, 0x2C6, 0x2C7, 0x2D8, 0x2D9, 0x2DA, 0x2DC, 0x2DD)


cdef inline (double, double) upright(double x, double y, int turn) noexcept:
    """A point of the page, as seen when text of that many quarter turns is level."""
    if turn == 0:
        return x, y
    if turn == 1:
        return -y, x
    return (-x, -y) if turn == 2 else (y, -x)


def upright_box(box, int turn):
    left, top = upright(box[0], box[1], turn)
    right, bottom = upright(box[2], box[3], turn)
    return min(left, right), min(top, bottom), max(left, right), max(top, bottom)


cdef class Text:
    """A page's words, in four lists by their direction. Diagonal text, such as a watermark, is left out."""

    cdef readonly list visible, invisible
    cdef readonly int characters  # visible ones
    cdef readonly int unmapped  # visible characters for which the font gives no Unicode value
    cdef readonly int unmapped_lowercase  # those of them whose codes are of a to z

    cdef Handle page
    cdef Extent crop
    cdef Graphics graphics
    cdef dict styles
    # The text object that is being read.
    cdef object style
    cdef dict encoding  # of a TeX font
    cdef bint large_symbols
    cdef double size
    cdef int turn
    cdef bint hidden, white
    cdef Extent shown  # the part of the page in which it can be seen
    # The word that is being read.
    cdef Py_UCS4 codes[MAX_WORD]
    cdef int length
    cdef double left, right, baseline, last_left, x, y
    cdef bint accented
    cdef object last
    cdef double last_size

    def __init__(self, text_page, crop, Graphics graphics not None):
        cdef Handle item, current = NULL
        cdef unsigned code
        cdef int index
        self.page, self.graphics, self.styles = address(text_page), graphics, {}
        self.crop = Extent(crop[0], crop[1], crop[2], crop[3])
        self.visible, self.invisible = [[], [], [], []], [[], [], [], []]
        for index in range(api.FPDFText_CountChars(self.page)):
            code = api.FPDFText_GetUnicode(self.page, index)
            if code in (0x20, 0x09, 0xA0, 0x0A, 0x0D, 0x202F, 0x205F, 0x3000) or 0x2000 <= code <= 0x200A:
                if self.is_space(code, index):
                    self.end_word()
                    if self.last is not None and code != 0x0A and code != 0x0D:
                        self.last.space_after = True
                    continue
            item = api.FPDFText_GetTextObject(self.page, index)
            if item == NULL:
                continue
            if item != current:
                self.begin_object(item, index)
            if self.turn != DIAGONAL:
                self.add_character(code, index, item != current)
            current = item
        self.end_word()

    cdef bint is_space(self, unsigned code, int index) except -1:
        """Whether a character with a space's code is one. TeX's fonts have symbols at those codes."""
        cdef char name[128]
        if code > 0x20 or api.FPDFText_HasUnicodeMapError(self.page, index) != 1:
            return True
        name[0] = 0
        api.FPDFText_GetFontInfo(self.page, index, name, sizeof(name), NULL)
        return code == 0x20 and not LARGE_SYMBOLS.match(style_of(name.decode("latin-1")).font)

    cdef begin_object(self, Handle item, int index):
        cdef Matrix m = Matrix(1, 0, 0, 1, 0, 0)
        cdef char name[128]
        cdef int flags = 0, turn = DIAGONAL, mode = api.FPDFTextObj_GetTextRenderMode(item)
        cdef int color = color_of(
            api.FPDFPageObj_GetStrokeColor if mode == STROKED_TEXT else api.FPDFPageObj_GetFillColor, item
        )
        cdef double size = api.FPDFText_GetFontSize(self.page, index)
        api.FPDFText_GetMatrix(self.page, index, &m)
        if fabs(m.b) < 0.2 * fabs(m.a):
            turn = 0 if m.a * size > 0 else 2
        elif fabs(m.a) < 0.2 * fabs(m.b):
            turn = 1 if m.b * size > 0 else 3
        size = fabs(size * (m.a * m.d - m.b * m.c)) / max(hypot(m.a, m.b), 1e-9)
        key = (<size_t>api.FPDFTextObj_GetFont(item), color, mode)
        if key not in self.styles:
            name[0] = 0
            api.FPDFText_GetFontInfo(self.page, index, name, sizeof(name), &flags)
            style = style_of(name.decode("latin-1"), flags, color, mode == OUTLINED_TEXT)
            self.styles[key] = style, tex_encoding(style.font), LARGE_SYMBOLS.match(style.font) is not None
        style, self.encoding, self.large_symbols = self.styles[key]
        if not style.font:  # a Type 3 font has no name, and a scale of its own
            size = self.drawn_size(index, turn, size)
        cdef bint hidden = mode == INVISIBLE_TEXT or mode == CLIPPING_TEXT or color == TRANSPARENT
        hidden = hidden or not 1.5 <= size < 10000
        clip = self.graphics.clips.get(<size_t>item)
        cdef Extent shown = self.crop
        if clip is not None:
            shown = overlap(shown, Extent(clip[0], clip[1], clip[2], clip[3]))
        if memcmp(&shown, &self.shown, sizeof(shown)):
            self.end_word()
            self.shown = shown
        if style is not self.style or turn != self.turn or hidden != self.hidden or fabs(size - self.size) > 0.1:
            self.end_word()
        self.style, self.size, self.turn, self.hidden = style, size, turn, hidden
        self.white = is_white(color) and mode != OUTLINED_TEXT

    cdef double drawn_size(self, int index, int turn, double stated) noexcept:
        cdef Rect box = Rect(0, 0, 0, 0)
        api.FPDFText_GetLooseCharBox(self.page, index, &box)
        cdef double height = fabs(box.right - box.left if turn & 1 else box.top - box.bottom)
        return stated if stated >= 0.4 * height else 10 if height < 12 else 1.3 * height

    cdef add_character(self, unsigned code, int index, bint opens_object):
        cdef Rect box = Rect(0, 0, 0, 0)
        cdef double x = 0, y = 0, left, right, start, baseline
        api.FPDFText_GetLooseCharBox(self.page, index, &box)
        left, right = upright(box.left, -box.top, self.turn)[0], upright(box.right, -box.bottom, self.turn)[0]
        if left > right:
            left, right = right, left
        if not -1e6 < left <= right < 1e6:
            return
        if (code == LINE_END_HYPHEN and not self.large_symbols) or code == 0xFFFE:
            code = 0x2D
        elif api.FPDFText_HasUnicodeMapError(self.page, index) == 1 and not self.hidden:
            self.unmapped += 1
            self.unmapped_lowercase += 0x61 <= code <= 0x7A
            code = self.encoding.get(code, 0xFFFD if self.large_symbols else code)
        if code < 0x20 or 0x7F <= code < 0xA0 or code > 0x10FFFF:
            code = 0xFFFD
        if self.large_symbols or code == 0x221A:  # √
            return self.add_large_symbol(code, index, left, right)
        if self.length and 0xDC00 <= code < 0xE000 and 0xD800 <= <int>self.codes[self.length - 1] < 0xDC00:
            self.codes[self.length - 1] = 0x10000 + (<int>self.codes[self.length - 1] - 0xD800 << 10) + code - 0xDC00
            return
        if self.length and self.add_accent(code, left, right):
            return
        if self.length == MAX_WORD or (self.length and not self.adjoins(code, left, right, opens_object)):
            self.end_word()
        if opens_object or not self.length:
            api.FPDFText_GetCharOrigin(self.page, index, &x, &y)
            start, baseline = upright(x, -y, self.turn)
            if fabs(baseline - self.baseline) > 0.2 * self.size:
                self.end_word()
            if not self.length:
                self.baseline = baseline
                self.left, self.right = start if left < start < right else left, right
        if is_right_to_left(code):
            self.left = min(self.left, left)
        self.right, self.last_left = max(self.right, right), left
        self.codes[self.length] = code
        self.length += 1

    cdef add_large_symbol(self, unsigned code, int index, double left, double right):
        """Add a symbol as a word. Such a glyph hangs from its origin, so its middle tells which line it is on."""
        cdef Extent box = Extent(0, 0, 0, 0)
        self.end_word()
        if code >= 0xE000 or 0x239B <= code <= 0x23B3:
            return  # unknown, or one of the pieces of a very tall bracket
        api.FPDFText_GetCharBox(self.page, index, &box.left, &box.right, &box.bottom, &box.top)
        middle = upright((box.left + box.right) / 2, -(box.top + box.bottom) / 2, self.turn)[1]
        self.left, self.right, self.baseline = left, right, middle + 0.25 * self.size
        self.codes[0], self.length = code, 1
        self.end_word()

    cdef inline bint adjoins(self, unsigned code, double left, double right, bint opens_object) noexcept:
        if is_right_to_left(code) != is_right_to_left(self.codes[self.length - 1]):
            return False
        if is_right_to_left(code):
            return self.left - right < 0.2 * self.size and left < self.right + 0.2 * self.size
        # Inside a text object, PDFium has told spaces from letter spacing.
        return left > self.last_left - 0.4 * self.size and left - self.right < (0.14 if opens_object else 0.4) * self.size

    cdef bint add_accent(self, unsigned code, double left, double right) except -1:
        """Combine this character with the one before, if one of them is an accent over the other."""
        cdef unsigned before = self.codes[self.length - 1]
        if is_accent(code) == is_accent(before) or self.length == MAX_WORD:
            return False
        if not self.last_left < (left + right) / 2 < self.right:
            return False
        if is_accent(code):
            before, code = code, before
        self.codes[self.length - 1] = 0x69 if code == 0x131 else code  # a dotless i
        self.codes[self.length] = <unsigned>COMBINING[before]
        self.length += 1
        self.right, self.accented = max(self.right, right), True
        return True

    cdef end_word(self):
        cdef int at, length = self.length
        if not length:
            return
        self.length = 0
        # A point in the word's first letter, turned back to the page's own direction.
        self.x, self.y = upright(self.left + 0.2 * self.size, self.baseline - 0.25 * self.size, -self.turn & 3)
        if is_empty(overlap(self.shown, Extent(self.x - 1, self.y - 1, self.x + 1, self.y + 1))):
            return
        for at in range(length):
            if 0xD800 <= <int>self.codes[at] < 0xE000:
                self.codes[at] = 0xFFFD
        text = PyUnicode_FromKindAndData(4, self.codes, length)
        if self.accented:
            text, self.accented = unicodedata.normalize("NFC", text), False
        word = Word(text, self.left, self.right, self.baseline, self.size, self.style, False)
        cdef list words = self.visible[self.turn]
        if self.hidden or (self.white and not self.has_background()):
            words = self.invisible[self.turn]
        else:
            self.characters += length
        if self.last_size >= 2 * self.size and words and is_drop_cap(words[len(words) - 1], word):
            word = Word(words.pop().text + text, self.left, self.right, self.baseline, self.size, self.style, False)
        words.append(word)
        self.last, self.last_size = word, self.size

    cdef bint has_background(self) except -1:
        cdef double left, top, right, bottom
        for left, top, right, bottom in self.graphics.backgrounds:
            if left - 2 <= self.x <= right + 2 and top - 2 <= self.y <= bottom + 2:
                return True
        return False


cdef bint is_drop_cap(cap, word) except -1:
    """Whether `cap` is the first letter of `word`, set large beside the first lines of a paragraph."""
    return (
        len(cap.text) == 1
        and cap.text.isupper()
        and 0.7 * word.size < cap.baseline - word.baseline < cap.size
        and abs(word.left - cap.right) < word.size
    )
