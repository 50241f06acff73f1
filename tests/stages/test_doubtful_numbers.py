import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chat_servers import OUTAGES, completion, document_in
from shardrun import Doc, run
from shardrun.api import Resources, UsageError
from shardrun.stages import gopher_quality, pii
from shardrun.stages.models import endpoint
from shardrun.stages.privacy.doubtful_numbers import MOST_QUESTIONS
from support import assert_adds_up, docs, kept_records, read_bytes, report, write_shard

PHONE, IP, ID = "|||PHONE_NUMBER|||", "|||IP_ADDRESS|||", "|||NATIONAL_ID|||"


def scrubbed(server, text, answer, **options):
    server.answer = lambda prompt: completion(answer)
    (doc,) = pii(llm=server.llm, **options)(docs(text))
    return doc.text


@pytest.mark.parametrize(
    ("text", "number", "placeholder"),
    [
        ("The gasket 212-555-0142 fits.", "212-555-0142", PHONE),  # the rules scrub these three
        ("We saw 93.184.216.34 there.", "93.184.216.34", IP),
        ("See 536-22-8145 for this.", "536-22-8145", ID),
        ("Jo, 2125550142, is in.", "2125550142", PHONE),  # and leave these three
        ("他的是１３８００１３８０００。", "１３８００１３８０００", PHONE),
        ("We saw 3.8.12.40 there.", "3.8.12.40", IP),
    ],
)
def test_a_doubtful_number_stays_only_if_the_model_says_so(server, text, number, placeholder):
    assert scrubbed(server, text, "Answer: other") == text
    assert document_in(server.prompts[0]) == text.replace(number, f"[[{number}]]")
    answer = {PHONE: "phone", IP: "ip", ID: "id"}[placeholder]
    for reply in (f"Answer: {answer}", "Hard to say.", "", "<think>Answer: other"):
        assert scrubbed(server, text, reply) == text.replace(number, placeholder)


@pytest.mark.parametrize("status", [400, 403, 500, 503])
def test_a_number_that_the_server_will_not_take_is_scrubbed(server, status):
    server.answer = lambda prompt: (status, {}, {}) if "[[" in prompt else completion("OK")
    assert pii(llm=server.llm | {"retries": 0}).scrub("Jo, 2125550142.") == f"Jo, {PHONE}."


@pytest.mark.parametrize("outage", OUTAGES)
def test_in_an_outage_numbers_are_scrubbed_and_the_server_is_left_alone(server, outage, capsys):
    server.answer = OUTAGES[outage]
    stage = pii(llm=server.llm | {"retries": 0, "timeout": 1})
    assert stage.scrub("Jo, 2125550142.") == f"Jo, {PHONE}."
    sent = len(server.prompts)
    assert stage.scrub("The gasket 212-555-0142 fits.") == f"The gasket {PHONE} fits."
    assert len(server.prompts) == sent
    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.startswith("pii.llm goes on without answers")
    assert server.url in warning and "0142" not in warning


def test_the_model_is_asked_again_once_the_outage_is_over(server, monkeypatch, tmp_path):
    stage, text = pii(llm=server.llm).ready(Resources(scratch=tmp_path)), "The gasket 212-555-0142 fits."
    server.answer = OUTAGES["503"]
    assert PHONE in stage.scrub(text)
    server.answer = lambda prompt: completion("other")
    later = endpoint.time.monotonic() + 3600
    monkeypatch.setattr(endpoint.time, "monotonic", lambda: later)
    assert stage.scrub(text) == text


def test_a_job_goes_on_if_the_server_hangs_up_on_everything(server, tmp_path):
    server.listing, server.answer = None, OUTAGES["hang-up"]
    run(write_shard(tmp_path / "a.jsonl", ["Jo, 2125550142."]), tmp_path / "out", [pii(llm=server.llm)])
    assert kept_records(tmp_path / "out")[0]["text"] == f"Jo, {PHONE}."
    assert report(tmp_path / "out")["stages"][0]["labels"]["llm"]["counts"] == {"unavailable": 1}


@pytest.mark.parametrize("status", [401, 404, 307])
def test_a_mistake_in_the_options_is_no_outage(server, status):
    server.answer = lambda prompt: (status, {}, {})
    with pytest.raises(UsageError, match=f"HTTP {status}"):
        pii(llm=server.llm).scrub("Jo, 2125550142.")


@pytest.mark.parametrize(
    "text",
    [
        "Tel: 212-555-0142, +44 20 7946 0958 or (212) 555-0143.",
        "jo@example.com paid with 4111 1111 1111 1111 from IP 93.184.216.34. SSN 536-22-8145.",
        "Order 2125550142 of 2019-03-14 cost $1 250 000 with version 3.8.12.40.",
        "Tel: 212-555-0142. The gasket 212-555-0142 fits.",
        "Badge EMP 212-555-0142.",
    ],
)
def test_what_the_rules_are_sure_of_is_not_asked(server, text):
    options = {"patterns": {"badge": r"(?<=EMP )[\d-]+"}}
    assert scrubbed(server, text, "other", **options) == pii(**options).scrub(text)
    assert server.prompts == []


