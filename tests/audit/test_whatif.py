import json
import math
import random

import pytest

from shardrun import UsageError, run, whatif
from shardrun.audit.estimates import Sums, from_documents
from shardrun.plan import sampling
from shardrun.stages import length_filter, regex_filter
from support import cli, prose, read_records, recipe_file, write_shard

CODE = """
    from shardrun import per_document

    @per_document
    def no_vowel_first(docs):
        return (doc for doc in docs if doc.text[0] not in "aeiou")

    seen = set()

    def first_of_each_start(docs):
        for doc in docs:
            if doc.text[:2] not in seen:
                seen.add(doc.text[:2])
                yield doc
"""
LOWER = ["length_filter.min_chars=20", "length_filter.max_chars=240"]


def make_job(folder, *stages, shards=3, docs=400, **options):
    """Each shard is sorted by length, and copies some of the one before. The first is double-spaced."""
    for number in range(shards):
        records = sorted(prose(number, docs) + prose(number - 1, 30), key=lambda record: len(record["text"]))
        shard = write_shard(folder / "in" / f"{number}.jsonl", records)
        if not number:
            shard.write_text(shard.read_text().replace("\n", "\n\n"))
    recipe = recipe_file(folder, *stages, code=CODE)
    run(folder / "in", folder / "out", recipe=recipe, **options)
    return lambda name, **changes: run(folder / "in", folder / name, recipe=recipe, **options, **changes)


def ask(folder, sets=(), **options):
    return whatif(folder / "out", set=sets, workers=2, trust=True, **options)


def snapshot(out):
    return {path: path.stat().st_mtime_ns for path in out.rglob("*")}


@pytest.mark.parametrize("last", ["mine.py:no_vowel_first", "mine.py:first_of_each_start", "exact_dedup"])
def test_all_equals_a_real_run_and_writes_nothing(tmp_path, last):
    real = make_job(tmp_path, "length_filter", last)
    before, after = real("out"), real("changed", set=LOWER)
    untouched = snapshot(tmp_path / "out")
    words = [word for change in LOWER for word in ("--set", change)]
    answer = json.loads(
        cli("whatif", tmp_path / "out", *words, "--trust", "--all", "--format", "json").stdout
    )
    assert snapshot(tmp_path / "out") == untouched
    assert (answer["kept_before"], answer["kept_after"]) == (before.kept.docs, after.kept.docs)
    assert (answer["chars_before"], answer["chars_after"]) == (before.kept.chars, after.kept.chars)
    assert answer["exact"] and not answer["caveats"]

    moves = {(move["before"], move["after"]): move["docs"] for move in answer["moves"]}
    net = sum(docs * ((now == "kept") - (was == "kept")) for (was, now), docs in moves.items())
    assert net == after.kept.docs - before.kept.docs
    assert any(was == "length_filter.too_short" and now.startswith(last.split(":")[-1]) for was, now in moves)
    released = [example for example in answer["examples"] if example["before"] == "length_filter.too_short"]
    assert released and all(20 <= len(example["text"]) == example["value"] < 50 for example in released)


@pytest.mark.parametrize("last", ["mine.py:no_vowel_first", "exact_dedup"])
def test_the_ablation_is_what_a_run_without_each_rule_gains(tmp_path, last):
    real, name = make_job(tmp_path, "length_filter", last), last.split(":")[-1]
    base = real("out").kept
    others = {
        "length_filter": real("a", set=["length_filter.off=too_short"]).kept,
        name: real("b", skip=[name]).kept,
    }
    table = {
        row.stage: (row.docs["estimate"], row.chars["estimate"]) for row in ask(tmp_path, all=True).ablation
    }
    assert table == {
        stage: (kept.docs - base.docs, kept.chars - base.chars) for stage, kept in others.items()
    }
    if name == "exact_dedup":
        assert "length_filter.too_short" in cli("whatif", tmp_path / "out", "--sample", 200).stdout
        return
    for row in ask(tmp_path, sample=400).ablation:
        assert row.docs["low"] <= table[row.stage][0] <= row.docs["high"] <= row.dropped


