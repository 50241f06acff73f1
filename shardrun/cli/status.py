"""Show how far a job has come, during or after a run."""

import argparse

from shardrun.cli.arguments import add_out
from shardrun.output.folder import OutputFolder
from shardrun.packing.folder import PackedFolder
from shardrun.report.funnel import read_funnel
from shardrun.report.packed import headline
from shardrun.terminal import one_line, plural, some

add_arguments = add_out


def _show_packed(packed: PackedFolder, running: bool) -> None:
    record, done = packed.record(), packed.intact(packed.receipts())
    complete = packed.is_complete(done)
    at_rest = "complete" if complete else "incomplete; the same `shardrun pack` command finishes it"
    print(f"State:     {'running' if running else at_rest}")
    if record:
        print(one_line(f"Packing:   {some(record.options['sources'])}, as {record.options['format']}"))
    print(f"Files:     {len(done):,} done, with {plural(sum(file.docs for file in done), 'document')}")
    if record and record.result:
        print(f"Documents: {headline(record.result)}")


def main(args: argparse.Namespace) -> int:
    folder = OutputFolder(args.out)
    running = folder.is_running
    if (packed := PackedFolder(folder)).exists():
        _show_packed(packed, running)
        return 0
    if running and folder.find_job() is None:
        print("State:     running, and still planning")
        return 0
    funnel = read_funnel(folder)
    shards = funnel.shards
    command, kept = ("profile", "measured") if funnel.settings.get("profile") else ("run", "kept")
    at_rest = (
        "complete" if funnel.complete else f"incomplete; the same `shardrun {command}` command finishes it"
    )
    print(f"State:     {'running' if running else at_rest}")
    version = funnel.versions["shardrun"]
    print(f"Recipe:    {one_line(funnel.recipe)} (shardrun {version}, format {funnel.format})")
    left = max(0, shards.total - shards.done - shards.failed)
    print(f"Shards:    {shards.done:,} of {shards.total:,} done, {shards.failed:,} failed, {left:,} to do")
    print(
        f"Documents: {funnel.read.docs:,} read, {funnel.kept.docs:,} {kept}, "
        f"{funnel.dropped.docs:,} dropped, {funnel.rejected.docs:,} rejected"
    )
    for failure in funnel.failures:
        print(one_line(f"Failed:    {failure.file}: {failure.message}"))
    return 0
