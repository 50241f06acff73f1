"""The compiled scan, and the compiled walks over fields, against plain versions."""

import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardrun.stages.privacy._fields import collect_values, keys_within
from shardrun.stages.privacy._scan import Markers, fold, scan

LOOK_ALIKES = {
    **dict.fromkeys("\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2002, 0x200B))), " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58\ufe63", "-"),
    **dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff", "\u00ad"),
    **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F) if chr(code) != "，"},
    "\ufe6b": "@",
}
AT_SIGN = r"@|%40|%2540|&#0?64;|&#x40;|\\u0040|\[at]|\(at\)|\{at}"
PIECES = (
    *"@.-/() :,\n17aF２٣ー・\u00a0\u200b\u00ad。，é\ud800🙂𝟙",
    *("%40", "&#64;", "[At]", "(at)", "{at}", "2001:", "3fff::", "GB82", "iban", "1234567", "a" * 60),
    *("%2540", "&#064;", "&#X40;", "\\u0040", "://", "DE 74", "de 74", "\t", "b" * 250),
)
texts = st.lists(st.sampled_from(PIECES), max_size=24).map("".join) | st.text()


def plain_fold(text):
    text = "".join(
        str(unicodedata.decimal(char))
        if char.isdecimal() and char <= "\uffff"
        else LOOK_ALIKES.get(char, char)
        for char in text
    )
    return re.sub("(?<=[0-9])[ーｰ・·\u00ad](?=[0-9])", "-", text)


def plain_scan(text):
    def every(pattern):
        return re.finditer(pattern, text, re.ASCII | re.IGNORECASE)

    for sign in every(rf"(?<!\n)(?=({AT_SIGN})[^@\n.。%([{{]{{1,65}}[.。%([{{])"):
        yield ("at", *sign.span(1))
    for sign in every("@(?=[\\s\\S])"):
        if login := re.search(r"://(?:(?!://)[^\0- ]){0,253}\Z", text[: sign.start()]):
            yield ("login", login.start(), sign.start())
    for opening in every(r"(?<!\d)(?=([23][\da-f]{3})::?[\da-f])"):
        yield ("ipv6", *opening.span(1))
    for opening in every(
        r"(?:(?<![a-z\d])|(?<=iban))"
        r"(?=(((?:[a-z]{2}|(?-i:[A-Z]{2} ))\d\d)(?:[\t\n\r .-]{0,3}[a-z\d]){11,30}))"
    ):
        if sum(map(str.isdigit, opening[1])) >= 7:
            yield ("iban", *opening.span(2))
    for run in every(r"\d+(?:[ ./()-]{1,3}\d+)*"):
        if sum(map(str.isdigit, run[0])) >= 7 or len(re.findall(r"\.\d", run[0])) >= 3:
            yield ("digits", *run.span())


@settings(max_examples=500)
@given(texts)
def test_fold(text):
    assert fold(text) == plain_fold(text)


@settings(max_examples=1000)
@given(texts)
def test_scan(text):
    assert sorted(scan(text)) == sorted(plain_scan(text))


MARKERS = ("abc", "ABCd", "bca", "c-_", "cabcab", "cabd")


@settings(max_examples=500)
@given(st.sampled_from([0, 1, 1019, 1020]), st.text("abcdABm-_šб🙂", max_size=24))
def test_markers(padding, text):
    text = " " * padding + text
    found = Markers(MARKERS).find(text)
    starts = range(padding, len(text))
    expected = [(name, at) for at in starts for name in MARKERS if text[at:].lower().startswith(name.lower())]
    assert sorted(found) == sorted(expected)
    assert [at for _, at in found] == [at for _, at in expected]


def test_more_clues_than_are_held_at_once():
    text = "a@b.c 1234567, " * 3000
    assert sorted(scan(text)) == sorted(plain_scan(text))


KEYS = st.sampled_from(["a", "b", "URL"])
records = st.dictionaries(
    KEYS,
    st.recursive(
        st.sampled_from([None, True, 7, 10**6, 2.5e9, "x", "x/y", b"x/y"]),
        lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(KEYS, inner),
    ),
)


def every_value(value, path=()):
    yield path, value
    if isinstance(value, dict | list | tuple):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from every_value(inner, (*path, key))


@given(records, st.booleans(), st.frozensets(st.sampled_from(["a", "a.b", "URL"])))
def test_the_walks_over_fields(record, everything, named):
    expected = []
    for path, value in every_value(record):
        names = [".".join(key for key in path[:end] if isinstance(key, str)) for end in range(len(path) + 1)]
        if value in (10**6, 2.5e9, "x", "x/y", b"x/y") and (everything or named & set(names)):
            expected.append((path, value, path[-1] == "URL" and value == "x/y" and names[-1] not in named))
    collect_values(found := [], (), record.items(), everything, named)
    assert found == expected
    keys = {key for path, _ in every_value(record) for key in path if isinstance(key, str)}
    assert keys_within([record]) == keys


def test_a_field_that_contains_itself_is_refused():
    record = {}
    record["a"] = record
    with pytest.raises(RecursionError):
        collect_values([], (), record.items(), True, frozenset())
