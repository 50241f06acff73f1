import argparse
import contextlib
import io
import json
import os
from collections import Counter

import pytest

import shardrun
from shardrun import run
from shardrun.audit import originals
from shardrun.audit.search import Search, rules_named
from shardrun.cli import inspect
from shardrun.output.folder import OutputFolder
from shardrun.stages import exact_dedup, extract_html, length_filter, line_dedup, normalize_unicode, pii
from support import cli, kept_records, prose, recipe_file, report, write_shard


def drops_vowels(docs):
    """Its drops reach the ledger last, out of the order of lines."""
    return (doc for doc in docs if doc.text[0] not in "aeiou")


def rows(out, *options, status=0):
    parser = argparse.ArgumentParser()
    inspect.add_arguments(parser)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
        assert inspect.main(parser.parse_args([str(out), *map(str, options), "--format", "jsonl"])) == status
    return [json.loads(line) for line in printed.buffer.getvalue().splitlines()]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    shards = {"a": prose(1, 200), "deep/b": [{"text": record["text"]} for record in prose(2, 200)]}
    for key, records in shards.items():
        write_shard(folder / "in" / f"{key}.jsonl.zst", records)
    (folder / "in" / "c.jsonl").write_bytes(b'{"text": "b"}\n\n{"text": \xff\n{"text": "c"}\n')
    shards["c"] = [{"text": "b"}, None, None, {"text": "c"}]
    run(folder / "in", folder / "out", [drops_vowels, length_filter(50, 200)])
    return folder / "out", shards


def test_all_lists_exactly_the_funnels_drops_with_their_input_text(job):
    out, shards = job
    listed = rows(out, "--all")
    funnel = {
        (s["name"], name): rule["docs"] for s in report(out)["stages"] for name, rule in s["rules"].items()
    }
    assert Counter((row["stage"], row["rule"]) for row in listed) == funnel
    assert [(row["shard"], row["line"]) for row in listed] == sorted(
        (row["shard"], row["line"]) for row in listed
    )
    for row in listed:
        record = shards[row["shard"]][row["line"] - 1]
        assert (row["text"], row["id"]) == (
            record["text"],
            record.get("id", f"{row['shard']}:{row['line'] - 1}"),
        )
        if row["rule"] == "too_long":
            assert (row["value"], row["limit"]) == (len(row["text"]), 200)


def test_a_ledger_too_long_for_memory_gives_the_same(job, monkeypatch):
    search = Search(OutputFolder(job[0]))
    whole = list(search.dropped(rules_named(search.job, None))), list(search.kept())
    monkeypatch.setattr(originals, "ROWS_IN_MEMORY", 7)
    assert (list(search.dropped(rules_named(search.job, None))), list(search.kept())) == whole


def test_rule_kept_rejected_id_and_nearest(job):
    out, shards = job
    assert {row["rule"] for row in rows(out, "--rule", "length_filter", "--all")} == {"too_short", "too_long"}
    assert [row["text"] for row in rows(out, "--kept", "--all")] == [r["text"] for r in kept_records(out)]
    (bad,) = rows(out, "--rejected")
    assert (bad["shard"], bad["line"], bad["rule"], bad["text"]) == ("c", 3, "invalid_utf8", '{"text": \\xff')

    texts = [record["text"] for records in shards.values() for record in records if record]
    lengths = sorted(len(text) for text in texts if len(text) > 200 and text[0] not in "aeiou")
    assert [
        r["value"] for r in rows(out, "--rule", "length_filter.too_long", "--nearest", "-n", 5)
    ] == lengths[:5]

    search = Search(OutputFolder(out))
    for number in range(5):
        for doc_id, key in ((f"1-{number}", "a"), (f"deep/b:{number}", "deep/b")):
            (found,) = search.with_id(doc_id)
            assert (found.shard, found.text) == (key, shards[key][number]["text"])
    assert "no finished shard" in cli("inspect", out, "--id", "nobody", status=2).stderr.lower()
    assert (
        "'length_filter.too_long'?" in cli("inspect", out, "--rule", "length_filter.to_long", status=2).stderr
    )


def test_a_duplicate_names_its_survivor_and_a_masked_id_is_restored(tmp_path):
    write_shard(
        tmp_path / "in.jsonl", [{"id": "first", "text": "same"}, {"id": "jo@corp.org", "text": "same"}]
    )
    run(tmp_path / "in.jsonl", tmp_path / "out", [exact_dedup])
    (row,) = rows(tmp_path / "out", "--id", "jo@corp.org")
    assert (row["id"], row["duplicate_of"], row["text"]) == ("jo@corp.org", "first", "same")


