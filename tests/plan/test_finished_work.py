"""An output may be the only copy, so nothing but --overwrite and --prune removes one without a successor."""

import gzip
import json
import os
import signal
import subprocess

import pytest

from shardrun import JobFailed, UsageError, run
from shardrun.api import Finding, Step, payload
from shardrun.output.folder import OutputFolder
from shardrun.stages import exact_dedup, length_filter
from shardrun.storage.local import LocalStorage
from support import SHARDRUN, cli, kept_records, output_bytes, prose, recipe_file, report, write_shard


def texts(out):
    return sorted(record["text"] for record in kept_records(out))


@pytest.mark.parametrize("stages", [[], [exact_dedup]])
def test_an_input_that_is_cut_short_leaves_its_output_in_place(tmp_path, stages):
    source, out = tmp_path / "in", tmp_path / "out"
    plain = write_shard(source / "a.jsonl", records := prose(1, 50))
    packed = source / "a.jsonl.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    run(source, out, stages)
    before = output_bytes(out)
    os.truncate(packed, 300)
    write_shard(source / "b.jsonl", records[:3])
    with pytest.raises(JobFailed, match="incomplete") as failed:
        run(source, out, stages)
    assert "truncated" in failed.value.funnel.failures[0].message
    assert before.items() <= output_bytes(out).items()
    assert report(out)["kept"]["docs"] == len(kept_records(out)) == (50 if stages else 53)
    packed.unlink()
    assert run(source, out, stages).complete
    assert before.items() <= output_bytes(out).items()


def test_a_retry_that_fails_leaves_the_output_in_place(tmp_path):
    mood = tmp_path / "mood"

    def moody(docs, mood=str(mood)):
        for doc in docs:
            if doc.text == "poison":
                with open(mood) as file:
                    os.kill(os.getpid(), int(file.read()))
            yield doc

    shard = write_shard(tmp_path / "a.jsonl", ["fine", "poison"])
    mood.write_text(str(int(signal.SIGKILL)))
    run(shard, tmp_path / "out", [moody])
    mood.write_text("no number")
    with pytest.raises(JobFailed):
        run(shard, tmp_path / "out", [moody], retry_rejected=True)
    assert texts(tmp_path / "out") == ["fine"]


JANUARY = prose(1, 200)
OTHER_BATCHES = {
    "other": prose(2, 200),
    "the same ids": [old | {"text": f"{old['text']}!"} for old in JANUARY],
    "some in common": prose(2, 190) + JANUARY[:10],
    "emptied": [],
}
EDITS = {
    "added to": JANUARY + prose(2, 2000),
    "mended": [{"text": "new"}, *JANUARY[1:]],
    "thinned": JANUARY[::3],
    "given a field": [record | {"new": 1} for record in reversed(JANUARY)],
}


@pytest.mark.parametrize("name", OTHER_BATCHES)
@pytest.mark.parametrize("by_link", [False, True])
def test_another_batch_under_an_old_name_is_refused(tmp_path, name, by_link):
    latest, out = tmp_path / "latest", tmp_path / "out"
    latest.symlink_to(write_shard(tmp_path / "january/a.jsonl", JANUARY).parent)
    run(latest, out, [])
    if by_link:
        (tmp_path / "february").mkdir()
        latest.unlink()
        latest.symlink_to(tmp_path / "february")
    write_shard(latest / "a.jsonl", OTHER_BATCHES[name])
    with pytest.raises(UsageError, match="--overwrite"):
        run(latest, out, [])
    assert kept_records(out) == JANUARY
    run(latest, out, [], overwrite=True)
    assert kept_records(out) == OTHER_BATCHES[name]


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_input_is_redone(tmp_path, name):
    run(write_shard(tmp_path / "a.jsonl", JANUARY), tmp_path / "out", [])
    run(write_shard(tmp_path / "a.jsonl", EDITS[name]), tmp_path / "out", [])
    assert kept_records(tmp_path / "out") == EDITS[name]


