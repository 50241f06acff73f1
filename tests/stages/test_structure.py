"""What the analysis takes each line for, and what the `web` and `chinese` recipes make of that."""

import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain_text as plain
from shardrun import stages
from shardrun.stages.cleaning import line_patterns
from shardrun.stages.text.analysis import Endings, Kind, Structure
from shardrun.stages.text.vocabulary import Vocabulary
from support import docs

PARAGRAPHS = [
    "The harbour board met on a wet Tuesday to decide whether the old swing bridge should be repaired.",
    "Engineers had spent the summer measuring the rust on its girders, and their findings filled binders.",
    "Most of the residents who spoke wanted to keep it, although shopkeepers feared more closures.",
    "A retired pilot explained how the tides had shifted since the channel was dredged.",
    "After a short break the treasurer presented two budgets, one of which relied on a grant.",
    "Volunteers have begun to catalogue the drawings that were found behind the boiler.",
]
CHINESE = (
    "港务委员会在一个下雨的星期二开会，讨论那座老桥应该修还是拆。工程师们用了整个夏天测量钢梁上的锈迹。"
    "发言的居民大多想把桥留下来，但是几位店主担心再封一年路会赶走顾客。"
    "一位退休的领航员解释了航道疏浚以后潮水的变化。"
    "休息之后，财务主管提出了两份预算，其中一份要靠尚未批准的拨款。志愿者已经开始整理在锅炉后面找到的图纸。"
)
BLOCK = (
    "```python\ndef f(x):  \n\n\n\n    return {x: 'cafe\u0301'}\n}\n# we use cookies on this site\nHome\n```"
)


def page(middle):
    return "\n\n".join([*PARAGRAPHS[:3], middle, *PARAGRAPHS[3:]])


def cleaned(text, recipe="web", **changes):
    """The text that a built-in recipe keeps, or the name of the rule that drops it."""
    doc = next(docs(text))
    for table in tomllib.loads(
        Path(stages.__file__).with_name("recipes").joinpath(f"{recipe}.toml").read_text()
    )["stage"]:
        use = table.pop("use")
        if use == "extract_html":
            continue
        step = getattr(stages, use)(**table | changes.get(use, {})).ready()
        finding = step.measure(doc)
        if failed := step.first_failure(finding):
            return failed.rule.name
        doc = step.apply(doc, finding)
    return doc.text


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("# Title\n\nIt is a sentence of some length.\nPosted today", "HEADING EMPTY PROSE FRAGMENT"),
        ("Home\nA title\nIt is a sentence of some length.", "FRAGMENT TITLE PROSE"),
        ("- Tar\n2. Rope\n• It is a sentence of some length.", "ITEM ITEM PROSE_ITEM"),
        ("For the tart you will need these:\nFlour\nButter", "PROSE ITEM ITEM"),
        ("200 g of flour\n½ cup of sugar", "ITEM ITEM"),
        ("| a | b |\n|---|---|\n\nx\t1\ny\t2\n\nOne | Two", "TABLE TABLE EMPTY TABLE TABLE EMPTY FRAGMENT"),
        ("````\n```\n\n````\nAfter", "FENCED FENCED FENCED FENCED FRAGMENT"),
        ("- ```sh\n  ls\n  ```\n> ~~~\n> ls\n> ~~~", "FENCED " * 6),
        ("```\nNever closed", "FENCED FENCED"),
        ("$$\nx\n$$\n$$\nCheap", "FENCED FENCED FENCED FRAGMENT FRAGMENT"),
        ("if (a) {\nBreak\n}\n$ ls -l\n$$x^2$$\n>>> f()", "CODE " * 6),
        ("Call `f(x_1, {a: b}, y_2)` with $\\frac{a_1}{b_2}$ as its only argument.", "PROSE"),
        ("It opens on one line\nand ends on the next.", "PROSE PROSE"),
        ("这是一个完整的句子。\n首页", "PROSE FRAGMENT"),
    ],
)
def test_kinds_of_lines(text, kinds):
    assert [Kind(kind).name for kind in Structure.of(text)] == kinds.split()


