"""From a PDF's drawing operators to Markdown."""

import json
import random
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdf_support import FONTS, PROSE, WHOLE_PAGE_IMAGE, lines, paragraph, pdf, rule, text
from shardrun.stages.documents.extraction import Settings
from shardrun.stages.documents.pdf.hyphens import Spelling, join_lines
from shardrun.stages.documents.pdf.layout import to_markdown
from shardrun.stages.documents.pdf.page import Box, UprightPage, style_of
from shardrun.stages.documents.pdf.reader import read_pdf
from shardrun.stages.documents.pdf.vertical import with_columns_turned
from shardrun.stages.documents.pdf.words import Word, build_lines, flatten_formulas

OTHER = PROSE.replace("The river", "A second stream").replace("wheat", "maize")
CELLS = [["Crop", "Area", "Yield"], ["Wheat", "120", "7.5"], ["Barley", "85", "6.1"], ["Oats", "40", "5.2"]]
TABLE = "\n".join(f"| {' | '.join(row)} |" for row in (CELLS[0], ["---"] * 3, *CELLS[1:]))


def markdown(*pages, **options):
    return read_pdf(pdf(*pages, **options), Settings(), lambda: None).text


def blocks(*pages):
    return markdown(*pages).split("\n\n")


def cells(top, rows=CELLS):
    return [
        text(75 + 100 * column, top + 12 + 18 * row, cell)
        for row, values in enumerate(rows)
        for column, cell in enumerate(values)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_columns_are_read_in_order_however_they_are_drawn(seed):
    page = [text(72, 80, "A Survey of the Rivers of the North and the South", "bold", 20)]
    page += [*paragraph(72, 130), *paragraph(320, 130, OTHER)]
    random.Random(seed).shuffle(page)
    assert blocks(page) == ["# A Survey of the Rivers of the North and the South", PROSE, OTHER]


def test_a_sentence_goes_on_to_the_next_page_after_a_short_line():
    rows = [
        "The river rises in the northern hills and runs south through a wide valley, where farmers",
        "have grown wheat and barley for hundreds of",
        "years, until it meets the sea.",
    ]
    assert blocks(lines(72, 600, rows[:2]), lines(72, 100, rows[2:])) == [" ".join(rows)]


def test_a_paragraph_goes_on_past_a_footnote_a_page_and_a_caption():
    rows = textwrap.wrap(PROSE, 40)
    first = [*lines(72, 400, rows[:3]), text(72, 600, "1 Measured in spring.", size=7)]
    second = [text(72, 200, "Figure 1: The valley.", size=8), *lines(72, 300, rows[3:])]
    assert blocks(first, second) == [PROSE, "1 Measured in spring.", "Figure 1: The valley."]


def test_running_heads_and_page_numbers_go():
    pages = [
        [text(72, 40, f"Rivers Quarterly, volume 3, page {n}"), *paragraph(72, 200), text(300, 760, str(n))]
        for n in range(7, 11)
    ]
    assert blocks(*pages) == [PROSE] * 4


def test_a_slide_title_stays_though_it_repeats():
    pages = [[text(72, 60, "Results", "bold", 24), *paragraph(72, 200)]] * 3
    assert markdown(*pages).count("# Results") == 3


def test_headings_have_levels_and_may_run_into_their_paragraph():
    page = [text(72, 200, "1 Rivers", "bold", 14), *paragraph(72, 225)]
    page += [text(72, 310, "1.1. The South.", "italic"), text(138, 310, "A second stream is found here, and")]
    page += paragraph(72, 322, "then " + PROSE)
    assert blocks(page)[:3] == ["# 1 Rivers", PROSE, "## 1.1. The South."]


def test_lists_nest():
    page = [
        *paragraph(72, 200),
        text(80, 280, "• Wheat"),
        text(100, 292, "• Spelt"),
        text(80, 304, "• Barley"),
    ]
    assert blocks(page) == [PROSE, "- Wheat\n  - Spelt\n- Barley"]


def test_code_keeps_its_lines_and_spaces():
    code = [
        "for crop  in  crops:",
        "    sow  (crop)    # 1",
        "    reap (crop)    # 2",
        "    sell (crop)    # 3",
    ]
    assert blocks([*paragraph(72, 200), *lines(72, 290, code, "mono")])[1] == "\n".join(["```", *code, "```"])


def test_a_table_of_contents_keeps_each_entry_with_its_page():
    entries = [f"1.{n} The valley of the river {' .' * 30} {n + 4}" for n in (1, 2, 3)]
    assert blocks(lines(72, 200, entries)) == [f"1.{n} The valley of the river … {n + 4}" for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "rules",
    [
        [],
        [rule(70, y, 370, y) for y in (300, 318, 372)],
        [rule(70, y, 370, y) for y in range(300, 373, 18)]
        + [rule(x, 300, x, 372) for x in (70, 170, 270, 370)],
    ],
    ids=["no rules", "three rules", "grid"],
)
def test_tables(rules):
    assert blocks([*paragraph(72, 200), *cells(300), *rules, *paragraph(72, 420, OTHER)]) == [
        PROSE,
        TABLE,
        OTHER,
    ]


def test_a_cell_may_wrap():
    page = [*cells(300, [*CELLS, ["Rye sown in", "12", "4.4"]]), text(75, 395, "late autumn")]
    page += [rule(70, y, 370, y) for y in (300, 318, 400)]
    assert markdown(page) == TABLE + "\n| Rye sown in late autumn | 12 | 4.4 |"


def test_numbered_formulas_are_no_table():
    page = [
        text(x, y, part) for y in (300, 320, 340) for x, part in ((200, "a + b"), (260, "= c"), (500, "(1)"))
    ]
    assert markdown(page).split() == ["a", "+", "b", "=", "c", "(1)"] * 3


def words(x, y, *parts):
    """Operators for parts that touch. A part is its text, or "^" or "_" and the text of a script."""
    placed = []
    for part in parts:
        rise = {"^": 4, "_": -2}.get(part[0], 0)
        size, part = (7, part[1:]) if rise else (10, part)
        placed.append(f"/italic {size} Tf {rise} Ts ({part}) Tj")
    return f"q BT {x} {792 - y} Td {' '.join(placed)} ET Q"


@pytest.mark.parametrize(
    ("parts", "written"),
    [
        (["about 10", "^23", " atoms"], "about 10^{23} atoms"),
        (["x", "_i", " + y", "^2"], "x_i + y^2"),
        (["H", "_2", "O"], "H_{2}O"),
        (["the 21", "^st", " day"], "the 21st day"),
        (["the river", "^12"], "the river12"),
        (["^3", "Measured in spring."], "^3 Measured in spring."),
    ],
)
def test_subscripts_and_superscripts(parts, written):
    assert markdown([words(72, 300, *parts)]) == written


def fraction(left, y, above, below, size=10):
    """Centre fixed-width text above and below a bar at `y`."""
    width = 0.6 * size * max(len(above), len(below))
    return [
        text(left + (width - 0.6 * size * len(part)) / 2, y + offset * size, part, "mono", size)
        for part, offset in ((above, -0.4), (below, 0.9))
    ] + [rule(left, y, left + width, y)]


def test_fractions_stay_in_their_line():
    page = [text(200, 300, "y = 2"), *fraction(223, 297.5, "a+b", "2c"), text(245, 300, "+")]
    page += [*fraction(254, 297.5, "1", "n"), text(500, 300, "(1)")]
    assert blocks([*paragraph(72, 200), *page])[1:] == ["y = 2 (a+b)/(2c) + 1/n (1)"]


def test_an_underlined_word_is_no_fraction():
    page = [text(72, 300, "See"), text(90, 300, "map", "mono"), rule(90, 301.5, 108, 301.5)]
    assert markdown([*page, text(72, 311, "and"), text(90, 311, "key", "mono")]) == "See map and key"


def test_an_operator_takes_its_limits_and_a_root_its_brackets():
    def word(text, left, right, baseline=100, size=10):
        return Word(text, left, right, baseline, size, style_of("CMMI10"), False)

    parts = [word("∑", 0, 14), word("i=1", 1, 13, 111, 7), word("n", 5, 9, 88, 7)]
    parts += [word("√", 17, 25), word("a+b", 25, 45), word("c", 45, 50)]
    flat, rules = flatten_formulas(parts, [Box(25, 91, 45, 91), Box(0, 200, 100, 200)])
    assert [line.text for line in build_lines(flat)] == ["∑_{i=1}^n √(a+b)c"]
    assert rules == [Box(0, 200, 100, 200)]


def test_tex_s_unnamed_glyphs_get_their_characters(monkeypatch):
    monkeypatch.setitem(FONTS, "italic", "CMSY10")
    names = (
        "/Encoding << /BaseEncoding /WinAnsiEncoding /Differences [104 /angbracketleft /angbracketright] >>"
    )
    assert markdown([text(72, 300, "hxi", "italic")], font_entries=names) == "⟨x⟩"


def test_a_formula_s_number_on_its_own_line_opens_no_paragraph():
    page = [text(265, 288, "(3)"), *paragraph(72, 300)]
    assert blocks(page) == ["(3)", PROSE]


MORE_CELLS = [["Rye", "12", "4.4"], ["Maize", "60", "9.0"], ["Rice", "7", "3.8"]]


@pytest.mark.parametrize("header", [CELLS[:1], []], ids=["header again", "no header"])
def test_a_table_goes_on_to_the_next_page(header):
    first = [*paragraph(72, 200), *cells(500), text(72, 620, "1 In hectares.", size=7)]
    second = [
        text(72, 200, "Table 1: continued"),
        *cells(220, header + MORE_CELLS),
        *paragraph(72, 400, OTHER),
    ]
    whole = TABLE + "".join(f"\n| {' | '.join(row)} |" for row in MORE_CELLS)
    assert blocks(first, second) == [PROSE, whole, "1 In hectares.", OTHER]


@pytest.mark.parametrize(
    "second",
    [
        [text(72, 200, "Table 2: Other crops"), *cells(220, CELLS[:1] + MORE_CELLS)],
        cells(220, [["Fruit", "Trees", "Price"], *MORE_CELLS]),
    ],
    ids=["its own caption", "its own header"],
)
def test_another_table_on_the_next_page_stays_apart(second):
    assert markdown([*paragraph(72, 200), *cells(500)], second).count("| --- | --- | --- |") == 2


def test_a_table_s_header_at_the_top_of_each_page_is_no_running_head():
    grid = [rule(70, y, 370, y) for y in range(90, 163, 18)] + [
        rule(x, 90, x, 162) for x in (70, 170, 270, 370)
    ]
    pages = [[*cells(90, rows), *grid] for rows in (CELLS, CELLS[:1] + MORE_CELLS)]
    assert markdown(*pages).startswith(TABLE + "\n| Rye |")


def test_rows_shaded_through_a_clip_make_a_table():
    rows = [[f"The {name} of the northern valley", f"grown near {name} harbour town"] for name in "abcde"]
    page = [f"q 70 {774 - y} 400 18 re W n .9 g 0 0 612 792 re f Q" for y in range(300, 373, 36)]
    page += [
        text(x, 312 + 18 * at, cell)
        for at, row in enumerate(rows)
        for x, cell in zip((75, 280), row, strict=True)
    ]
    assert markdown(page).startswith(f"| {rows[0][0]} | {rows[0][1]} |")


def test_a_gap_in_a_listing_is_no_gutter():
    code = [
        f"{name:<22}# sown in the early spring"
        for name in ("winter_wheat()", "spring_barley()", "rolled_oats()")
    ]
    assert blocks([*paragraph(72, 200, width=90), *lines(72, 290, code, "mono")])[1] == "\n".join(
        ["```", *code, "```"]
    )


def test_a_bullet_before_fixed_width_text_opens_an_item():
    page = [*paragraph(72, 200), text(80, 290, "•"), text(88, 290, "sow --crop wheat", "mono")]
    assert blocks(page)[1] == "- sow --crop wheat"


def test_an_address_in_fixed_width_text_stays_in_its_item():
    rows = ["get https://example.org/rivers/", "north/maps/of/the/wide/valleys/", "old.png"]
    page = [*paragraph(72, 200), text(80, 290, "•"), *lines(88, 290, rows, "mono")]
    assert blocks(page)[1] == "- " + "".join(rows)


def test_a_bullet_with_a_control_code_opens_an_item():
    page = [*paragraph(72, 200), text(80, 290, "ˆ Wheat")]
    names = "/Encoding << /BaseEncoding /WinAnsiEncoding /Differences [136 /unnamed] >>"
    assert markdown(page, font_entries=names).endswith("\n\n- Wheat")


def test_section_numbers_set_the_levels_and_a_cover_has_a_short_title():
    cover = [
        text(72, 200, "Rivers", "bold", 28),
        text(72, 260, "The Society of the Northern Valley", "bold", 16),
    ]
    page = []
    titles = [("1 Rivers", 20), ("1.1 North", 15), ("1.1.1 Hills", 12), ("1.2 South", 14), ("Sources", 20)]
    for at, (title, size) in enumerate(titles):
        page += [text(72, 160 + 100 * at, title, "bold", size), *paragraph(72, 182 + 100 * at)]
    headings = [block for block in blocks(cover, page) if block.startswith("#")]
    assert headings == [
        "# Rivers",
        "## 1 Rivers",
        "### 1.1 North",
        "#### 1.1.1 Hills",
        "### 1.2 South",
        "## Sources",
    ]


def test_a_long_entry_in_a_table_of_contents_is_no_heading():
    entry = "2 The rivers of the north and the south . . 8"
    assert blocks([*paragraph(72, 200), text(72, 300, entry, "bold"), *paragraph(72, 330)])[1] == entry


@pytest.mark.parametrize(
    "hidden",
    [
        text(72, 400, "Hidden words", before="3 Tr"),
        text(72, 400, "Hidden words", before="1 g"),
        text(72, 400, "Hidden words", size=0.5),
        text(700, 400, "Hidden words"),
        text(72, 400, "Hidden words", before="0 0 10 10 re W n"),
        text(0, 692, "Hidden words", size=50, before=".7 .7 -.7 .7 200 200 cm"),
    ],
    ids=["not drawn", "white", "tiny", "off the page", "clipped", "watermark"],
)
def test_invisible_text_is_left_out(hidden):
    assert blocks([*paragraph(72, 200), hidden]) == [PROSE]


def test_white_text_on_a_dark_box_stays():
    assert markdown(["60 380 200 30 re f", text(72, 400, "Seen words", before="1 g")]) == "Seen words"


def test_a_scan_s_own_text_layer_is_its_text():
    assert markdown([WHOLE_PAGE_IMAGE, "3 Tr", *paragraph(72, 200)]) == PROSE


@pytest.mark.parametrize("turn", ["0 1 -1 0 792 0", "0 -1 1 0 -200 792", "-1 0 0 -1 612 792"])
def test_turned_pages(turn):
    assert markdown([f"{turn} cm", *paragraph(72, 200)]) == PROSE


def test_a_drop_cap_an_accent_and_a_shadow():
    page = [text(72, 224, "W", size=36), *lines(107, 200, ["hen the river rises in the northern hills, the"])]
    page += [
        "BT /body 10 Tf 107 580 Td [(caf) -55 (´) 388 (e by the bridge is closed for the winter.)] TJ ET"
    ]
    page += [text(72, 400, "Twice"), text(72.4, 400, "Twice")]
    assert blocks(page) == [
        "When the river rises in the northern hills, the café by the bridge is closed for the winter.",
        "Twice",
    ]


@pytest.mark.parametrize(
    ("rows", "joined"),
    [
        (["the har-", "bour"], "the harbour"),
        (["a well-", "known town"], "a well-known town"),
        (["pre-", "and post-war"], "pre- and post-war"),
        (["Anglo-", "Saxon"], "Anglo-Saxon"),
        (["pages 10-", "12"], "pages 10-12"),
        (["use --dry-", "run"], "use --dry-run"),
        (["Ein\u00ad", "gang"], "Eingang"),
        (["https://example.org/river-", "maps"], "https://example.org/river-maps"),
        (["at https:", "//www.example.", "org/maps"], "at https://www.example.org/maps"),
        (["at www.example.org.", "The maps"], "at www.example.org. The maps"),
        (["ភាសា", "ខ្មែរ"], "ភាសាខ្មែរ"),
        (["这是中", "文"], "这是中文"),
    ],
)
def test_hyphens(rows, joined):
    assert join_lines(rows, Spelling(["It is well-known."])) == joined


def test_right_to_left_words_are_put_in_reading_order():
    on_page = ["עולם", "New", "York", "שלום"]
    words = [Word(word, 30 * at, 30 * at + 26, 100, 10, style_of("Arial")) for at, word in enumerate(on_page)]
    assert [line.text for line in build_lines(words)] == ["שלום New York עולם"]


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 25)), unique=True, max_size=120), st.booleans())
def test_no_word_is_lost_or_doubled(places, ruled):
    names = [f"w{'abcdefghijkl'[column]}{chr(97 + row)}" for column, row in places]
    words = [
        Word(name, 45 * column, 45 * column + (42 if row % 3 else 20), 200 + 13 * row, 10, style_of("Arial"))
        for name, (column, row) in zip(names, places, strict=True)
    ]
    page = UprightPage(0, Box(0, 0, 612, 792), build_lines(words))
    if ruled:
        page.horizontals = [Box(0, y, 540, y) for y in range(190, 540, 39)]
        page.verticals = [Box(x, 190, x, 502) for x in (0, 134, 269, 540)]
    assert sorted(word for word in to_markdown([page]).split() if word.isalpha()) == sorted(names)


