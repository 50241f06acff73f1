import json
import os
import shutil
import subprocess
import sys

import pytest

import support
from shardrun import UsageError, run
from shardrun.output.folder import OutputFolder
from shardrun.stages import c4_bad_words, length_filter
from support import cli, counts, output_bytes, prose, recipe_file, report


def write_shard(path, records):
    """Each record names the shard that it was first written to."""
    records = [{"text": record} if isinstance(record, str) else record for record in records]
    return support.write_shard(path, [record | {"shard": path.name.partition(".")[0]} for record in records])


class Job:
    """Three shards, and a stage that notes which of them it is run on."""

    def __init__(self, folder):
        self.inputs, self.out, self.log = folder / "in", folder / "out", folder / "log"
        for seed, name in enumerate("abc"):
            write_shard(self.inputs / f"{name}.jsonl.zst", prose(seed, 20))

    def run(self, inputs=None, min_chars=50, **options):
        log = str(self.log)

        def note(docs):
            docs = list(docs)
            with open(log, "a") as file:
                print(docs[0].meta["shard"], file=file)
            return docs

        self.log.write_text("")
        run(inputs or self.inputs, self.out, [note, length_filter(min_chars)], progress=False, **options)
        return sorted(self.log.read_text().split())

    def assert_equals_a_clean_run(self):
        clean = self.out.with_name("clean")
        run(self.inputs, clean, [length_filter(50)])
        assert output_bytes(self.out) == output_bytes(clean)
        assert counts(report(self.out)["stages"][1]) == counts(report(clean)["stages"][0])


@pytest.fixture
def job(tmp_path):
    job = Job(tmp_path)
    assert job.run() == ["a", "b", "c"]
    return job


def test_only_new_and_changed_shards_are_done(job):
    assert job.run() == []
    write_shard(job.inputs / "0.jsonl", prose(7, 5))
    write_shard(job.inputs / "b.jsonl.zst", prose(1, 20) + prose(8, 5))
    assert job.run() == ["0", "b"]
    job.assert_equals_a_clean_run()


def test_a_change_that_keeps_the_size_is_seen(job):
    for text in ("old" * 20, "new" * 20):
        write_shard(job.inputs / "d.jsonl", ["same", text])
        assert job.run() == ["d"]


def test_touched_moved_and_renamed_inputs_and_a_copied_output_are_not_redone(job, tmp_path):
    os.utime(job.inputs / "a.jsonl.zst", (0, 0))
    assert job.run() == []
    job.inputs = job.inputs.rename(tmp_path / "moved")
    assert job.run() == []
    (job.inputs / "sub").mkdir()
    (job.inputs / "b.jsonl.zst").rename(job.inputs / "sub" / "z.jsonl.zst")
    assert job.run() == []
    job.out = shutil.copytree(job.out, tmp_path / "copy", copy_function=shutil.copy)
    assert job.run() == []
    job.assert_equals_a_clean_run()


def test_an_input_named_another_way_is_not_in_data_twice(job, tmp_path):
    write_shard(tmp_path / "more" / "a.jsonl", prose(9, 5))
    assert job.run([job.inputs, tmp_path / "more"]) == ["a"]
    assert list(output_bytes(job.out)) == [f"{key}.jsonl.zst" for key in ("in/a", "in/b", "in/c", "more/a")]


def test_a_changed_recipe_is_refused_with_the_difference(job):
    before = output_bytes(job.out)
    with pytest.raises(UsageError, match=r"length_filter\.min_chars: 50 -> 80"):
        job.run(min_chars=80)
    with pytest.raises(UsageError, match="--id-key"):
        job.run(id_key="url")
    assert output_bytes(job.out) == before
    (job.inputs / "c.jsonl.zst").unlink()
    assert job.run(min_chars=80, overwrite=True) == ["a", "b"]
    assert list(output_bytes(job.out)) == ["a.jsonl.zst", "b.jsonl.zst"]


def test_a_stages_version_and_its_list_are_part_of_the_recipe(tmp_path, monkeypatch):
    shard, words = write_shard(tmp_path / "a.jsonl", ["text"]), tmp_path / "words.txt"
    words.write_text("bad\n")
    run(shard, tmp_path / "out", [c4_bad_words(words)])
    words.write_text("sad\n")
    with pytest.raises(UsageError, match="list or model files"):
        run(shard, tmp_path / "out", [c4_bad_words(words)])
    words.write_text("bad\n")
    monkeypatch.setattr(c4_bad_words, "version", 99)
    with pytest.raises(UsageError, match="version"):
        run(shard, tmp_path / "out", [c4_bad_words(words)])


