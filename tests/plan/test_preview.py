"""`run --sample N`."""

import pytest

from shardrun import UsageError, run
from shardrun.formats.readers import jsonl
from shardrun.job import Settings
from shardrun.plan import sampling
from shardrun.plan.inputs import find_inputs
from support import kept_records, output_bytes, prose, write_shard


def test_it_gives_exactly_n_from_all_over_and_the_same_each_time(tmp_path):
    for number in range(5):
        shard = write_shard(tmp_path / "in" / f"{number}.jsonl", prose(number, 200))
        shard.write_text(shard.read_text().replace("\n", "\n\nnot JSON\n", 20))
    for out in ("a", "b"):
        funnel = run(tmp_path / "in", tmp_path / out, [], sample=100)
    assert (funnel.read.docs, funnel.kept.docs, funnel.shards.done) == (100, 100, 5)
    assert output_bytes(tmp_path / "a") == output_bytes(tmp_path / "b")
    assert 35 < sum(int(record["id"][2:]) >= 100 for record in kept_records(tmp_path / "a")) < 65
    assert run(tmp_path / "in", tmp_path / "all", [], sample=5000).kept.docs == 1000


def test_of_a_large_input_it_reads_only_some_starts_unless_it_needs_more(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "PART_BYTES", 2000)
    monkeypatch.setattr(sampling, "SHARDS_TO_OPEN", 4)
    monkeypatch.setattr(sampling, "PARTS_TO_READ", 8)
    for number in range(10):
        write_shard(tmp_path / f"{number}.jsonl", prose(number, 200))

    def lines(size):
        return [
            shard.only_lines
            for shard in sampling.preview(find_inputs(tmp_path).shards, Settings(sample=size))
        ]

    assert len(lines(40)) == 4 and max(map(max, lines(40))) < 40
    assert [sum(map(len, lines(size))) for size in (40, 200, 1500, 2001)] == [40, 200, 1500, 2000]


def test_a_damaged_shard_is_left_out_with_a_warning(tmp_path, capsys):
    write_shard(tmp_path / "in" / "good.jsonl.zst", prose(0, 50))
    write_shard(tmp_path / "in" / "other-key.jsonl", [{"content": "text"}])
    cut = write_shard(tmp_path / "in" / "cut.jsonl.zst", prose(1, 50))
    cut.write_bytes(cut.read_bytes()[:-40])
    assert run(tmp_path / "in", tmp_path / "out", [], sample=30).kept.docs == 30
    assert "cut.jsonl.zst: the file is truncated" in capsys.readouterr().err
    with pytest.raises(UsageError, match=r"keys found are: content.*--text-key"):
        run(tmp_path / "in" / "other-key.jsonl", tmp_path / "none", [], sample=30)


def test_a_rerun_on_renamed_and_added_inputs_gives_a_fresh_runs_sample(tmp_path):
    source = tmp_path / "in"
    for number in range(3):
        write_shard(source / f"{number}.jsonl", prose(number, 5))
    run(source, tmp_path / "out", [], sample=4)
    (source / "0.jsonl").rename(source / "z.jsonl")
    write_shard(source / "large.jsonl", prose(9, 500))
    for out in ("out", "fresh"):
        assert run(source, tmp_path / out, [], sample=4).kept.docs == 4
    assert output_bytes(tmp_path / "out") == output_bytes(tmp_path / "fresh")
