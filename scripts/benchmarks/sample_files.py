"""Short and long documents in three languages, and the same documents as each kind of input file."""

import bz2
import csv
import gzip
import html
import io
import itertools
import lzma
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

import shardrun
from harness import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from crawl_support import response, warc_record
from pdf_support import docx

# None of these is in the web corpus, which the engine and the kernels were tuned on.
SOURCES = {
    "en": "labelled/quality.jsonl.zst",
    "ru": "multilingual/ru.jsonl.zst",
    "zh": "multilingual/zh.jsonl.zst",
}
LENGTHS = {"short": 300, "long": 20_000}  # characters
_MOST_CHARS = 1_000_000

Texts = Sequence[str]


def sample_texts(data: Path, language: str, length: str) -> list[str]:
    """A language's text, cut between lines or words into documents of about one length."""
    text = "\n".join(doc.text for doc in shardrun.read(data / SOURCES[language]))[:_MOST_CHARS]
    size, start, texts = LENGTHS[length], 0, []
    while start + size <= len(text):
        gap = max(text.rfind(blank, start + size // 2, start + size) for blank in "\n ")
        texts.append(text[start : (start := gap + 1 if gap > 0 else start + size)])
    return texts


def megabytes(texts: Texts) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def repeated(texts: Texts, wanted_megabytes: float) -> list[str]:
    """That much text, from the texts in turn. If even the first is too long, its start."""
    if (share := wanted_megabytes / megabytes(texts[:1])) < 1:
        return [texts[0][: max(round(share * len(texts[0])), LENGTHS["short"])]]
    count = max(1, round(len(texts) * wanted_megabytes / megabytes(texts)))
    return list(itertools.islice(itertools.cycle(texts), count))


def as_page(text: str) -> str:
    body = "".join(f"<p>{html.escape(line)}</p>" for line in text.splitlines())
    return f"<html><body><nav><a href='/'>Home</a></nav><article>{body}</article></body></html>"


def records(texts: Texts) -> Iterator[dict[str, object]]:
    for number, text in enumerate(texts):
        url = f"https://site-{number % 97}.example.org/page/{number}"
        yield {"id": f"doc-{number}", "url": url, "score": number % 10 / 10, "text": text}


def _json_lines(texts: Texts) -> bytes:
    return b"".join(orjson.dumps(record) + b"\n" for record in records(texts))


def _delimited(texts: Texts) -> bytes:
    writer = csv.DictWriter(content := io.StringIO(), ["id", "url", "score", "text"])
    writer.writeheader()
    writer.writerows(records(texts))
    return content.getvalue().encode()


def _parquet(texts: Texts) -> bytes:
    pq.write_table(pa.Table.from_pylist(list(records(texts))), content := io.BytesIO())
    return content.getvalue()


def _arrow(texts: Texts) -> bytes:
    table = pa.Table.from_pylist(list(records(texts)))
    with pa.ipc.new_stream(content := io.BytesIO(), table.schema) as stream:
        stream.write_table(table, 1000)
    return content.getvalue()


def _warc(record_of: Callable[[str], bytes]) -> Callable[[Texts], bytes]:
    return lambda texts: b"".join(gzip.compress(record_of(text), 1) for text in texts)


SHARDS: dict[str, Callable[[Texts], bytes]] = {
    ".jsonl": _json_lines,
    ".jsonl.zst": lambda texts: zstandard.compress(_json_lines(texts)),
    ".jsonl.gz": lambda texts: gzip.compress(_json_lines(texts), 1),
    ".jsonl.xz": lambda texts: lzma.compress(_json_lines(texts), preset=0),
    ".jsonl.bz2": lambda texts: bz2.compress(_json_lines(texts), 1),
    ".parquet": _parquet,
    ".arrow": _arrow,
    ".csv": _delimited,
    ".warc.wet.gz": _warc(lambda text: warc_record(text.encode(), "conversion", "text/plain")),
    ".warc.gz": _warc(lambda text: response(as_page(text).encode())),
}
LOOSE_FILES: dict[str, Callable[[str], bytes]] = {
    ".txt": str.encode,
    ".html": lambda text: as_page(text).encode(),
    ".docx": lambda text: docx(*(html.escape(line) for line in text.splitlines() if line.isprintable())),
}


def write_input(folder: Path, suffix: str, texts: Texts) -> Path:
    folder.mkdir(parents=True)
    if suffix in SHARDS:
        (folder / f"0{suffix}").write_bytes(SHARDS[suffix](texts))
    else:
        for number, text in enumerate(texts):
            (folder / f"{number}{suffix}").write_bytes(LOOSE_FILES[suffix](text))
    return folder
