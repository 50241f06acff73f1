"""Read a PDF page by page, from its text or by OCR, and lay the pages out as Markdown."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import pypdfium2
from pypdfium2 import raw

from ..extraction import Extraction, Settings, Unreadable
from .annotations import read_annotations, with_fields
from .layout import to_markdown
from .ocr import read_scan
from .page import Box, Edges, UprightPage
from .pdfium_page import Graphics, Text, upright_box
from .rules import drawn_underscores, without_typed_rules
from .streams import has_corrupt_content
from .vertical import with_columns_turned
from .words import Word, build_lines, flatten_formulas

MIN_CHARACTERS = 50  # a page with fewer, which images cover for the most part, is a scan
_UNREADABLE = re.compile("[\ufffd\ue000-\uf8ff]")
_END_MARK_WITHIN = 2048  # bytes of the file's end


def read_pdf(data: bytes, settings: Settings, on_page: Callable[[], object]) -> Extraction:
    """Extract a PDF. `on_page` is called as the work on each page begins."""
    with closing(_open(data)) as document:
        with suppress(pypdfium2.PdfiumError):
            document.init_forms()
        found = Extraction(pages=len(document))
        if settings.max_pages is not None and found.pages > settings.max_pages:
            return found
        is_encrypted = raw.FPDF_GetSecurityHandlerRevision(document.raw) != -1
        if not is_encrypted and has_corrupt_content(data):
            raise Unreadable("damaged", "a page's compressed content is corrupt")
        pages: list[UprightPage] = []
        for number in range(found.pages):
            on_page()
            try:
                with closing(document[number]) as page:
                    pages += _read_page(page, number, settings, found)
            except pypdfium2.PdfiumError:
                raise Unreadable("damaged", f"page {number + 1} can't be loaded") from None
    found.text = to_markdown(pages, on_page)
    return found


def _open(data: bytes) -> pypdfium2.PdfDocument:
    if b"%PDF-" not in data[:1024]:
        raise Unreadable("damaged", "the file is not a PDF")
    # PDFium would open many a cut file, and show its missing pages as blank.
    if b"%%EOF" not in data.rstrip(b"\0\t\n\r ")[-_END_MARK_WITHIN:] and _ends_in_an_object(data):
        raise Unreadable("truncated", "the file has no end mark")
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Unreadable("encrypted", "the file needs a password") from None
        raise Unreadable("damaged", "PDFium can't parse the file") from None


def _ends_in_an_object(data: bytes) -> bool:
    """Whether PDF objects follow the last end mark, and not only something like a server's HTML."""
    return data.rfind(b" obj") > data.rfind(b"%%EOF")


def _read_page(
    page: pypdfium2.PdfPage, number: int, settings: Settings, found: Extraction
) -> Iterator[UprightPage]:
    left, bottom, right, top = page.get_bbox()
    crop = Box(left, -top, right, -bottom)
    graphics = Graphics(page.raw)
    with closing(page.get_textpage()) as text_page:
        text = Text(text_page.raw, crop, graphics)
    words = text.visible
    is_scan = text.characters < MIN_CHARACTERS and _covered(crop, graphics.images) > 0.5
    if is_scan and sum(len(word.text) for turned in text.invisible for word in turned) >= MIN_CHARACTERS:
        words, is_scan = text.invisible, False  # the scan's own text layer
    words = with_columns_turned(words)
    fields, comments = read_annotations(page)
    found.comments += comments
    pages = list(_by_direction(with_fields(words, fields) if fields else words, number, crop, graphics))
    for upright in pages:
        upright.is_form = bool(fields)
    is_garbled = _is_garbled(text, pages)
    if settings.tessdata is not None and (is_scan or is_garbled):
        yield read_scan(page, number, settings, found)
    elif is_garbled:
        found.garbled_pages += 1
    else:
        found.unread_scans += is_scan
        found.text_pages += not is_scan
        yield from pages


def _covered(crop: Box, images: list[Edges]) -> float:
    """The share of the page that images cover."""
    inside = (
        max(0, min(right, crop.right) - max(left, crop.left))
        * max(0, min(bottom, crop.bottom) - max(top, crop.top))
        for left, top, right, bottom in images
    )
    return sum(inside) / max(crop.area, 1)


def _is_garbled(text: Text, pages: list[UprightPage]) -> bool:
    """Whether most of the page is in fonts that don't say which characters their glyphs are."""
    if text.characters < MIN_CHARACTERS:
        return False
    # Old TeX fonts don't say so either, but their codes are ASCII.
    if text.unmapped > text.characters / 2 and text.unmapped_lowercase < 0.4 * text.unmapped:
        return True
    joined = "".join([line.text for page in pages for line in page.lines])
    return len(_UNREADABLE.findall(joined)) > text.characters / 3


def _by_direction(
    words: list[list[Word]], number: int, crop: Box, graphics: Graphics
) -> Iterator[UprightPage]:
    """Yield an UprightPage for each direction in which text runs, the commonest first."""
    for rank, turn in enumerate(sorted(range(4), key=lambda turn: -len(words[turn]))):
        if not words[turn]:
            return
        page = UprightPage(number, Box(*upright_box(crop, turn)), [], sideways=rank > 0)
        for edges in graphics.rules:
            left, top, right, bottom = upright_box(edges, turn)
            if right - left > bottom - top:
                page.horizontals.append(Box(left, (top + bottom) / 2, right, (top + bottom) / 2))
            else:
                page.verticals.append(Box((left + right) / 2, top, (left + right) / 2, bottom))
        page.shades, page.drawings, page.images = (
            [Box(*upright_box(edges, turn)) for edges in boxes]
            for boxes in (graphics.shades, graphics.drawings, graphics.images)
        )
        level, page.horizontals = flatten_formulas(words[turn], page.horizontals)
        lines = build_lines([*level, *drawn_underscores(level, page.horizontals)])
        page.lines, typed = without_typed_rules(lines)
        page.horizontals += typed
        yield page