SCRIPT = """
import re, shardrun, helper
WORDS = {"cat", "dog", "cow"}
class Judge:
    pattern = re.compile("a+")
    def __init__(self, bar): self.bar = bar
    def likes(self, text): return len(text) > self.bar and self.pattern.search(text)
def make(least):
    judge = Judge(2)
    def stage(docs, most=99):
        docs = (d for d in docs if least < len(d.text) < most and d.text in WORDS)
        return (d for d in docs if judge.likes(d.text) and helper.ok(d))
    return stage
shardrun.run("a.jsonl", "out", [make(1)])
"""


@pytest.mark.parametrize(
    ("old", "new", "refused"),
    [
        ("WORDS =", "# A comment.\n\nWORDS =", False),
        ("make(1)", "make(0)", True),
        ("most=99", "most=98", True),
        ('"cow"', '"hen"', True),
        ('"a+"', '"b+"', True),
        ("Judge(2)", "Judge(1)", True),
        ("> self.bar", ">= self.bar", True),
        ("return True", "return False", True),
    ],
)
def test_a_users_code_and_all_that_it_refers_to_are_part_of_the_recipe(tmp_path, old, new, refused):
    write_shard(tmp_path / "a.jsonl", ["cat"])
    for seed, change in enumerate([("", ""), (old, new)], 1):
        (tmp_path / "job.py").write_text(SCRIPT.replace(*change))
        (tmp_path / "helper.py").write_text("def ok(doc): return True".replace(*change))
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        result = subprocess.run(
            [sys.executable, "job.py"], cwd=tmp_path, env=environment, capture_output=True
        )
    assert (b"stage's code" in result.stderr, result.returncode) == (refused, refused)


def test_another_source_with_an_earlier_key_is_refused(job, tmp_path):
    other = write_shard(tmp_path / "other" / "a.jsonl", prose(9, 5))
    with pytest.raises(UsageError, match="made from a different file"):
        job.run(other)
    assert job.run(other, overwrite=True) == ["a"]
    assert len(output_bytes(job.out)) == 3


def test_the_output_of_an_input_that_has_gone_stays_until_pruned(job, capfd):
    (job.inputs / "a.jsonl.zst").unlink()
    (job.out / "data" / "notes.txt").write_text("mine")
    job.run()
    assert "--prune" in capfd.readouterr().err
    assert (report(job.out)["read"]["docs"], report(job.out)["complete"]) == (60, True)
    job.run(prune=True)
    assert report(job.out)["read"]["docs"] == 40
    job.run(min_chars=1, overwrite=True)
    assert list(output_bytes(job.out)) == ["b.jsonl.zst", "c.jsonl.zst", "notes.txt"]


def test_a_strangers_file_is_never_written_over(job):
    write_shard(job.inputs / "d.jsonl", ["text"])
    (job.out / "data" / "d.jsonl.zst").write_text("mine")
    with pytest.raises(UsageError, match="in the way"):
        job.run(overwrite=True)
    assert (job.out / "data" / "d.jsonl.zst").read_text() == "mine"


def test_missing_and_altered_outputs_and_lost_receipts_are_redone(job):
    (job.out / "data" / "a.jsonl.zst").unlink()
    altered = job.out / "data" / "b.jsonl.zst"
    altered.write_bytes(altered.read_bytes()[::-1])
    assert json.loads(cli("report", job.out, "--format", "json").stdout)["shards"]["done"] == 1
    assert "incomplete" in cli("status", job.out).stdout
    os.truncate(OutputFolder(job.out).receipt_path("c"), 10)
    assert job.run() == ["a", "b", "c"]
    job.assert_equals_a_clean_run()


def test_verify_finds_what_size_and_time_hide(job):
    assert "all intact" in cli("verify", job.out).stdout
    path = job.out / "data" / "b.jsonl.zst"
    written = path.stat().st_mtime_ns
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(written, written))
    assert job.run() == []
    assert "b.jsonl.zst is damaged" in cli("verify", job.out, status=1).stdout
    assert not report(job.out)["complete"]
    assert job.run() == ["b"]
    cli("verify", job.out)


def test_a_folder_of_a_later_format_is_left_alone(job, tmp_path):
    (job.out / ".shardrun" / "job.json").write_text('{"format": 999}')
    refusal = cli(
        "run", job.inputs, "-o", job.out, "--recipe", recipe_file(tmp_path), "--overwrite", status=2
    )
    assert "Upgrade" in refusal.stderr
    assert len(output_bytes(job.out)) == 3
