import json
import tracemalloc

from shardrun import explain, run
from shardrun.audit.explanation import explain_doc
from shardrun.audit.search import Search, rules_named
from shardrun.output.folder import OutputFolder
from shardrun.reading import read
from shardrun.recipe.recipe import Recipe
from shardrun.stages import exact_dedup
from support import cli, kept_records, recipe_file, write_shard

PROSE = (
    "The ferry left the harbour at dawn with a dozen people on board. Fog hid the islands for an hour.\n"
    "Later the wind rose, and the captain chose to wait behind the cliffs. Nobody seemed to mind it.\n"
    "Children counted seals while their parents drank coffee and read. By noon all had reached the village."
)


def explained(*words, **options):
    return json.loads(cli("explain", *words, "--format", "json", **options).stdout)


def test_it_agrees_with_a_job_on_real_text(tmp_path, data):
    run(data / "web" / "whole-page.jsonl.zst", tmp_path, sample=80)
    search, chain = Search(OutputFolder(tmp_path)), Recipe.load("web").build()
    dropped = {found.id: found.row for found in search.dropped(rules_named(search.job, None))}
    kept = {record["id"]: record["text"] for record in kept_records(tmp_path)}
    assert kept and dropped
    for doc in read(data / "web" / "whole-page.jsonl.zst"):
        if doc.id in kept:
            assert explain_doc(doc, chain).text == kept[doc.id]
        elif row := dropped.get(doc.id):
            told = explain_doc(doc, chain)
            rules = next(stage.rules for stage in told.stages if stage.stage == row.stage)
            first = next(rule for rule in rules if rule.verdict == "fail")
            assert (told.stage, told.rule, first.value) == (row.stage, row.rule, row.value)


def test_it_shows_edits_as_a_diff_however_the_file_was_saved(tmp_path):
    text = f"Share this\n{PROSE} Write to jo@corp.org now.\x1b"
    (tmp_path / "saved.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    printed = cli("explain", tmp_path / "saved.txt").stdout
    assert printed == cli("explain", input=text).stdout
    assert "    - Share this\n" in printed and "Write to |||EMAIL_ADDRESS||| now." in printed
    assert "\x1b" not in printed and printed.splitlines()[-1].startswith("Kept, with ")


def test_it_goes_on_past_the_first_failure():
    options = ("--recipe", "fineweb-heuristics", "--set", "gopher_quality.max_words=off")
    told = explained(*options, input="Some lorem ipsum stands here.\nThen a { follows it.")
    verdicts = {
        (stage["stage"], rule["rule"]): rule["verdict"] for stage in told["stages"] for rule in stage["rules"]
    }
    assert not told["kept"] and [stage["reached"] for stage in told["stages"]] == [True, False, False, False]
    assert verdicts["gopher_quality", "gopher_long_doc"] == "off"
    assert [
        verdicts["c4_quality", rule] for rule in ("lorem_ipsum", "curly_bracket", "too_few_sentences")
    ] == ["fail"] * 3


def test_a_jobs_document_under_its_own_recipe_with_a_function_and_a_barrier(tmp_path):
    code = """
        from dataclasses import replace

        def shout(docs):
            return (replace(doc, text=doc.text.upper()) for doc in docs)
    """
    recipe = recipe_file(tmp_path, "mine.py:shout", "exact_dedup", "length_filter", code=code)
    shard = write_shard(tmp_path / "in.jsonl", [PROSE, "tiny"])
    run(shard, tmp_path / "out", recipe=recipe)
    told = explained(tmp_path / "out", "--id", "in:1", "--trust")
    shout, dedup, length = told["stages"]
    assert shout["diff"] == ["-tiny", "+TINY"]
    assert "can't be known" in dedup["note"] and {rule["verdict"] for rule in dedup["rules"]} == {"n/a"}
    assert (told["rule"], length["rules"][0]["value"], length["rules"][0]["min"]) == ("too_short", 4, 50)
    assert explained(shard, "--recipe", recipe)["text"] == PROSE.upper()


def test_a_reference_corpus_is_streamed_under_the_text_key(tmp_path):
    write_shard(tmp_path / "old.jsonl", [{"body": f"{number} " * 2000} for number in range(5000)])
    new = write_shard(tmp_path / "new.jsonl", [{"body": "1999 " * 2000}])
    chain = Recipe.of_stages([exact_dedup(against=tmp_path / "old.jsonl")]).build()
    doc = next(read(new, "body"))
    tracemalloc.start()
    told = explain_doc(doc, chain, "body")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (told.kept, told.rule) == (False, "duplicate")
    assert peak < (tmp_path / "old.jsonl").stat().st_size * 0.8


def test_the_function_answers_as_the_command_does():
    text, options = "Home | About | Log in", ["--recipe", "fineweb-heuristics", "--skip", "gopher_repetition"]
    told = explain(text, "fineweb-heuristics", skip=["gopher_repetition"])
    assert (told.kept, told.rule) == (False, "gopher_short_doc")
    assert f"{told}\n" == cli("explain", *options, input=text).stdout
    assert (
        told.to_dict()
        == explain(
            {"body": text}, "fineweb-heuristics", skip=["gopher_repetition"], text_key="body"
        ).to_dict()
    )
