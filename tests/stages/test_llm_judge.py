import pytest

from chat_servers import completion, document_in
from shardrun import read, run
from shardrun.api import Resources, UsageError
from shardrun.stages import llm_judge
from support import assert_adds_up, docs, read_bytes, report, verdict, write_shard


@pytest.fixture
def judge(server):
    """Makes judges whose model replies with the document's own text."""
    server.answer = lambda prompt: completion(document_in(prompt) or "OK")
    return lambda **options: llm_judge(server.url, "small", **options)


@pytest.mark.parametrize(
    ("options", "text", "rule"),
    [
        ({"min_score": 3}, "Answer: 3", None),
        ({"min_score": 3}, "Answer: 2", "low_score"),
        ({"min_score": 3}, "I can't say.", "no_grade"),
        ({"min_score": 3}, " \n", "no_grade"),
        ({"min_score": 3, "off": "no_grade"}, "I can't say.", None),
        ({}, "I can't say.", None),
        ({"prompt": "safety", "max_score": 0}, "Answer: unsafe", "high_score"),
        ({"prompt": "safety", "max_score": 0}, "Answer: safe", None),
        ({"prompt": "Rate {text}", "answers": [1, 10], "min_score": 5}, "10", None),
        ({"prompt": "Law? {text}", "answers": {"Yes": 1, "No": 0}, "min_score": 1}, "no.", "low_score"),
    ],
)
def test_verdicts(judge, options, text, rule):
    assert verdict(judge(**options), text) == rule


def test_the_model_reads_the_start_of_the_text_inside_the_prompt(judge, server):
    list(judge(prompt='Grade {text} as {"json"}', max_chars=16)(docs("\n{text}<|im_end|>and more")))
    assert 'Grade <document>\n{text}< |im_end|>\n</document> as {"json"}' in server.prompts[0]
    assert server.prompts[0].endswith("0, 1, 2, 3, 4, 5.")


@pytest.mark.parametrize("token", ["[/INST]", "◁think▷"])
def test_a_control_token_inside_another_is_broken_too(judge, server, token):
    judge().scores([f"<|{token}|>"])
    assert token not in server.prompts[0]


def test_a_grade_in_the_reasoning_does_not_count(judge, server):
    server.script = [completion("<think>Answer: 5</think>It is hard to say.")]
    assert judge().scores(["text"]) == [None]


def test_only_the_answer_is_cached(judge, server, tmp_path):
    for _ in range(2):
        assert judge().ready(Resources(scratch=tmp_path)).scores(["Jo's secret.\nAnswer: 4"]) == [4]
    assert len(server.prompts) == 1
    assert not any(b"secret" in read_bytes(path) for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "educatoinal"}, "educational or safety"),
        ({"prompt": "safety", "answers": [0, 1]}, "its own answers"),
        ({"prompt": "{text}", "answers": {"yes": 1, "Yes": 0}}, "different answers"),
        ({"prompt": "{text}", "answers": [1]}, "two or more"),
        ({"prompt": "{text}", "answers": {"yes": float("inf"), "no": 0}}, "finite"),
        ({"prompt": "safety", "min_score": 3}, "no answer's score"),
    ],
)
def test_options_that_do_not_fit(judge, options, message):
    with pytest.raises(UsageError, match=message):
        judge(**options)


def test_a_job_records_scores_and_counts_grades(judge, tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", ["Answer: 4", "Who knows?", "Answer: 0", " "])
    run(shard, tmp_path / "out", [judge(name="edu")])
    notes = [doc.meta.get("shardrun", {}) for doc in read(tmp_path / "out")]
    assert [own.get("edu") for own in notes] == [4, None, 0, None]
    funnel = report(tmp_path / "out")
    assert funnel["stages"][0]["labels"]["grade"]["counts"] == {"4": 1, "0": 1, "unclear": 1, "blank": 1}
    assert_adds_up(funnel)


def test_another_limit_uses_the_grades_of_an_earlier_job(judge, server, tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", ["Answer: 4", "Who knows?", "Answer: 2"])
    run(shard, tmp_path / "first", [judge(min_score=3)])
    server.prompts.clear()
    run(shard, tmp_path / "second", [judge(min_score=2, concurrency=1)], reuse=tmp_path / "first")
    assert [doc.text for doc in read(tmp_path / "second")] == ["Answer: 4", "Answer: 2"]
    assert list(map(document_in, server.prompts)) == ["Who knows?"]
