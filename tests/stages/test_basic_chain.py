import hashlib
import itertools
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun import Doc
from shardrun.stages import (
    GOPHER_RULES,
    build_filters,
    dup_ngram_char_frac,
    gopher_reasons,
    gopher_rules,
    length_filter,
    repetition_filter,
)
from support import cli, docs, kept_records, read_records, verdict


def words(count, length=5):
    """Distinct words of one length, two of them stop words."""
    letters = itertools.product("bcdfghjklm", repeat=length)
    return ["the", "with", *("".join(word) for word in itertools.islice(letters, count - 2))]


def story(number):
    return f"It was the day {number} and she went to the hill with " + " ".join(words(60))


def test_length_bounds_are_inclusive_and_in_code_points():
    stage = length_filter(3, 4)
    assert [verdict(stage, "😀" * size) for size in (2, 3, 4, 5)] == ["too_short", None, None, "too_long"]


def marked(count, mark):
    """100 words, of which the last `count` are changed by a format."""
    return " ".join(mark.format(word) if at >= 100 - count else word for at, word in enumerate(words(100)))


def lines(count, mark):
    """Ten lines among blank ones, of which `count` are changed by a format."""
    line = " ".join(words(20))
    return "\n \n".join([mark.format(line)] * count + [line] * (10 - count))


@pytest.mark.parametrize(
    ("rule", "at_the_limit", "past_it"),
    [
        ("words", " ".join(words(50)), " ".join(words(49))),
        ("words", "the " * 100_000, "the " * 100_001),
        ("mean_word_len", "the " * 50, "the " * 49 + "of"),
        ("mean_word_len", "the " * 50 + "x" * 360, "the " * 50 + "x" * 361),
        ("symbol_ratio", marked(10, "#{}...x"), marked(11, "#{}")),
        ("symbol_ratio", marked(5, "{}…x...x"), marked(5, "{}…x...x") + "…x"),
        *(("bullet_lines", lines(9, f"  {sign} {{}}"), lines(10, f"  {sign} {{}}")) for sign in "•‣◦-*"),
        ("ellipsis_lines", lines(3, "{}... "), lines(4, "{}... ")),
        ("ellipsis_lines", lines(3, "{}…"), lines(4, "{}…")),
        ("alpha_words", marked(20, "1234"), marked(21, "1234")),
        ("alpha_words", marked(90, "12é4"), marked(90, "12²4")),
        ("stopwords", '("The") THE, ' + "word " * 50, "the «the» the-end " + "word " * 50),
    ],
    ids=lambda value: value if value in GOPHER_RULES else "",
)
def test_gopher_bounds_are_inclusive(rule, at_the_limit, past_it):
    assert gopher_reasons(at_the_limit) == []
    assert gopher_reasons(past_it) == [rule]
    assert verdict(gopher_rules(), past_it) == rule


def test_the_empty_text():
    assert gopher_reasons("") == ["words", "mean_word_len", "alpha_words", "stopwords"]
    no_limits = {"min_words": 0, "min_mean_word_len": 0, "min_alpha_words": 0, "min_stopwords": 0}
    assert gopher_reasons(" ", **no_limits) == ["mean_word_len", "alpha_words"]


def test_every_reason_is_given_in_order():
    assert tuple(gopher_reasons("- # ...")) == GOPHER_RULES
    assert " ".join(GOPHER_RULES) == (
        "words mean_word_len symbol_ratio bullet_lines ellipsis_lines alpha_words stopwords"
    )


def test_repetition_counts_the_first_occurrence_and_its_bound_is_inclusive():
    text = "the cat sat the cat sat down"
    assert dup_ngram_char_frac(text, 3) == 18 / 22
    assert verdict(repetition_filter(3, 18 / 22), text) is None
    assert verdict(repetition_filter(3, 0.81), text) == "repeated_ngrams"
    with pytest.raises(ValueError, match="at least 1"):
        dup_ngram_char_frac(text, 0)


