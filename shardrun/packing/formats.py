"""The formats of packed files. Each writer takes one file's rows, in blocks, and fills drafts by suffix."""

import csv
import gzip
import io
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from shardrun.api.files import Draft
from shardrun.formats.schema import Schema
from shardrun.formats.writers.files import read_lines, write_lines
from shardrun.packing.rows import Rows
from shardrun.terminal import one_line

SUFFIXES = {  # the first is the file that holds the documents
    "jsonl.zst": (".jsonl.zst",),
    "jsonl.gz": (".jsonl.gz",),
    "parquet": (".parquet",),
    "megatron": (".bin", ".idx"),
    "nanotron": (".ds", ".ds.index", ".ds.metadata"),
    "olmo": (".npy", ".csv.gz"),
}
_MEGATRON_TYPES = {2: 8, 4: 4}  # by a token's bytes: the codes of uint16 and int32


class Layout(NamedTuple):
    """What all the files of a job have in common."""

    format: str
    schema: Schema  # of the records, in a text format
    tokenizer: str  # as the user named it
    token_bytes: int
    sources: list[tuple[int, str]]  # the number of each source's first shard, and its name


class Written(NamedTuple):
    drafts: Mapping[str, Draft]  # by suffix
    schema: Schema  # wider than the layout's, if Parquet's type couldn't hold some value


def write_file(blocks: Iterable[Rows], layout: Layout, new_draft: Callable[[], Draft]) -> Written:
    suffixes = SUFFIXES[layout.format]
    drafts = [new_draft() for _ in suffixes]
    contents, schema = (b"".join(rows.contents) for rows in blocks), layout.schema
    if layout.format in _INDEX_WRITERS:
        _INDEX_WRITERS[layout.format](_with_tokens_written(blocks, drafts[0]), layout, *drafts[1:])
    elif layout.format == "parquet":
        from shardrun.formats.writers.parquet import write_parquet  # it needs an extra

        drafts[0].writelines(contents)
        drafts[0].finish(durable=False)
        drafts[0], schema = write_parquet(partial(read_lines, str(drafts[0].path), ""), schema, new_draft)
    else:
        write_lines(contents, layout.format, drafts[0])
    return Written(dict(zip(suffixes, drafts, strict=True)), schema)


def _with_tokens_written(blocks: Iterable[Rows], tokens: Draft) -> Iterator[Rows]:
    for rows in blocks:
        tokens.write(b"".join(rows.contents))
        yield rows


def _megatron(blocks: Iterable[Rows], layout: Layout, index: Draft) -> None:
    """Write Megatron's index, in which each document is one sequence."""
    lengths = [rows.table["size"].astype("<i4") for rows in blocks]
    count, start = sum(map(len, lengths)), 0
    index.write(
        b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, _MEGATRON_TYPES[layout.token_bytes], count, count + 1)
    )
    index.writelines(block.tobytes() for block in lengths)
    for block in lengths:
        ends = start + block.cumsum(dtype="<i8")
        index.write(((ends - block) * layout.token_bytes).tobytes())
        start = int(ends[-1])
    for first in range(0, count + 1, step := 1 << 20):
        index.write(np.arange(first, min(first + step, count + 1), dtype="<i8").tobytes())


def _nanotron(blocks: Iterable[Rows], layout: Layout, index: Draft, metadata: Draft) -> None:
    total = 0
    for rows in blocks:
        ends = total + rows.table["size"].cumsum()
        index.write(ends.astype("<u8").tobytes())
        total = int(ends[-1])
    lines = f"{layout.tokenizer}|{layout.token_bytes}\n{total}\n{metric(total)}T"
    metadata.write(lines.encode("utf-8", "surrogateescape"))


def metric(count: int) -> str:
    """A count to three digits, with a space and its metric prefix: "1.23 M"."""
    rounded = float(f"{count:.3g}")
    power, places = divmod(len(f"{rounded:.0f}") - 1, 3)
    return f"{rounded / 1000**power:.{2 - places}f} {' kMGTP'[power].strip()}"


def _olmo(blocks: Iterable[Rows], layout: Layout, metadata: Draft) -> None:
    """Write OLMo's metadata. OLMo reads it line by line, so a line break in an id is spelled out."""
    total, firsts, names = 0, [first for first, _ in layout.sources], [one_line(n) for _, n in layout.sources]
    with gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=metadata, mtime=0) as file:
        for rows in blocks:
            ends = (total + rows.table["size"].cumsum()).tolist()
            ids = [one_line(doc_id.decode("utf-8", "surrogatepass")) for doc_id in rows.ids]
            sources = [names[place - 1] for place in np.searchsorted(firsts, rows.table["shard"], "right")]
            columns = [total, *ends[:-1]], ends, ids, sources, rows.table["line"].tolist()
            csv.writer(text := io.StringIO()).writerows(zip(*columns, strict=True))
            file.write(text.getvalue().encode())
            total = ends[-1]


_INDEX_WRITERS: dict[str, Callable[..., None]] = {"megatron": _megatron, "nanotron": _nanotron, "olmo": _olmo}
