"""What the stage asks of the process that reads documents, and what it gets back."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Failure = Literal["encrypted", "truncated", "damaged", "too_large", "too_slow", "extractor_failed"]


class Settings(NamedTuple):
    max_pages: int | None = None
    max_memory_mb: int = 2048
    page_seconds: float = 60
    tessdata: str | None = None  # the folder of Tesseract's models; None for no OCR
    ocr_language: str = "eng"
    ocr_dpi: int = 300
    min_line_confidence: float = 0


@dataclass(slots=True)
class Extraction:
    """A document's text and how it was read, or why there is none."""

    text: str = ""
    failure: Failure | None = None
    cause: str = ""
    pages: int = 0
    text_pages: int = 0
    unread_scans: int = 0
    garbled_pages: int = 0
    ocr_pages: int = 0
    ocr_characters: int = 0
    ocr_confidence_sum: float = 0  # over those characters, each from 0 to 1
    poor_lines: int = 0
    poor_characters: int = 0
    comments: list[str] = field(default_factory=list)  # of a PDF; they are not in `text`


class Unreadable(Exception):
    """A document can't be read. The cause never quotes the document."""

    def __init__(self, failure: Failure, cause: str) -> None:
        self.failure, self.cause = failure, cause
