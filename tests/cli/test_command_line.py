import json
import os
import pty
import subprocess

import pytest

import shardrun
from support import SHARDRUN, cli, recipe_file, report, write_shard


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run missing -o out", "does not exist"),
        ("run empty -o out", "no shards in"),
        ("run in/*.gz -o out", "no shards in"),
        ("run in -o in/out", "inside the input"),
        ("run in -o in/a.jsonl", "inside the input"),
        ("run in -o notes.txt", "is a file"),
        ("run in -o theirs", "report.md that shardrun didn't write"),
        ("run in -o out --recipe fineweb-heuristic", "Did you mean 'fineweb-heuristics'"),
        ("run in -o out --set gopher_quality.min_word=3", "Did you mean 'min_words'"),
        ("report in", "not the output folder"),
        ("stages gopher", "no stage 'gopher'"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(tmp_path, words, message):
    write_shard(tmp_path / "in" / "a.jsonl", ["text"])
    write_shard(tmp_path / "theirs" / "report.md", ["text"])
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").touch()
    before = sorted(tmp_path.rglob("*"))
    result = cli(*words.split(), status=2, cwd=tmp_path)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert sorted(tmp_path.rglob("*")) == before


def test_version():
    assert cli("--version").stdout == f"shardrun {shardrun.__version__}\n"


def test_results_go_to_stdout_and_plain_progress_to_stderr(tmp_path):
    shard, out = write_shard(tmp_path / "a.jsonl", ["short", "long " * 20]), tmp_path / "out"
    result = cli("run", shard, "-o", out, "--recipe", recipe_file(tmp_path, "length_filter"))
    assert "2 read = 1 kept + 1 dropped + 0 rejected" in result.stdout
    assert "100%" in result.stderr
    assert "50.0% of 2 documents kept" in result.stderr
    assert cli("report", out).stdout == result.stdout
    assert json.loads(cli("report", out, "--format", "json").stdout) == report(out)
    assert cli("report", out, "--format", "markdown").stdout == (out / "report.md").read_text()
    assert "\n### Funnel\n" in (out / "report.md").read_text()
    assert report(out)["stages"][0]["rules"]["too_long"]["docs"] == 0


def test_a_terminal_gets_a_bar(tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", ["text"])
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "120", "rows", "40"], stdin=terminal, check=True)
    command = [*SHARDRUN, "run", shard, "-o", tmp_path / "out", "--recipe", recipe_file(tmp_path)]
    subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    assert "100%|" in os.read(screen, 10_000).decode()


def test_a_files_name_cannot_drive_the_terminal(tmp_path):
    path = write_shard(tmp_path / "in" / "\x1b[31mred\x07.jsonl", ["a", "b"])
    path.write_bytes(path.read_bytes() + b"broken\n")
    result = cli("run", path.parent, "-o", tmp_path / "out", "--recipe", recipe_file(tmp_path))
    assert "\\x1b[31mred" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr + (tmp_path / "out" / "report.md").read_text()
