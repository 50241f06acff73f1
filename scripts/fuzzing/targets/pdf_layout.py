"""A page's drawing operators, through PDFium, both PDF kernels and the layout."""

import random
from collections.abc import Iterator

from pdf_support import lines, paragraph, pdf, rule, text
from shardrun.stages.documents.extraction import Settings
from shardrun.stages.documents.pdf.reader import read_pdf

_CELLS = [text(75 + 60 * (at % 3), 300 + 18 * (at // 3), f"{at}.5") for at in range(12)]
_PAGES = (
    [text(72, 60, "1 A Title of Some Length", "bold", 18), *paragraph(72, 100), *paragraph(320, 100)],
    [
        *_CELLS,
        *(rule(70, y, 250, y) for y in (288, 306, 360)),
        *(rule(x, 288, x, 360) for x in (70, 130, 250)),
    ],
    [*lines(72, 100, ["if x:", "    y()"], "mono"), *lines(72, 200, ["• caf´e har-", "bour . . . . . . 7"])],
    [
        *(text(200, 300, "y ="), text(223, 293, "a", "mono"), text(223, 306, "b", "mono")),
        *(rule(223, 297.5, 229, 297.5), text(240, 300, "lim"), text(243, 308, "n", size=7)),
        "BT /italic 10 Tf 260 492 Td (x) Tj /body 7 Tf 4 Ts (2) Tj ET",
    ],
    [
        "0 1 -1 0 612 0 cm 9 9 500 700 re W n 9 9 m 50 90 70 20 300 300 c f",
        text(9, 700, "x" * 300, before="1 g"),
    ],
)
SEEDS = ["\n".join(page).encode("cp1252") for page in _PAGES]


def large() -> Iterator[tuple[str, bytes]]:
    place = random.Random(0).uniform
    pages = {
        "20,000 scattered words": [text(place(0, 600), place(0, 790), "ab", size=2) for _ in range(20_000)],
        "20,000 rules": [rule(x := place(0, 600), y := place(0, 790), x + 80, y) for _ in range(20_000)]
        + _CELLS,
        "5,000 operators and bars": [text(place(0, 600), place(0, 790), "lim", size=2) for _ in range(5_000)]
        + [rule(x := place(0, 600), y := place(0, 790), x + 4, y) for _ in range(5_000)],
        "20,000 curves": [f"{place(0, 9000)} 0 m 9 9 l S" for _ in range(20_000)] + _CELLS,
        "a word of 100,000 letters": [text(0, 100, "x" * 100_000, size=2)],
    }
    return ((name, "\n".join(page).encode()) for name, page in pages.items())


def check(data: bytes) -> None:
    found = read_pdf(pdf(data, data), Settings(), lambda: None)
    assert found.text_pages + found.unread_scans + found.garbled_pages == 2
    found.text.encode()  # no lone surrogates
