import pytest

from chat_servers import completion, document_in
from shardrun.api import UsageError
from shardrun.stages import fasttext_classifier, safety
from support import cli, docs, kept_records, read_records, report, verdict, write_shard

STRONG_MODEL = "hf://unitary/toxic-bert"
INSULT, KINDNESS = "You are a stupid, worthless idiot.", "Thank you for the lovely flowers."
LLM = {"endpoint": "http://localhost:8000/v1", "model": "small"}
ALWAYS_IN_DOUBT = {"min_review_score": 0, "max_score": "off"}


@pytest.fixture(scope="module")
def tweets(data):
    return read_records(data / "labelled" / "toxic.jsonl.zst")


@pytest.fixture(scope="module")
def fast(tweets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("safety")
    training = write_shard(folder / "training.jsonl", tweets[:5000])
    cli("train", "classifier", training, "--label-key", "label", "-o", folder / "toxic.bin")
    return folder / "toxic.bin"


def notes(stage, text, **meta):
    (doc,) = stage.with_options(drop=False)(docs(text, **meta))
    return doc.meta


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_review_score": 0.96}, "above max_score"),
        ({"drop_labels": []}, "at least one"),
        ({"strong_labels": "toxic"}, "needs a strong_model"),
        ({"llm": LLM, "strong_model": "bert"}, "not both"),
        ({"llm": LLM | {"prompt": "educational"}}, "from 0 .safe. to 1"),
        ({"llm": LLM | {"max_score": 0.5}}, "takes no 'max_score'"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(UsageError, match=message):
        safety("toxic.bin", **options)


@pytest.mark.heavy
def test_the_middle_band_includes_both_its_ends(fast):
    score = fasttext_classifier(fast, drop_labels="toxic").score(INSULT)
    for low, high, expected in [
        (0, score - 1e-6, "unsafe"),
        (score, score, "review"),
        (score + 1e-6, 1, "safe"),
    ]:
        stage = safety(fast, min_review_score=low, max_score=high)
        assert notes(stage, INSULT) == {"safety": score, "safety_verdict": expected}
        assert verdict(stage, INSULT) == ("unsafe" if expected == "unsafe" else None)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://pubmed.ncbi.NLM.nih.gov/1", "exempt"),
        ("law.cornell.edu/uscode", "exempt"),
        ("https://notnih.gov/", "review"),
        ("https://nih.gov.example.com/nih.gov", "review"),
        ("https://nih.gov@example.com/", "review"),
        (None, "review"),
    ],
)
def test_listed_domains_are_exempt_from_the_middle_band_only(fast, url, expected):
    assert notes(safety(fast, **ALWAYS_IN_DOUBT), INSULT, url=url)["safety_verdict"] == expected
    assert verdict(safety(fast, min_review_score=0, max_score=0), INSULT, url=url) == "unsafe"


@pytest.mark.heavy
def test_the_stronger_model_settles_doubt(fast):
    stage = safety(fast, strong_model=STRONG_MODEL, exempt_domains="*.Example.org", **ALWAYS_IN_DOUBT)
    stream = [*docs(INSULT, url="http://a.example.org"), *docs(INSULT, KINDNESS, url="http://nih.gov")]
    exempt, kind = stage(stream)
    assert (exempt.text, exempt.meta["safety_verdict"], "safety_strong" in exempt.meta) == (
        INSULT,
        "exempt",
        False,
    )
    assert (kind.text, kind.meta["safety_verdict"]) == (KINDNESS, "safe")
    assert kind.meta["safety_strong"] < 0.01
    assert verdict(stage, INSULT) == "confirmed_unsafe"


@pytest.mark.heavy
def test_a_language_model_settles_doubt(fast, server):
    replies = {INSULT: "Answer: unsafe", KINDNESS: "Answer: safe"}
    server.answer = lambda prompt: completion(replies.get(document_in(prompt), "I won't say."))
    assert verdict(safety(fast, llm=server.llm), KINDNESS) is None
    assert server.prompts == []
    stage = safety(fast, llm=server.llm, **ALWAYS_IN_DOUBT)
    assert verdict(stage, INSULT) == "confirmed_unsafe"
    assert verdict(stage, "Something else.") == "no_grade"
    assert verdict(stage.with_options(max_strong_score="off"), "Something else.") is None
    kind, unanswered = stage.with_options(off="no_grade")(docs(INSULT, KINDNESS, "Something else."))
    assert (kind.meta["safety_verdict"], kind.meta["safety_strong"]) == ("safe", 0)
    assert (unanswered.meta["safety_verdict"], "safety_strong" in unanswered.meta) == ("review", False)
    server.answer = lambda prompt: (503, "", {})
    with pytest.raises(ConnectionError):  # an outage neither drops nor keeps
        verdict(stage, INSULT)


@pytest.mark.heavy
def test_a_missing_label_fails_before_any_document(fast):
    with pytest.raises(UsageError, match="Did you mean 'toxic'"):
        safety(fast, drop_labels="toxik").prepare()
    with pytest.raises(UsageError, match="Did you mean 'insult'"):
        safety(fast, strong_model=STRONG_MODEL, strong_labels="insults").prepare()


@pytest.mark.heavy
def test_a_job_on_held_out_tweets(fast, tweets, tmp_path):
    held_out = tweets[5000:5200]
    shard, recipe = write_shard(tmp_path / "a.jsonl", held_out), tmp_path / "r.toml"
    recipe.write_text(f'[[stage]]\nuse = "safety"\nmodel = "{fast}"\nstrong_model = "{STRONG_MODEL}"')
    cli("run", shard, "-o", tmp_path / "out", "--recipe", recipe)
    kept = kept_records(tmp_path / "out")
    mistakes = {row["id"] for row in kept} ^ {row["id"] for row in held_out if row["label"] == "clean"}
    assert len(mistakes) <= 0.12 * len(held_out)
    confirmed = report(tmp_path / "out")["stages"][0]["rules"]["confirmed_unsafe"]["docs"]
    cleared = sum("safety_strong" not in row["shardrun"].get("_unset", "").split(",") for row in kept)
    assert 0 < confirmed + cleared < len(held_out) / 3
