"""Remembered scores, through real jobs whose model writes down each load and each text that it scores."""

import random
import shutil

import pytest

from shardrun import UsageError, run, whatif
from shardrun.output.folder import OutputFolder
from shardrun.output.score_tables import compacted, key_of, row_of, score_in, tables_in, write_table
from shardrun.stages import ppl_filter
from shardrun.storage.archive import ArchiveReader
from support import cli, kept_records, output_bytes, prose, write_shard

CODE = """
import time
from pathlib import Path
from shardrun.api import File, Finding, Rule, ScoringStep, option

class vowels(ScoringStep):
    letters: File = option()
    log: str = option(shapes_output=False)
    power: float = 1.0
    min_share: float | None = 0.15
    note: str = option("vowels", shapes_score=False)
    seconds_to_load: float = option(0, shapes_output=False)

    rules = (Rule("few_vowels", "Few vowels.", "share", min="min_share"),)

    def prepare(self):
        return [Path(self.letters)]

    def load_model(self, resources):
        self._write("load")
        time.sleep(self.seconds_to_load)
        self._letters = Path(self.letters).read_text()

    def compute_scores(self, texts):
        for _ in texts:
            self._write("score")
        shares = (sum(map(text.count, self._letters)) / len(text) for text in texts)
        return [None if text == "unscored" else share**self.power for text, share in zip(texts, shares)]

    def measure(self, doc):
        (share,) = self.scores([doc.text])
        return Finding({"share": share}, notes={self.note: share})

    def _write(self, event):
        with open(self.log, "a") as log:
            print(event, file=log)
"""
LOWER = ["vowels.min_share=0.1"]


class Jobs:
    def __init__(self, folder, *earlier):
        self.folder, self.log, self.recipe = folder, folder / "log", folder / "recipe.toml"
        self.records = [record for seed in range(3) for record in prose(seed, 100)]
        self.texts = len({record["text"] for record in self.records})
        for number in range(3):
            write_shard(folder / f"in/{number}.jsonl", self.records[100 * number :][:100])
        (folder / "mine.py").write_text(CODE + "\ndef keeps_state(docs): yield from docs")
        (folder / "letters").write_text("aeiou")
        stages = "".join(f'[[stage]]\nuse = "{use}"\n' for use in (*earlier, "mine.py:vowels"))
        self.recipe.write_text(f'{stages}letters = "letters"\nlog = "{self.log}"')

    def work(self):
        """How many loads and scores there have been since the last call."""
        events = self.log.read_text().split() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return events.count("load"), events.count("score")

    def run(self, out, *sets, inputs="in", workers=1, **options):
        folder = self.folder
        run(folder / inputs, folder / out, recipe=self.recipe, set=sets, workers=workers, **options)
        return self.work()

    def assert_is_fresh(self, out, *sets):
        shutil.rmtree(self.folder / "fresh", ignore_errors=True)
        assert self.run("fresh", *sets)[1]
        assert output_bytes(self.folder / out) == output_bytes(self.folder / "fresh")


@pytest.mark.parametrize("earlier", [(), ("exact_dedup",), ("mine.py:keeps_state",)])
def test_another_limit_needs_no_model_and_gives_a_fresh_runs_bytes(tmp_path, earlier):
    jobs = Jobs(tmp_path, *earlier)
    assert jobs.run("out") == (1, jobs.texts)
    before = output_bytes(tmp_path / "out")
    assert jobs.run("out", *LOWER, "vowels.note=share", overwrite=True, workers=2) == (0, 0)
    assert output_bytes(tmp_path / "out") != before
    jobs.assert_is_fresh("out", *LOWER, "vowels.note=share")


def test_another_model_or_option_is_scored_again_and_the_old_scores_stay(tmp_path):
    jobs = Jobs(tmp_path)
    jobs.run("out")
    assert jobs.run("out", "vowels.power=0.5", overwrite=True) == (1, jobs.texts)
    jobs.assert_is_fresh("out", "vowels.power=0.5")
    for letters, work in (("aeiouy", (1, jobs.texts)), ("aeiou", (0, 0))):
        (tmp_path / "letters").write_text(letters)
        assert jobs.run("out", overwrite=True) == work
        jobs.assert_is_fresh("out")


