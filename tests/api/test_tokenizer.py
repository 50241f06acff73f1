"""The same ids must come from tokenizers 0.x and 1.x: `scripts/check-install tokens` runs these with 1.x."""

import json

import pytest

from shardrun import UsageError, run
from shardrun.api.tokenizer import Tokenizer
from support import write_shard

tokenizers = pytest.importorskip("tokenizers")

VOCABULARY = {"?": 0, "a": 1, "b": 2, "ab": 3, "<": 4, ">": 5, "<a>": 6, "\ufffd": 7}
FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)


@pytest.fixture
def folder(tmp_path):
    """A tokenizer.json with every setting that would change a count."""
    settings = {
        "version": "1.0",
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"},
        "padding": {
            "strategy": {"Fixed": 9},
            "direction": "Right",
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "?",
        },
        "added_tokens": [{"id": 6, "content": "<a>", "special": True, **FLAGS}],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["<a>", 6], "sep": ["<a>", 6]},
        "model": {"type": "BPE", "vocab": VOCABULARY, "merges": ["a b"], "unk_token": "?", "dropout": 0.9},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings))
    return tmp_path


def ids(tokenizer, *texts):
    return [array.tolist() for array in tokenizer.encode(texts)]


def test_whole_texts_are_encoded_with_nothing_added(folder):
    tokenizer = Tokenizer(str(folder))
    assert ids(tokenizer, "ab b ab ab", "", "a\ufffd") == [[3, 2, 3, 3], [], [1, 7]]
    assert tokenizer.count(["ab b ab ab", "", "a\ufffd"]) == [4, 0, 2]
    assert tokenizer.count([]) == tokenizer.encode([]) == []
    assert {array.dtype.name for array in tokenizer.encode(["", "a"])} == {"int64"}


def test_the_vocabulary(folder):
    tokenizer = Tokenizer(str(folder / "tokenizer.json"))
    assert (tokenizer.vocabulary_size, tokenizer.token_id("<a>"), tokenizer.token_id("c")) == (8, 6, None)


def test_a_special_token_in_a_text_can_stay_text(folder):
    assert ids(Tokenizer(str(folder)), "b<a>") == [[2, 6]]
    assert ids(Tokenizer(str(folder), special_as_text=True), "b<a>") == [[2, 4, 1, 5]]


def test_a_workers_thread_limit_holds(folder, monkeypatch):
    if not hasattr(tokenizers, "get_max_threads"):
        pytest.skip("tokenizers 0.x reads the variable itself")
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")
    Tokenizer(str(folder))
    assert tokenizers.get_max_threads() == 1


def test_a_wrong_name_is_refused_without_asking_the_hub(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "empty").mkdir()
    (folder / "other.json").write_text("{}")
    for name, message in [
        ("tokeniser.json", "doesn't exist"),
        ("empty", "empty/tokenizer.json doesn't exist"),
        ("empty/slip", "doesn't exist"),
        ("other.json", "Can't load the tokenizer other.json"),
    ]:
        with pytest.raises(UsageError, match=message):
            Tokenizer(name)


@pytest.mark.parametrize(
    "model",
    [
        {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in ("?", "<", ">", "<>")]},
        {"type": "BPE", "vocab": {"?": 0, "<": 1, ">": 2, "<>": 3}, "merges": ["< >"]},
        {"type": "BPE", "vocab": {"?": 0, "<": 1, ">": 2, "<>": 3}, "merges": [], "ignore_merges": True},
    ],
)
def test_a_special_token_stays_text_though_the_model_has_it_too(tmp_path, model):
    settings = {"version": "1.0", "added_tokens": [{"id": 3, "content": "<>", "special": True, **FLAGS}]}
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings | {"model": model}))
    tokenizer = Tokenizer(str(tmp_path), special_as_text=True)
    assert (ids(tokenizer, "<>"), tokenizer.token_id("<>"), tokenizer.vocabulary_size) == ([[1, 2]], 3, 4)


def test_a_job_counts_tokens(folder):
    shard = write_shard(folder / "a.jsonl", ["ab b ab ab", "a"])
    assert run(shard, folder / "out", [], count_tokens=str(folder), progress=False).kept.tokens == 5


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["openai-community/gpt2", "hf://openai-community/gpt2/tokenizer.json"])
def test_a_tokenizer_from_the_hub(name):
    tokenizer = Tokenizer(name)
    assert ids(tokenizer, "Hello, world!<|endoftext|>") == [[15496, 11, 995, 0, 50256]]
    assert tokenizer.vocabulary_size == 50257