def test_prose_is_unwrapped_and_has_no_markup():
    text = "# T\n\n- **Call** `f(x)` for $5 or $6, as\nit says.\n\n```c\nx;\n```\nSo $a^2$ is the whole area."
    assert Structure.of(text).prose_text == "Call fx for $5 or $6, as it says.\n\nSo a2 is the whole area."


def test_preformatted_prose_counts_as_prose():
    text = "\n".join(["```", *PARAGRAPHS, *map(str.upper, PARAGRAPHS), "```"])
    assert Structure.of(text).prose_text.startswith(PARAGRAPHS[0])
    assert not Structure.of(text.replace("```", "```text", 1)).prose_text


@pytest.mark.parametrize("unit", ["~~~\nx\n", "\\[\n", "`", "$ ", "> ", "- ", "a\n", "Home\n", "{a ", "x "])
def test_huge_runs(unit):
    """In quadratic time, these would never end."""
    step = stages.c4_quality(structure=True).ready()
    assert step.measure(next(docs(page(unit * 100_000)))).values["sentences"] >= 3


@pytest.mark.parametrize(
    "middle",
    [
        BLOCK,
        "$$\n\\frac{a}{b}\n=\nc\n$$",
        "```\nCc: Jo Doe <jo@example.com>\nip: 198.51.100.32\n```",
        "## FAQ\n\n### Share",
        "Results",
        "You will need:\n- Hemp rope\n- Tar\n- Home\n- Search\n- Help",
        "\n".join(f"- {n} eggs" for n in range(25)),
        "| a | b |\n| --- | --- |\n" + "\n".join(["| 1 | 2 |"] * 20),
        "int main() {\n    return 0;\n}",
        "The club rewrote its booking page in JavaScript last winter.",
        "If JavaScript is disabled, the form falls back to a plain page.",
        "This tart uses cookies for its base, crushed with butter.",
        "The regulator fined the firm because its privacy policy was misleading.",
        "The set {1, 2, 3} has eight subsets, and printers call filler lorem ipsum.",
    ],
)
def test_web_keeps_good_text_whole(middle):
    assert cleaned(page(middle)) == page(middle)


@pytest.mark.parametrize(
    "middle",
    [
        "We use cookies to improve your experience on our website.",
        "Please enable JavaScript to view the comments.",
        "© 2021 Harbour News. All rights reserved.",
        "Share on Facebook\nTweet\nPin it",
        "Advertisement",
        "Home | About | Contact us",
        "Home\nBoats\nAbout us\nTides\nLog in",
    ],
)
def test_web_removes_boilerplate(middle):
    assert cleaned(page(middle)) == "\n\n".join(PARAGRAPHS)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (page("Home\nAbout\nLog in\n" + "\n".join(f"Dock {n}" for n in range(40))), "mostly_menus"),
        (page("Home\nAbout\nLog in\n" + "\n".join(f"Dock {n}" for n in range(6))), "mostly_menus"),
        (page("\n".join(f"Berth {n}" for n in range(40))), "short_line_ratio"),
        (page("\n".join(f"- The berth with number {n}" for n in range(90))), "little_prose"),
        (page("Welcome to the best marina in {{ city }}, dear reader."), "curly_bracket"),
        (page("Lorem ipsum dolor sit amet, consectetur adipiscing elit."), "lorem_ipsum"),
        ("\n".join(PARAGRAPHS * 3), "dup_line_frac"),
        ("\n".join(f"- The berth with number {n}" for n in range(90)), "gopher_short_doc"),
    ],
)
def test_web_drops_junk(text, rule):
    assert cleaned(text) == rule


def test_web_keeps_a_paragraph_that_was_cut_short():
    text = " ".join(PARAGRAPHS)[:-10]
    assert cleaned(text) == text


def test_the_line_rules_can_still_be_set_and_spare_structure():
    notice = page("Please enable JavaScript to view the comments.")
    assert cleaned(notice, c4_quality={"off": "javascript"}) == notice
    strict = {"min_words_per_line": 3, "require_terminal_punct": True, "cut_citations": True}
    text = page("Not kept\nA title\n- a[0]")
    assert cleaned(text.replace("dredged.", "dredged.[1]"), c4_quality=strict) == page("A title\n- a[0]")


