"""What a finished shard's input held, so that an edit of it is told from another batch under its name."""

import collections
import contextlib
import heapq
import io
import itertools
import posixpath
import zipfile
from collections.abc import Iterator

from shardrun.api import UsageError
from shardrun.api.doc import TrackedDoc, payload
from shardrun.api.errors import DamagedInput
from shardrun.formats.readers.base import Rejected, Shard
from shardrun.formats.readers.loose_files import GROUP_NAME, group_of
from shardrun.formats.readers.names import split_name
from shardrun.formats.readers.registry import open_reader
from shardrun.formats.text_hash import content_hash, text_hash
from shardrun.job import Settings
from shardrun.output.evidence import SKETCH_SIZE
from shardrun.output.folder import OutputFolder
from shardrun.output.records import InputFile, Receipt
from shardrun.storage import exists, identity_of
from shardrun.storage.checksum import file_checksum
from shardrun.terminal import some

_START_CHARS, _DOCS_TO_COMPARE = 200, 10_000


def check_is_same_shard(
    folder: OutputFolder, key: str, shard: Shard, settings: Settings, files_may_go: bool
) -> None:
    """Refuse to replace an output with that of an input which only has its name."""
    receipt = folder.receipt(key)
    if not receipt:
        return
    old = receipt.input_path
    advice = "Give the new input another name"
    if exists(old) and identity_of(old) != identity_of(shard.path):
        problem = f"has the key {key!r}, but that output was made from a different file, {old}"
    elif not files_may_go and not shares_records(folder, receipt, shard, settings):
        problem = f"shares too few records with the input that the output {key!r} was made from"
    elif is_cut_short(receipt, shard, settings):
        problem = f"has been cut short since the output {key!r} was made from it"
        advice = "Restore or remove the input"
    elif ruined := ruined_files(folder, receipt, shard, settings):
        problem = f"has files that are in the output {key!r}, and now empty or unreadable: {some(ruined)}"
        advice = "Restore or remove them"
    else:
        return
    raise UsageError(
        f"{shard.path} {problem}. {advice}, choose another output folder, "
        "or pass --overwrite to replace that output."
    )


def shares_records(folder: OutputFolder, receipt: Receipt, shard: Shard, settings: Settings) -> bool:
    """Whether at least half of the smaller input's texts are in the other, as the receipt's sketch tells.

    One text in common isn't enough: unrelated batches share error pages and notices.
    """
    sketch = set(receipt.tally.evidence.sketch or _output_sketch(folder, receipt))
    if not sketch:  # there is nothing to lose
        return True
    highest = max(sketch) if len(sketch) == SKETCH_SIZE else float("inf")
    shared, others = set[int](), set[int]()
    try:
        for row in open_reader(shard._replace(only_lines=None), settings).rows():
            if isinstance(row, Rejected) or (hashed := content_hash(row)) > highest:
                continue
            if hashed in sketch:
                shared.add(hashed)
            elif len(others) < SKETCH_SIZE:
                others.add(hashed)
            if 2 * len(shared) >= len(sketch):
                return True
    except DamagedInput:  # its task will fail with the cause, and so replace nothing
        return True
    return len(shared) >= max(len(others), 1)


def is_cut_short(receipt: Receipt, shard: Shard, settings: Settings) -> bool:
    """Whether an input has shrunk and now ends in half a record. Plain text has no checksum to show that."""
    ended_badly = any(row.line > receipt.tally.evidence.last_line > 0 for row in receipt.first_rejected)
    if shard.files or ended_badly or shard.stamp.size >= receipt.input_stamp.size:
        return False
    reader = open_reader(shard._replace(only_lines=None), settings)
    with contextlib.suppress(DamagedInput):  # its task will fail with the cause
        for part in collections.deque(reader.parts(), 1):
            return any(isinstance(row, Rejected) and row.is_bad for row in list(reader.parse(part))[-1:])
    return False


def ruined_files(folder: OutputFolder, receipt: Receipt, shard: Shard, settings: Settings) -> list[str]:
    """The names of the loose files whose documents were kept, and which are now empty or unreadable."""
    cleaned = cleaned_files(folder, receipt)
    names, not_kept = dict(enumerate(sorted(receipt.files), 1)), set()
    with contextlib.suppress(DamagedInput, FileNotFoundError):
        not_kept = {
            names.get(row.line) or posixpath.basename(row.id or "") for row in folder.ledger_rows(receipt)
        }
    changed = {
        name: stamp
        for name, stamp in shard.files
        if name in cleaned and name not in not_kept and stamp != cleaned[name].stamp
    }
    if not changed:
        return []
    rows = open_reader(group_of(shard.key, shard.path, changed, shard.format), settings).rows()
    return [
        name
        for name, row in zip(changed, rows, strict=False)
        if isinstance(row, Rejected) or not (row.text.strip() or _has_its_end(payload(row)))
        if not cleaned[name].checksum or cleaned[name].checksum != file_checksum(f"{shard.path}/{name}")
    ]


def _has_its_end(content: bytes | None) -> bool:
    """Whether a PDF, or an office file, which is a zip archive, has the mark that its format ends with."""
    return bool(content and (b"%%EOF" in content[-1024:] or zipfile.is_zipfile(io.BytesIO(content))))


def may_have_made(output: Shard, shard: Shard, settings: Settings) -> bool:
    """Whether an output whose receipt is lost may be from this input: some text starts alike in both."""
    with contextlib.suppress(DamagedInput):  # nothing whole would be lost, or else the task will fail
        kept = (
            row for row in open_reader(output, settings.of_output()).rows() if not isinstance(row, Rejected)
        )
        starts = {doc.text[:_START_CHARS] for doc in itertools.islice(kept, _DOCS_TO_COMPARE)}
        rows = open_reader(shard, settings).rows() if starts else ()
        return not starts or any(
            not isinstance(row, Rejected) and row.text[:_START_CHARS] in starts for row in rows
        )
    return True


def _output_docs(folder: OutputFolder, receipt: Receipt) -> Iterator[TrackedDoc]:
    settings = folder.job().settings.of_output()
    for shard in folder.output_shards(receipt):
        with contextlib.suppress(DamagedInput, FileNotFoundError):
            yield from (row for row in open_reader(shard, settings).rows() if not isinstance(row, Rejected))


def _output_sketch(folder: OutputFolder, receipt: Receipt) -> list[int]:
    """A sketch for a receipt of format 1, which has none: that of the texts in its output."""
    return heapq.nsmallest(SKETCH_SIZE, {text_hash(doc.text) for doc in _output_docs(folder, receipt)})


def cleaned_files(folder: OutputFolder, receipt: Receipt) -> dict[str, InputFile]:
    """The loose files of a folder's shard, by name. In format 1, only the documents' ids tell them."""
    if receipt.files or posixpath.basename(receipt.key) != GROUP_NAME or split_name(receipt.input_path)[1]:
        return receipt.files
    ids = [doc.id for doc in _output_docs(folder, receipt)]
    with contextlib.suppress(DamagedInput, FileNotFoundError):
        ids += [row.id for row in folder.ledger_rows(receipt) if row.id]
    return {posixpath.basename(doc_id): InputFile() for doc_id in ids}
