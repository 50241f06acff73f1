import io
import itertools
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardrun
from shardrun.comparing import compare as comparing
from shardrun.comparing import models
from shardrun.comparing.compare import compare_texts
from shardrun.comparing.corpora import Corpus
from shardrun.comparing.evaluation import Evaluation
from shardrun.comparing.samples import SAMPLES, Document, Shuffled, normalized
from shardrun.recipe.recipe import Recipe
from shardrun.stages.models.ngram_scoring import surprisals
from shardrun.stages.models.ngram_training import END, START, estimate, read_corpus, write_arpa
from support import cli, write_shard

WORDS = ["".join(letters) for letters in itertools.product("bdgklmnprst", "aeiou", "lmnrs", "aeo")]


def chain_texts(seed, count, language=0):
    """Texts in which each word has a few likely successors, which `language` fixes."""
    grammar, rng = random.Random(language), random.Random(seed)
    successors = {word: grammar.sample(WORDS, 12) for word in WORDS}
    texts = []
    for _ in range(count):
        words = [rng.choice(WORDS)]
        for _ in range(rng.randint(20, 80)):
            words.append(rng.choice(successors[words[-1]]))
        texts.append(" ".join(words) + ".")
    return texts


def shuffled_words(texts):
    rng = random.Random(0)
    return [" ".join(rng.sample(words, len(words))) for words in map(str.split, texts)]


@pytest.fixture(scope="module")
def eval_file(tmp_path_factory):
    return write_shard(tmp_path_factory.mktemp("eval") / "eval.jsonl", chain_texts("eval", 60))


@pytest.fixture(scope="module")
def evaluation(eval_file):
    return Evaluation(eval_file)


SENTENCES = st.lists(st.lists(st.sampled_from("aaabbcde"), min_size=1, max_size=12), min_size=1, max_size=8)


@given(SENTENCES, st.lists(st.integers(0, 100), max_size=12), st.integers(2, 4))
def test_scores_in_memory_are_those_of_the_arpa_file(sentences, picks, order):
    corpus = read_corpus([" ".join(words).encode() for words in sentences], 10**6)
    model, file = estimate(corpus, order), io.BytesIO()
    write_arpa(corpus, model, file)
    rows = [[*line.split(b"\t"), b"0"] for line in file.getvalue().split(b"\n") if b"\t" in line]
    arpa = {tuple(row[1].split()): (float(row[0]), float(row[2])) for row in rows}

    def log10(gram):
        return arpa[gram][0] if gram in arpa else arpa.get(gram[:-1], (0, 0))[1] + log10(gram[1:])

    usable = [0, *range(3, len(corpus.words))]
    tokens = [START, *(usable[pick % len(usable)] for pick in picks), END]
    words = tuple(corpus.words[token] for token in tokens)
    expected = [0, *(-log10(words[:end][-order:]) / np.log10(2) for end in range(2, len(words) + 1))]
    assert surprisals(corpus, model, np.array(tokens * 2, np.int32)) == pytest.approx(expected * 2, abs=1e-4)


@given(st.text())
def test_tokens_lose_nothing(text):
    assert "".join(models.tokens_of(normalized(text))).encode() == normalized(text)


def test_words_of_any_script_are_tokens():
    tokens = models.tokens_of(normalized("It's 12345\n\nनमस्ते 中文。"))
    assert tokens == [" It", "'", "s", " 123", "45", " नमस्ते", " 中", "文", "。"]