def test_reuse_finds_a_text_in_any_shard_and_leaves_the_new_folder_whole(tmp_path):
    jobs = Jobs(tmp_path)
    jobs.run("first")
    untouched = {path: path.stat().st_mtime_ns for path in (tmp_path / "first").rglob("*")}
    write_shard(tmp_path / "mixed/all.jsonl.zst", [*jobs.records[::-1], "a new text"])
    cli("run", "mixed", "-o", "second", "--recipe", jobs.recipe, "--reuse", "first", cwd=tmp_path)
    assert jobs.work() == (1, 1)
    assert untouched == {path: path.stat().st_mtime_ns for path in (tmp_path / "first").rglob("*")}
    shutil.rmtree(tmp_path / "first")
    assert jobs.run("second", *LOWER, inputs="mixed", overwrite=True) == (0, 0)
    with pytest.raises(UsageError, match="not the output folder"):
        jobs.run("third", reuse=tmp_path / "in")


@pytest.mark.parametrize("size", [{"all": True}, {"sample": 100}])
def test_whatif_needs_no_model_for_another_limit_or_for_the_ablation(tmp_path, size):
    jobs = Jobs(tmp_path, "exact_dedup")
    write_shard(tmp_path / "in/3.jsonl", jobs.records)
    jobs.run("out")
    answer = whatif(tmp_path / "out", set=LOWER, trust=True, **size)
    assert answer.kept_after > answer.kept_before and answer.examples
    assert whatif(tmp_path / "out", trust=True, **size).ablation[1].docs["estimate"] > 0
    assert jobs.work() == (0, 0)


def test_a_late_load_is_not_timed_and_no_score_is_asked_for_again(tmp_path):
    jobs = Jobs(tmp_path)
    write_shard(tmp_path / "in/3.jsonl", ["unscored"])
    jobs.run("out")
    assert jobs.run("out", *LOWER, "vowels.seconds_to_load=1.2", overwrite=True, doc_timeout=0.3) == (1, 1)


@pytest.mark.parametrize("damage", ["flip", "zero", "cut", "shift"])
def test_damage_loses_scores_and_changes_none(tmp_path, damage):
    jobs, rng = Jobs(tmp_path), random.Random(0)
    jobs.run("out")
    (table,) = (tmp_path / "out/.shardrun/scores").glob("*/*")
    content = bytearray(table.read_bytes())
    assert len(content) == 32 * jobs.texts and not any(
        r["text"].encode() in content for r in jobs.records[:9]
    )
    for place in rng.sample(range(len(content)), 60 * (damage == "flip")):
        content[place] ^= 1 << rng.randrange(8)
    content[1000:3000] = {"zero": bytes(2000), "shift": content[1003:3000]}.get(damage, content[1000:3000])
    table.write_bytes(content[:5001] if damage == "cut" else content)
    assert 0 < jobs.run("out", *LOWER, overwrite=True)[1] <= jobs.texts
    jobs.assert_is_fresh("out", *LOWER)
    assert jobs.run("out", overwrite=True) == (0, 0)


def test_a_python_model_is_not_remembered(tmp_path):
    class Model:
        def perplexity(self, text):
            return float((tmp_path / "state").read_text())

    shard = write_shard(tmp_path / "a.jsonl", ["text"])
    for value in (1, 2):
        (tmp_path / "state").write_text(str(value))
        run(shard, tmp_path / "out", [ppl_filter(Model(), 10 * value)], overwrite=True)
        assert kept_records(tmp_path / "out")[0]["shardrun"] == {"ppl": value}


@pytest.mark.parametrize("sizes", [[1], [3, 3], [20_000, 100, 100], [40] * 200, [5000, 0, 127, 128, 129]])
def test_merged_tables_are_few_and_give_every_score(tmp_path, sizes):
    folder, place, rng = OutputFolder(tmp_path), str(tmp_path / "tables"), random.Random(1)
    keys = {}
    for size in sizes:
        own = {key_of(str(number), "5" * 32): number / 7 for number in rng.sample(range(50_000), size)}
        write_table(folder, place, sorted(row_of(*item) for item in own.items()))
        keys |= own
    tables = compacted(folder, place, tables_in(place))
    assert sorted(tables) == sorted(tables_in(place)) and len(tables) <= 2
    with ArchiveReader() as files:
        for key, score in keys.items():
            assert score_in(next(filter(None, (table.find(files, key) for table in tables)))) == score
        assert not any(table.find(files, rng.randbytes(16)) for table in tables for _ in range(500))
