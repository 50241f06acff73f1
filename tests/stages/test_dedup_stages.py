import random
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun import Doc
from shardrun.dedup.forest import flatten, unite
from shardrun.stages import exact_dedup, line_dedup, minhash_dedup
from shardrun.stages.dedup import word_chars
from shardrun.stages.dedup.shingling import band_keys, jaccard, shingles
from support import docs, read_records


def kept(stage, *texts):
    return [doc.text for doc in stage(docs(*texts))]


def survivors(stage, corpus):
    return [(finding.detail or {}).get("duplicate_of") for finding in stage.measure_batch(list(corpus))]


def page(seed, words=100):
    return random.Random(seed).randbytes(3 * words).hex(" ", 3).split()


# The kernels, against plain Python.

PIECES = [*"aAbßSs 1.\n'-$_é\u0301河边ก\u0e31😀\u00ad\u200b\ufe0f\ud800İ\u1100\u1161", "SS", "का"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)


def plain_runs(text, size):
    words, within = [], word_chars.GAP
    for kind, folded, _ in map(word_chars.describe, unicodedata.normalize("NFC", text)):
        if kind == within == word_chars.LETTER or (kind == word_chars.MARK and within != word_chars.GAP):
            words[-1] += folded
        elif kind != word_chars.INVISIBLE:
            words += [folded] * (kind != word_chars.GAP)
            within = word_chars.LETTER if kind == word_chars.MARK else kind
    return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]


@given(texts, texts, st.integers(1, 4))
def test_shingles_and_jaccard_agree_with_plain_python(text, more, size):
    pair = text, more + text.upper()
    runs, hashes = [plain_runs(one, size) for one in pair], [shingles(one, size) for one in pair]
    named = set(zip(runs[0] + runs[1], memoryview(b"".join(hashes)).cast("Q"), strict=True))
    assert len(named) == len(dict(named)) == len({value for _, value in named})
    some, others = map(set, runs)
    assert jaccard(*hashes) == (len(some & others) / len(some | others) if some | others else 1)


@pytest.mark.parametrize("fold_accents", [False, True])
def test_a_long_run_of_marks_reaches_unicodedata_in_order(monkeypatch, fold_accents):
    """Out of order, it takes quadratic time."""
    normalize, unsorted = unicodedata.normalize, "\u0301\u0323" * 100

    def refusing_the_run(form, text):
        assert unsorted not in text
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", refusing_the_run)
    stage = minhash_dedup(ngram=1, fold_accents=fold_accents)
    one, other = map(stage.sign, docs("a" + unsorted, normalize("NFC", "a" + unsorted)))
    assert one == other


@pytest.mark.parametrize("shared", [0.5, 0.7, 0.9])
@pytest.mark.parametrize("size", [20, 40, 2400])
def test_bands_agree_as_often_as_minhash_predicts(shared, size):
    rng, agreed, trials = random.Random(0), 0, 400
    for _ in range(trials):
        common = rng.randbytes(8 * round(size * shared))
        pair = [
            band_keys(common + rng.randbytes(8 * round(size * (1 - shared) / 2)), 21, 3) for _ in range(2)
        ]
        agreed += sum(pair[0][at : at + 16] == pair[1][at : at + 16] for at in range(0, 21 * 16, 16))
    assert agreed / (21 * trials) == pytest.approx(shared**3, abs=0.02)


@given(st.sets(st.binary(min_size=8, max_size=8), min_size=1), st.randoms(), st.sampled_from([1, 8, 50]))
def test_bands_depend_only_on_the_set_of_shingles(hashes, rng, rows):
    repeated = [*hashes, *rng.choices(sorted(hashes), k=20)]
    rng.shuffle(repeated)
    assert band_keys(b"".join(repeated), 14, rows) == band_keys(b"".join(hashes), 14, rows)


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 15))))
def test_the_forest_agrees_with_plain_python(edges):
    parents, lowest = np.arange(16), list(range(16))
    unite(parents, *np.array(edges, np.int64).reshape(-1, 2).T.copy())
    flatten(parents)
    for edge in edges:
        roots = [lowest[node] for node in edge]
        lowest = [min(roots) if root in roots else root for root in lowest]
    assert parents.tolist() == lowest


# minhash_dedup


def test_the_awkward_cases(data):
    records = read_records(data / "awkward" / "near-duplicates.jsonl")
    found = survivors(minhash_dedup(), (Doc(record["id"], "test", record["text"]) for record in records))
    assert found == [record["expected_duplicate_of"] for record in records]


def test_a_unique_corpus_loses_nothing():
    corpus = [" ".join(page(seed, 1 + seed % 40)) for seed in range(2000)]
    for stage in (minhash_dedup(), minhash_dedup(threshold=0), exact_dedup(), line_dedup()):
        assert kept(stage, *corpus) == corpus


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("The Straße, is long; and wide!", "the STRASSE is long and wide", True),
        ("le café est très bon ici", "le cafe\u0301 est tre\u0300s bon ici", True),
        ("one two thr\u00adee four five", "one two three four five", True),
        ("one tw\u200bo thr\u2060ee fo\u034fur \ufefffive", "one two three four five", True),
        ("too sh\u200bort", "too short", True),
        ("le café est très bon ici", "le cafe est tres bon ici", False),
        ("we sold 15 units in 2019", "we sold 98 units in 2024", False),
        ("this is how I feel 😀", "this is how I feel 😡", False),
        ("C#", "C", False),
    ],
)
def test_what_counts_as_the_same_words(one, other, same):
    assert len(kept(minhash_dedup(), one, other)) == 2 - same


def test_accents_may_be_folded_but_not_vowel_signs():
    assert kept(minhash_dedup(fold_accents=True), "bàn", "bán", "काल", "कुल") == ["bàn", "काल", "कुल"]


