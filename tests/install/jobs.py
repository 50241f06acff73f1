"""The main job of the core install and of each extra, for scripts/check-install.

Each job runs in the environment that INSTALLED_IN names, and this file in another.
"""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from crawl_support import article, response
from pdf_support import PROSE, docx, paragraph, pdf, scan
from stores import Bucket, Gcs, Hub, s3_server
from support import ROOT, kept_records, output_bytes, prose, read_records, report, write_shard

PROGRAMS = Path(os.environ["INSTALLED_IN"]) / "bin"
OUT = Path("out")
OPTIONAL = "anydoc boto3 fasttext ftfy google huggingface_hub kenlm pyarrow pypdfium2 ray tokenizers torch"


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(program, *arguments):
    result = subprocess.run([PROGRAMS / program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run(source, *stages, out=OUT, options=()):
    """Run a recipe of these stages, each a dict of options."""
    tables = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in stage.items()) for stage in stages)
    Path("recipe.toml").write_text("".join(f"[[stage]]\n{table}" for table in tables))
    call("shardrun", "run", source, "-o", out, "--recipe", "recipe.toml", *options)


def shard(*records):
    return write_shard(Path("in/0.jsonl"), records)


def kept_texts(out=OUT):
    return [record["text"] for record in kept_records(out)]


def test_core(monkeypatch):
    monkeypatch.setenv("PATH", str(PROGRAMS))  # so there is no compiler
    find = f"import importlib.util; print(*filter(importlib.util.find_spec, {OPTIONAL.split()}))"
    assert call("python", "-c", find).split() == []

    Path("stages.py").write_text("raise SystemExit('A file of the user was imported.')")
    subprocess.run([sys.executable, ROOT / "scripts/make_sample.py", "in", "--documents", "200"], check=True)
    Path("in/crawl.warc").write_bytes(response(article(f"{PROSE}\n{PROSE[::-1]}").encode()))
    call("python", "-m", "shardrun", "run", "in", "-o", OUT)
    call("shardrun", "verify", OUT)
    assert report(OUT)["read"]["docs"] == 801
    assert 200 < len(kept_texts()) < 600
    call("shardrun", "pack", OUT, "-o", "packed")
    assert len(read_records(*Path("packed/train").glob("*.jsonl.zst"))) == len(kept_texts())
    assert "minhash_dedup" in call("shardrun", "stages")

    run(shard(PROSE, f"{PROSE} Again."), {"use": "minhash_dedup"}, out="unique")
    assert kept_texts(Path("unique")) == [PROSE]


def test_crawl():
    page = article(
        "\n".join(f"{PROSE} It does so in year {year} as well as in all the others." for year in "123")
    )
    Path("crawl.warc").write_bytes(response(page.encode()))
    for extractor in "trafilatura", "resiliparse", "justext", "readability":
        run("crawl.warc", {"use": "extract_html", "extractor": extractor}, out=extractor)
        [text] = kept_texts(Path(extractor))
        assert text.count(PROSE) == 3 and "Home" not in text

    Path("sites.txt").write_text("spam.co.uk\n")
    Path("words.txt").write_text("casino\n")
    pages = {"www.spam.co.uk": "listed", "bestcasinos.org": "named", "a.org": "a casino", "b.co.uk": "fine"}
    run(
        shard(*({"url": f"https://{host}/", "text": text} for host, text in pages.items())),
        {"use": "url_filter", "lists": ["sites.txt"], "banned_subwords": ["words.txt"]},
        {"use": "c4_bad_words", "lists": "words.txt"},
    )
    assert kept_texts() == ["fine"]


def test_documents():
    Path("in").mkdir()
    Path("in/a.pdf").write_bytes(pdf(paragraph(72, 100)))
    Path("in/b.docx").write_bytes(docx("One.", "Two."))
    run("in", {"use": "extract_document", "ocr": False})
    assert kept_texts() == [PROSE, "One.\n\nTwo."]


def test_ocr():
    Path("scan.pdf").write_bytes(scan(paragraph(72, 100)))
    run("scan.pdf", {"use": "extract_document", "ocr": True, "ocr_dpi": 200})
    assert kept_texts() == [PROSE]


def test_fasttext():
    write_shard(Path("cats.jsonl"), [f"the cat purrs {number} times" for number in range(200)])
    write_shard(Path("cars.jsonl"), [f"the engine stalls {number} times" for number in range(200)])
    sides = ("--positive", "cats.jsonl", "--negative", "cars.jsonl")
    call("shardrun", "train", "classifier", *sides, "-o", "model.bin", "--epochs", "20")
    stage = {"use": "fasttext_classifier", "model": "model.bin", "keep_labels": "positive"}
    run(shard("the engine stalls", "the cat purrs"), stage)
    assert kept_texts() == ["the cat purrs"]


