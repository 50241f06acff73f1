"""Publishes, replaces, renames and removes a shard's files, so that a crash at any point loses nothing."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from shardrun.output.folder import OutputFolder
from shardrun.output.records import Receipt
from shardrun.storage.checksum import checksum_of, file_checksum


def commit_shard(folder: OutputFolder, receipt: Receipt, drafts: Mapping[str, Path]) -> None:
    """Publish a shard's finished drafts, given by the path that each is for, and its receipt.

    A file of the receipt's that has no draft is left as it is.
    """
    if folder.receipt(receipt.key):
        _replace(folder, receipt, drafts)
        return
    storage = folder.storage
    if (ledger := folder.ledger_path(receipt.key)) in drafts:
        storage.publish(drafts[ledger], ledger)
    outputs = {folder.output_path(receipt.key, output): output for output in receipt.outputs}
    for path, output in outputs.items():
        output.stamp = storage.expected_stamp(drafts[path])
    # The receipt counts once its outputs appear, so data/ never holds a file that no receipt describes.
    folder.save_receipt(receipt)
    stamps = {path: storage.publish(drafts[path], path) for path in outputs}
    if any(output.stamp != stamps[path] for path, output in outputs.items()):
        for path, output in outputs.items():
            output.stamp = stamps[path]
        folder.save_receipt(receipt)


def _replace(folder: OutputFolder, receipt: Receipt, drafts: Mapping[str, Path]) -> None:
    """Replace a shard's earlier files, which may be the only copy, once all the new ones are staged."""
    staging = f"{folder.staging}/{checksum_of(receipt.key)}"
    _finish_replacement(folder, staging)
    checksums = folder.files(receipt)
    for path, draft in drafts.items():
        if not folder.storage.stamp(path) or file_checksum(path) != checksums[path]:
            folder.storage.publish(draft, _staged(folder, staging, path))
    folder.save(f"{staging}/receipt.json", receipt)
    _finish_replacement(folder, staging)


def _staged(folder: OutputFolder, staging: str, path: str) -> str:
    return f"{staging}/{checksum_of(path.removeprefix(folder.root))}"


def _finish_replacement(folder: OutputFolder, staging: str) -> None:
    """Move staged files into place if their receipt was staged too. It can be repeated after a crash."""
    if new := folder.load(f"{staging}/receipt.json", Receipt):
        for path in folder.files(new):
            if folder.storage.stamp(staged := _staged(folder, staging, path)):
                folder.storage.move(staged, path)
        for path in folder.files(folder.receipt(new.key) or new).keys() - folder.files(new):
            folder.storage.remove(path, up_to=folder.data)
        restamp(folder, new)
    folder.storage.remove_tree(staging)


def finish_replacements(folder: OutputFolder) -> None:
    """Finish or abandon the replacements that a crash cut short. The caller holds the lock."""
    for name in {name.partition("/")[0] for name, _ in folder.storage.walk(folder.staging)}:
        _finish_replacement(folder, f"{folder.staging}/{name}")


def restamp(folder: OutputFolder, receipt: Receipt) -> None:
    """Save a receipt with its outputs' present stamps, so that they needn't be hashed again."""
    for output in receipt.outputs:
        output.stamp = folder.storage.stamp(folder.output_path(receipt.key, output)) or output.stamp
    folder.save_receipt(receipt)


def discard_shard(folder: OutputFolder, key: str) -> None:
    """Remove what was written for a shard. The receipt goes last, so no output is left unclaimed."""
    if receipt := folder.receipt(key):
        for path in (*folder.files(receipt), *folder.hash_paths(receipt.lineage)):
            folder.storage.remove(path, up_to=folder.data)
    folder.storage.remove(folder.receipt_path(key))


def rename_shard(folder: OutputFolder, receipt: Receipt, key: str) -> Receipt:
    """Give a shard's files another key. If it is cut short, each file is still named by a receipt."""
    storage, renamed = folder.storage, msgspec.structs.replace(receipt, key=key)
    folder.save_receipt(renamed)
    if receipt.ledger_checksum:
        storage.move(folder.ledger_path(receipt.key), folder.ledger_path(key))
    for output in receipt.outputs:
        output.stamp = storage.move(folder.output_path(receipt.key, output), folder.output_path(key, output))
    storage.remove(folder.receipt_path(receipt.key))
    for output in receipt.outputs:  # for the folders that are left empty
        storage.remove(folder.output_path(receipt.key, output), up_to=folder.data)
    return renamed
