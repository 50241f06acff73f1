"""The compiled passes behind the simple rule stages, against plain Python."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun import Doc
from shardrun.stages import STOPWORDS, document_filter, gopher_rules, line_filter
from shardrun.stages.cleaning.line_patterns import is_navigation, is_notice
from shardrun.stages.language.vote import rank_by_vote
from shardrun.stages.quality.c4_bad_words import _Matcher
from shardrun.stages.text.case import lowered
from shardrun.stages.text.char_kinds import in_word, kind_of, kinds_of
from shardrun.stages.text.translation import census

PIECES = [
    *(" ", " ", "\n", "\n\n", "\t", "\xa0", "\u2028", "\x1c", ".", "...", "…", "#", "- ", "(", '"', "_", "7"),
    *("the", "THE", "Of", "and", "für", "è", "İ", "ΤΗΣ", "και", "你好", "です", "ไทย", "😀", "\ud800", "\0"),
    *("Home", " | ", "Login", " - ", "丨", "=====", "We use COOKIES on this site", "隐私政策"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=40).map("".join)


def values(stage, text):
    return stage.ready().measure(Doc("", "", text)).values


@given(texts)
def test_kinds_and_their_census(text):
    assert kinds_of(text) == "".join(map(kind_of, text))
    assert census(kinds_of(text)) == Counter(kinds_of(text))


def test_a_census_is_only_of_ascii():
    with pytest.raises(ValueError):
        census("é")


@given(texts, st.sampled_from(["en", "el"]))
def test_gopher_counts_words_as_split_does(text, language):
    stage, words = gopher_rules(language=language), text.split()
    found, stop_words = values(stage, text), set(stage.profile.stop_words)
    assert found["words"] == len(words)
    assert found["stop_words"] == sum(word.lower().strip("\"'.,;:!?()[]{}") in stop_words for word in words)
    if words:
        assert found["mean_word_length"] == sum(map(len, words)) / len(words)
        with_a_letter = sum(any(map(str.isalpha, word)) for word in words)
        assert found["share_of_words_with_a_letter"] == with_a_letter / len(words)


@given(texts)
def test_the_vote_counts_runs_of_letters(text):
    words = re.findall(r"[^\W\d_]+", text.lower())
    hits = +Counter({code: sum(word in own for word in words) for code, own in STOPWORDS.items()})
    shares = {code: count / hits.total() for code, count in hits.items()}
    assert dict(rank_by_vote(text)) == (shares if hits.total() >= 2 else {})


@given(texts)
def test_document_filter_counts_words_without_their_symbols(text):
    kinds = kinds_of(text)
    unspaced = kinds.count("H") + kinds.count("K")
    words = len(re.sub("[HK]", " ", re.sub("[#.]", "", kinds)).split()) + unspaced / 2
    assert values(document_filter(), text)["sentence_marks_per_word"] in (
        None,
        kinds.count(".") / max(words, 1),
    )


@given(texts)
def test_line_filter_looks_at_every_line_that_it_could_remove(text):
    from shardrun.stages.cleaning.line_filter import _ODD_LINES

    found = _ODD_LINES.find(text, 3, 0.6)
    for index, line in enumerate(map(str.strip, text.split("\n"))):
        visible = [char for char in line if not char.isspace()]
        symbols = sum(not in_word(char) for char in visible)
        if line and (len(line) < 3 or symbols / len(visible) > 0.6 or index in found):
            assert found[index][:2] == (symbols, len(visible))
        assert not is_navigation(line) or found[index][2]
        assert not is_notice(line) or found[index][3]


def test_a_notice_in_capitals_goes():
    text = "The river rose in the night.\nПОЛИТИКА КОНФИДЕНЦИАЛЬНОСТИ\nIt fell by noon."
    assert next(line_filter([Doc("", "", text)])).text == "The river rose in the night.\nIt fell by noon."


@given(texts)
def test_lowered_is_lower(text):
    assert lowered(text) == text.lower()


@given(texts, st.lists(texts.map(lambda text: text[:8]).filter(str.split), min_size=1, max_size=4))
def test_the_search_for_bad_words_is_skipped_only_if_it_would_find_none(text, entries):
    pytest.importorskip("ahocorasick")
    quick, plain = _Matcher(entries, ()), _Matcher(entries, ())
    plain._without_cue = [""]  # which is in every text
    text += entries[0] + text
    assert quick.find(text, whole_words=True) == plain.find(text, whole_words=True)
