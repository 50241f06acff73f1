import itertools
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardrun
from copies import clean, outcome, write_corpus
from shardrun.stages import substring_dedup
from shardrun.stages.dedup.passages import WordSpans
from support import docs, kept_records, write_shard

WORD = re.compile("(?:[河边]|ก[ก\u200b]*)[\u0301\u0e31\u200b]*|[^\\s河边ก\u200b][^\\s河边ก]*")
PIECES = [*"aab.A河河边ก😀\u0301\u0e31\u200b\ud800", *"    \n\t\u3000", "\n\n", "a b ", "a b a "]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def words_of(text):
    return [word.replace("\u200b", "") for word in WORD.findall(text)]


def brute_force(corpus, size, gap):
    """Each text's words that are left, by looking for each window in all that comes before it."""
    corpus = list(map(words_of, corpus))
    for number, words in enumerate(corpus):
        is_cut = [False] * len(words)
        for start in range(len(words) - size + 1):
            window, earlier = words[start : start + size], [*corpus[:number], words[: start + size - 1]]
            if any(other[at : at + size] == window for other in earlier for at in range(len(other))):
                is_cut[start : start + size] = [True] * size
        runs = [
            (cut, [word for _, word in run])
            for cut, run in itertools.groupby(zip(is_cut, words, strict=True), lambda pair: pair[0])
        ]
        is_scrap = [0 < at < len(runs) - 1 and len(run) < gap for at, (_, run) in enumerate(runs)]
        left = [
            word
            for (cut, run), scrap in zip(runs, is_scrap, strict=True)
            if not cut and not scrap
            for word in run
        ]
        if left or not words:
            yield left


def prose(seed, words):
    return random.Random(seed).randbytes(3 * words).hex(" ", 3)


def kept(stage, *corpus):
    return [doc.text for doc in stage(docs(*corpus))]


@given(texts)
def test_words_agree_with_a_regular_expression(text):
    words = WordSpans(text)
    assert [text[slice(*words.span(at))] for at in range(len(words))] == WORD.findall(text)


@given(st.lists(texts, max_size=5), st.integers(1, 5), st.integers(0, 3))
def test_it_agrees_with_brute_force(corpus, size, gap):
    stage = substring_dedup(min_words=size, min_gap_words=gap, min_words_left=1)
    assert list(map(words_of, kept(stage, *corpus))) == list(brute_force(corpus, size, gap))


@pytest.mark.parametrize("seed", range(3))
def test_a_job_agrees_with_brute_force(tmp_path, seed):
    rng = random.Random(seed)
    corpus = ["".join(rng.choices(["a ", "b\n", "c ", "河"], k=rng.randrange(1, 60))) for _ in range(40)]
    for key in range(4):
        write_shard(tmp_path / f"in/{key}.jsonl", corpus[10 * key : 10 * key + 10])
    stage = substring_dedup(min_words=6, min_gap_words=2, min_words_left=1)
    clean(tmp_path / "in", tmp_path / "out", [stage], workers=2)
    assert [words_of(record["text"]) for record in kept_records(tmp_path / "out")] == list(
        brute_force(corpus, 6, 2)
    )
    assert outcome(tmp_path / "out")


def test_fifty_words_go_and_forty_nine_stay():
    for size in (49, 50):
        corpus = [f"{prose(seed, 30)} {prose(0, size)} {prose(seed + 9, 7)}" for seed in (1, 2)]
        second = corpus[1] if size == 49 else f"{prose(2, 30)} {prose(11, 7)}"
        assert kept(substring_dedup(), *corpus) == [corpus[0], second]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n\na b c y", "x\n\ny"),
        ("x a\tb\nc\n  y\n", "x\n  y\n"),
        (" a b c\nx a b c\n", None),
        ("a b c\nx y", "x y"),
        ("x y\n\na b c\n", "x y"),
        ("p a b c x a b c q", "p q"),
        ("p a b c x y a b c q", "p x y q"),
        ("x a\u200b b c y", "x y"),
        ("x A b c y", "x A b c y"),
        ("我在河边走着", "我在着"),
        ("x河边走y", "x y"),
    ],
)
def test_what_a_cut_leaves(text, expected):
    stage = substring_dedup(min_words=3, min_gap_words=2, min_words_left=1)
    assert kept(stage, "a b c", "河边走", text)[2:] == ([expected] if expected else [])