@given(st.lists(st.integers(0, 300), min_size=1, max_size=60), st.floats(0.1, 1))
def test_samples_are_equal_and_share_no_text(lengths, share):
    letters = map(chr, itertools.count(0x4E00))  # each is 3 bytes, and occurs once
    corpus = Shuffled(Document.of("".join(itertools.islice(letters, n)), 0) for n in [40, *lengths])
    size = int(corpus.bytes // SAMPLES * share)
    samples = corpus.samples(size)
    assert [sum(map(len, sample)) for sample in samples] == [size] * SAMPLES
    seen = [c for sample in samples for text in sample for c in text.decode(errors="ignore").strip()]
    assert len(seen) == len(set(seen))


def test_a_big_cluster_of_copies_gets_its_share_of_the_samples():
    texts = chain_texts(1, 500)
    corpus = Shuffled(
        Document.of(text, 0) for text in texts + texts[:1] * (sum(map(len, texts)) // len(texts[0]))
    )
    copies = sum(sample.count(normalized(texts[0])) > 1 for sample in corpus.samples(2000))
    assert 4 <= copies <= 6


def test_damaged_text_ranks_below_good_text(evaluation):
    good = chain_texts(1, 1500)
    rng = random.Random(0)
    corpora = {
        "good": good,
        "repeated": good[:500] * 3,
        "nearly repeated": [f"{text} Page {number}" for text in good[:500] for number in range(3)],
        "shuffled": shuffled_words(good),
        "another language": chain_texts(1, 1500, language=1),
        "one word": [f"{WORDS[0]} " * 100] * 1000,
        "gibberish": [" ".join("".join(rng.choices("qwxzjv", k=9)) for _ in range(50)) for _ in good],
    }
    result = compare_texts(corpora, evaluation)
    best, *others = result.corpora
    assert [other.name for other in others if other.low <= best.high] == []
    assert {result.difference("good", other.name).verdict for other in others} == {"worse"}


def test_random_halves_are_not_told_apart(evaluation):
    texts, verdicts = chain_texts(2, 400) + chain_texts(3, 200, language=1), []
    for seed in range(20):
        random.Random(seed).shuffle(texts)
        verdicts.append(
            compare_texts({"a": texts[:300], "b": texts[300:]}, evaluation, seed).differences[0].verdict
        )
    assert verdicts.count("unclear") >= 18


def test_a_figure_does_not_depend_on_the_other_corpora_or_on_the_order_of_documents(evaluation):
    texts = chain_texts(1, 300)
    alone = compare_texts({"a": texts}, evaluation).corpora[0]
    beside = compare_texts({"b": chain_texts(2, 400, language=1), "a": texts[::-1]}, evaluation).corpora[1]
    assert alone == beside
    assert compare_texts({"a": texts}, evaluation, seed=1).corpora[0].samples != alone.samples


def test_leaked_examples_are_left_out(evaluation):
    texts = chain_texts(1, 300)
    leaked = [f"Quiz! {example.upper()} Answers below." for example in chain_texts("eval", 60)]
    clean, dirty = compare_texts({"clean": texts, "dirty": texts + leaked}, evaluation).corpora
    assert (clean.overlapping, dirty.overlapping, dirty.samples) == (0, 60, clean.samples)


def test_ids_and_labels_of_the_evaluation_text_are_not_scored(tmp_path, evaluation):
    records = [
        {"id": f"q-{n}", "text": text, "answer": "B"} for n, text in enumerate(chain_texts("eval", 60))
    ]
    assert Evaluation(write_shard(tmp_path / "eval.jsonl", records)).examples == evaluation.examples


def test_a_large_corpus_is_read_in_part_and_in_proportion(tmp_path):
    write_shard(tmp_path / "big.jsonl", ["big " * 50] * 3000)
    for number in range(100):
        write_shard(tmp_path / f"small-{number}.jsonl", ["low " * 50] * 10)
    with (tmp_path / "big.jsonl").open("a") as file:
        file.write("not JSON\n" * 10)  # never reached
    texts = Corpus(tmp_path, None).texts(100_000, 400_000, seed=0)
    assert 100_000 <= sum(map(len, texts)) < 101_000
    assert sum(len(text) for text in texts if text[0] == "b") / 100_000 == pytest.approx(0.75, abs=0.06)


def test_a_sorted_shard_is_drawn_from_end_to_end(tmp_path, capsys):
    path = write_shard(tmp_path / "sorted.jsonl", [f"{number} {'word ' * 100}" for number in range(4000)])
    numbers = [int(text.split()[0]) for text in Corpus(path, None).texts(200_000, 10**7, seed=0) if text]
    assert np.histogram(numbers, 4, (0, 4000))[0] / len(numbers) == pytest.approx([0.25] * 4, abs=0.07)
    assert not capsys.readouterr().err
    Corpus(path, None).texts(200_000, 10**6, seed=0)
    assert "If they are sorted" in capsys.readouterr().err


def test_neighbouring_copies_are_drawn_together(tmp_path):
    path = write_shard(tmp_path / "copies.jsonl", [text for text in chain_texts(1, 500) for _ in range(4)])
    texts = Corpus(path, None).texts(50_000, 10**7, seed=0)
    assert len(texts) > 3.5 * len(set(texts)) > 0


def test_the_length_of_documents_does_not_count(tmp_path):
    """Both corpora have the same text on 20 topics: in short documents, or in one for each topic."""
    topics = [
        [text.replace(" ", f" {WORDS[topic]}").partition(" ")[2] for text in texts]
        for topic, texts in enumerate(chain_texts(topic, 43) for topic in range(20))
    ]
    evaluation = Evaluation(write_shard(tmp_path / "eval.jsonl", [t for texts in topics for t in texts[:3]]))
    corpora = {
        "short": [text for texts in topics for text in texts[3:]],
        "long": [" ".join(texts[3:]) for texts in topics],
    }
    (difference,) = compare_texts(corpora, evaluation).differences
    assert difference.verdict == "unclear" and abs(difference.change) < 0.03


@given(st.text("ab 中", max_size=3000) | st.text("ab 中").map(lambda text: text * 200))
def test_pieces_lose_nothing(text):
    document = Document.of(text, 0)
    assert b"".join(piece.text for piece in document.pieces()) == document.text
    assert all(len(piece.text) < 1000 for piece in document.pieces())


def test_the_amount_of_training_is_bounded(evaluation, monkeypatch):
    monkeypatch.setattr(comparing, "MOST_BYTES_OF_ALL", 60_000)
    result = compare_texts({name: chain_texts(name, 300) for name in "abc"}, evaluation)
    assert result.sample_bytes == 60_000 // 3 // SAMPLES


def test_the_command_takes_shards_jobs_and_packed_folders(tmp_path, eval_file):
    good = chain_texts(1, 600)
    write_shard(tmp_path / "good.jsonl", good)
    write_shard(tmp_path / "body.jsonl", [{"body": text} for text in good])
    write_shard(tmp_path / "bad.jsonl", shuffled_words(good))
    shardrun.run(tmp_path / "body.jsonl", tmp_path / "job", [], text_key="body")
    shardrun.pack(tmp_path / "good.jsonl", tmp_path / "packed")
    names = ["bad.jsonl", "good.jsonl", "job", "packed"]
    result = json.loads(cli("compare", *names, "--eval", eval_file, "--format", "json", cwd=tmp_path).stdout)
    bad, *same = result["corpora"]
    assert [corpus["name"] for corpus in result["corpora"]] == names
    assert len({corpus["bits_per_byte"] for corpus in same}) == 1
    assert same[0]["low"] < same[0]["bits_per_byte"] < same[0]["high"] < bad["low"]
    assert same[0]["resemblance"]["perplexity"] < bad["resemblance"]["perplexity"]

    table = cli("compare", *names[:3], "--eval", eval_file, cwd=tmp_path).stdout
    assert "good.jsonl is better than bad.jsonl" in table
    assert "Can't tell good.jsonl and job apart" in table
    assert "not known to rank corpora as large models do" in table


def test_resemblance_to_a_reference(tmp_path, eval_file):
    texts = chain_texts(1, 200)
    same = write_shard(tmp_path / "same.jsonl", texts)
    choppy = write_shard(tmp_path / "choppy.jsonl", [text.replace("a ", "a. ") for text in texts])
    foreign = write_shard(tmp_path / "foreign.jsonl", [text.upper() for text in texts])
    result = shardrun.compare([same, choppy, foreign], eval_file, reference=same)
    same, choppy, foreign = (corpus.resemblance for corpus in result.corpora)
    assert same.word_divergence < 0.01 < choppy.word_divergence < 0.9 < foreign.word_divergence
    assert max(same.sentence_distance, foreign.sentence_distance) < 0.05 < 0.9 < choppy.sentence_distance
    assert choppy.median_sentence_words < 5 < 40 < result.reference_sentence_words
    assert same.perplexity < choppy.perplexity < foreign.perplexity


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tiny.jsonl", '{"text": "a few words"}\n', "needs at least 10,000"),
        ("keys.jsonl", '{"content": "a few words"}\n', "--text-key"),
        ("cut.jsonl.zst", "not zstd", "damaged"),
        ("page.html", "<html><p>Hello</p></html>", "Extract their text"),
    ],
)
def test_a_corpus_that_cannot_be_compared_is_refused(tmp_path, eval_file, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(shardrun.UsageError, match=message):
        shardrun.compare([tmp_path / name], eval_file)


def test_on_web_text_what_the_filters_keep_comes_first(data):
    step = shardrun.compose(*(named.stage for named in Recipe.load("fineweb-heuristics").build()))
    docs = list(shardrun.read(data / "web"))[::3]
    kept = {doc.id: doc.text for doc in step(iter(docs))}
    corpora = {"kept": list(kept.values()), "dropped": [doc.text for doc in docs if doc.id not in kept]}
    good, bad = compare_texts(corpora, Evaluation(data / "evaluation/hellaswag.jsonl.zst")).corpora
    assert 1.5 < good.low < good.high < bad.low < 3
