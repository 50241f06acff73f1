"""Checks every byte of an output folder against its receipts."""

from collections.abc import Iterator

from shardrun.formats.readers.registry import open_reader
from shardrun.job import Settings
from shardrun.output.commit import finish_replacements
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Receipt
from shardrun.storage.archive import is_intact
from shardrun.storage.checksum import file_checksum


def verify(folder: OutputFolder, mark: bool = True) -> tuple[int, dict[str, list[str]], list[str]]:
    """The number of shards checked, their problems, and unknown files. `mark` has damaged ones redone."""
    if mark:
        finish_replacements(folder)
    checked, damaged, unknown = 0, {}, set(folder.listing())
    checks = folder.storage.map(lambda receipt: (receipt, _check(folder, receipt, mark)), folder.receipts())
    for receipt, problems in checks:
        checked += 1
        unknown -= {folder.output_name(receipt.key, output) for output in receipt.outputs}
        if problems:
            damaged[receipt.key] = problems
    return checked, damaged, sorted(unknown)


def damaged_files(folder: OutputFolder, files: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each file that doesn't have its checksum, and what is wrong with it."""
    for path, checksum in files.items():
        if folder.storage.stamp(path) is None:
            yield path, f"{path} is missing"
        elif file_checksum(path) != checksum:
            yield path, f"{path} is damaged: its checksum has changed"


def _check(folder: OutputFolder, receipt: Receipt, mark: bool) -> list[str]:
    """Only damage to an output voids it. A ledger is made again if the input is still there."""
    problems, ledger = dict(damaged_files(folder, folder.files(receipt))), folder.ledger_path(receipt.key)
    damaged, outdated = bool(problems.keys() - {ledger}), receipt.outdated
    if problems and open_reader(receipt.shard, Settings()).stamp():
        outdated |= ledger in problems
    else:
        problems = {path: f"{problem}, and its input has gone" for path, problem in problems.items()}
    if mark and (receipt.damaged, receipt.outdated) != (damaged, outdated):
        receipt.damaged, receipt.outdated = damaged, outdated
        folder.save_receipt(receipt)
    return [*problems.values(), *_damaged_hashes(folder, receipt, remove=mark)]


def _damaged_hashes(folder: OutputFolder, receipt: Receipt, remove: bool) -> Iterator[str]:
    for path in filter(folder.storage.stamp, folder.hash_paths(receipt.lineage)):
        if not is_intact(path):
            if remove:
                folder.storage.remove(path)
            yield f"{path} is damaged. It is made again when it is needed"
