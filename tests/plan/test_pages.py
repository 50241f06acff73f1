import json
import subprocess
import sys
from dataclasses import replace

import pytest

from crawl_support import article, response, warc_record, warcinfo
from pdf_support import paragraph, pdf
from shardrun import UsageError, run
from shardrun.stages import exact_dedup, extract_html, gopher_quality, length_filter, sample
from support import cli, kept_records, output_bytes, write_shard

TEXT = (
    "The ferry left the harbour at dawn with a dozen people on board, and fog hid the islands for an hour.\n"
    "Later the wind rose, and the captain chose to wait behind the cliffs. Nobody seemed to mind that.\n"
    "Children counted seals while their parents drank coffee. By noon everyone had reached the village."
)
OTHER = TEXT.replace("ferry", "boat")


@pytest.fixture
def inputs(tmp_path):
    write_shard(tmp_path / "in" / "text.jsonl", [OTHER])
    (tmp_path / "in" / "crawl.warc").write_bytes(response(article(TEXT).encode()))
    return tmp_path / "in"


def words(out):
    return [record["text"].split() for record in kept_records(out)]


def test_the_default_recipe_extracts_pages_beside_text_with_no_extra(inputs, tmp_path):
    hide = "import sys; sys.modules |= dict.fromkeys(['resiliparse', 'trafilatura', 'tldextract'])"
    program = f"{hide}; import shardrun; shardrun.run(*sys.argv[1:], workers=1)"
    subprocess.run([sys.executable, "-c", program, inputs, tmp_path / "out"], check=True)
    assert words(tmp_path / "out") == [TEXT.split(), OTHER.split()]


def test_a_job_of_text_is_the_job_without_the_extractor(inputs, tmp_path):
    (inputs / "crawl.warc").unlink()
    (inputs / "a.warc.wet").write_bytes(warc_record(TEXT.encode(), "conversion", "text/plain"))
    assert "extract_html" not in [stage.name for stage in run(inputs, tmp_path / "out").stages]
    assert run(inputs, tmp_path / "out", skip=["extract_html"]).kept.docs == 2  # the same job, so not refused


def test_the_default_recipe_can_follow_an_extractor_of_the_same_name(inputs, tmp_path):
    (tmp_path / "own.toml").write_text('[[stage]]\nuse = "extract_html"\n' + cli("recipes", "web").stdout)
    assert run(inputs, tmp_path / "out", recipe=tmp_path / "own.toml").kept.docs == 2


def test_fineweb_deduplicates_each_dump_alone(tmp_path):
    (tmp_path / "in").mkdir()
    for name, dump, year in (("a", "CC-1", 1990), ("b", "CC-1", 2020), ("c", "CC-2", 1990)):
        page = article(TEXT.replace("the ", f"the {year} "))
        (tmp_path / "in" / f"{name}.warc").write_bytes(warcinfo(dump) + response(page.encode()))
    skip = ["url_filter", "lang_filter", "gopher_quality", "gopher_repetition", "c4_quality"]
    run(tmp_path / "in", tmp_path / "out", recipe="fineweb", skip=skip)
    assert [record["dump"] for record in kept_records(tmp_path / "out")] == ["CC-1", "CC-2"]


def test_a_crawls_pdfs_are_read_if_a_stage_extracts_them(tmp_path):
    files = [pdf(paragraph(72, 100, words)) for words in ("Minutes of the board.", "A plan for the bridge.")]
    records = response(files[0], content_type="application/pdf"), response(files[1]), response(b"<p>A page.")
    (tmp_path / "a.warc").write_bytes(b"".join(records))
    run(tmp_path / "a.warc", tmp_path / "out", recipe="documents")
    kept = kept_records(tmp_path / "out")
    assert [record["text"] for record in kept] == [
        "Minutes of the board.",
        "A plan for the bridge.",
        "A page.",
    ]
    assert kept[0]["url"] == "https://example.org/a"
    assert "Kept" in cli("explain", tmp_path / "out", "--id", kept[0]["id"]).stdout
    assert run(tmp_path / "a.warc", tmp_path / "web").rejected.reasons == {"not_html": 2}


