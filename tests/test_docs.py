"""Runs the manual's examples, page by page, in a folder that has the demo's sample as shards/.

A block with a title is written to that file. `sh` and `python` blocks are run, and `toml` blocks are built as
recipes. `console` blocks need what only the reader has, so their commands are only parsed.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest

from chat_servers import completion, document_in, scripted_server
from pdf_support import docx, odt
from shardrun.cli.main import command_parser
from shardrun.recipe.recipe import Recipe
from support import ROOT, read_records, report, write_shard

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    subprocess.run(
        [sys.executable, ROOT / "scripts/make_sample.py", folder, "--documents", "200"], check=True
    )
    return folder


def commands(console):
    return [line[2:] for line in console.replace("\\\n", "").splitlines() if line.startswith("$ shardrun ")]


def run_in(folder, *command):
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, f"{command[-1]}\n{result.stderr}"
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_work(page, sample, tmp_path):
    shutil.copytree(sample, tmp_path / "shards")
    for language, title, code in BLOCK.findall(page.read_text()):
        assert language, f"a block has no language: {code}"
        if title:
            (tmp_path / title).write_text(code)
        if language == "toml" and "[[stage]]" in code:
            (tmp_path / "example.toml").write_text(code)
            assert Recipe.load(tmp_path / "example.toml").build()
        elif language == "sh":
            run_in(tmp_path, "bash", "-euo", "pipefail", "-c", code)
        elif language == "python":
            run_in(tmp_path, sys.executable, "-c", code)
        elif language == "console":
            for command in commands(code):
                words = shlex.split(command, comments=True)[1:]
                command_parser(words).parse_args(words)


def follow_guide(page, heading, folder, changes=()):
    guide = (ROOT / "docs" / page).read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    for old, new in changes:
        assert old in guide
        guide = guide.replace(old, new)
    printed = []
    for language, title, code in BLOCK.findall(guide):
        if title:
            (folder / title).write_text(code)
        if language == "sh":
            run_in(folder, "bash", "-euc", code)
        printed += [run_in(folder, "bash", "-c", command) for command in commands(code)]
    return printed


@pytest.mark.heavy
def test_the_guide_from_labelled_data_to_a_corpus(data, tmp_path):
    write_shard(tmp_path / "labelled.jsonl", read_records(data / "labelled/quality.jsonl.zst"))
    (tmp_path / "shards").symlink_to(data / "web")
    follow_guide("models.md", "From labelled data", tmp_path)
    assert min(record["shardrun"]["quality"] for record in read_records(*tmp_path.glob("out/data/*"))) >= 0.3


@pytest.mark.heavy
def test_the_guide_from_a_judge_to_a_classifier(data, tmp_path):
    def is_good(text):
        return text.count(" the ") >= 5

    def grade(prompt):
        text = document_in(prompt)
        return completion("No idea." if len(text) % 10 == 0 else f"Answer: {4 if is_good(text) else 1}")

    records = [{"text": record["text"][:1000]} for record in read_records(data / "web/c4.jsonl.zst")]
    write_shard(tmp_path / "shards/0.jsonl", records)
    with scripted_server() as server:
        server.answer = grade
        changes = [("http://localhost:8000/v1", server.url), ("--sample 20000", "--sample 400")]
        follow_guide("language-models.md", "From a judge to a classifier", tmp_path, changes)
    assert len(server.prompts) <= 401
    kept = [record["text"] for record in read_records(*tmp_path.glob("out/data/*"))]
    before, after = mean(is_good(record["text"]) for record in records), mean(map(is_good, kept))
    assert after > before + 0.15
    assert len(kept) > len(records) / 4


@pytest.mark.heavy
def test_the_guide_from_a_crawl_to_token_files(data, tmp_path):
    (tmp_path / "crawl").mkdir()
    for path in data.glob("warc/*.warc.gz"):
        shutil.copy(path, tmp_path / "crawl")
    shutil.copy(data / "warc/dolma_sample-0000.warc.gz", tmp_path / "crawl/again.warc.gz")
    *_, traced = follow_guide("crawl-to-tokens.md", "Clean and tokenise", tmp_path)
    pages = read_records(*tmp_path.glob("web/data/*"))
    assert len({page["text"] for page in pages}) == len(pages) > 10
    assert any(page["id"] in traced for page in pages)

    labelled = read_records(data / "labelled/quality.jsonl.zst")[::5]
    write_shard(tmp_path / "labelled.jsonl", [record | {"text": record["text"][:300]} for record in labelled])
    write_shard(tmp_path / "books/0.jsonl", read_records(data / "web/c4.jsonl.zst")[:300])
    follow_guide("crawl-to-tokens.md", "Keep the best pages", tmp_path)
    web, books = json.loads((tmp_path / "packed/pack.json").read_text())["sources"]
    assert web["not_selected"] == web["read"] - round(web["read"] / 2) > 0
    assert (web["share"], books["share"]) == pytest.approx((0.7, 0.3), rel=0.01)
    assert (tmp_path / "packed/train/00000.bin").stat().st_size == 2 * (web["size"] + books["size"])


def test_the_guide_from_a_folder_of_documents_to_a_corpus(data, tmp_path):
    article = (data / "pdf/pdfs/article-PMC12061466.pdf").read_bytes()
    files = {
        "papers/wolves.pdf": article,
        "papers/wolves2.pdf": (data / "pdf/pdfs/shuffled-PMC12061466.pdf").read_bytes(),
        "papers/cut.pdf": article[:30_000],
        "office/memo.docx": docx("Write to ana.ruiz@harbourlabs.org about the wolves."),
        "office/plan.odt": odt("Plan", "<text:p>Move the cameras.</text:p>"),
        "notes.md": "# Notizen\n\n- Wölfe zählen\n".encode(),
    }
    for name, content in files.items():
        (path := tmp_path / "library" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    funnel, dropped, explained, _ = follow_guide("documents.md", "The job", tmp_path)
    texts = {record["id"]: record["text"] for record in read_records(*tmp_path.glob("packed/train/*"))}
    title = "# First Camera Trap Detection of a Gray Wolf Movement Into Nevada\n"
    assert title in texts.pop("papers/wolves.pdf") and title in explained
    assert texts == {
        "office/memo.docx": "Write to |||EMAIL_ADDRESS||| about the wolves.",
        "office/plan.odt": "# Plan\n\nMove the cameras.",
        "notes.md": "# Notizen\n\n- Wölfe zählen",
    }
    assert "extract_document.truncated" in dropped and "duplicate of: papers/wolves.pdf" in dropped
    # One of two copies of the article is about half of the text, though a PDF has none when it is read.
    assert re.search(r"^kept .* 50\.\d%$", funnel, re.MULTILINE)


def starts_of_web_texts(data):
    return [record["text"][:2000] for record in read_records(*sorted(data.glob("web/*.zst")))]


@pytest.mark.heavy
def test_the_guide_to_choosing_a_limit(data, tmp_path):
    write_shard(tmp_path / "shards/0.jsonl", starts_of_web_texts(data))
    write_shard(tmp_path / "benchmarks/0.jsonl", read_records(data / "evaluation/lambada.jsonl.zst"))
    profile, *_, comparison = follow_guide("tuning.md", "Choosing a limit", tmp_path)
    assert f"would keep {report(tmp_path / 'out')['kept']['docs']:,} " in profile
    assert "out is better than shards" in comparison


@pytest.mark.heavy
def test_the_guide_to_choosing_seed_examples(data, tmp_path):
    write_shard(tmp_path / "shards/0.jsonl", starts_of_web_texts(data))
    pages = read_records(*sorted(data.glob("html/*.zst")))
    for seeds, kind in (("articles", "article"), ("products", "product")):
        texts = [page["main_content"][:1000] for page in pages if page["page_type"] == kind][:60]
        write_shard(tmp_path / seeds / "0.jsonl", texts)
    write_shard(tmp_path / "benchmarks/0.jsonl", read_records(data / "evaluation/lambada.jsonl.zst"))
    changes = [("--sample 500", "--sample 100")]
    *_, comparison = follow_guide("tuning.md", "Choosing seed examples", tmp_path, changes)
    assert len(re.findall(r"^by-\w+ .* 1,267 ", comparison, re.MULTILINE)) == 2  # 30% of the corpus
    assert "by-articles is better than by-products" in comparison


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_the_stage_reference_is_current():
    page = runpy.run_path(str(ROOT / "scripts/make_reference.py"))["page"]()
    assert page == (ROOT / "docs/stages.md").read_text(), "run scripts/make_reference.py"
