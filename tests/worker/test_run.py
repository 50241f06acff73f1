import gc
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import zstandard

from shardrun import Doc, JobFailed, compose, per_document, run
from shardrun.api.processes import container_quotas, usable_cores
from shardrun.formats.readers.base import PART_BYTES
from shardrun.output.folder import OutputFolder
from shardrun.stages import lang_filter, length_filter, normalize_unicode, pii
from shardrun.worker.batch import Account
from support import (
    assert_adds_up,
    cli,
    counts,
    kept_records,
    output_bytes,
    prose,
    read_bytes,
    report,
    wait_until,
    write_shard,
)


def ledger(out):
    folder = OutputFolder(out)
    return [tuple(row)[:6] for receipt in folder.finished() for row in folder.ledger_rows(receipt)]


def frames(content):
    count = 0
    while content:
        frame = zstandard.ZstdDecompressor().decompressobj()
        frame.decompress(content)
        content, count = frame.unused_data, count + 1
    return count


def test_real_text_gives_the_same_bytes_and_counts_with_any_number_of_workers(data, tmp_path):
    for workers in (1, 2, 5):
        cli("run", data / "web", "-o", tmp_path / str(workers), "--workers", workers)
        assert output_bytes(tmp_path / str(workers)) == output_bytes(tmp_path / "1")
        assert counts(report(tmp_path / str(workers))) == counts(report(tmp_path / "1"))
    funnel = report(tmp_path / "1")
    assert_adds_up(funnel)
    assert not [stage["name"] for stage in funnel["stages"] if "other" in stage["edits"]]
    kept = kept_records(tmp_path / "1")
    assert (funnel["kept"]["docs"], funnel["kept"]["chars"]) == (len(kept), sum(len(r["text"]) for r in kept))
    assert len(ledger(tmp_path / "1")) == funnel["dropped"]["docs"] == 4224 - len(kept)


def test_one_big_shard_is_shared_among_workers_and_has_a_frame_for_each_part(tmp_path):
    records = prose(1, 4500, words=800)
    shard = write_shard(tmp_path / "big.jsonl.zst", records)

    @per_document
    def sign_in(docs):
        (tmp_path / f"{os.getpid()}.worker").touch()
        wait_until(
            lambda: len(list(tmp_path.glob("*.worker"))) >= 3
        )  # or two could finish before the third looks
        return docs

    run(shard, tmp_path / "three", [length_filter(500), sign_in], workers=3)
    assert len(list(tmp_path.glob("*.worker"))) == 3
    run(shard, tmp_path / "one", [length_filter(500)], workers=1)
    run(shard, tmp_path / "whole", [length_filter(500), lambda docs: docs], workers=3)
    assert (
        output_bytes(tmp_path / "three") == output_bytes(tmp_path / "one") == output_bytes(tmp_path / "whole")
    )
    assert (
        frames(output_bytes(tmp_path / "one")["big.jsonl.zst"])
        == len(read_bytes(shard)) // PART_BYTES + 1
        == 3
    )
    assert kept_records(tmp_path / "one") == [record for record in records if len(record["text"]) >= 500]
    short = [(line, r["id"]) for line, r in enumerate(records, 1) if len(r["text"]) < 500]
    assert [row[:2] for row in ledger(tmp_path / "three")] == short


def test_the_biggest_shard_goes_first(tmp_path):
    for name, size in {"a": 5, "b": 50, "c": 20}.items():
        write_shard(tmp_path / "in" / f"{name}.jsonl", ["x" * size])

    def note_order(docs):
        for doc in docs:
            with (tmp_path / "order").open("a") as file:
                file.write(doc.source_id)
            yield doc

    run(tmp_path / "in", tmp_path / "out", [note_order], workers=1)
    assert (tmp_path / "order").read_text() == "bca"


