import json
import os
import shutil
import statistics
from collections import Counter

import pyarrow.parquet as pq
import pytest

import shardrun
from shardrun.api import Finding, Rule, ScoringStep, Step
from shardrun.audit.explanation import FAILS
from shardrun.stages import exact_dedup, gopher_quality, length_filter, pii
from support import cli, counts, output_bytes, prose, read_bytes, report, write_shard


def rows(out):
    return [
        row for path in sorted((out / "data").rglob("*.parquet")) for row in pq.read_table(path).to_pylist()
    ]


def with_urls(records):
    return [record | {"url": f"https://www.site{n % 3}.org/{n}"} for n, record in enumerate(records)]


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    records = with_urls(prose(1, 150, words=120) + prose(2, 150, words=120))
    write_shard(folder / "in/a.jsonl", records[:150])
    write_shard(folder / "in/b.jsonl.zst", records[150:])
    stages = [length_filter(200, 600), gopher_quality(min_stopwords="off", max_words="off")]
    return folder, records, stages, shardrun.profile(folder / "in", folder / "out", stages)


def test_each_document_has_a_row_of_all_its_measures_and_no_text(profiled):
    folder, records, _, _ = profiled
    found = rows(folder / "out")
    assert [row["id"] for row in found] == [record["id"] for record in records]
    for row, record in zip(found, records, strict=True):
        chars, words = len(record["text"]), len(record["text"].split())
        assert (row["chars"], row["words"], row["gopher_quality.words"]) == (chars, words, words)
        assert ("length_filter.too_short" in row["fails"]) == (chars < 200)
        assert ("gopher_quality.gopher_short_doc" in row["fails"]) == (words < 50)
        assert row["gopher_quality.distinct_stop_words"] is not None  # its rule is off
        assert record["text"][:30] not in json.dumps(row) or chars < 30


def test_the_report_agrees_with_the_rows_and_with_a_run(profiled):
    folder, _, stages, profile = profiled
    found, funnel = rows(folder / "out"), shardrun.run(folder / "in", folder / "run", stages)
    dropped = {
        f"{stage.name}.{name}": rule.docs for stage in funnel.stages for name, rule in stage.rules.items()
    }
    for name, limit in profile.limits.items():
        failing = [row for row in found if name in row["fails"]]
        assert (limit.docs, limit.chars) == (len(failing), sum(row["chars"] for row in failing))
        assert (limit.first, limit.alone) == (dropped[name], sum(len(row["fails"]) == 1 for row in failing))
    short = profile.limits["gopher_quality.gopher_short_doc"]
    assert short.docs > short.first > 0
    assert (profile.would_keep.docs, profile.would_keep.chars) == (funnel.kept.docs, funnel.kept.chars)
    assert (profile.kept.docs, profile.dropped.docs) == (300, 0)
    assert profile.lengths["chars"].values["50%"] == statistics.median_low(row["chars"] for row in found)
    assert profile.domains == {"site0.org": 100, "site1.org": 100, "site2.org": 100}
    assert profile.languages == Counter(row["language"] for row in found)
    assert sum(profile.stages[-1].rules["gopher_short_doc"].histogram) == 300


def test_the_other_commands_know_a_profile(profiled):
    out, profile = profiled[0] / "out", profiled[3]
    assert cli("report", out).stdout == f"{profile}\n"
    assert counts(json.loads(cli("report", out, "--format", "json").stdout)) == counts(report(out))
    assert "What each limit would drop" in (out / "report.html").read_text()
    assert "300 measured" in cli("status", out).stdout
    cli("verify", out)
    for command in ("inspect", "whatif"):
        assert "is a profile" in cli(command, out, status=2).stderr
    with pytest.raises(shardrun.UsageError, match="profile"):
        shardrun.run(profiled[0] / "in", out, profiled[2], output_format="parquet")


def test_it_resumes_and_gives_the_same_bytes_for_any_number_of_workers(profiled, tmp_path):
    folder, _, stages, profile = profiled
    shutil.copytree(folder / "in", tmp_path / "in")
    shardrun.profile(tmp_path / "in/a.jsonl", tmp_path / "out", stages, workers=1)
    written = (tmp_path / "out/data/a.parquet").stat().st_mtime_ns
    again = shardrun.profile(tmp_path / "in", tmp_path / "out", stages, workers=3)
    assert (tmp_path / "out/data/a.parquet").stat().st_mtime_ns == written
    assert output_bytes(tmp_path / "out") == output_bytes(folder / "out")
    assert counts(again.to_dict()) == counts(profile.to_dict())

    write_shard(tmp_path / "in/a.jsonl", [*profiled[1][:150], {"text": "one more"}])
    assert shardrun.profile(tmp_path / "in", tmp_path / "out", stages).kept.docs == 301


@pytest.mark.heavy
def test_ray_gives_the_same_bytes(profiled, tmp_path):
    folder, _, stages, _ = profiled
    shardrun.profile(folder / "in", tmp_path / "out", stages, backend="ray", workers=2)
    assert output_bytes(tmp_path / "out") == output_bytes(folder / "out")


