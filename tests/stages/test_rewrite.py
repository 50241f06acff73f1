import socket
import threading
import time
import traceback
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chat_servers import KEY, completion, scripted_server
from shardrun.api import Resources, UsageError
from shardrun.stages import rewrite
from shardrun.stages.models import endpoint
from shardrun.stages.models.rewrite import split_text
from support import cli, docs, kept_records, read_bytes, report, write_shard


def stage(server, **options):
    return rewrite(server.url, **{"model": "small", "prompt": "{text}", "api_key_env": "TEST_KEY"} | options)


def texts(step, *inputs):
    return [doc.text for doc in step(docs(*inputs))]


@pytest.mark.parametrize(("score", "sent"), [(0.29, False), (0.3, True), (0.6, True), (0.61, False)])
def test_only_the_band_is_rewritten_and_marked(server, score, sent):
    (doc,) = stage(server, score="q", min_score=0.3, max_score=0.6)(docs("a {b} c", q=score))
    marked = {"q": score, "rewrite": True, "rewrite_model": "small"}
    assert (doc.text, doc.meta) == (("A {B} C", marked) if sent else ("a {b} c", {"q": score}))
    assert server.keys == [f"Bearer {KEY}"] * sent


def test_no_key_is_sent_unless_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    texts(stage(server, api_key_env=None), "a")
    assert server.keys == [None]


def test_concurrency_is_bounded_and_order_is_kept(server):
    together, running, most = threading.Barrier(3, timeout=30), set(), []

    def answer(prompt):
        running.add(prompt)
        most.append(len(running))
        time.sleep(0.01 * together.wait())  # so that answers come back in another order
        running.remove(prompt)
        return completion(prompt.upper())

    server.answer = answer
    assert texts(stage(server, concurrency=3), *"abcdefghijkl") == list("ABCDEFGHIJKL")
    assert max(most) == 3


@given(st.text("ab .\n。", max_size=60), st.integers(1, 12))
def test_pieces_add_up_to_the_text(text, size):
    pieces = list(split_text(text, size))
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= size


def test_a_long_document_keeps_its_tail_and_its_breaks(server):
    text = "".join(f"Paragraph {number}. It goes on.\n\n" for number in range(20)) + " " * 200 + "The end."
    assert texts(stage(server, max_piece_chars=40, concurrency=2), text) == [text.upper()]
    assert "Paragraph 7. It goes on." in server.prompts


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (completion(" \n"), "empty"),
        (completion(None), "empty"),
        (completion("Half a", "length"), "cut_off"),
        (completion("Half a", "content_filter"), "refused"),
        (completion(f"You sent {KEY}"), "refused"),
        (completion("<think>First I will"), "cut_off"),
        (completion("<think>Nothing to say.</think>\n"), "empty"),
        (completion([{"type": "thinking", "thinking": "Hmm."}]), "empty"),
        ((200, {"choices": [{"message": {"content": "Sorry", "refusal": "I can't."}}]}, {}), "refused"),
        ((400, {"error": "this is against our policy"}, {}), "refused"),
        ((403, "<html>Blocked by the firewall</html>", {}), "refused"),
        ((400, {"error": {"code": "context_length_exceeded"}}, {}), "too_long"),
        ((400, {"message": "This model's maximum context length is 4096 tokens."}, {}), "too_long"),
        ((400, {"error": {"type": "exceed_context_size_error"}}, {}), "too_long"),
        ((429, {"error": {"message": "Request too large for small on tokens per min"}}, {}), "too_long"),
        ((413, "", {}), "too_long"),
    ],
)
def test_one_bad_answer_keeps_the_whole_original(server, reply, outcome):
    server.script = [completion("FIRST"), reply]
    finding = (
        stage(server, max_piece_chars=8, concurrency=1).ready().measure(next(docs("first second third")))
    )
    assert (finding.text, finding.notes, finding.labels) == (None, None, {"outcome": outcome})


@pytest.mark.parametrize(
    "content",
    [
        "<think>\nThey want a rewrite.\n</think>\n\nNew text.",
        "They want a rewrite.\n</think>\nNew text.",
        "<think>One.</think><think>I end with </think>, so.</think>New text.",
        "[THINK]Hmm.[/THINK]New text.",
        "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|message|>New text.",
        [{"type": "text", "text": "New "}, {"type": "text", "text": "text."}],
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]},
            {"type": "text", "text": "New text."},
        ],
    ],
)
def test_reasoning_stays_out_of_the_corpus(server, content):
    server.script = [completion(content)]
    assert texts(stage(server), "old") == ["New text."]