def test_the_ledger_has_rule_value_and_limit_but_no_text(tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", [{"id": 7, "text": "secret"}, "long enough", "x" * 30])
    funnel = run(shard, tmp_path / "out", [length_filter(10, 20)], examples=False)
    assert ledger(tmp_path / "out") == [
        (1, "7", "length_filter", "too_short", 6, 10),
        (3, None, "length_filter", "too_long", 30, 20),
    ]
    assert sum(funnel.stages[0].rules["too_short"].histogram) == 3
    assert sum(funnel.stages[0].rules["too_long"].histogram) == 2
    assert not [
        path for path in (tmp_path / "out").rglob("*.*") if path.is_file() and b"secret" in read_bytes(path)
    ]
    assert not (tmp_path / "out" / ".shardrun" / "scratch").exists()


def test_functions_get_their_own_rows_and_their_drops_and_splits_are_counted(tmp_path):
    word = "cat"

    def split(docs):
        for doc in docs:
            for number, line in enumerate(doc.text.split("|")):
                yield Doc(f"{doc.id}.{number}", doc.source_id, line, doc.meta)

    def last_two(docs):
        yield from list(docs)[:-3:-1]

    shard = write_shard(tmp_path / "a.jsonl", [{"text": "cat 1|dog|cat 2", "n": 1}, "cow", "cat 3"])
    stages = [split, lambda docs: (d for d in docs if word in d.text), compose(lambda docs: docs, last_two)]
    funnel = run(shard, tmp_path / "out", stages)
    assert [(stage.name, stage.docs_out) for stage in funnel.stages] == [
        ("split", 5),
        ("lambda", 3),
        ("lambda_2", 3),
        ("last_two", 2),
    ]
    assert (funnel.added.docs, funnel.dropped.docs) == (2, 3)
    assert_adds_up(report(tmp_path / "out"))
    assert kept_records(tmp_path / "out") == [
        {"text": "cat 3", "id": "a:2.0"},
        {"text": "cat 2", "n": 1, "id": "a:0.2"},
    ]


def test_a_function_that_stops_early_drops_the_rest(tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", ["a", "b", "c"])
    funnel = run(shard, tmp_path / "out", [lambda docs: iter([next(docs)])])
    assert (funnel.read.docs, funnel.dropped.docs, funnel.kept.docs) == (3, 2, 1)


def test_what_a_closure_remembers_of_one_shard_never_reaches_another(tmp_path):
    seen = set()

    def first_copies(docs):
        for doc in docs:
            if doc.text not in seen:
                seen.add(doc.text)
                yield doc

    for name in "abc":
        write_shard(tmp_path / "in" / f"{name}.jsonl", ["same", "same"])
    assert run(tmp_path / "in", tmp_path / "out", [first_copies], workers=1).kept.docs == 3


def test_annotations_go_under_one_key_and_merge_with_an_earlier_runs(tmp_path):
    text = "The cat and the dog sat in the box."
    record = {"lang": "en", "text": text, "source": "web", "shardrun": {"quality": 1}}
    shard = write_shard(tmp_path / "a.jsonl", [record])

    def tag(docs):
        return (replace(doc, meta={**doc.meta, "source": "web", "tag": [1]}) for doc in docs)

    run(shard, tmp_path / "out", [lang_filter(0.5), tag, normalize_unicode])
    (kept,) = kept_records(tmp_path / "out")
    assert kept["shardrun"].pop("lang_conf") > 0.5
    assert kept == {**record, "shardrun": {"quality": 1, "lang": "en", "source": "web", "tag": [1]}}


def test_bypass_counts_what_it_saved(tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", [{"text": "a", "q": 0.9}, {"text": "b", "q": 0.1}])
    rule = run(shard, tmp_path / "out", [length_filter(bypass="q > 0.5")]).stages[0].rules["too_short"]
    assert (rule.docs, rule.spared) == (1, 1)


def test_an_error_gets_through_a_later_stage_that_swallows_exceptions(tmp_path):
    def swallow(docs):
        try:
            yield from docs
        except Exception:
            return

    shard = write_shard(tmp_path / "a.jsonl.zst", prose(1, 50))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(JobFailed) as failed:
        run(shard, tmp_path / "out", [swallow])
    assert "truncated" in failed.value.funnel.failures[0].message


def test_a_script_needs_no_main_guard(tmp_path):
    write_shard(tmp_path / "a.jsonl", ["cat", "dog"])
    (tmp_path / "job.py").write_text(
        "import shardrun, threading\nlock = threading.Lock()\n"
        "print(shardrun.run('a.jsonl', 'out', [lambda docs: (d for d in docs if lock and 'c' in d.text)]))"
    )
    printed = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert printed.count("2 read = 1 kept + 1 dropped + 0 rejected") == 1


def test_a_rule_that_drops_nearly_everything_is_pointed_to(tmp_path):
    funnel = run(write_shard(tmp_path / "a.jsonl", ["a"] * 10), tmp_path / "out", [length_filter])
    assert "length_filter.too_short alone dropped 100%" in repr(funnel)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, [3]),
        ({"proc/self/cgroup": "0::/", "cpu.max": "50000 100000"}, [1]),
        (
            {
                "proc/self/cgroup": "3:cpu,cpuacct:/x",
                "cpu/cpu.cfs_quota_us": "4",
                "cpu/cpu.cfs_period_us": "1",
            },
            [4],
        ),
        ({"proc/self/cgroup": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1"}, []),
    ],
)
def test_container_quotas(tmp_path, files, cores):
    for name, content in files.items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    assert list(container_quotas(tmp_path)) == cores


def test_affinity_limits_the_workers():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.heavy
def test_tokens_are_counted_as_the_tokenizer_counts_them(tmp_path):
    from tokenizers import Tokenizer

    texts = ["Hello there,   \r\n\n\n\nworld of tokens.", "Too short"]
    shard = write_shard(tmp_path / "a.jsonl", texts)
    funnel = run(
        shard, tmp_path / "out", [normalize_unicode, length_filter(10)], count_tokens="openai-community/gpt2"
    )
    encode = Tokenizer.from_pretrained("openai-community/gpt2").encode
    assert funnel.read.tokens == sum(len(encode(text)) for text in texts)
    assert funnel.stages[1].rules["too_short"].tokens == len(encode(texts[1]))
    assert (
        funnel.kept.tokens == len(encode(kept_records(tmp_path / "out")[0]["text"])) < len(encode(texts[0]))
    )


@pytest.mark.parametrize("new_meta", [{}, {"title": "Mine"}])
def test_a_field_that_a_function_hid_from_meta_is_still_scrubbed(tmp_path, new_meta):
    shard = write_shard(
        tmp_path / "a.jsonl", [{"text": "Hello", "title": "By jo@example.org", "u": "jo@example.org"}]
    )
    run(shard, tmp_path / "out", [lambda docs: (replace(doc, meta=new_meta) for doc in docs), pii, pii])
    (kept,) = kept_records(tmp_path / "out")
    assert (kept["title"], kept["u"]) == ("By |||EMAIL_ADDRESS|||", "|||EMAIL_ADDRESS|||")
    assert new_meta.items() <= kept["shardrun"].items() and kept["shardrun"]["pii"]["email"] == 2


def test_a_part_leaves_nothing_for_the_cycle_collector(tmp_path):
    @per_document
    def count_accounts(docs):
        gc.disable()
        for doc in docs:
            if doc.id.endswith("00"):
                with (tmp_path / "accounts").open("a") as file:
                    print(sum(isinstance(item, Account) for item in gc.get_objects()), file=file)
            yield doc

    shard = write_shard(tmp_path / "a.jsonl", prose(1, 8000, words=800))
    run(shard, tmp_path / "out", [length_filter(500), count_accounts], workers=1)
    assert max(map(int, (tmp_path / "accounts").read_text().split())) <= 3  # of six parts


def test_the_label_to_split_by_need_not_be_written(tmp_path):
    shard = write_shard(
        tmp_path / "a.jsonl", [{"id": 1, "text": "a", "source": "wiki"}, {"id": 2, "text": "b"}]
    )
    run(shard, tmp_path / "out", [], split_by="source", keep_fields=["id"])
    assert list(output_bytes(tmp_path / "out")) == ["_none/a.jsonl.zst", "wiki/a.jsonl.zst"]
    assert kept_records(tmp_path / "out") == [{"id": 2, "text": "b"}, {"id": 1, "text": "a"}]