def test_it_says_when_the_input_has_changed_or_gone(tmp_path):
    shard, out = write_shard(tmp_path / "in.jsonl", ["one"]), tmp_path / "out"
    run(shard, out, [length_filter()])
    os.utime(shard, (0, 0))
    assert rows(out)[0]["text"] == "one"
    write_shard(shard, ["two"])
    assert rows(out, status=1)[0]["text"] is None
    assert "has changed" in cli("inspect", out, status=1).stderr
    shard.unlink()
    assert "is gone" in cli("inspect", out, status=1).stderr


def test_terminal_escapes_stay_text(tmp_path):
    nasty = "\x1b[2J\x9b31m\u202e\x7f\r\x07"
    write_shard(tmp_path / "in" / f"{nasty}.jsonl", [{"id": nasty, "text": nasty}])
    run(tmp_path / "in", tmp_path / "out", [length_filter()])
    for form in ("text", "jsonl"):
        assert not set(cli("inspect", tmp_path / "out", "--format", form).stdout) & (
            set(nasty) - set("[2J31m")
        )
    assert rows(tmp_path / "out")[0]["text"] == nasty


PAGE = "<html><body><nav>Home</nav><article><p>{}</p></article></body></html>"
SENTENCE = "The river rises in the hills, and it runs through the town to the sea. "


def test_the_text_is_the_one_that_the_rule_judged(tmp_path):
    texts = {"a": SENTENCE * 2 + "Ask ana@mailbox.org.", "b": SENTENCE * 9 + "Ask ana@mailbox.org."}
    (tmp_path / "in").mkdir()
    for name, text in texts.items():
        (tmp_path / f"in/{name}.html").write_text(PAGE.format(text))
    out = tmp_path / "out"
    run(tmp_path / "in", out, [extract_html(min_chars=1), pii, length_filter(300), normalize_unicode])
    (dropped,) = shardrun.inspect(out, "length_filter")
    assert dropped == rows(out)[0]
    assert dropped["text"] == texts["a"].replace("ana@mailbox.org", "|||EMAIL_ADDRESS|||")
    assert (dropped["value"], dropped["text_is"]) == (len(dropped["text"]), "judged")
    assert [row["text"] for row in shardrun.inspect(out, kept=True)] == [r["text"] for r in kept_records(out)]
    (original,) = rows(out, "--original")
    assert (original["text"], original["text_is"]) == (PAGE.format(texts["a"]), "original")


def test_the_users_code_runs_only_with_trust(tmp_path):
    code = """
        import dataclasses, pathlib
        pathlib.Path(__file__).with_name("ran").touch()
        def shout(docs):
            return (dataclasses.replace(doc, text=doc.text.upper()) for doc in docs)
    """
    recipe = recipe_file(tmp_path, "normalize_unicode", "mine.py:shout", "length_filter", code=code)
    run(write_shard(tmp_path / "in.jsonl", ["e\u0301"]), tmp_path / "out", recipe=recipe)
    (tmp_path / "ran").unlink()
    result = cli("inspect", tmp_path / "out", "--format", "jsonl")
    row = json.loads(result.stdout)
    assert (row["text"], row["text_is"]) == ("é", "approximate")
    assert "--trust" in result.stderr and not (tmp_path / "ran").exists()
    assert [(row["text"], row["text_is"]) for row in rows(tmp_path / "out", "--trust")] == [("É", "judged")]


def test_edits_that_depend_on_other_documents_are_said_to_be_missing(tmp_path):
    write_shard(tmp_path / "in.jsonl", [f"{SENTENCE}\n{number}" for number in range(20)])
    run(tmp_path / "in.jsonl", tmp_path / "out", [exact_dedup, line_dedup, length_filter(20)])
    result = cli("inspect", tmp_path / "out", "--rule", "length_filter")
    assert result.stderr.count("line_dedup") == 1 and "exact_dedup" not in result.stderr
    assert "may lack an edit" in result.stdout


@pytest.mark.parametrize(
    ("folder", "options"),
    [
        ("web", {}),
        ("multilingual", {"language": "auto"}),
        ("multilingual", {"set": ["lang_filter.langs=ja"]}),
    ],
)
def test_on_web_text_kept_documents_are_shown_as_they_were_written(data, tmp_path, folder, options):
    write_shard(tmp_path / "in.jsonl", [doc.text for doc in shardrun.read(data / folder)][::20])
    run(tmp_path / "in.jsonl", tmp_path / "out", **options)
    shown = shardrun.inspect(tmp_path / "out", kept=True, n=None)
    assert (
        [row["text"] for row in shown] == [record["text"] for record in kept_records(tmp_path / "out")] != []
    )
