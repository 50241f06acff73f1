import sys
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plain_text as plain
from shardrun.api import UsageError
from shardrun.stages import c4_quality, fineweb_quality, gopher_quality
from shardrun.stages.language.profiles import built_in
from shardrun.stages.text import segmenters
from shardrun.stages.text.tokenizers import TokenizerName, analyzer_for
from support import docs, read_records, verdict

LANGUAGE_RULES = {
    "gopher_enough_stop_words",
    "gopher_below_avg_threshold",
    "gopher_above_avg_threshold",
    "gopher_below_alpha_threshold",
}
CODES_AND_LABELS = """
    ar:ara bn:ben ca:cat cs:ces el:ell fa:pes fi:fin hi:hin mr:mar nb:nob nl:nld nn:nno pl:pol sk:slk tr:tur
"""
LABELS = dict(pair.split(":") for pair in CODES_AND_LABELS.split())


def served(language):
    if language == "zh":
        pytest.importorskip("rjieba")
    return language


def tokens(language, text):
    return list(gopher_quality(language=served(language)).ready().analyze(next(docs(text))).tokens)


def failure_rates(language, texts):
    """Each rule is tried on every text, whether or not an earlier one dropped it."""
    step = gopher_quality(language=served(language)).ready()
    findings = [step.measure(doc).values for doc in docs(*texts)]
    return {
        check.rule.name: sum(check.fails(values[check.measure]) for values in findings) / len(findings)
        for check in step.checks
        if check.rule.name in LANGUAGE_RULES
    }


@pytest.mark.parametrize("language", ["de", "es", "fr", "ja", "ru", "zh", *LABELS])
def test_rules_that_depend_on_the_language_each_drop_under_a_tenth(language, data):
    if language in LABELS:
        records = read_records(data / "labelled" / "language.jsonl.zst")
        records = [record for record in records if record["lang"].startswith(LABELS[language])]
    else:
        records = read_records(data / "multilingual" / f"{language}.jsonl.zst")
    rates = failure_rates(language, [record["text"] for record in records])
    print(language, len(records), {name: f"{rate:.1%}" for name, rate in rates.items()})
    assert rates.keys() == LANGUAGE_RULES
    assert max(rates.values()) < 0.1


@pytest.mark.parametrize("language", [code for code, table in built_in().items() if "name" in table])
def test_stop_words_are_whole_tokens(language):
    stop_words = gopher_quality(language=language).stopwords
    assert tuple(tokens(language, " ".join(stop_words))) == stop_words


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("de", "Er sagte: „Das ist schön.“"),
        ("fr", "Il a dit : « C’est très beau. »"),
        ("el", "Πού είναι το σπίτι;"),
        ("sr", "Сутра ћу доћи у ноћ."),
        ("hi", "यह एक अच्छा दिन है।"),
        ("ur", "یہ ایک اچھا دن ہے۔"),
        ("ko", "오늘은 날씨가 정말 좋습니다."),
        ("zh", "今天的天气很好，我们去公园散步。"),
        ("ja", "今日は天気がいいので、公園を散歩します。"),
    ],
)
def test_a_language_s_own_marks_end_lines_and_sentences(language, line):
    step = c4_quality(language=served(language))
    text = ("" if language in ("zh", "ja") else " ").join([line] * 5)
    assert step.ready().measure(next(docs(text))).values["sentences"] == 5
    assert [doc.text for doc in step(docs(text))] == [text]
    assert verdict(fineweb_quality(language=language), text.rstrip("“» ")) is None


@pytest.mark.parametrize(
    ("language", "expected"),
    [("zh", "我们 在 北京 学习 Python 。"), ("ja", "東京 大学 で コンピュータ を 勉強 し ます 。")],
)
def test_scripts_without_spaces_are_segmented(language, expected):
    assert tokens(language, expected.replace(" ", "")) == expected.split()


@pytest.mark.parametrize("language", ["zh", "ja"])
def test_a_long_paragraph_without_spaces_is_not_a_long_word(language):
    text = "今天的天气很好，今日は天気がいい。" * 100
    assert [doc.text for doc in c4_quality(language=served(language))(docs(text))] == [text]


@pytest.mark.parametrize("language", ["de", "zh", "ja"])
@given(text=plain.joined([*plain.PIECES, *plain.BLANKS, *"東京の天気はカナ、"], 40) | st.text())
def test_any_text_keeps_its_characters_and_its_edits_add_up(language, text):
    assert "".join(tokens(language, text)) == "".join(text.split())
    finding = c4_quality(language=language, require_terminal_punct=False).ready().measure(next(docs(text)))
    assert sum(chars for _, chars in finding.edits.values()) == len(text) - len(finding.text)


@pytest.mark.parametrize("tokenizer", typing.get_args(TokenizerName))
@given(
    text=plain.joined(
        [*plain.PIECES, *plain.BLANKS, *"東京の天気はカナ、กินข้าว", "l'ex-", "-il", "\ud800"], 40
    )
)
def test_every_tokenizer_keeps_the_letters_and_the_lines(tokenizer, text):
    for module in ("rjieba", "icu4py"):
        pytest.importorskip(module)
    analyze = analyzer_for(tokenizer, "")
    found = "".join(analyze(next(docs(text))).tokens)
    assert list(filter(str.isalnum, found)) == list(filter(str.isalnum, text))
    assert not analyze.segment or len(analyze.segment(f"a{text}a").splitlines()) == len(
        f"a{text}a".splitlines()
    )


def test_a_given_limit_wins_over_the_language_s():
    assert gopher_quality(language="de").min_alpha_words == 0.65
    assert gopher_quality(language="de", min_alpha_words=0.9).min_alpha_words == 0.9


def test_a_missing_segmenter_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    with pytest.raises(UsageError, match="'multilingual' extra"):
        segmenters.chinese()