@pytest.mark.parametrize("moves", range(1, 8))
def test_a_replacement_that_is_killed_leaves_the_old_output_or_the_new(tmp_path, moves):
    source, out, options = tmp_path / "in", tmp_path / "out", {"split_by": "kind", "workers": 1}
    old = [{"kind": kind, "text": f"text {kind}"} for kind in "abc"] + [{"text": "x"}]
    new = [*old[1:], {"kind": "b", "text": "text B"}, {"kind": "d", "text": "text d"}]
    write_shard(source / "z.jsonl", ["another"])
    run(write_shard(source / "a.jsonl", old).parent, out, [length_filter(2)], **options)
    shard = write_shard(source / "a.jsonl", new)
    if not (pid := os.fork()):
        os.setpgid(0, 0)
        move, left = LocalStorage.move, [moves]

        def counted(self, path, new_path):
            left[0] -= "/staging/" in path + new_path
            return move(self, path, new_path) if left[0] else os.killpg(0, signal.SIGKILL)

        LocalStorage.move = counted
        try:
            run(source, out, [length_filter(2)], **options)
        finally:
            os._exit(0)
    assert os.WIFSIGNALED(os.waitpid(pid, 0)[1])
    shard.unlink()
    assert run(source, out, [length_filter(2)], **options).complete
    assert texts(out) in [sorted({"another", *(r["text"] for r in rows)} - {"x"}) for rows in (old, new)]
    cli("verify", out)


def write_texts(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / f"{name}.txt").write_text(f"text {name}")
    return folder


@pytest.mark.parametrize("stages", [[], [exact_dedup]])
def test_deleted_text_files_stay_until_they_are_pruned(tmp_path, stages):
    source, out = write_texts(tmp_path / "A", *"abc"), tmp_path / "out"
    run(source, out, stages)
    for gone, new, expected in (("a", "d", "abcd"), ("", "e", "abcde"), ("d", "f", "abcdef")):
        (source / f"{gone}.txt").unlink(missing_ok=True)
        assert run(write_texts(source, new), out, stages).kept.docs == len(expected)
        assert texts(out) == [f"text {name}" for name in expected]
    os.utime(source / "b.txt", (0, 0))
    source = source.rename(tmp_path / "moved")
    assert run(source, out, stages).kept.docs == 6
    run(source, out, stages, prune=True)
    run(source, tmp_path / "clean", stages)
    assert output_bytes(out) == output_bytes(tmp_path / "clean")


def test_a_changed_text_file_never_costs_a_deleted_one(tmp_path):
    source, out = write_texts(tmp_path / "A", *"abc"), tmp_path / "out"
    run(source, out, [])
    (source / "a.txt").unlink()
    (source / "b.txt").write_text("text B")
    with pytest.raises(UsageError, match=r"b\.txt.*--prune"):
        run(source, out, [])
    assert texts(out) == ["text a", "text b", "text c"]


def test_a_renamed_text_file_is_written_once(tmp_path):
    source, out = write_texts(tmp_path / "A", *"ab"), tmp_path / "out"
    run(source, out, [])
    (source / "a.txt").rename(source / "z.txt")
    run(source, out, [])
    assert [record["id"] for record in kept_records(out)] == ["b.txt", "z.txt"]


@pytest.mark.parametrize(
    "spellings", [("A/*.txt", "A"), ("A", "A/*.txt"), ("A", "A/c.txt"), ("A/a.txt", "A")]
)
def test_text_files_named_another_way_are_written_once(tmp_path, spellings):
    for spelling, names in zip(spellings * 2, ["ab", "c", "", ""], strict=True):
        write_texts(tmp_path / "A", *names)
        run(str(tmp_path / spelling), tmp_path / "out", [])
    assert texts(tmp_path / "out") == ["text a", "text b", "text c"]


