"""Each use of an endpoint, against a real server. Its model is too small for its answers to be right."""

import pytest

from chat_servers import real_server
from shardrun.stages import extract_html, llm_judge, pii, rewrite
from shardrun.stages.crawl.pages import doubtful_blocks
from shardrun.stages.models.hub_model import local_model
from support import docs

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    model = str(local_model("hf://HuggingFaceTB/SmolLM2-135M-Instruct"))
    with real_server(model, tmp_path_factory.mktemp("server") / "log") as endpoint:
        yield {"endpoint": endpoint, "model": model, "max_tokens": 64, "retries": 0}


def finding(step, text):
    tuple(step.prepare())
    return step.ready().measure(next(docs(text)))


def test_rewrite(llm):
    step = rewrite(**llm, prompt="Fix the spelling: {text}")
    text = "paris is teh capital of france"
    (doc,) = step(docs(text))
    assert doc.meta["rewrite"] is True
    assert doc.text != text
    assert "paris" in doc.text.lower()
    assert finding(step.with_options(max_tokens=2), text).labels == {"outcome": "cut_off"}
    assert finding(step.with_options(max_piece_chars=10**6), "a b " * 9000).labels == {"outcome": "too_long"}


def test_llm_judge(llm):
    step = llm_judge(**llm, extra_body={"seed": 1})
    assert finding(step, "Photosynthesis turns light into sugar.").notes["llm_judge"] in range(6)
    own = step.with_options(prompt="Is this text about food?\n{text}", answers={"yes": 1, "no": 0})
    assert finding(own, "I baked bread.").notes["llm_judge"] in (0, 1)


def test_pii(llm):
    found = finding(pii(llm=llm), "Jo, 2125550142, is in.")
    (answer,) = found.labels["llm"]
    assert answer in ("phone", "ip", "id", "other")
    assert (found.text is None) == (answer == "other")


def test_extract_html(llm, monkeypatch):
    monkeypatch.setattr(doubtful_blocks, "doubtful_blocks", lambda page: [0, 1])
    page = "<nav><a href='/'>Home</a></nav><p>The river rises in the hills, and flows to the sea.</p>"
    found = finding(extract_html(all_html=True, llm=llm), page)
    assert found.labels["llm"].total() == 2
    assert set(found.labels["llm"]) <= {"content", "other", "unclear", "cut_off"}
    assert "The river" in found.text or "other" in found.labels["llm"]