def test_a_thai_sentence_of_over_fifty_letters_is_no_long_passage():
    sentence = "กรุงเทพมหานครเป็นเมืองหลวงและนครที่มีประชากรมากที่สุดของประเทศไทยมาตั้งแต่สมัยก่อน"
    corpus = [f"{prose(seed, 30)} {sentence}" for seed in (1, 2)]
    assert kept(substring_dedup(), *corpus) == corpus
    assert kept(substring_dedup(min_words=15), *corpus) == [corpus[0], prose(2, 30)]


def test_only_a_document_that_was_cut_can_have_too_little_left(tmp_path):
    corpus = ["short", prose(0, 60), f"{prose(0, 60)} {prose(1, 19)}", f"{prose(2, 20)} {prose(0, 60)}"]
    funnel = clean(write_shard(tmp_path / "a.jsonl", corpus), tmp_path / "out", [substring_dedup])
    assert [record["text"] for record in kept_records(tmp_path / "out")] == [*corpus[:2], prose(2, 20)]
    assert funnel.stages[0].rules["too_little_left"].docs == 1


def test_added_shards_end_as_a_clean_run_and_no_hashes_stay(tmp_path):
    stages = [substring_dedup(min_words=8, min_words_left=2)]
    for keys in ("d", "f", "b"):
        clean(write_corpus(tmp_path / "in", keys), tmp_path / "grown", stages)
    clean(tmp_path / "in", tmp_path / "whole", stages, workers=3)
    assert outcome(tmp_path / "grown") == outcome(tmp_path / "whole")
    assert not list(tmp_path.glob("grown/.shardrun/hashes/*"))


def test_a_passage_in_a_frozen_shard_wins(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    gone = write_shard(source / "z.jsonl", [f"{prose(1, 30)} {prose(0, 200)}"])
    clean(source, out, [substring_dedup])
    gone.unlink()
    write_shard(source / "a.jsonl", [f"{prose(0, 200)} {prose(2, 30)}"])
    clean(source, out, [substring_dedup])
    assert [record["text"] for record in kept_records(out)] == [
        prose(2, 30),
        f"{prose(1, 30)} {prose(0, 200)}",
    ]


def test_the_report_quotes_the_most_repeated_passages_masked(tmp_path):
    footer, phone = f"Write to ann@example.org today. {prose(0, 50)}", f"555 2671 is ours. {prose(1, 50)}"
    corpus = [f"{prose(seed, 30)} {footer}" for seed in range(2, 9)]
    corpus += [f"{prose(area, 30)} Call +1 {area} {phone}" for area in (415, 212, 646)]
    source, out = write_shard(tmp_path / "a.jsonl", corpus), tmp_path / "out"
    quotes = clean(source, out, [substring_dedup]).stages[0].labels["most_repeated"].counts
    assert [(text.split()[:2], count) for text, count in quotes.items()] == [
        (["Write", "to"], 7),
        (["is", "ours."], 3),
    ]
    files = [path.read_bytes() for path in out.rglob("*") if path.is_file() and "data" not in path.parts]
    assert not any(b"ann@example" in content or b"555 2671" in content for content in files)
    assert not clean(source, out, [substring_dedup], examples=False).stages[0].labels
    assert b"today" not in (out / ".shardrun/plan.json").read_bytes()


def test_passages_planted_in_web_pages_all_go(tmp_path, data):
    rng, pages = random.Random(0), [doc.text for doc in shardrun.read(data / "web/c4.jsonl.zst")]
    passages = [
        f"begins{number} {prose(number, rng.randrange(48, 200))} ends{number}" for number in range(40)
    ]
    for passage in passages * 4:
        words = pages[at := rng.randrange(len(pages))].split(" ")
        if not re.search(r"begins\d", pages[at]):
            words.insert(rng.randrange(len(words)), passage)
            pages[at] = " ".join(words)
    clean(write_shard(tmp_path / "a.jsonl", pages), tmp_path / "out", [substring_dedup])
    before, after = " ".join(pages), " ".join(record["text"] for record in kept_records(tmp_path / "out"))
    assert sum(map(before.count, passages)) > 120
    for passage in passages:
        assert [after.count(part) for part in (passage, passage[:20], passage[-20:])] == [1, 1, 1]
