"""Reports are meant to be published, and other people's folders to be opened."""

import json

import pytest

from shardrun import JobFailed, run
from shardrun.stages import exact_dedup, length_filter, pii, regex_filter
from support import cli, prose, recipe_file, write_shard


def published(out):
    return "".join((out / f"report.{kind}").read_text() for kind in ("json", "md", "html"))


@pytest.mark.parametrize("examples", [True, False])
def test_an_id_loses_its_login_and_query(tmp_path, examples):
    records = [{"id": "https://ann:hunter2@localhost/page?session=opensesame", "text": "same"}] * 2
    run(write_shard(tmp_path / "a.jsonl", records), tmp_path / "out", [exact_dedup], examples=examples)
    shown = published(tmp_path / "out")
    assert ("localhost/page" in shown, "hunter2" in shown, "opensesame" in shown) == (True, False, False)


def test_private_patterns_and_their_matches_are_shown_nowhere(tmp_path):
    def as_number(docs):
        return (doc for doc in docs if doc.text.startswith("ok") or int(doc.text))

    write_shard(tmp_path / "in/a.jsonl", ["on Bluebird 7"])
    write_shard(tmp_path / "in/b.jsonl", [{"id": "Bluebird 8", "url": "http://redwing.org/", "text": "ok"}])
    stages = [as_number, pii(patterns={"project": r"Bluebird \d|redwing"}), length_filter(5)]
    with pytest.raises(JobFailed):
        run(tmp_path / "in", tmp_path / "out", stages)
    shown = published(tmp_path / "out") + cli("report", tmp_path / "out", "--format", "json").stdout
    assert ("PROJECT" in shown, "Bluebird" in shown, "redwing" in shown) == (True, False, False)


def test_what_regex_filter_drops_a_document_for_is_not_shown(tmp_path):
    texts = ["Visible start. BEGIN swordfish " + "and on " * 500 + "END", "Too short: Acme"]
    stages = [length_filter(20), regex_filter("(?s)BEGIN.*END|Acme")]
    run(write_shard(tmp_path / "a.jsonl", texts), tmp_path / "out", stages)
    shown = published(tmp_path / "out")
    assert ("Visible start" in shown, "swordfish" in shown, "Acme" in shown) == (True, False, False)


@pytest.mark.parametrize("command", [["whatif"], ["explain", "--id", "1-0"]])
def test_a_folder_has_no_code_run_unless_it_is_trusted(tmp_path, command):
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()\ndef mine(docs): return docs"
    run(
        write_shard(tmp_path / "a.jsonl", prose(1, 5)),
        tmp_path / "out",
        recipe=recipe_file(tmp_path, "mine.py:mine", code=code),
    )
    (tmp_path / "ran").unlink()
    assert "--trust" in cli(*command, tmp_path / "out", status=2).stderr
    assert not (tmp_path / "ran").exists()
    cli(*command, tmp_path / "out", "--trust")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("table", [{"use": "rewrite"}, {"use": "pii", "llm": {"model": "small"}}])
def test_a_folder_has_no_server_called_unless_it_is_trusted(tmp_path, table):
    run(write_shard(tmp_path / "a.jsonl", ["text"]), tmp_path / "out", [length_filter(1)])
    record = json.loads((path := tmp_path / "out/.shardrun/job.json").read_text())
    path.write_text(json.dumps(record | {"tables": [table | {"name": "first"}]}))
    assert "API key" in cli("whatif", tmp_path / "out", status=2).stderr


def test_whatif_takes_a_job_with_an_infinite_limit(tmp_path):
    shard, recipe = write_shard(tmp_path / "a.jsonl", prose(1, 5)), recipe_file(tmp_path, "gopher_repetition")
    cli(
        "run",
        shard,
        "-o",
        tmp_path / "out",
        "--recipe",
        recipe,
        "--set",
        "gopher_repetition.max_top_2_gram=inf",
    )
    answer = json.loads(
        cli("whatif", tmp_path / "out", "--without", "gopher_repetition", "--format", "json").stdout
    )
    assert (answer["kept_after"], answer["caveats"]) == (5, [])


@pytest.mark.parametrize(
    "tail", ["?opensesame", "?a b=opensesame", ";jsessionid=opensesame", "#s=opensesame"]
)
def test_an_id_and_a_url_lose_every_kind_of_parameter(tmp_path, tail):
    records = [
        {"id": f"https://localhost/page{tail}", "url": f"https://localhost/{tail}", "text": "same"}
    ] * 2
    run(write_shard(tmp_path / "a.jsonl", records), tmp_path / "out", [exact_dedup])
    shown = published(tmp_path / "out")
    assert ("localhost/page" in shown, "opensesame" in shown) == (True, False)


def test_a_document_that_an_exception_quotes_is_masked(tmp_path):
    def quoting(docs):
        for doc in docs:
            raise ValueError(f"can't take {doc!r}")
            yield

    record = {"text": "Visible\n4111\xa01111\xa01111\xa01111\nEMP-123456\n", "password": "hunter2"}
    stages = [quoting, pii(patterns={"badge": r"\bEMP-\d{6}\b"})]
    with pytest.raises(JobFailed):
        run(write_shard(tmp_path / "a.jsonl", [record]), tmp_path / "out", stages)
    shown = published(tmp_path / "out")
    assert [word for word in ("Visible", "01111", "4111 ", "EMP-1", "hunter2") if word in shown] == [
        "Visible"
    ]
