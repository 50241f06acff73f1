"""Picks out the keys of a finished shard that can't be judged again: only what it kept may win."""

from array import array
from collections.abc import Iterator

import numpy as np

from shardrun.api import RepeatStep
from shardrun.dedup import table
from shardrun.dedup.signatures import KEY, LINE, REMOVED
from shardrun.dedup.table import Rows, Table, TableWriter, in_batches, in_order, one_by_one
from shardrun.dedup.task import Context
from shardrun.dedup.verdicts import read_verdicts, unpack_slots
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Lineage, Receipt
from shardrun.output.verify import damaged_files
from shardrun.storage.archive import CorruptFile


def freeze(context: Context, out: str, key: str, barrier: int, lineage: Lineage) -> None:
    """Write the keys of what the shard `key`, in the output folder `out`, has kept."""
    folder, archives = OutputFolder(out), context.archives
    removes_parts = isinstance(context.step, RepeatStep)
    if not (receipt := folder.receipt(key)):
        raise FileNotFoundError(f"{folder.root} no longer has the shard {key}")
    signatures = folder.signatures_path(lineage, barrier)
    verdicts = folder.verdicts_path(lineage, barrier)

    lines = Table.named(archives, signatures, "lines", LINE)
    lost_lines = np.fromiter(_dropped_lines(folder, receipt, signatures), np.uint64)
    lost_docs, cut_docs, cut_slots = array("Q"), array("Q"), array("Q")
    for rows in in_batches(lines.between(), table.ROWS_AT_ONCE):
        lost_docs.frombytes(rows["doc"][np.isin(rows["key"], lost_lines)].tobytes())
    signed = one_by_one(rows.take(np.argsort(rows["doc"])) for rows in in_order([lines]))
    for line, ordinal, verdict in read_verdicts(archives, verdicts) if verdicts else ():
        if isinstance(verdict, int):  # a survivor's cluster size
            continue
        doc = next(row[3] for row in signed if row[:2] == (line, ordinal))
        if removes_parts:
            cut_slots.extend(slots := unpack_slots(verdict))
            cut_docs.extend([doc] * len(slots))
        else:
            lost_docs.append(doc)

    keys, cut = TableWriter(context.out, "keys", KEY), _copies(np.asarray(cut_docs), np.asarray(cut_slots))
    for rows in in_batches(Table.named(archives, signatures, "keys", KEY).between(), table.ROWS_AT_ONCE):
        gone = np.isin(rows["doc"], lost_docs) | np.isin(_copies(rows["doc"], rows["slot"]), cut)
        if removes_parts:  # they still count towards `min_copies`
            rows = rows.copy()
            rows["slot"][gone] = REMOVED
            keys.add(rows)
        else:
            keys.add(rows[~gone])
    keys.finish()


def _dropped_lines(folder: OutputFolder, receipt: Receipt, signatures: str) -> Iterator[int]:
    # Where a function has split documents, a row of the ledger doesn't tell which one went.
    if any(tally.added.docs for tally in receipt.tally.stages.values()) or not receipt.ledger_checksum:
        return
    if any(damaged_files(folder, {folder.ledger_path(receipt.key): receipt.ledger_checksum})):
        raise CorruptFile(signatures)  # so the shard's output is signed in their place
    yield from (row.line for row in folder.ledger_rows(receipt))


def _copies(docs: Rows, slots: Rows) -> Rows:
    """A number for each copy of a key. Two would be alike only in a shard of over a terabyte."""
    numbers: Rows = docs + (slots.astype(np.uint64) << np.uint64(40))
    return numbers
