"""Tokens, lines and n-grams, through FineWeb's four filters."""

import functools
import typing

from checks import measure, stage
from inputs import TEXT_SEEDS, Input, large_texts

from shardrun.stages.text.analysis import Analysis, LineEdit
from shardrun.stages.text.tokenizers import TokenizerName, analyzer_for

SEEDS = TEXT_SEEDS
large = functools.partial(large_texts, "[1]", "[1", "a.", "a@", "a-", ":)", "1km", "a\r", " \n", "中")


def check(data: bytes) -> None:
    given = Input(data)
    text = given.text()
    language = given.pick(("en", "en", "en", "en", "de", "el", "ja", "zh"))
    c4 = stage(
        "c4_quality",
        language=language,
        max_word_length=given.pick((None, 1000, 5, 0)),
        min_words_per_line=given.pick((None, 3)),
        require_terminal_punct=given.pick((False, True)),
        cut_citations=given.pick((True, False)),
        keep_layout=given.pick((False, True)),
        off=given.pick(((), ("javascript", "policy"))),
    )
    analysis = Analysis(text, c4.analyze.tokenizer)
    tokens = analysis.tokens
    assert "".join(tokens) == "".join(text.split())
    for name in "gopher_repetition", "gopher_quality", "fineweb_quality":
        measure(stage(name, language=language), text)

    edited = measure(c4, text).text
    assert edited is not None
    assert LineEdit(analysis, c4._line_rules).result.token_count == len(
        Analysis(edited, analysis.tokenizer).tokens
    )
    measure(stage("fineweb_quality", language=language), edited)

    other = Analysis(text, analyzer_for(given.pick(typing.get_args(TokenizerName)), "").tokenizer)
    assert list(filter(str.isalnum, "".join(other.tokens))) == list(filter(str.isalnum, text))