@pytest.mark.parametrize("by_shard", [False, True])
def test_the_interval_covers_the_truth_on_sorted_shards(tmp_path, monkeypatch, by_shard):
    shards, docs = (30, 40) if by_shard else (3, 400)
    real = make_job(
        tmp_path, "length_filter", "mine.py:no_vowel_first", shards=shards, docs=docs, examples=False
    )
    if by_shard:
        monkeypatch.setattr(sampling, "CHARS_TO_READ", 0)
    before, after = real("out").kept, real("changed", set=LOWER).kept
    answers = [ask(tmp_path, LOWER, sample=300, seed=seed) for seed in range(20)]
    for field, truth in (
        ("docs_change", after.docs - before.docs),
        ("chars_change", after.chars - before.chars),
    ):
        intervals = [getattr(answer, field) for answer in answers]
        assert sum(one["low"] <= truth <= one["high"] for one in intervals) >= 17  # 19 are expected
        width = sum(one["high"] - one["low"] for one in intervals) / 20
        assert abs(sum(one["estimate"] for one in intervals) / 20 - truth) < width / 5
        assert width < 0.25 * getattr(before, field.removesuffix("_change"))
    assert all(bool(answer.caveats) == by_shard and not answer.exact for answer in answers)
    assert ask(tmp_path, LOWER, sample=300) == answers[0]


@pytest.mark.parametrize(("gains", "losses"), [(0.001, 0), (0.01, 0.003), (0.3, 0.2), (0.999, 0)])
def test_coverage_holds_for_rare_flips_of_skewed_lengths(gains, losses):
    rng = random.Random(0)
    lengths = [round(rng.lognormvariate(7.5, 1.2)) for _ in range(40_000)]
    signs = rng.choices((1, -1, 0), (gains, losses, 1 - gains - losses), k=len(lengths))
    truth, covered = sum(sign * length for sign, length in zip(signs, lengths, strict=True)), 0
    for _ in range(200):
        sums, sample = {1: Sums(), -1: Sums()}, rng.sample(range(len(lengths)), 1000)
        for index in sample:
            if signs[index]:
                sums[signs[index]].add(lengths[index])
        usual = math.sqrt(sum(lengths[index] ** 2 for index in sample) / 1000)
        net = from_documents(sums[1], 1000, 40_000, usual).minus(
            from_documents(sums[-1], 1000, 40_000, usual)
        )
        covered += net.low <= truth <= net.high
    assert covered >= 188


def test_a_sample_says_what_it_cannot_know_of_a_corpus_wide_stage(tmp_path):
    real = make_job(tmp_path, "length_filter", "minhash_dedup")
    copies = real("all", skip=["minhash_dedup"]).kept.docs - real("out").kept.docs
    answer = ask(tmp_path, without=["minhash_dedup"], sample=800)
    assert 0 < answer.docs_change["low"] <= copies <= answer.docs_change["high"]
    assert "a sample can't" in answer.caveats[0]
    with pytest.raises(UsageError, match="Pass --all"):
        ask(tmp_path, ["minhash_dedup.threshold=0.5"], sample=800)


def test_plain_refusals(tmp_path):
    shard = write_shard(tmp_path / "in.jsonl", prose(0, 20))
    run(shard, tmp_path / "object", [length_filter, lambda docs: docs])
    assert "lambda was a Python object" in cli("whatif", tmp_path / "object", status=2).stderr
    run(shard, tmp_path / "out", [length_filter])
    with pytest.raises(UsageError, match="Did you mean 'too_short'"):
        ask(tmp_path, without=["length_filter.to_short"])
    shard.unlink()
    assert "is gone" in cli("whatif", tmp_path / "out", "--without", "length_filter", status=2).stderr


def test_examples_are_masked_or_left_out(tmp_path):
    shard = write_shard(tmp_path / "in.jsonl", [f"{number}: ask jo@corp.org" for number in range(20)])
    for examples in (True, False):
        run(shard, tmp_path / "out", [length_filter], examples=examples)
        for size in (5, 20):
            shown = ask(tmp_path, without=["length_filter"], sample=size).examples
            assert [example.text.partition(" ")[2] for example in shown] == [
                "ask |||EMAIL_ADDRESS|||"
            ] * 3 * examples


def test_another_recipe_is_tried_whole(tmp_path):
    real = make_job(tmp_path, "length_filter")
    (other := tmp_path / "other").mkdir()
    recipe = recipe_file(other, "exact_dedup", "mine.py:no_vowel_first", code=CODE)
    kept = run(tmp_path / "in", other / "out", recipe=recipe).kept
    answer = ask(tmp_path, recipe=recipe, all=True)
    assert (answer.kept_before, answer.kept_after) == (real("out").kept.docs, kept.docs)
    assert answer.chars_after == kept.chars and "recipe" in str(answer).splitlines()[0]
    with pytest.raises(UsageError, match="Pass --all"):
        ask(tmp_path, recipe=recipe, sample=200)
    interval = ask(tmp_path, recipe=recipe, without=["exact_dedup"], sample=400).docs_change
    truth = ask(tmp_path, recipe=recipe, without=["exact_dedup"], all=True).docs_change["estimate"]
    assert interval["low"] <= truth <= interval["high"]