@pytest.mark.parametrize("token", ["<|im_end|>", "</think>", "[/INST]", "<start_of_turn>", "<｜User｜>"])
def test_a_document_with_a_control_token_is_not_sent(server, token):
    finding = stage(server).measure(next(docs(f"Models write {token} here.")))
    assert (finding.text, finding.labels, server.prompts) == (None, {"outcome": "control_tokens"}, [])


def test_the_fields_of_a_request(server):
    texts(stage(server), "a")
    texts(stage(server, max_tokens="off", temperature="off", extra_body={"reasoning_effort": "low"}), "a")
    assert server.settings == [
        {"model": "small", "max_tokens": 2048, "temperature": 0},
        {"model": "small", "reasoning_effort": "low"},
    ]
    for body, message in [({"stream": True}, "can't set 'stream'"), ({"seed": float("nan")}, "JSON")]:
        with pytest.raises(UsageError, match=message):
            stage(server, extra_body=body)


def test_a_reasoning_model_gets_the_fields_that_it_takes(server):
    def answer(prompt):
        if "max_tokens" in server.settings[-1]:
            return 400, {"error": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."}, {}
        if "temperature" in server.settings[-1]:
            return 400, {"error": "Unsupported value: 'temperature' can only be the default."}, {}
        return completion(prompt.upper())

    server.answer = answer
    assert texts(stage(server, concurrency=1, retries=0), "a", "b") == ["A", "B"]
    assert server.settings[2:] == [{"model": "small", "max_completion_tokens": 2048}] * 2
    with pytest.raises(UsageError, match="'temperature' can only"):
        texts(stage(server, temperature=0.7), "a")


@pytest.mark.parametrize("reply", [(500, {}, {}), None])
def test_a_text_that_always_breaks_the_server_costs_only_itself(server, reply):
    server.answer = lambda prompt: reply if prompt == "b" else completion(prompt.upper())
    findings = stage(server, retries=1).measure_batch(list(docs("a", "b", "c")))
    assert [finding.labels["outcome"] for finding in findings] == ["rewritten", "server_error", "rewritten"]


def test_a_text_is_not_blamed_for_an_outage_that_ends_with_its_retries(server):
    server.script = [(500, {}, {})] * 2
    assert texts(stage(server, retries=1), "a") == ["A"]


def test_passing_failures_are_retried(server):
    cut_short = 200, {}, {"Content-Length": 999}
    server.script = [(503, {}, {"Retry-After": "soon"}), None, cut_short, (429, {}, {})]
    assert texts(stage(server, retries=4), "a") == ["A"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_respected(server, as_date):
    earliest = int(time.time()) + 2 if as_date else time.time() + 1
    server.script = [(429, {}, {"Retry-After": formatdate(earliest, usegmt=True) if as_date else 1})]
    server.answer = lambda prompt: completion(str(time.time()))
    assert float(texts(stage(server), "a")[0]) >= earliest


@pytest.mark.parametrize(
    ("reply", "error", "message", "requests"),
    [
        ((500, KEY, {}), ConnectionError, "HTTP 500, after 2 retries", 4),
        (None, ConnectionError, "No answer from .* after 2 retries", 4),
        ((503, "overloaded", {}), ConnectionError, "HTTP 503, after 2 retries.*overloaded", 3),
        ((429, "Quota exceeded per minute", {}), ConnectionError, "after 2 retries.*per minute", 3),
        (
            (429, {"message": "Check billing", "code": "insufficient_quota"}, {}),
            ConnectionError,
            "used up.*billing",
            1,
        ),
        ((403, KEY, {}), UsageError, "Check the key", 2),
        ((400, "max_tokens exceeds the context length", {}), UsageError, "exceeds the context length", 2),
        ((429, KEY, {"Retry-After": 86400}), ConnectionError, "86,400 s", 1),
        ((200, KEY, {}), ConnectionError, "other than a chat completion", 1),
        ((401, f"{KEY[:5]}***{KEY[-4:]}", {}), UsageError, "Check the key", 1),
        ((404, f"no model for {KEY[:15]}...", {}), UsageError, r"no model for \[key\]", 1),
        ((400, f"{KEY}: max_tokens is too large", {}), UsageError, "max_tokens is too large", 2),
    ],
)
def test_lasting_failures_are_raised_without_the_key(server, reply, error, message, requests):
    server.answer = lambda prompt: reply
    with pytest.raises(error, match=message) as raised:
        texts(stage(server, retries=2), "a")
    shown = "".join(traceback.format_exception(raised.value))
    assert KEY[:10] not in shown
    assert KEY[-4:] not in shown
    assert len(server.prompts) == requests


@pytest.mark.parametrize("status", [301, 302, 307])
def test_redirects_are_not_followed(server, status):
    with scripted_server() as elsewhere:
        server.listing = status, {}, {"Location": f"{elsewhere.url}/models"}
        server.script = [server.listing]
        with pytest.raises(UsageError, match="Redirects"):
            stage(server).prepare()
        with pytest.raises(UsageError, match="Redirects"):
            texts(stage(server), "a")
        assert elsewhere.keys == []


def test_plain_http_never_goes_through_a_proxy(server, monkeypatch):
    monkeypatch.setattr(endpoint, "_LOOPBACK", ())  # as if the server were another machine
    with scripted_server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        assert texts(stage(server), "a") == ["A"]
        assert proxy.keys == []


def test_the_cache_serves_only_the_same_request(server, tmp_path):
    for options in ({}, {"concurrency": 2}, {"temperature": 1}):
        assert texts(stage(server, **options).ready(Resources(scratch=tmp_path)), "a") == ["A"]
    assert server.prompts == ["a", "a"]


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: bytes(len(old)), lambda old: old.lower()])
def test_a_damaged_answer_in_the_cache_is_asked_for_again(server, tmp_path, damage):
    ready = stage(server).ready(Resources(scratch=tmp_path))
    texts(ready, "a")
    (cached,) = (file for file in tmp_path.rglob("*") if file.is_file())
    cached.write_bytes(damage(cached.read_bytes()))
    assert texts(ready, "a") == texts(ready, "a") == ["A"]
    assert server.prompts == ["a", "a"]


