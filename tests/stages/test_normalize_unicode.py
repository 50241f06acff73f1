import re
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardrun.stages import normalize_text, normalize_unicode
from shardrun.stages.text.char_set import CharSet
from shardrun.stages.text.normal_forms import may_compose, normalized
from support import docs, verdict

TRICKY = [*"\r\n \tae\x00\x1c\x7f\x85\xa0\ufeff\u200d\u0301\u0323\u0f73\u2000\u212b\u1100\u1161’😀\ud800"]
texts = st.text() | st.lists(st.sampled_from([*TRICKY, "plain words"]), max_size=30).map("".join)


def plain_normalize(text):
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
    text = "".join(char for char in text if char in "\n\t" or unicodedata.category(char) != "Cc")
    text = re.sub(r"[ \t]+\n", "\n", unicodedata.normalize("NFC", text))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


@settings(max_examples=400)
@given(texts)
def test_it_matches_the_plain_version_and_is_idempotent(text):
    once = normalize_text(text)
    assert once == plain_normalize(text)
    assert normalize_text(once) == once


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffa\r\nb\rc", "a\nb\nc"),
        ("a \t\n \n\n\n  b", "a\n\n  b"),
        ("e\x00\u0301", "é"),
        ("x² ﬁ 👩\u200d💻", "x² ﬁ 👩\u200d💻"),
    ],
)
def test_examples(text, expected):
    assert normalize_text(text) == expected


def test_characters_that_skip_nfc_are_left_alone_by_it():
    text = "a".join(map(chr, [*range(0xA0, 0x300), *range(0x2002, 0x20D0)])).strip()
    assert normalize_text(text) == text == unicodedata.normalize("NFC", text)


def test_long_runs_of_marks_are_put_in_order():
    short = "a" + "\u0301\u0f73\u0323→" * 40 + "\u0301\u0323" * 200
    assert normalize_text(short) == plain_normalize(short)
    assert normalize_text("x" + "\u0301\u0323" * 100_000) == "x" + "\u0323" * 100_000 + "\u0301" * 100_000


def test_the_stage_drops_what_comes_out_empty_and_counts_its_edit():
    assert verdict(normalize_unicode(), " \x00\r\n") == "empty"
    assert [doc.text for doc in normalize_unicode(docs("a \r\n", "\ufeff", "b"))] == ["a", "b"]
    assert normalize_unicode().measure(next(docs("a \r\n"))).edits == {"normalized": (1, 3)}
    assert next(normalize_unicode(off="normalized")(docs("a \r\n"))).text == "a \r\n"


def test_every_character_that_nfc_may_touch_is_known():
    chars = list(map(chr, range(sys.maxunicode + 1)))
    pairs = [unicodedata.normalize("NFD", char) for char in chars if unicodedata.is_normalized("NFC", char)]
    joining = {later for pair in pairs for later in pair[1:]}
    assert all(map(may_compose, [*joining, *filter(unicodedata.combining, chars)]))


@given(
    st.lists(st.sampled_from(["a" * 15, "b", "é", "ÿ", "я", "ю", "𝒳", "😀", "\ud800"])).map("".join),
    st.integers(0, 20),
)
def test_a_set_of_characters_is_found_anywhere(text, number):
    chars, members = CharSet("bÿя😀".__contains__), [at for at, char in enumerate(text) if char in "ÿя😀"]
    assert chars.find(text, number) == next((at for at in members if at >= number), -1)
    near = [char for at, char in enumerate(text) if any(abs(at - member) <= number for member in members)]
    assert chars.surroundings(text, number) == "".join(near)


@given(st.lists(st.sampled_from([*TRICKY, "word " * 19, "ё" * 100])).map("".join))
def test_a_text_is_normalized_in_stretches_as_it_would_be_whole(text):
    assert normalized("NFC", text) == unicodedata.normalize("NFC", text)