def test_ngram():
    write_shard(Path("clean.jsonl"), [f"{PROSE} That was in {year}." for year in range(50)])
    train = "input='prose.txt', model_prefix='pieces', vocab_size=40, minloglevel=2"
    Path("prose.txt").write_text(PROSE.lower())
    call("python", "-c", f"import sentencepiece; sentencepiece.SentencePieceTrainer.train({train})")
    call("shardrun", "train", "ngram", "clean.jsonl", "-o", "model.arpa", "--sentencepiece", "pieces.model")
    stage = {"use": "ppl_filter", "lm": "model.arpa", "sentencepiece": "pieces.model", "max_ppl": 10}
    run(shard(PROSE[::-1], PROSE), stage)
    assert kept_texts() == [PROSE]


def test_models():
    run(shard("We met Angela Merkel at noon."), {"use": "pii_names"})
    [text] = kept_texts()
    assert text.startswith("We met ") and text.endswith(" at noon.") and "Merkel" not in text


def test_multilingual():
    text = (
        "河流发源于北部的山区，向南流过宽阔的山谷。几百年来，农民一直在那里种植小麦和大麦。"
        "它最后在一座古老的港口小镇旁边入海，镇上的渔船每天清晨出发，傍晚才带着收获回来。"
    )
    run(shard("cafÃ© crÃ¨me"), {"use": "fix_encoding"})
    assert kept_texts() == ["café crème"]
    run(shard("农民种植小麦。" * 30, text), {"use": "gopher_repetition", "language": "zh"}, out="chinese")
    assert kept_texts(Path("chinese")) == [text]

    Path("profiles").mkdir()
    Path("profiles/tha_Thai.yml").write_text(
        "{stopwords: [และ, ที่], language_score: 0.5, dup_line_frac: 0, top_n_grams: [], dup_n_grams: [], "
        "line_punct_thr: 0, new_line_ratio: 1, min_avg_word_length: 1, max_avg_word_length: 20, "
        "max_non_alpha_words_ratio: 0.5}"
    )
    stage = {"use": "gopher_quality", "language": "th", "min_words": 5, "profiles": "profiles"}
    run(shard("ชาวนาปลูกข้าวผลไม้ใกล้แม่น้ำ", thai := "ชาวนาปลูกข้าวและผลไม้ที่หมู่บ้าน"), stage, out="thai")
    assert kept_texts(Path("thai")) == [thai]


def test_parquet():
    records = [record | {"tags": [record["id"]]} for record in prose(0, 50)]
    run(shard(*records), out="table", options=["--output-format", "parquet"])
    run("table/data/0.parquet")
    assert kept_records(OUT) == records


def test_tokens():
    options = ("--format", "megatron", "--tokenizer", "openai-community/gpt2")
    call("shardrun", "pack", shard("Hello, world!"), "-o", "packed", *options)
    assert Path("packed/train/00000.bin").read_bytes() == struct.pack("<5H", 15496, 11, 995, 0, 50256)


@pytest.fixture
def local_bytes():
    """What a local job makes of the shard in/0.jsonl, with no stage."""
    run(shard(*prose(0, 50)), out="local")
    return output_bytes(Path("local"))


def test_ray(local_bytes):
    run("in", options=["--backend", "ray", "--workers", "1"])
    assert output_bytes(OUT) == local_bytes


def test_s3(local_bytes, monkeypatch):
    with s3_server() as port, Bucket(port) as bucket:
        run(bucket.use(monkeypatch).upload(Path("in")), out=f"{bucket.url}/out")
        assert bucket.contents("out/data/") == local_bytes


def test_gcs(local_bytes, monkeypatch):
    with Gcs() as server:
        Path("key.json").write_text(json.dumps(server.service_account()))
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
        server.put("in/0.jsonl", Path("in/0.jsonl").read_bytes())
        run(f"gs://bucket/in?endpoint={server.url}", out=f"gs://bucket/out?endpoint={server.url}")
        assert server.contents("out/data/") == local_bytes
        assert "Bearer made-up-access-token" in [headers["Authorization"] for *_, headers in server.requests]


def test_hub(local_bytes, monkeypatch):
    with Hub(Path("in").resolve()) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_made_up_token")
        run("hf://datasets/me/corpus")
    assert output_bytes(OUT) == local_bytes