@given(st.lists(st.sampled_from(["a", "bb", "ab", "b"]), max_size=15), st.integers(1, 5))
def test_repetition_agrees_with_its_definition(tokens, n):
    ngrams = [tokens[start : start + n] for start in range(len(tokens) - n + 1)]
    covered = {
        start + step for start, gram in enumerate(ngrams) if ngrams.count(gram) > 1 for step in range(n)
    }
    expected = sum(len(tokens[at]) for at in covered) / max(len("".join(tokens)), 1)
    assert dup_ngram_char_frac(" \n".join(tokens), n) == expected


@pytest.mark.parametrize(
    "table",
    [
        {"min_char": 1},
        {"gopher": {"min_word": 1}},
        {"gopher": {"drop": False}},
        {"gopher": 50},
        {"repetition": {"n": 0}},
        {"repetition": {"max": 0.5}},
        {"ppl": {"max_ppl": 10}},
    ],
)
def test_a_wrong_table_fails_when_the_stage_is_built(table):
    with pytest.raises(ValueError):
        build_filters(table)


@pytest.mark.parametrize(
    "table",
    [
        {"min_chars": 1000},
        {"max_chars": 100},
        {"langs": ["de"]},
        {"lang_min_conf": 1},
        {"gopher": {"min_words": 100}},
        {"repetition": {"n": 1, "max_frac": 0}},
    ],
)
def test_each_key_reaches_its_stage(table):
    text = story(1) + " in a box"
    assert len(list(build_filters({})(docs(text)))) == 1
    assert list(build_filters(table)(docs(text))) == []


def test_perplexity_comes_last_and_is_recorded():
    class Model:
        def perplexity(self, text):
            return float(text.split()[4])

    stage = build_filters({"ppl": {"max_ppl": 7}}, Model())
    assert [doc.meta["ppl"] for doc in stage(docs("short", story(7), story(8)))] == [7]


def test_the_chain_pulls_only_what_is_taken():
    pulled = itertools.count()
    endless = (Doc(str(number), "test", story(number)) for number in pulled)
    assert len(list(itertools.islice(build_filters({})(endless), 50))) == 50
    assert next(pulled) == 50


def test_the_chain_holds_one_document_at_a_time():
    stage, ending = build_filters({}), " ".join(words(60))
    stream = (Doc(str(n), "test", f"It was the day {n} and she went to {ending}") for n in range(2000))
    tracemalloc.start()
    try:
        kept = sum(1 for _ in stage(stream))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept == 2000
    assert peak < 500_000


def as_golden(id, lang, text):
    return {"id": id, "lang": lang, "sha256": hashlib.sha256(text.encode()).hexdigest()}


def test_build_filters_gives_the_golden_output(data):
    inputs = (Doc(row["id"], "golden", row["text"]) for row in read_records(data / "golden/input.jsonl"))
    kept = [as_golden(doc.id, doc.meta["lang"], doc.text) for doc in build_filters({"min_chars": 20})(inputs)]
    assert kept == read_records(data / "golden/kept.jsonl")


def test_the_basic_recipe_gives_the_golden_output(data, tmp_path):
    options = ["--recipe", "basic", "--set", "length_filter.min_chars=20"]
    cli("run", data / "golden/input.jsonl", "-o", tmp_path / "out", *options)
    kept = [
        as_golden(row["id"], row["shardrun"]["lang"], row["text"]) for row in kept_records(tmp_path / "out")
    ]
    assert kept == read_records(data / "golden/kept.jsonl")


@pytest.mark.parametrize("language", ["de", "es", "fr", "ja", "ru", "zh"])
def test_no_gopher_rule_drops_much_of_another_language(data, language):
    texts = [row["text"] for row in read_records(data / f"multilingual/{language}.jsonl.zst")[:200]]
    reasons = Counter(reason for text in texts for reason in gopher_reasons(text, language=language))
    assert all(reasons[rule] < 20 for rule in ("words", "mean_word_len", "alpha_words", "stopwords")), reasons


def test_chinese_is_segmented_and_what_is_no_language_s_code_is_refused():
    text = "我们今天去公园散步，" * 5
    assert verdict(repetition_filter(), text) is None
    assert verdict(repetition_filter(language="zh"), text) == "repeated_ngrams"
    with pytest.raises(ValueError, match="not a language's code"):
        gopher_rules(language="German")
