import json
import random
import subprocess
import sys

import pytest

from model_support import LABELS, TEXTS, WORDS, save_decoder, save_model
from shardrun.api import UsageError
from shardrun.stages import transformer_classifier
from support import cli, docs, kept_records, output_bytes, verdict, write_shard

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), LABELS)


@pytest.mark.parametrize(
    ("labels", "problem", "named", "combine"),
    [
        (LABELS, None, ["news", "essay"], sum),
        (LABELS, "multi_label_classification", ["news", "essay"], max),
        (["good"], None, ["good"], sum),
        (["grade"], "regression", [], sum),
    ],
)
def test_scores_match_the_librarys_pipeline(tmp_path, labels, problem, named, combine):
    import transformers

    folder = save_model(tmp_path, labels, problem_type=problem)
    rows = transformers.pipeline("text-classification", str(folder), top_k=None)(TEXTS)
    expected = [combine(cell["score"] for cell in row if cell["label"] in (named or labels)) for row in rows]
    stage = transformer_classifier(folder, keep_labels=named, drop=False, name="q")
    assert [doc.meta["q"] for doc in stage(docs(*TEXTS))] == pytest.approx(expected, abs=1e-4)


def test_each_limit_has_its_rule(model, tmp_path):
    grader = save_model(tmp_path, ["grade"], problem_type="regression")
    for folder, options, limit, step, rule in [
        (model, {"keep_labels": "news"}, "threshold", 1e-6, "low_score"),
        (model, {"drop_labels": "news"}, "threshold", -1e-6, "high_score"),
        (grader, {}, "min_score", 1e-6, "low_output"),
        (grader, {}, "max_score", -1e-6, "high_output"),
    ]:
        stage = transformer_classifier(folder, **options)
        (score,) = stage.scores([TEXTS[5]])
        assert verdict(stage.with_options(**{limit: score}), TEXTS[5]) is None
        assert verdict(stage.with_options(**{limit: score + step}), TEXTS[5]) == rule


def test_long_texts_are_read_in_windows(model):
    parts = [" ".join(random.Random(size).choices(WORDS, k=size)) for size in (62, 62, 14)]
    parts[1] = " ".join(reversed(parts[1].split()))
    whole = [" ".join(parts)]
    keeping = transformer_classifier(model, keep_labels="news")
    first, second, last = keeping.scores(parts)
    assert keeping.scores(whole) == [first]
    mean = (4 * first + 4 * second + last) / 9
    assert keeping.with_options(max_windows="off").scores(whole) == pytest.approx([mean], abs=2e-6)
    assert transformer_classifier(model, drop_labels="news").scores(whole) == [max(first, second, last)]


def test_awkward_texts_get_a_score(model):
    scores = transformer_classifier(model, drop_labels="spam").scores(
        ["", "\ud800\0", "w1 " * 10**7, "x" * 10**6]
    )
    assert all(0 < score < 1 for score in scores)


def test_a_decoder_without_padding_or_special_tokens(tmp_path):
    assert len(set(transformer_classifier(save_decoder(tmp_path)).scores(["", "a", "a " * 100]))) == 3


def test_output_does_not_depend_on_the_workers(model, tmp_path):
    for number in range(2):
        write_shard(tmp_path / "in" / f"{number}.jsonl", TEXTS[number::2])
    recipe = tmp_path / "r.toml"
    recipe.write_text(
        f'[[stage]]\nuse = "transformer_classifier"\nmodel = "{model}"\nkeep_labels = "news"\ndrop = false'
    )
    for workers in "13":
        cli("run", tmp_path / "in", "-o", tmp_path / workers, "--recipe", recipe, "--workers", workers)
    assert output_bytes(tmp_path / "1") == output_bytes(tmp_path / "3")
    assert len(
        {record["shardrun"]["transformer_classifier"] for record in kept_records(tmp_path / "1")}
    ) == len(TEXTS)


def test_preparing_leaves_torch_alone(model):
    script = (
        "import sys; from shardrun.stages import transformer_classifier as stage; "
        "print(*stage(sys.argv[1], keep_labels='news').prepare(), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, model], text=True) == f"{model} False\n"


def test_mistakes_are_found_before_any_document(model, tmp_path, monkeypatch):
    encoder = save_model(tmp_path / "encoder", LABELS, "BertModel")
    weightless, wordless = (save_model(tmp_path / name, LABELS) for name in ("weightless", "wordless"))
    (weightless / "model.safetensors").unlink()
    (wordless / "tokenizer.json").unlink()
    for folder, options, message in [
        (model, {"keep_labels": "nevs"}, "Did you mean 'news'"),
        (model, {}, "from: spam, news, essay"),
        (model, {"keep_labels": "news", "drop_labels": "spam"}, "not both"),
        (model, {"keep_labels": "news", "min_score": 1}, "`threshold`"),
        (encoder, {"keep_labels": "news"}, "is a BertModel"),
        (weightless, {"keep_labels": "news"}, "no weights"),
        (wordless, {"keep_labels": "news"}, "no tokenizer"),
        (model, {"keep_labels": "news", "devices": "GPU 1"}, "devices can't be"),
        (model, {"keep_labels": "news", "devices": ["cpu", "cuda:0"]}, "must be cpu, or cuda"),
        (tmp_path, {"keep_labels": "news"}, "config.json"),
        (tmp_path / "absent", {"keep_labels": "news"}, "not a folder"),
    ]:
        with pytest.raises(UsageError, match=message):
            transformer_classifier(folder, **options).prepare()
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UsageError, match="'models' extra"):
        transformer_classifier(model, keep_labels="news").prepare()


def test_a_models_own_code_is_not_run(tmp_path):
    folder = save_model(tmp_path, LABELS)
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UsageError, match="code of its own"):
        transformer_classifier(folder, keep_labels="news").prepare()
    assert not (folder / "ran").exists()