def test_a_lost_ledger_voids_no_output(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    gone = write_shard(source / "m.jsonl", "xxy")
    write_shard(source / "n.jsonl", "zz")
    run(source, out, [exact_dedup])
    gone.unlink()
    for key in "mn":
        os.remove(OutputFolder(out).ledger_path(key))
    assert "its input has gone" in cli("verify", out, status=1).stdout
    assert report(out)["shards"]["done"] == 1
    write_shard(source / "a.jsonl", "xq")
    assert run(source, out, [exact_dedup]).complete
    assert texts(out) == list("qxyz")
    assert os.path.exists(OutputFolder(out).ledger_path("n"))


@pytest.mark.parametrize("redirection", ["2>&1 | true", ">&-", "2>&-", "<&- >&- 2>&-", "2>/dev/full"])
@pytest.mark.parametrize("status", [0, 1])
def test_a_job_outlives_its_streams(tmp_path, redirection, status):
    code = "def loud(docs):\n for doc in docs:\n  print('x' * 9999)\n  yield doc"
    recipe = recipe_file(tmp_path, "mine.py:loud", code=code)
    write_shard(tmp_path / "in/a.jsonl", [*prose(1, 50), {"no": "text"}])
    write_shard(tmp_path / "in/b.jsonl", [{"no": "text"}] * status)
    line = f'"$@" {redirection}; exit ${{PIPESTATUS[0]}}'
    command = [*SHARDRUN, "run", "in", "-o", "out", "--recipe", recipe]
    ended = subprocess.run(["bash", "-c", line, "-", *command], cwd=tmp_path, capture_output=True)
    assert (ended.returncode, b"Traceback" in ended.stderr) == (status, False)
    assert len(kept_records(tmp_path / "out")) == 50
    cli("verify", tmp_path / "out")


def test_the_versions_that_shards_were_made_with_are_kept(tmp_path):
    source, out = write_shard(tmp_path / "in/a.jsonl", ["a"]).parent, tmp_path / "out"
    now = run(source, out, []).versions["orjson"]
    record = json.loads((path := out / ".shardrun/job.json").read_text())
    record["versions"]["orjson"] = "0.1"
    path.write_text(json.dumps(record))
    assert run(source, out, []).versions["orjson"] == "0.1"
    write_shard(source / "b.jsonl", ["b"])
    assert run(source, out, []).versions["orjson"] == f"0.1, {now}"
    (source / "a.jsonl").unlink()
    assert run(source, out, [], prune=True).versions["orjson"] == now


def by_source(docs):
    return (doc for doc in docs if doc.source_id == "new")


@pytest.mark.parametrize("stage", [by_source, length_filter(bypass='id == "new:0"')])
def test_a_renamed_input_is_redone_if_a_stage_may_read_its_key(tmp_path, stage):
    shard = write_shard(tmp_path / "in/old.jsonl", ["a"])
    assert run(shard.parent, tmp_path / "out", [stage]).kept.docs == 0
    shard.rename(shard.with_name("new.jsonl"))
    assert run(shard.parent, tmp_path / "out", [stage]).kept.docs == 1
    assert list(output_bytes(tmp_path / "out")) == ["new.jsonl.zst"]


@pytest.mark.parametrize("content", [b"", b"\n", b"text \xff"])
def test_a_text_file_that_is_emptied_or_damaged_keeps_its_document(tmp_path, content):
    source, out = write_texts(tmp_path / "A", *"abcd"), tmp_path / "out"
    (source / "short.txt").write_text("x")
    run(source, out, [length_filter(2)])
    (source / "short.txt").write_bytes(content)  # it was dropped, so nothing is lost
    run(source, out, [length_filter(2)])
    (source / "b.txt").write_bytes(content)
    with pytest.raises(UsageError, match=r"unreadable: b\.txt.*--overwrite"):
        run(source, out, [length_filter(2)])
    (source / "b.txt").unlink()
    assert run(source, out, [length_filter(2)]).kept.docs == len(texts(out)) == 4


def test_plain_json_lines_that_are_cut_short_keep_their_output(tmp_path):
    run(shard := write_shard(tmp_path / "a.jsonl", JANUARY), tmp_path / "out", [])
    shard.write_bytes(shard.read_bytes()[: shard.stat().st_size * 2 // 3].rstrip(b"}\n"))
    with pytest.raises(UsageError, match=r"cut short.*--overwrite"):
        run(shard, tmp_path / "out", [])
    assert kept_records(tmp_path / "out") == JANUARY


def test_an_input_that_is_compressed_later_is_the_same_shard(tmp_path):
    run(write_shard(tmp_path / "in/a.jsonl", JANUARY).parent, tmp_path / "out", [])
    (tmp_path / "in/a.jsonl").unlink()
    with pytest.raises(UsageError, match="too few records"):
        run(write_shard(tmp_path / "in/a.jsonl.zst", prose(2, 200)).parent, tmp_path / "out", [])
    run(write_shard(tmp_path / "in/a.jsonl.zst", JANUARY).parent, tmp_path / "out", [])
    assert kept_records(tmp_path / "out") == JANUARY


def test_a_new_text_file_with_the_size_and_time_of_a_deleted_one_is_not_that_one(tmp_path):
    source, out = write_texts(tmp_path / "A", *"abc"), tmp_path / "out"
    os.utime(source / "a.txt", (0, 0))
    run(source, out, [])
    (source / "a.txt").unlink()
    os.utime(write_texts(source, "d") / "d.txt", (0, 0))
    run(source, out, [])
    assert texts(out) == [f"text {name}" for name in "abcd"]


@pytest.mark.parametrize(("old", "new"), [("x", "y"), ("x/a.txt", "a.txt")])
def test_text_files_that_move_to_another_folder_are_written_once(tmp_path, old, new):
    source, out = write_texts(tmp_path / "A", "c"), tmp_path / "out"
    write_texts(source / "x", *"ab")
    run(source, out, [])
    (source / old).rename(source / new)
    for prune in (False, False, True):
        run(source, out, [], prune=prune)
        assert texts(out) == ["text a", "text b", "text c"]


def test_what_cannot_be_made_again_is_named(tmp_path, capsys):
    source, out = tmp_path / "in", tmp_path / "out"
    write_shard(source / "a.jsonl", ["a"])
    run(write_shard(source / "b.jsonl", ["b"]).parent, out, [])
    (source / "a.jsonl").unlink()
    with pytest.raises(UsageError, match=r"--overwrite.*wouldn't make 1 shard of it again: a\."):
        run(source, out, [length_filter(1)])
    (out / "data/a.jsonl.zst").unlink()
    with pytest.raises(JobFailed):
        run(source, out, [])
    assert "the input and the output of a are lost" in capsys.readouterr().err


def test_a_copy_of_a_text_file_is_not_taken_for_a_move(tmp_path):
    for folder in "AB":
        run(write_texts(tmp_path / folder, "a"), tmp_path / "out", [])
    assert texts(tmp_path / "out") == ["text a"] * 2


def test_an_output_whose_receipt_is_lost_is_neither_replaced_nor_hidden(tmp_path):
    source, out = write_shard(tmp_path / "in/a.jsonl", JANUARY).parent, tmp_path / "out"
    write_shard(source / "b.jsonl", ["other"])
    run(source, out, [])
    os.remove(OutputFolder(out).receipt_path("a"))
    write_shard(source / "a.jsonl", prose(2, 50))
    with pytest.raises(UsageError, match=r"lost its receipt.*--overwrite"):
        run(source, out, [])
    (source / "a.jsonl").unlink()
    assert "which have no receipt: a.jsonl.zst" in run(source, out, []).warnings[0]
    assert kept_records(out)[:-1] == JANUARY


@pytest.mark.parametrize("later", [[b"1 %%EOF", b"2 %%EOF", b"3"], [b"4 %%EOF", b"5 %%EOF", b"6 %%EOF"]])
def test_pdfs_that_were_cut_or_swapped_for_others_are_refused(tmp_path, later):
    class as_text(Step):
        extracts = ("application/pdf",)

        def measure(self, doc):
            return Finding(text=payload(doc).decode(), extracted=True)

    def write(contents):
        for name, content in zip("abc", contents, strict=True):
            (tmp_path / f"in/{name}.pdf").write_bytes(b"%PDF-1.4 " + content)

    (tmp_path / "in").mkdir()
    write([b"1 %%EOF", b"2 %%EOF", b"3 %%EOF"])
    run(tmp_path / "in", tmp_path / "out", [as_text])
    write(later)
    with pytest.raises(UsageError, match="--overwrite"):
        run(tmp_path / "in", tmp_path / "out", [as_text])