def test_the_scores_on_published_files(data, tmp_path):
    pytest.importorskip("rapidfuzz")
    with (predictions := tmp_path / "predictions.jsonl").open("w") as file:
        for path in (data / "pdf" / "pdfs").glob("*.pdf"):
            found = read_pdf(path.read_bytes(), Settings(), lambda: None)
            print(json.dumps({"id": path.name, "text": found.text}), file=file)
    command = [sys.executable, data / "pdf" / "score.py", data / "pdf", predictions]
    scores = json.loads(subprocess.check_output(command))
    assert scores["article"]["overall"] >= 0.93
    assert scores["shuffled"]["order"] >= 0.99
    assert scores["table"]["tables"] >= 0.96


JAPANESE = ["川は北の山から流れ出て、広い谷を南へ下る。" * 6, "谷では昔から、小麦と大麦が作られてきた。" * 6]
# Lines of 25 characters, with each paragraph's first indented by one.
JAPANESE_LINES = [f" {each}"[at : at + 25] for each in JAPANESE for at in range(0, len(each) + 1, 25)]


@pytest.mark.parametrize(
    "place",
    [
        lambda line, at: (500 - 17 * line, 100 + 10 * at),
        lambda line, at: (100 + 12 * at, 100 + 12 * line),
    ],
    ids=["in columns", "in rows, on a square grid"],
)
def test_japanese_is_read_in_the_direction_in_which_it_is_set(place):
    # Latin glyphs stand in for the characters. The map between them takes the place of the file's image.
    codes = {char: 65 + number for number, char in enumerate(sorted(set("".join(JAPANESE))))}
    pairs = " ".join(f"<{code:02x}> <{ord(char):04x}>" for char, code in codes.items())
    to_unicode = f"{len(codes)} beginbfchar {pairs} endbfchar".encode()
    font = f"/ToUnicode 3 0 R /FirstChar 65 /LastChar {64 + len(codes)} /Widths [{'1000 ' * len(codes)}]"
    page = [
        text(*place(line, at), chr(codes[char]))
        for line, chars in enumerate(JAPANESE_LINES)
        for at, char in enumerate(chars)
        if char != " "
    ]
    assert markdown(page, image=(1, 1, to_unicode), font_entries=font).split("\n\n") == JAPANESE


def test_a_vertical_fonts_runs_become_lines():
    style = style_of("Mincho")
    columns = [Word(line, 500 - 17 * at, 510 - 17 * at, 100, 10, style) for at, line in enumerate(JAPANESE)]
    number = Word("7", 300, 305, 750, 10, style)
    level, *_, downward = with_columns_turned([[*reversed(columns), number], [], [], []])
    assert level == [number]
    assert [line.text for line in build_lines(downward)] == JAPANESE