def test_numbers_may_be_folded():
    corpus = "we sold 15 units in 2019", "we sold 9,5 units in ٢٠٢٤", "we sold no units in 2019"
    assert kept(minhash_dedup(fold_numbers=True), *corpus) == [corpus[0], corpus[2]]


def test_a_chain_of_small_edits_merges_only_when_unchecked():
    words = page(0, 400)
    chain = [" ".join(words[start : start + 200]) for start in range(0, 200, 5)]
    assert survivors(minhash_dedup(threshold=0), docs(*chain)) == [None] + ["0"] * 39
    found = survivors(minhash_dedup(), docs(*chain))
    assert 5 <= found.count(None) <= 10
    for text, survivor in zip(chain, found, strict=True):
        if survivor:
            some, others = set(plain_runs(text, 5)), set(plain_runs(chain[int(survivor)], 5))
            assert found[int(survivor)] is None
            assert len(some & others) >= 0.7 * len(some | others)


def test_a_similarity_exactly_at_the_threshold_is_a_duplicate():
    words = page(0, 10)
    assert len(kept(minhash_dedup(ngram=1, rows=1), " ".join(words), " ".join(words[:7]))) == 1


def test_many_unlike_candidates_are_not_all_compared():
    class counting(minhash_dedup):
        comparisons = 0

        def similarity(self, evidence, other):
            self.comparisons += 1
            return super().similarity(evidence, other)

    stage, template = counting(bands=2, rows=1), page(0, 30)
    assert len(kept(stage, *(" ".join(template + page(seed, 10)) for seed in range(1, 1001)))) == 1000
    assert 1000 < stage.comparisons <= 64 * 1000


# exact_dedup and line_dedup


def test_exact_dedup_by_text_or_by_field():
    assert kept(exact_dedup(), "a", "a ", "A", "a", "\ud800", "\ud801") == [
        "a",
        "a ",
        "A",
        "\ud800",
        "\ud801",
    ]
    metas = [{"url": "u"}, {}, {"metadata": {"url": "u"}}, {"url": ""}, {"url": None}, {"url": ""}]
    corpus = [Doc(str(number), "test", "same", meta) for number, meta in enumerate(metas)]
    assert survivors(exact_dedup(field="url"), corpus) == [None, None, "0", None, None, None]
    corpus = [Doc(str(number), "test", "", {"a": {"b": value}}) for number, value in enumerate([0, 1, 0])]
    assert survivors(exact_dedup(field="a.b"), corpus) == [None, None, "0"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["menu\n\na\nend", "\nb", "c"]),
        ({"keep": "none"}, ["\na", "\nb", "c"]),
        ({"min_count": 4}, ["menu\n\na\nend", "\nb\r\nend", "c\nend"]),
        ({"min_chars": 4}, ["menu\n\na\nend", "\nb\r\nend", "c\nend"]),
        ({"unit": "paragraph"}, ["menu\n\na\nend", "b\r\nend", "c\nmenu\nend"]),
    ],
)
def test_line_dedup(options, expected):
    corpus = "menu\n\na\nend", " menu \n\nb\r\nend", "c\nmenu\nend", "menu\n"
    assert kept(line_dedup(**options), *corpus) == expected


def test_line_dedup_leaves_blank_lines_and_sees_repeats_within_a_document():
    assert kept(line_dedup(), "a\n\n \nb\na\n\n", "\n \n", "") == ["a\n\n \nb\n\n", "\n \n", ""]
    assert kept(line_dedup(off="repeated_lines"), "a", "a") == ["a", "a"]


@pytest.mark.parametrize("unit", ["line", "paragraph"])
@pytest.mark.parametrize(
    "block",
    [
        "```\nHello\n\nHello\x0cagain\r\n```",
        "def fee(boat):\n    if boat:\n        return 3\n    else:\n        return 3",
        "int main(void) {\n    if (x) {\n        f(x);\n    }\n}",
        "for f in *; do\n  echo $f\ndone\nif [ -f x ]; then\n  ls\nfi",
        'def greet\n  puts "hi"\nend',
        "import os\ntry:\n    go()\nexcept ValueError:\n    pass",
        "server:\n  port: 80\n  name: tug",
        "$$\nE = mc^2\n$$",
        "| Name | Fee |\n| --- | --- |\n| tug | 4 |",
        "+-----+-----+",
    ],
)
def test_line_dedup_leaves_code_and_tables_whole(unit, block):
    first, second = (
        f"Share\u2028this\n\n{name}\n\n{block}\n\nBack to the top" for name in ("Tugs", "Ferries")
    )
    assert kept(line_dedup(unit=unit), first, second)[1].strip() == f"Ferries\n\n{block}"


def test_line_dedup_tells_indented_code_from_an_indented_menu():
    code = "\n\n    make all\n    make test"
    pages = [
        f"  Home\n  About\n\nTo build the {name} from its source, run this.{code}"
        for name in ("tug", "ferry")
    ]
    assert kept(line_dedup(), *pages)[1].strip() == f"To build the ferry from its source, run this.{code}"
    assert kept(line_dedup(), "Shop\n  - Hats\na", "Shop\n  - Hats\nb")[1] == "b"


def test_zero_width_characters_hide_no_copy_of_a_line():
    assert kept(line_dedup(), "Sign up", "a\n\ufeff Si\u200bgn up\n\u200b") == ["Sign up", "a\n\u200b"]


def test_line_dedup_leaves_a_program_whole():
    program = '"""\nTools.\n"""\nimport os\n' + "try:\n    fee = get(boat)\nexcept KeyError:\n    pass\n" * 10
    assert kept(line_dedup(), program, program) == [program, program]
