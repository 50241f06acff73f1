"""Each use of an endpoint, against a real server. Its model is too small for its answers to be right."""

import pytest

from chat_servers import real_server
from shardrun.stages import rewrite
from shardrun.stages.models.hub_model import local_model
from support import docs

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    model = str(local_model("hf://HuggingFaceTB/SmolLM2-135M-Instruct"))
    with real_server(model, tmp_path_factory.mktemp("server") / "log") as endpoint:
        yield {"endpoint": endpoint, "model": model, "max_tokens": 48, "retries": 0}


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