def test_a_job_of_text_says_why_it_cant_gain_pages(inputs, tmp_path):
    run(inputs / "text.jsonl", tmp_path / "out")
    before = output_bytes(tmp_path / "out")
    with pytest.raises(UsageError, match=r"crawl.warc holds HTML pages.*--overwrite.*if_needed=false"):
        run(inputs, tmp_path / "out")
    assert output_bytes(tmp_path / "out") == before
    assert run(inputs, tmp_path / "out", overwrite=True).kept.docs == 2


def test_a_job_that_asks_for_the_extractor_can_gain_pages(inputs, tmp_path):
    run(inputs / "text.jsonl", tmp_path / "out", set=["extract_html.if_needed=false"])
    assert run(inputs, tmp_path / "out").kept.docs == 2


def test_a_job_goes_on_when_its_pages_have_been_deleted(inputs, tmp_path):
    run(inputs, tmp_path / "out")
    (inputs / "crawl.warc").unlink()
    write_shard(inputs / "more.jsonl", [TEXT])
    assert run(inputs, tmp_path / "out").kept.docs == 3


@pytest.mark.parametrize("name", ["a.warc", "a.html", "a.jsonl", "manifest.json"])
@pytest.mark.parametrize("stages", [[gopher_quality], [sample, length_filter, extract_html]])
def test_a_recipe_that_would_judge_markup_is_refused(inputs, tmp_path, name, stages):
    source = {"source_id": "web", "status": "fetched", "parts": ["in/crawl.warc"]}
    (tmp_path / name).write_text(json.dumps({"sources": [source]}))
    with pytest.raises(UsageError, match=r"holds HTML pages, and (gopher_quality|length_filter) would judge"):
        run(tmp_path / name, tmp_path / "out", stages, text_key="html" if name == "a.jsonl" else "text")
    assert not (tmp_path / "out").exists()


def test_pages_may_be_copied_sampled_or_given_to_the_users_own_extractor(inputs, tmp_path):
    def own(docs):
        return (replace(doc, text=TEXT) for doc in docs)

    for number, stages in enumerate([[], [sample(1), exact_dedup("url")], [own, gopher_quality]]):
        assert run(inputs, tmp_path / str(number), stages).kept.docs == 2


@pytest.mark.parametrize("recipe", ["web", "dedup.toml"])
def test_shards_of_pages_and_of_text_share_a_job(tmp_path, monkeypatch, recipe):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dedup.toml").write_text('[[stage]]\nuse = "exact_dedup"\n[[stage]]\nuse = "extract_html"')
    write_shard(tmp_path / "in" / "pages.jsonl", [{"html": article(TEXT)}])
    write_shard(tmp_path / "in" / "text.jsonl", [OTHER, {"html": None, "text": OTHER.replace("dawn", "<b>")}])
    run("in", "out", recipe=recipe, text_key="html")
    assert words(tmp_path / "out") == [TEXT.split(), OTHER.split(), OTHER.replace("dawn", "<b>").split()]


def test_explain_extracts_a_page_in_any_charset(inputs, tmp_path):
    page = article(TEXT.replace("coffee", "café au lait"))
    (tmp_path / "a.html").write_bytes(page.encode("cp1252"))
    run(inputs, tmp_path / "out")
    in_job = tmp_path / "out", "--id", kept_records(tmp_path / "out")[0]["id"]
    for arguments in ([inputs / "crawl.warc"], in_job, [tmp_path / "a.html"]):
        explanation = json.loads(cli("explain", *arguments, "--format", "json").stdout)
        assert explanation["stages"][0]["stage"] == "extract_html"
        assert explanation["stages"][0]["diff"][0].startswith("+The ferry")
        assert explanation["text"].startswith("The ferry")
    assert "café" in explanation["text"]
