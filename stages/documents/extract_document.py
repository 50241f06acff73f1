from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from shardrun.api import (
    COUNTS,
    Count,
    Doc,
    Edit,
    Finding,
    Label,
    Positive,
    Resources,
    Rule,
    Share,
    Step,
    UsageError,
    media_type,
    option,
    payload,
    require,
)

from ..text.markup import paragraph
from .extraction import Extraction, Settings
from .office import FORMATS
from .reader_process import PDF, ReaderProcess
from .tessdata import models_for

_FAILURES = (
    Rule("encrypted", "Files that need a password.", "encrypted"),
    Rule("truncated", "PDFs that were cut short, as a crawler cuts large ones.", "truncated"),
    Rule("damaged", "Files that can't be parsed.", "damaged"),
    Rule("too_large", "Files that need more memory than `max_memory_mb`.", "too_large"),
    Rule("too_slow", "Files with a page that takes longer than `page_seconds`.", "too_slow"),
    Rule("extractor_failed", "Files on which the extractor raised an error.", "extractor_failed"),
)


class extract_document(Step):
    """Replace each PDF, .docx, .pptx, .odt or .epub file by its text, as Markdown in reading order.

    It needs the `documents` extra. Scanned pages are read if the `ocr` extra and Tesseract are installed.
    Other documents pass through.
    """

    ocr: bool = option(True, "Read scans, and pages in fonts with no encoding, by OCR if it is installed.")
    ocr_language: str = option("eng", "Tesseract's name for the scans' language, or several, as 'eng+deu'.")
    ocr_dpi: Annotated[int, Meta(ge=50, le=1200)] = option(300, "The resolution at which scans are rendered.")
    min_line_confidence: Share = option(0.4, "Remove the lines that OCR is less sure of.")
    max_memory_mb: Annotated[int, Meta(ge=512)] = option(2048, "The memory that reading one file may take.")
    page_seconds: Annotated[float, Meta(gt=0, le=1e6)] = option(
        60, "The CPU time that one page of a PDF, or a whole office file, may take."
    )
    max_pages: Positive | None = 10_000
    max_unread_scans: Share | None = 0.5
    max_garbled_pages: Share | None = 0.25
    min_ocr_confidence: Share | None = 0.6
    min_chars: Count | None = 1

    version = 4
    extracts = (PDF, *FORMATS)
    has_own_time_limit = True
    rules = (
        *_FAILURES,
        Rule("too_many_pages", "PDFs too long to read.", "pages", max="max_pages", scale=COUNTS),
        Rule(
            "scan_needs_ocr_extra",
            "Scans, unless the `ocr` extra and Tesseract's model of the language are installed.",
            "share_of_unread_scans",
            max="max_unread_scans",
        ),
        Rule(
            "broken_font_encoding",
            "PDFs whose fonts don't say which characters they draw, unless OCR reads them.",
            "share_of_garbled_pages",
            max="max_garbled_pages",
        ),
        Rule("poor_ocr", "Scans that OCR is unsure of.", "ocr_confidence", min="min_ocr_confidence"),
        Rule("no_text", "Files in which no text was found.", "characters", min="min_chars", scale=COUNTS),
    )
    edits = (
        Edit("extracted_text", "The text that was drawn from a file.", unit="files"),
        Edit("poor_ocr_lines", "Lines of scans below `min_line_confidence`."),
        Edit(
            "pdf_comments", "Comments on a PDF's pages. With this off, they follow the text.", unit="comments"
        ),
    )
    labels = (
        Label("input", "A document's format, or 'text' if it passed through."),
        Label("pages", "How each page of a PDF was read."),
    )

    def validate(self) -> None:
        if "extracted_text" in self.off:
            raise UsageError(f"Extracting text is all that {self.name} does. Use --skip {self.name}.")

    def prepare(self) -> Iterable[Path]:
        require("pypdfium2", "documents")
        require("anydoc", "documents")
        models = models_for(self.ocr_language) if self.ocr else []
        if self.ocr and not models and {"ocr", "ocr_language"} & self.given.keys():
            require("tesserocr", "ocr")
            raise UsageError(
                f"Tesseract has no model for {self.ocr_language!r}. Install it (on Debian, tesseract-ocr and "
                "tesseract-ocr-LANGUAGE), or set TESSDATA_PREFIX to the folder that holds it."
            )
        return models

    def load(self, resources: Resources) -> None:
        models = list(self.prepare())
        settings = Settings(
            max_pages=None if "too_many_pages" in self.off else self.max_pages,
            max_memory_mb=self.max_memory_mb,
            page_seconds=self.page_seconds,
            tessdata=str(models[0].parent) if models else None,
            ocr_language=self.ocr_language,
            ocr_dpi=self.ocr_dpi,
            min_line_confidence=0 if "poor_ocr_lines" in self.off else self.min_line_confidence,
        )
        self._reader = ReaderProcess(settings)

    def measure(self, doc: Doc) -> Finding:
        values: dict[str, Any] = dict.fromkeys(rule.measure for rule in self.rules)
        kind, data = media_type(doc), payload(doc)
        if data is None or kind not in self.extracts:
            return Finding(values, labels={"input": "text"})
        found = self._reader.read(data, kind)
        if found.comments and "pdf_comments" in self.off:
            found.text = "\n\n".join(filter(None, [found.text, *map(paragraph, found.comments)]))
            found.comments = []
        values |= {rule.name: found.failure == rule.name for rule in _FAILURES} | _measures(found)
        unread = found.unread_scans + found.garbled_pages
        notes = {"pages": found.pages, "unread_pages": unread, "ocr_pages": found.ocr_pages}
        pages = {
            "text": found.text_pages,
            "ocr": found.ocr_pages,
            "unread scan": found.unread_scans,
            "garbled": found.garbled_pages,
        }
        return Finding(
            values,
            text=found.text,
            edits=_edits(doc, found),
            labels={
                "input": FORMATS.get(kind, "pdf"),
                "pages": {how: count for how, count in pages.items() if count},
            },
            notes={
                key: value for key, value in (notes | {"ocr_confidence": _confidence(found)}).items() if value
            },
            detail={"cause": found.cause} if found.failure else None,
            extracted=True,
        )


def _edits(doc: Doc, found: Extraction) -> dict[str, tuple[int, int]]:
    """Each edit's count and the characters that it removed. What is left out counts as extracted first."""
    left_out = {
        "poor_ocr_lines": (found.poor_lines, found.poor_characters),
        "pdf_comments": (len(found.comments), sum(map(len, found.comments))),
    }
    extracted = len(found.text) + sum(characters for _, characters in left_out.values())
    edits = {name: counts for name, counts in left_out.items() if counts[0]}
    return {"extracted_text": (1, len(doc.text) - extracted), **edits}


def _confidence(found: Extraction) -> float | None:
    return round(found.ocr_confidence_sum / found.ocr_characters, 3) if found.ocr_characters else None


def _measures(found: Extraction) -> dict[str, float | None]:
    if found.failure:
        return {}
    return {
        "pages": found.pages or None,
        "share_of_unread_scans": found.unread_scans / found.pages if found.pages else None,
        "share_of_garbled_pages": found.garbled_pages / found.pages if found.pages else None,
        # A photograph among pages of text says nothing of the document.
        "ocr_confidence": _confidence(found) if 2 * found.ocr_characters > len(found.text) else None,
        "characters": len(found.text),
    }
