"""A scanned page's words and their boxes, from Tesseract."""

import functools
import math
from statistics import median
from typing import Any, NamedTuple

import pypdfium2

from ..extraction import Extraction, Settings
from .page import Box, UprightPage, style_of
from .words import Word, build_lines

MAX_PIXELS = 40e6  # a larger page is rendered at a lower resolution
UPRIGHT_CONFIDENCE = 0.5  # below it, a page is tried again on its side and upside down


class _Word(NamedTuple):
    text: str
    confidence: float
    left: int
    right: int


class _Line(NamedTuple):
    """A line as Tesseract found it, in pixels."""

    words: list[_Word]
    x: int  # where its baseline starts
    y: int
    slope: float
    height: float


def read_scan(page: pypdfium2.PdfPage, number: int, settings: Settings, found: Extraction) -> UprightPage:
    """Recognise a page, leave out its poor lines, and add its counts to `found`."""
    width, height = page.get_size()
    scale = min(
        settings.ocr_dpi / 72, math.sqrt(MAX_PIXELS / max(width * height, 1)), 30_000 / max(width, height)
    )
    lines, rotation = _recognise(page, scale, 0, settings), 0
    if sum(len(line.words) for line in lines) >= 20 and not _is_upright(lines):
        for other in (90, 270, 180):
            if _is_upright(turned := _recognise(page, scale, other, settings)):
                lines, rotation = turned, other
                break
    lines = [line for line in lines if abs(line.slope) < 1]  # sideways text would cut across the rest
    if rotation in (90, 270):
        width, height = height, width
    found.ocr_pages += 1
    kept = []
    for line in lines:
        length, confidence = sum(len(word.text) for word in line.words), _confidence(line.words)
        found.ocr_characters += length
        found.ocr_confidence_sum += length * confidence
        if confidence >= settings.min_line_confidence:
            kept.append(line)
        else:
            found.poor_lines += 1
            found.poor_characters += length
    return UprightPage(
        number, Box(0, 0, width, height), build_lines(_levelled(kept, scale), gap=1.0) if kept else []
    )


def _is_upright(lines: list[_Line]) -> bool:
    level = [word for line in lines if abs(line.slope) < 1 for word in line.words]
    return (
        2 * len(level) > sum(len(line.words) for line in lines) and _confidence(level) >= UPRIGHT_CONFIDENCE
    )


def _confidence(words: list[_Word]) -> float:
    return sum(word.confidence * len(word.text) for word in words) / max(
        1, sum(len(word.text) for word in words)
    )


@functools.cache
def _tesseract(tessdata: str, language: str) -> Any:
    import tesserocr

    return tesserocr.PyTessBaseAPI(tessdata, language)


def _recognise(page: pypdfium2.PdfPage, scale: float, rotation: int, settings: Settings) -> list[_Line]:
    from tesserocr import RIL, iterate_level

    tesseract = _tesseract(settings.tessdata, settings.ocr_language)
    bitmap = page.render(scale, rotation, grayscale=True)
    tesseract.SetImageBytes(
        bytes(bitmap.buffer), bitmap.width, bitmap.height, bitmap.n_channels, bitmap.stride
    )
    bitmap.close()
    tesseract.SetSourceResolution(round(72 * scale))
    tesseract.Recognize()
    lines: list[_Line] = []
    words: list[_Word] = []
    if (iterator := tesseract.GetIterator()) is not None:
        for word in iterate_level(iterator, RIL.WORD):
            if word.Empty(RIL.WORD):
                continue
            if word.IsAtBeginningOf(RIL.TEXTLINE):
                words = []
                (x, y), (end_x, end_y) = word.Baseline(RIL.TEXTLINE)
                slope = (end_y - y) / (end_x - x) if end_x != x else math.inf
                lines.append(_Line(words, x, y, slope, word.RowAttributes()["row_height"]))
            if text := word.GetUTF8Text(RIL.WORD).strip():
                left, _, right, _ = word.BoundingBox(RIL.WORD)
                words.append(_Word(text, word.Confidence(RIL.WORD) / 100, left, right))
    return [line for line in lines if line.words and line.height > 0]


def _levelled(lines: list[_Line], scale: float) -> list[Word]:
    """The words in points, with the scan's skew undone."""
    skew = median(line.slope for line in lines for _ in line.words)
    usual = median(line.height for line in lines for _ in line.words)
    style, words = style_of(""), []
    for line in lines:
        # Heights vary with the letters in a line, so those near the usual one are taken for it.
        size = (usual if 0.82 < line.height / usual < 1.18 else line.height) * 1.08 / scale
        middle = (line.words[0].left + line.words[-1].right) / 2
        baseline = (line.y + (middle - line.x) * line.slope - middle * skew) / scale
        shift = line.y * skew
        words += [
            Word(word.text, (word.left + shift) / scale, (word.right + shift) / scale, baseline, size, style)
            for word in line.words
        ]
    return words
