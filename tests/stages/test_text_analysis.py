import random
import re

import pytest
from hypothesis import given, settings

import plain_text as plain
from shardrun.stages.text.analysis import Analysis, Repetition, Trait, WordSet
from shardrun.stages.text.tokenizers import analyzer_for
from support import docs, read_records


def analyze(text):
    return Analysis(text, analyzer_for("english", "").tokenizer)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I don't, and cannot’ve", "I do n't , and cannot’ve"),
        ("We’ll shed what shell", "We ’ll shed what shell"),
        ("(well-known), 3-4 $5 10km.", "( well - known ) , 3 - 4 $ 5 10 km ."),
        ("Dr. J. Smith, USA. ex-Gov. e.g.", "Dr. J. Smith , USA . ex - Gov. e.g."),
        ("see https://a.org/x-y?z=a, me@b-c.com", "see https://a.org/x-y?z=a , me@b-c.com"),
        ("8.8.8.8/a 192.168.0.1/a", "8.8.8.8/a 192.168.0.1 / a"),
        ("wait...what😀fun:) end.Next", "wait ... what 😀 fun :) end . Next"),
        ("a\xa0b\x00c\u2028d", "a b\x00c d"),
    ],
)
def test_tokens_are_the_same_when_first_split_and_when_cached(text, expected):
    assert list(analyze(text).tokens) == list(analyze(text + " ").tokens) == expected.split()


@settings(max_examples=300)
@given(plain.texts)
def test_tokens_sentences_and_word_counts_match_the_plain_version(text):
    tokens, expected = analyze(text).tokens, plain.tokens(text)
    words = [token for token in expected if plain.has(Trait.WORDLIKE, token)]
    with_letter = sum(any(map(str.isalpha, token)) for token in expected)
    assert list(tokens) == expected
    assert tokens.count_sentences() == plain.count_sentences(text)
    assert tokens.count_words() == (len(words), len("".join(words)), with_letter)
    assert tokens.count_present(WordSet(["the", "a", "a", "é"])) == len({"the", "a", "é"} & set(expected))


def ngram_shares(text):
    measures = Repetition(analyze(text))
    return [measures[name] for name in measures if "gram" in name]


def plain_ngram_shares(text):
    words = text.split()
    chars = [plain.top_ngram_chars(words, n) for n in (2, 3, 4)]
    chars += [plain.repeated_ngram_chars(words, n) for n in range(5, 11)]
    return [count and count / len(text) for count in chars]


@settings(max_examples=200)
@given(plain.repetitive)
def test_ngram_statistics_match_the_plain_version(text):
    assert ngram_shares(text) == plain_ngram_shares(text)


@pytest.mark.parametrize("seed", range(20))
def test_ngram_statistics_of_long_texts_match_the_plain_version(seed):
    """Long enough to crowd the sketches, and for counts to pass 255."""
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("xyzé", k=rng.randint(1, 9))) for _ in range(3 + seed**3)]
    words = []
    while len(words) < 3000:
        start = rng.randrange(len(words) + 1)
        words += words[start : start + rng.randrange(15)] + rng.choices(vocabulary, k=rng.randrange(30))
    text = " ".join(words)
    assert ngram_shares(text) == plain_ngram_shares(text)


@pytest.mark.parametrize("seed", range(10))
def test_long_texts_have_the_plain_tokens(seed):
    """Runs of plain words, broken at every offset in the scanner's maps."""
    rng = random.Random(seed)
    plain_chunks = ["the", "cat,", "It:", "end.", "a.", "OK.", "Mr.", "dont", "no;", "w" * 16, "w" * 70 + "."]
    text = "".join(
        rng.choice(plain_chunks) + " " if rng.random() < 0.9 else rng.choice(plain.PIECES + plain.BLANKS)
        for _ in range(1500)
    )
    tokens = analyze(text).tokens
    assert list(tokens) == plain.tokens(text)
    assert tokens.count_sentences() == plain.count_sentences(text)