@pytest.mark.parametrize(
    "options",
    [
        {"endpoint": f"http://user:{KEY}@localhost/v1"},
        {"endpoint": f"http://localhost/v1?key={KEY}"},
        {"endpoint": f"localhost:{KEY}"},
        {"endpoint": "http://localhost/v1", "api_key_env": KEY},
        {"endpoint": "http://localhost/v1", "api_key": KEY},
    ],
)
def test_a_secret_in_the_options_is_refused_unquoted(options):
    with pytest.raises(UsageError) as raised:
        rewrite(model="small", **options)
    assert KEY not in str(raised.value)


def test_mistakes_are_found_before_any_document(server, monkeypatch):
    server.script = [(404, {}, {})]
    with pytest.raises(UsageError, match="Did you mean 'small'"):
        stage(server, model="smal").prepare()
    stage(server, model="an alias").prepare()
    with pytest.raises(UsageError, match="UNSET_KEY is not set"):
        stage(server, api_key_env="UNSET_KEY").prepare()
    with pytest.raises(UsageError, match="a band needs"):
        stage(server, min_score=0.5)
    with socket.socket() as deaf, pytest.raises(UsageError, match="Start the server"):
        deaf.bind(("127.0.0.1", 0))
        rewrite(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1", "small").prepare()
    monkeypatch.setenv("TEST_KEY", f"{KEY}\nmore")
    with pytest.raises(UsageError, match="holds spaces"):
        stage(server).prepare()


def test_a_failed_job_resumes_from_its_answers_and_never_holds_the_key(server, tmp_path):
    shard, out, recipe = write_shard(tmp_path / "a.jsonl", "abc"), tmp_path / "out", tmp_path / "r.toml"
    recipe.write_text(
        f'[[stage]]\nuse = "rewrite"\nendpoint = "{server.url}"\nmodel = "small"\nprompt = "{{text}}"\n'
        'api_key_env = "TEST_KEY"\nretries = 0\nconcurrency = 1\n'
    )

    def run(status):
        result = cli("run", shard, "-o", out, "--recipe", recipe, status=status)
        assert KEY not in result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        assert not any(KEY.encode() in read_bytes(path) for path in out.rglob("*") if path.is_file())

    server.answer = lambda prompt: (503, KEY, {}) if prompt == "c" else completion(prompt * 2)
    run(status=1)
    server.answer = lambda prompt: completion(prompt * 3)
    run(status=0)
    assert [record["text"] for record in kept_records(out)] == ["aa", "bb", "ccc"]
    assert report(out)["stages"][0]["chars_out"] == 7