def test_what_the_options_leave_alone_is_not_asked(server):
    code = "```\nbind(192.0.2.1)\n```"
    assert scrubbed(server, code, "ip", structure=True) == code
    assert scrubbed(server, "Jo, 2125550142.", "phone", kinds="email") == "Jo, 2125550142."
    assert server.prompts == []


def test_the_model_sees_only_nearby_text_without_other_personal_data(server):
    scrubbed(server, f"Start. {'word ' * 60}[[jo@example.com]] has 2125550142; tel. 212-555-0199.", "other")
    assert document_in(server.prompts[0]).endswith("[ (email) ] has [[2125550142]]; tel. (phone).")
    assert "Start" not in server.prompts[0]


def test_one_answer_for_personal_outweighs_the_others(server):
    server.answer = lambda prompt: completion("phone" if "Jo [[" in prompt else "other")
    text = "The gasket 212-555-0142 fits, as does 1-212-555-0142. Jo 212-555-0142."
    assert "0142" not in pii(llm=server.llm).scrub(text)


def test_fields_lose_what_the_text_loses_and_keep_nothing_for_it(server):
    server.answer = lambda prompt: completion("phone" if "[[2125550142" in prompt else "other")
    meta = {
        "title": "Jo, 2125550142",
        "n": 2125550142,
        "note": "See 415-555-0199 now.",
        "url": "https://a.org/2125550142",
    }
    (doc,) = pii(llm=server.llm)([Doc("1", "test", "Jo, 2125550142. The gasket 415-555-0199 fits.", meta)])
    assert doc.text == f"Jo, {PHONE}. The gasket 415-555-0199 fits."
    assert [doc.meta[key] for key in meta] == [
        f"Jo, {PHONE}",
        0,
        f"See {PHONE} now.",
        f"https://a.org/{PHONE}",
    ]


def test_the_rules_settle_the_rest_of_a_long_list(server):
    text = "".join(f"The gasket 212-555-{number:04} fits.\n" for number in range(100))
    assert scrubbed(server, text, "other").count(PHONE) == 100 - MOST_QUESTIONS == 100 - len(server.prompts)


PIECES = ["212-555-0142", "4155550199", "3.8.12.40", "Tel: ", "jo@example.com", " ", ", ", "\n", "word", "-"]


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["replace", "mask", "delete"]))
def test_without_answers_no_less_is_hidden_than_by_the_rules(server, text, mode):
    result = scrubbed(server, text, "Hmm.", mode=mode)
    assert pii(mode=mode).scrub(result) == result
    assert len(re.findall(r"\d", result)) <= len(re.findall(r"\d", pii(mode=mode).scrub(text)))


def test_the_cache_holds_no_text(server, tmp_path):
    server.answer = lambda prompt: completion(f"{document_in(prompt)}\nAnswer: phone")
    assert pii(llm=server.llm).ready(Resources(scratch=tmp_path)).scrub("Jo, 2125550142.") == f"Jo, {PHONE}."
    (cached,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert cached.read_bytes().endswith(b'["phone", null]')


@pytest.mark.parametrize("mode", ["replace", "drop"])
def test_a_job_leaves_no_trace_of_the_number(server, tmp_path, mode):
    server.answer = lambda prompt: completion(f"{document_in(prompt)}\nAnswer: phone")
    shard, out = write_shard(tmp_path / "a.jsonl", ["Jo, 2125550142, is in.", "Nobody is."]), tmp_path / "out"
    run(shard, out, [pii(llm=server.llm, mode=mode)])
    assert len(kept_records(out)) == 1 + (mode == "replace")
    assert report(out)["stages"][0]["labels"]["llm"]["counts"] == {"phone": 1}
    assert not [path for path in out.rglob("*") if path.is_file() and b"2125550142" in read_bytes(path)]
    assert_adds_up(report(out))


@pytest.mark.parametrize("number", ["2125550142", "21–25–55–01–42", "3.8.12.40"])
def test_an_earlier_stage_leaves_no_example_with_the_number(server, tmp_path, number):
    server.answer = lambda prompt: completion("phone")
    shard, out = write_shard(tmp_path / "a.jsonl", [f"Jo, {number}, is in."]), tmp_path / "out"
    run(shard, out, [gopher_quality(), pii(llm=server.llm)])
    assert not [path for path in out.rglob("*") if path.is_file() and number.encode() in read_bytes(path)]