@settings(max_examples=200)
@given(plain.texts | plain.pages)
def test_line_statistics_match_the_plain_version(text):
    analysis = analyze(text)
    measures = Repetition(analysis)
    for piece, pieces in ("paragraph", re.split("\n\n+", text.strip())), ("line", re.split("\n+", text)):
        count, repeats, chars = plain.repeats(pieces)
        assert measures[f"repeated_{piece}_share"] == repeats / count
        assert measures[f"text_share_in_repeated_{piece}s"] == chars / (len(text) or 1)
    assert analysis.line_feeds == text.count("\n")
    assert analysis.count("…".encode()) == text.count("…")
    assert analysis.count(b"...") == text.count("...")

    lines = [line.strip() for line in text.splitlines()]
    bullets = sum(line.startswith(("-", "•")) for line in lines)
    assert analysis.line_edges() == (len(lines), bullets, sum(line.endswith(("...", "…")) for line in lines))

    lines = [line for line in text.split("\n") if line.strip()]
    punctuated = sum(plain.has(Trait.TERMINAL_IN_FINEWEB, line[-1]) for line in lines)
    short = sum(len(line) <= 5 for line in lines)
    assert analysis.line_shapes(5) == (len(lines), punctuated, short, plain.repeats(lines)[2])


def test_an_analysis_is_shared_by_equal_texts_only():
    doc, other = docs("one two", "one too")
    first = analyzer_for("english", "")(doc)
    assert analyzer_for("english", "")(doc) is first
    assert list(analyzer_for("english", "")(other).tokens) == ["one", "too"]


@pytest.mark.parametrize(
    ("unit", "tokens_in_each", "more"),
    [
        ("a", 0, 1),
        (".", 0, 1),
        ("!", 1, 0),
        ("a@", 0, 1),
        ("a.", 0, 2),
        ("é,", 2, 0),
        ("\n", 0, 0),
        ("x ", 1, 0),
    ],
)
def test_huge_chunks_and_runs(unit, tokens_in_each, more):
    """In quadratic time, these would never end."""
    assert len(analyze(unit * 500_000).tokens) == 500_000 * tokens_in_each + more
    assert max(ngram_shares(unit * 500_000)[3:]) <= 1


@pytest.fixture(scope="module")
def nlp():
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    return nlp


def spacy_tokens(nlp, text):
    return [token.text for token in nlp.tokenizer(text) if not token.is_space]


@pytest.mark.heavy
def test_special_cases_are_those_of_spacy(nlp):
    theirs = {text: tuple(spacy_tokens(nlp, text)) for text in nlp.tokenizer.rules if text.strip()}
    assert theirs == plain.SPECIALS


@pytest.mark.heavy
def test_made_up_chunks_split_as_in_spacy(nlp):
    rng = random.Random(0)
    pieces = [piece for piece in plain.PIECES if piece != "\ud800"]
    rarer = [*plain.SPECIALS, *plain.UNITS]
    for _ in range(30_000):
        chunk = "".join(rng.choice(rarer if rng.random() < 0.1 else pieces) for _ in range(rng.randint(1, 6)))
        assert list(analyze(chunk).tokens) == spacy_tokens(nlp, chunk)


@pytest.mark.heavy
def test_characters_split_as_in_spacy(nlp):
    for code in [
        *range(0x21, 0x3A2),
        *range(0x3A3, 0x3400),
        *range(0xFB00, 0x10000),
        *range(0x1F000, 0x1FB00),
    ]:
        text = "?a a? ?. ??. a.? a-?".replace("?", chr(code))
        for chunk in text.split():
            assert list(analyze(chunk).tokens) == spacy_tokens(nlp, chunk), hex(code)


@pytest.mark.heavy
def test_real_lines_have_the_tokens_and_sentences_of_spacy(nlp, data):
    records = read_records(data / "labelled" / "quality.jsonl.zst")
    lines = [line for record in records for line in record["text"].splitlines() if line.strip()]
    same = sum(
        list(analyze(line).tokens) == spacy_tokens(nlp, line)
        and analyze(line).tokens.count_sentences() == len(list(nlp(line).sents))
        for line in lines
    )
    assert same / len(lines) >= 0.999