def test_no_personal_data_is_left_anywhere(tmp_path):
    secret = "maria.lopez@mailbox.org"
    record = {
        "id": secret,
        "text": f"Write to {secret}",
        "url": f"http://81.2.69.142/?to={secret}",
        "by": secret,
    }
    write_shard(tmp_path / "in.jsonl", [record])
    shardrun.profile(tmp_path / "in.jsonl", tmp_path / "out", [length_filter(), pii])
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    everything = b"".join(map(read_bytes, files)).decode(errors="ignore") + json.dumps(rows(tmp_path / "out"))
    assert "Write to" in everything
    assert "maria.lopez" not in everything and "81.2.69.142" not in everything


class killer(Step):
    rules = (Rule("never", "Nothing.", "never"),)

    def measure(self, doc):
        if doc.text == "fatal":
            os._exit(1)
        return Finding({"never": False})


def test_bad_lines_and_fatal_documents_are_rejected_and_other_stages_left_out(tmp_path, capfd):
    (tmp_path / "in.jsonl").write_text('{"text": "a"}\n{\n{"text": "fatal"}\n{"text": "a"}\n{"text": "b"}\n')
    profile = shardrun.profile(
        tmp_path / "in.jsonl", tmp_path / "out", [killer, exact_dedup, lambda docs: iter(())]
    )
    assert [row["line"] for row in rows(tmp_path / "out")] == [1, 4, 5]
    assert profile.rejected.reasons == {"invalid_json": 1, "killed_worker": 1}
    assert "Leaving out exact_dedup, lambda" in capfd.readouterr().err


def test_pages_are_measured_as_extracted(tmp_path):
    text = "The river rises in the hills, and it runs through the town to the sea. " * 5
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.html").write_text("<html><body><script>var a = 1;</script></body></html>")
    (tmp_path / "in/b.html").write_text(f"<html><body><article><p>{text}</p></article></body></html>")
    cli("profile", tmp_path / "in", "-o", tmp_path / "out")
    empty, page = rows(tmp_path / "out")
    assert (page["chars"], page["language"]) == (len(text.strip()), "en")
    assert {rule.partition(".")[0] for rule in empty["fails"]} == {"extract_html"}
    assert empty["gopher_quality.words"] is None


def test_on_web_text_the_failures_are_those_of_explain(data, tmp_path):
    docs = list(shardrun.read(data / "web"))[::30]
    write_shard(tmp_path / "in.jsonl", [doc.text for doc in docs])
    shardrun.profile(tmp_path / "in.jsonl", tmp_path / "out")
    for doc, row in zip(docs, rows(tmp_path / "out"), strict=True):
        stages = shardrun.explain(doc.text).stages
        assert row["fails"] == [
            f"{s.stage}.{rule.rule}" for s in stages for rule in s.rules if rule.verdict == FAILS
        ]


@pytest.mark.parametrize(
    "options", [{"language": "auto"}, {"recipe": "fineweb-heuristics", "language": "de"}]
)
def test_in_other_languages_the_first_failures_are_a_runs_drops(data, tmp_path, options):
    write_shard(tmp_path / "in.jsonl", [doc.text for doc in shardrun.read(data / "multilingual")][::20])
    shardrun.profile(tmp_path / "in.jsonl", tmp_path / "profile", **options)
    shardrun.run(tmp_path / "in.jsonl", tmp_path / "out", **options)
    drops = {
        row["line"]: f"{row['stage']}.{row['rule']}" for row in shardrun.inspect(tmp_path / "out", n=None)
    }
    assert {
        row["line"]: row["dropped_by"] for row in rows(tmp_path / "profile") if row["dropped_by"]
    } == drops


class costly(ScoringStep):
    log: str
    threshold: float = 0.5
    rules = (Rule("low_score", "A low score.", "score", min="threshold"),)

    def compute_scores(self, texts):
        with open(self.log, "a") as log:
            log.write("x" * len(texts))
        return list(map(float, texts))

    def measure(self, doc):
        return Finding({"score": self.scores([doc.text])[0]})


def test_a_run_reuses_a_profiles_scores(tmp_path):
    shard, log = write_shard(tmp_path / "in.jsonl", [str(n / 10) for n in range(10)]), tmp_path / "log"
    profile = shardrun.profile(shard, tmp_path / "profile", [costly(log=str(log))])
    limit = profile.stages[-1].quantiles["score"].values["80%"]
    stages = [costly(log=str(log), threshold=limit)]
    assert shardrun.run(shard, tmp_path / "out", stages, reuse=tmp_path / "profile").kept.docs == 3
    assert len(log.read_text()) == 10


def test_neither_progress_nor_a_notebook_says_that_all_was_kept(tmp_path, capfd):
    profile = shardrun.profile(write_shard(tmp_path / "in.jsonl", ["Short.", "Too short."]), tmp_path / "out")
    progress = capfd.readouterr().err
    assert "2 documents" in progress and "kept" not in progress
    assert "These rules would keep 0 " in profile._repr_html_() and "2 kept" not in profile._repr_html_()