@settings(max_examples=200)
@given(plain.pages.filter(lambda text: "~~" not in text), plain.pages, st.booleans())
def test_no_edit_touches_a_code_block(before, after, keep_layout):
    text = f"{before}\n{BLOCK}\n{after}"
    for step in (
        stages.normalize_unicode(structure=True, repair_controls=True),
        stages.c4_quality(structure=True, keep_layout=keep_layout, cut_citations=True),
        stages.line_filter(structure=True),
    ):
        finding = step.ready().measure(next(docs(text)))
        edited = text if finding.text is None else finding.text
        assert BLOCK in edited
        assert sum(chars for _, chars in (finding.edits or {}).values()) == len(text) - len(edited)


@pytest.mark.parametrize(
    ("text", "repaired"),
    [
        ("We\x92ll close in 2031\x9633, \x93soon\x94\x85", "We’ll close in 2031–33, “soon”…"),
        ("ends here\fand\vbegins\x85with\x1fthis", "ends here\nand\nbegins\nwith this"),
        ("donâ\x80\x99t, cafÃ©", "don’t, café"),
        ("don\x19t 3\x135 7\x008", "don’t 3–5 7 8"),
        ("\x1b[31mred\x1b[0m w\x00ord\x81", "red word"),
        ("café\x92s Å²", "café’s Å²"),
    ],
)
def test_control_characters_are_repaired(text, repaired):
    assert next(stages.normalize_unicode(repair_controls=True)(docs(text))).text == repaired


@pytest.mark.parametrize("patterns", [line_patterns._MENU_ITEMS, ("a(?:b|c(?:d|e)?)?[fg]?|h+", r"\d i?")])
@given(data=st.data())
def test_a_vocabulary_holds_what_its_patterns_match(patterns, data):
    whole = re.compile("|".join(patterns))
    string = data.draw(st.from_regex(whole, fullmatch=True))
    vocabulary = Vocabulary(*patterns)
    for variant in string, string[1:], string[:-1], string + "s":
        assert (variant in vocabulary) == bool(whole.fullmatch(variant))


@pytest.mark.parametrize("vocabulary", [line_patterns.BUTTONS, line_patterns.MENU_ITEMS])
@given(data=st.data())
def test_the_test_of_endings_lets_every_usual_label_through(vocabulary, data):
    usual = st.sampled_from(sorted(vocabulary.spelt_out)) | st.from_regex(vocabulary.endless, fullmatch=True)
    case, arrows = st.sampled_from([str.lower, str.upper, str.title]), st.text(" :*>|›：", max_size=3)
    structure = Structure.of(data.draw(case)(data.draw(usual)) + data.draw(arrows))
    if (label := structure.label(0)) and label in vocabulary:
        assert structure.labels(Endings(line_patterns.LABEL_ENDINGS)) == {0: label}


def test_labels_with_other_endings_are_left_out():
    names = [f"Chapter {number}" for number in range(100)]
    assert len(Structure.of("\n".join(names)).labels(Endings(["next page"]))) < 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CHINESE, CHINESE),
        (f"简介\n{CHINESE}\n- 盐\n{BLOCK}", f"简介\n{CHINESE}\n- 盐\n{BLOCK}"),
        (f"首页\n登录\n注册\n{CHINESE}\n分享到：", CHINESE),
        (CHINESE + "警方查封了一家赌场和两处娱乐场所。", CHINESE + "警方查封了一家赌场和两处娱乐场所。"),
        (CHINESE.replace("工程师", "重庆时时彩工程师"), "spam_terms"),
        (CHINESE.replace("。", "。,", 4), "spliced_text"),
        (CHINESE + " - 港口" * 25, "run_in_listing"),
        (re.sub("[的了是在个把但其以之]", "", CHINESE), "few_function_words"),
    ],
)
def test_chinese(text, expected):
    pytest.importorskip("rjieba")
    assert cleaned(text, "chinese") == expected
