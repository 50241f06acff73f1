import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun.stages import fix_encoding, line_filter
from shardrun.stages.cleaning import line_patterns
from shardrun.stages.cleaning.fix_encoding import _REACH, _SUSPECTS
from support import docs, verdict

PROSE = "The river rose in the night."


def measured(stage, text):
    return stage.ready().measure(next(docs(text)))


REMOVED = {
    "short_lines": ["ab", " × ", "12", "回复"],
    "navigation_lines": [
        "Home | About | Login",
        "首页 | 关于我们",
        "| HOME | Recipes | Contact Us |",
        "Terms of Use • Privacy Policy • Feedback",
        "Log in / Sign up",
        "Home > Garden > How to prune roses",
        "当前位置：首页 > 新闻 > 正文",
        "Impressum | Datenschutz | Presse",
    ],
    "notice_lines": [
        "We use cookies to improve your experience.",
        "This website uses cookies.",
        "Welcome! By continuing to use our site, you agree to our cookie policy.",
        "Accept all cookies",
        "Privacy Policy",
        "本网站使用Cookie来改善您的体验。",
        "Wir verwenden Cookies, um unsere Webseite zu verbessern.",
    ],
    "symbol_lines": ["==========", "* * *", "★★★★★", "!@#$%^&*()", "$$$$$ WIN $$$$$", "ab★★★★"],
}


@pytest.mark.parametrize(("edit", "line"), [(edit, line) for edit in REMOVED for line in REMOVED[edit]])
def test_boilerplate_is_removed_unless_its_edit_is_off(edit, line):
    text = f"{PROSE}\n\n{line}\n{PROSE}"
    finding = measured(line_filter(), text)
    assert finding.text == f"{PROSE}\n\n{PROSE}"
    assert finding.edits == {edit: (1, len(line) + 1)}
    assert edit not in (measured(line_filter(off=edit), text).edits or {})


@pytest.mark.parametrize(
    "block",
    [
        "\n \n",
        "abc",
        "ab★★★",
        "About half of the town left in 1920.",
        "About the author",
        "Home prices rose | analysts say",
        "关于我们的研究，还有很多问题没有解决。",
        "Bake the cookies for ten minutes.",
        "We use cookies from the bakery for the crust.",
        "Sites use cookies to track visitors, and the privacy policy rarely says how.",
        'Every banner says "We use cookies to improve your experience" and nobody reads it.',
        "“好。”\n“……”\n啊？！",
        '"No!"',
        "हिंदी में",
        "Signed by the chair of the committee " + "_" * 80,
        "C++",
        "if (a) {\n  i++;\n}\n});\n[\n]",
        "/******\n * Sum.\n *\n ******/\n// ...",
        "f(x)\n  y\n#\n# and so on",
        "x = [(1, 2), (3, 4)]\n{'a': 1}\n''')",
        "```\nx\n-----\nHome | About\n```",
        "````md\n```\nab\n```\n````",
        "- ```\nab\n  ```",
        "$$\nx\n$$",
        "\\[\nab\n\\]",
        "(a+b)^2 = a^2+2*a*b+b^2\n\\frac{1}{2}\n∑(x−μ)²",
        "y\n=\n2\nx",
        "| a | b |\n|---|:-:|\n| 1 | - |\n|   |   |",
        "+---+---+\n| 1 | 2 |\n+---+---+",
        "a\t-\t-\t-",
        "Name | Age | City",
        "Home | Login | Search\n120 | 35 | 80",
        "12.5\n7\n(3)",
        "Index ............................ 12",
        "│   ├── a",
    ],
)
def test_content_stays(block):
    assert measured(line_filter(), f"{PROSE}\n{block}\n{PROSE}").text is None


def test_junk_beside_code_or_after_a_fence_still_goes():
    assert measured(line_filter(), f"x = 1\n=====\n{PROSE}").text == f"x = 1\n{PROSE}"
    assert measured(line_filter(), "```py\nx\n```\nab").text == "```py\nx\n```"
    assert measured(line_filter(), f"$$\n{PROSE}\nab").text == f"$$\n{PROSE}"


def test_a_document_of_nothing_but_boilerplate_is_dropped():
    assert verdict(line_filter(), "ab\n\n=====") == "only_boilerplate"
    assert measured(line_filter(), "ab\ncd").edits == {"short_lines": (2, 5)}


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "cp1251", "cp437", "mac-roman"])
def test_mojibake_is_repaired_line_by_line(encoding):
    line = "It’s a café in São Paulo: 中文"
    garbled = line.encode().decode(encoding)
    finding = measured(fix_encoding(), f"已经正确。\n{garbled}")
    assert finding.text == f"已经正确。\n{line}"
    assert finding.edits == {"mojibake": (1, len(garbled) - len(line))}


def test_fix_encoding_changes_nothing_else():
    text = "他说：“你好，ＡＢＣ１２３！”\r\n‘naïve’ ﬁsh &amp; e\u0301 \x1b[0m IRMÃ Привет"
    assert measured(fix_encoding(), text).text is None
    assert measured(fix_encoding(off="mojibake"), "cafÃ©").text is None


@pytest.mark.parametrize("text", ["The area is 25 Å² per molecule.", "Ele disse “IRMÃ” e saiu.", "A MAÇÃ…"])
def test_fix_encoding_leaves_correct_text_that_could_be_mojibake(text):
    assert measured(fix_encoding(), text).text is None


@pytest.mark.parametrize("text", ["2.5 Å±0.1", "a Ø½ inch pipe", "Ø±0,5 mm", "in Å²K", "3×½ cups"])
def test_fix_encoding_leaves_units_and_fractions(text):
    assert measured(fix_encoding(), text).text is None


@pytest.mark.parametrize("text", ["życie", "egyszerű", "už", "Žena", "مرحبا", "שלום"])
def test_fix_encoding_repairs_words_that_are_garbled_into_the_same_signs(text):
    garbled = text.encode().decode("latin-1")
    assert measured(fix_encoding(), garbled).text == text


def test_fix_encoding_repairs_the_same_pairs_in_a_garbled_line():
    assert measured(fix_encoding(), "O AVÃ” tomou cafÃ©").text == "O AVÔ tomou café"


@pytest.mark.parametrize(
    "text", ["Погода сегодня хорошая", "Καλημέρα σας", "今天天气很好", "שלום עולם", "“café”"]
)
def test_fix_encoding_misses_nothing_that_ftfy_repairs(text):
    ftfy = pytest.importorskip("ftfy")
    for encoding in ftfy.chardata.CHARMAP_ENCODINGS:
        garbled = text.encode().decode(encoding)
        assert next(fix_encoding(docs(garbled))).text == ftfy.fix_encoding(garbled), encoding


@given(data=st.data())
def test_what_ftfy_finds_unlikely_lies_near_a_suspect_character(data):
    badness = pytest.importorskip("ftfy.badness")
    sequence = data.draw(st.from_regex(badness.BADNESS_RE, fullmatch=True))
    for line in sequence + " and so on", f"Before it: {sequence}":
        assert badness.is_bad(_SUSPECTS.surroundings(line, _REACH)) == badness.is_bad(line)


@given(st.from_regex(line_patterns._CODE))
def test_every_form_of_code_has_one_of_its_signs(line):
    assert line_patterns.is_code(line)
