"""Digests of results that must be the same on every processor, compiler and version of Python.

They were taken on aarch64 with gcc. A stage whose output changes on purpose needs a higher `version`, and
its new digest here.
"""

import hashlib
import random
import runpy
import struct

import pytest

from crawl_support import article, response
from fasttext_support import PlainModel
from shardrun import run
from shardrun.stages import minhash_dedup
from shardrun.stages.models.fasttext_model import FastTextModel
from support import ROOT, docs, read_bytes, write_shard

# Characters of two, three and four bytes, which a kernel might take for negative numbers.
FOREIGN = ["Zürich", "“quoted”", "naïve…", "Москва", "河流", "小麦", "かわ", "ภาษา", "😀", "𝒳", "—", "€5"]


@pytest.fixture(scope="module")
def records():
    """The demo's pages with foreign words strewn in, and a more or less altered copy of each."""
    rng = random.Random(0)

    def altered(text, share):
        return " ".join(rng.choice(FOREIGN) if rng.random() < share else word for word in text.split(" "))

    pages = runpy.run_path(str(ROOT / "scripts/make_sample.py"))["documents"](0, 150)
    pages = [page | {"text": altered(page["text"], 0.02)} for page in pages]
    return pages + [{"text": altered(page["text"], rng.random() / 10)} for page in pages]


def digest(pieces):
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]


def result(source, out, **options):
    """The count and the digest of the kept records. How they are compressed depends on zstd's version."""
    funnel = run(source, out, workers=1, progress=False, **options)
    return funnel.kept.docs, digest(map(read_bytes, sorted((out / "data").iterdir())))


def test_the_default_recipe_on_text(records, tmp_path):
    assert result(write_shard(tmp_path / "a.jsonl", records), tmp_path / "out") == (165, "66ba2dfbc290c1ea")


def test_the_default_recipe_on_pages(records, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = (response(article(record["text"]).encode()) for record in records[:100])
    (tmp_path / "a.warc").write_bytes(b"".join(pages))
    assert result("a.warc", tmp_path / "out") == (49, "1e8eddcfa093f852")


def test_minhash_survivors(records, tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", records)
    assert result(shard, tmp_path / "out", stages=[minhash_dedup()]) == (244, "1d38e18fcfcfcb22")


def test_minhash_keys(records):
    texts = [record["text"] for record in records]
    assert (
        digest(minhash_dedup().sign(doc).keys for doc in docs(*texts, " ".join(texts))) == "cfd9dda53df4c5ce"
    )


def test_fasttext_scores(records, tmp_path):
    (tmp_path / "model.bin").write_bytes(PlainModel(width=37, word_ngrams=2, chars=(2, 4)).content())
    model = FastTextModel(tmp_path / "model.bin")
    scores = (struct.pack("<5f", *model.probabilities(record["text"])) for record in records)
    assert digest(scores) == "bc5575f9e8993154"
