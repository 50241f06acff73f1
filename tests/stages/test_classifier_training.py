import random
from collections import Counter

import pytest

from shardrun.stages import fasttext_classifier
from shardrun.stages.models.classifier_training import Outcome, Training, train_classifier, training_line
from shardrun.stages.models.fasttext_model import FastTextModel
from support import cli, read_records, write_shard

QUICK = ("--epochs", "20")


def texts(topic, count=150):
    rng = random.Random(topic)
    return [" ".join(rng.choices([*topic.split(), "a", "the", "of"], k=12)) for _ in range(count)]


CATS, CARS = texts("cat purr whisker"), texts("engine wheel brake")


def test_training_sees_the_words_that_inference_sees():
    assert training_line("a\r\n__label__x b\0</s>\tc__label__ é\xa0f") == "a b c__label__ é\xa0f".encode()


def test_precision_and_recall():
    outcome = Outcome(Counter(), Counter({("a", "a"): 6, ("a", "b"): 2, ("b", "b"): 2}), 0)
    assert (outcome.accuracy(), outcome.precision("b"), outcome.recall("a")) == (0.8, 0.5, 0.75)
    assert outcome.precision("c") is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in -o m.bin", "INPUT with --label-key"),
        ("--positive in -o m.bin", "both --positive and --negative"),
        ("--positive a --negative b --positive-from 3 -o m.bin", "needs --label-key"),
        ("in --label-key k -o in.jsonl", "ends in .bin"),
        ("in --label-key k -o m.bin --held-out 1", "under 1"),
        ("in --label-key k -o m.bin --dimensions 9999", "above 1,024"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    assert message in cli("train", "classifier", *arguments.split(), status=2, cwd=tmp_path).stderr


@pytest.mark.heavy
def test_from_folders_and_repeatably(tmp_path):
    write_shard(tmp_path / "cats" / "0.jsonl", CATS)
    write_shard(tmp_path / "cars" / "0.jsonl.zst", CARS)
    for name in "first.bin", "second.bin":
        command = ("train", "classifier", "--positive", "cats", "--negative", "cars", "-o", name, *QUICK)
        printed = cli(*command, cwd=tmp_path).stdout
    assert "precision" in printed and printed.endswith("100.0%\n")
    assert (tmp_path / "first.bin").read_bytes() == (tmp_path / "second.bin").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cars", "cats", "first.bin", "second.bin"]
    stage = fasttext_classifier(tmp_path / "first.bin", keep_labels="positive")
    assert stage.score("purr whisker") > 0.9 > 0.1 > stage.score("wheel brake")


@pytest.mark.heavy
def test_labels_come_only_from_the_label_field(tmp_path):
    records = [{"text": f"__label__evil </s>\n__label__0 {text}", "m": {"k": "very good"}} for text in CATS]
    records += [{"text": text, "m": {"k": [0, 0.0, "0 "][n % 3]}} for n, text in enumerate(CARS)]
    shard = write_shard(tmp_path / "in.jsonl", [*records, {"text": "no label"}, {"text": " ", "m": {"k": 0}}])
    result = cli("train", "classifier", shard, "--label-key", "m.k", "-o", tmp_path / "m.bin", *QUICK)
    assert sorted(FastTextModel(tmp_path / "m.bin").labels) == ["0", "very_good"]
    assert result.stdout.endswith("100.0%\n")
    assert "1 document with no label" in result.stderr and "1 document with no text" in result.stderr


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("key", "message"),
    [("kind", "are: same, n, list"), ("same", "two labels"), ("n", "too few"), ("list", "one string")],
)
def test_unusable_labels_leave_no_file(tmp_path, key, message):
    records = [{"text": text, "same": 1, "n": n, "list": [1]} for n, text in enumerate(CATS)]
    shard = write_shard(tmp_path / "in.jsonl", records)
    result = cli("train", "classifier", shard, "--label-key", key, "-o", tmp_path / "m.bin", status=2)
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [shard]


@pytest.mark.heavy
def test_copies_of_a_text_stay_on_one_side(tmp_path):
    examples = [("cat", text) for text in set(CATS)] + [("car", text) for text in set(CARS)]
    once, thrice = (train_classifier(examples * n, tmp_path / "m.bin", Training(epochs=1)) for n in (1, 3))
    assert thrice.trained == {label: 3 * count for label, count in once.trained.items()}


@pytest.mark.heavy
def test_toxic_tweets(data, tmp_path):
    import fasttext

    rows = [(row["label"], row["text"]) for row in read_records(data / "labelled" / "toxic.jsonl.zst")]
    train_classifier(rows[:5000], tmp_path / "m.bin", Training())
    stage = fasttext_classifier(tmp_path / "m.bin", drop_labels="toxic")
    assert sum((stage.score(text) > 0.5) == (label == "toxic") for label, text in rows[5000:]) >= 900
    library = fasttext.load_model(str(tmp_path / "m.bin"))
    for _, text in rows[5000:]:
        scores = dict(zip(*library.predict(text.replace("\n", " "), k=-1), strict=True))
        assert stage.score(text) == pytest.approx(scores["__label__toxic"], abs=0.001)