@pytest.mark.heavy
def test_an_extractor_that_tries_the_later_stages_is_not_misled_by_a_trial(data, tmp_path):
    pages = [{"html": page["html"]} for page in read_records(data / "html/pages-0.jsonl.zst")[:12]]
    shard, recipe = (
        write_shard(tmp_path / "a.jsonl", pages),
        recipe_file(tmp_path, "extract_html", "length_filter"),
    )
    options = {"recipe": recipe, "text_key": "html"}
    sets = ["extract_html.extractor=union", "length_filter.min_chars=3000"]
    run(shard, tmp_path / "out", **options)
    kept = run(shard, tmp_path / "union", set=sets, **options).kept
    answer = ask(tmp_path, sets)
    assert (answer.kept_after, answer.chars_after) == (kept.docs, kept.chars)
    assert answer.examples and not any("</" in example.text for example in answer.examples)


@pytest.mark.parametrize("size", [["--all"], ["--sample", 1500]])
def test_eval_tells_a_rule_that_removes_good_text_from_one_that_removes_noise(tmp_path, size):
    rng = random.Random(0)
    good = [record["text"] for record in prose(0, 1300, words=200)]  # one vocabulary
    noise = ["9 " + " ".join(f"{rng.getrandbits(30):x}" for _ in range(80)) for _ in range(600)]
    other = [record["text"] for record in prose(1, 600, words=200)]
    write_shard(
        tmp_path / "in.jsonl", [*(f"! {text}" for text in good[:800]), *good[800:1000], *noise, *other]
    )
    evaluation = write_shard(tmp_path / "eval.jsonl", good[1000:])
    stages = [regex_filter("^!", name="too_strict"), regex_filter("^9", name="noise")]
    run(tmp_path / "in.jsonl", tmp_path / "out", stages)

    def verdicts(*words):
        return json.loads(
            cli("whatif", tmp_path / "out", *words, *size, "--eval", evaluation, "--format", "json").stdout
        )

    rows = {row["stage"]: row for row in verdicts()["ablation"]}
    for kind in ("eval", "eval_of_removed"):
        assert [rows[name][kind]["verdict"] for name in ("too_strict", "noise")] == ["better", "worse"]
    change = verdicts("--without", "too_strict")["eval"]
    assert change["verdict"] == "better" and change["bits_per_byte_after"] < change["bits_per_byte_before"]


def test_eval_of_too_little_text_says_so(tmp_path):
    run(write_shard(tmp_path / "in.jsonl", prose(0, 20)), tmp_path / "out", [length_filter])
    answer = ask(tmp_path, LOWER, eval=write_shard(tmp_path / "eval.jsonl", prose(1, 20)))
    assert answer.eval is None and "lacks a verdict" in str(answer)


def test_a_misspelt_field_is_a_caveat_and_is_said_once(tmp_path):
    run(write_shard(tmp_path / "in.jsonl", prose(0, 50)), tmp_path / "out", [length_filter])
    shown = cli("whatif", tmp_path / "out", "--set", "length_filter.bypass=qualty > 1", "--ablation")
    assert (shown.stdout + shown.stderr).count("'qualty', which no record has") == 1


def test_the_interval_of_a_crawl_is_in_the_size_of_its_text_and_not_of_its_markup(data, tmp_path):
    shard, stricter = data / "html/pages-0.jsonl.zst", ["gopher_quality.min_words=300"]
    run(shard, tmp_path / "out", text_key="html", examples=False)
    answer, truth = (
        ask(tmp_path, stricter, sample=80),
        ask(tmp_path, stricter, all=True).chars_change["estimate"],
    )
    low, high = answer.chars_change["low"], answer.chars_change["high"]
    assert low <= truth <= high < low + answer.chars_before / 3


@pytest.mark.heavy
def test_a_recipe_that_cannot_read_the_input_is_refused(data, tmp_path):
    run(min(data.glob("pdf/**/*.pdf")), tmp_path / "out", recipe="documents")
    with pytest.raises(UsageError, match="No stage of the changed recipe extracts"):
        ask(tmp_path, recipe="web")


def test_one_string_serves_for_a_list_of_one(tmp_path):
    source = write_shard(tmp_path / "in.jsonl", prose(0, 20))
    run(source, tmp_path / "out", set="gopher_quality.min_words=30", skip="lang_filter")
    answer = whatif(tmp_path / "out", set="gopher_quality.min_words=10", without="pii")
    assert answer.changes == ["gopher_quality.min_words=10", "without pii"]


def test_trials_leave_no_text_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    run(write_shard(tmp_path / "in.jsonl", prose(0, 20)), out := tmp_path / "out")
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    cli("whatif", out, "--without", "pii", "--eval", write_shard(tmp_path / "eval.jsonl", prose(1, 20)))
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before
    assert not list(scratch.iterdir())
