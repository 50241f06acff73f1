"""Clean shards into OUT/data, and print the funnel.

Run the same command again to finish a job that was cut short, or to add new shards to it.

examples:
  shardrun run shards/ -o out
  shardrun run 'crawl/*.jsonl.zst' -o out --recipe fineweb-heuristics --set gopher_quality.min_words=30
"""

import argparse
from collections.abc import Callable
from typing import Any

from shardrun.cli.arguments import add_backend, add_recipe, names, positive
from shardrun.coordinator.run import JobFailed, run
from shardrun.formats.writers.files import OUTPUT_FORMATS
from shardrun.report.funnel import Funnel
from shardrun.terminal import tell


def add_arguments(parser: argparse.ArgumentParser, writes_documents: bool = True) -> None:
    parser.usage = "%(prog)s INPUT... -o OUT [options]"
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or list of paths")
    parser.add_argument("-o", "--out", required=True, metavar="OUT", help="the output folder")
    add_recipe(parser)

    add = parser.add_argument_group("input").add_argument
    add("--text-key", metavar="K", help="the key, or dotted path, of the text (default: text)")
    add("--id-key", metavar="K", help="the key, or dotted path, of the id (default: id)")
    add("--base-url", metavar="URL", help="where the paths in a .paths list start")
    add("--sample", type=positive, metavar="N", help="preview the recipe on N documents")
    add("--strict", action="store_true", help="fail on any bad line, unread file or missing field")
    add("--max-line-mib", type=positive, metavar="N", help="reject lines of over N MiB (default: 64)")

    add = parser.add_argument_group("output").add_argument
    if writes_documents:
        _add_output_layout(add)
    add("--no-examples", dest="examples", action="store_false", help="keep documents' text out of the report")

    add = parser.add_argument_group("resuming").add_argument
    add("--overwrite", action="store_true", help="discard finished work that this job would change")
    add("--reuse", action="append", metavar="OTHER_OUT", help="use the scores that another job's models gave")
    add("--prune", action="store_true", help="remove the output of shards that are no longer inputs")
    add("--retry-rejected", action="store_true", help="try again documents that killed or stalled a worker")

    add = add_backend(parser).add_argument
    add("--doc-timeout", type=float, metavar="SECONDS", help="a stage's time for one document (default: 60)")


def _add_output_layout(add: Callable[..., object]) -> None:
    fields: dict[str, Any] = {"type": names, "action": "extend", "metavar": "A,B"}
    add("--keep-fields", **fields, help="write only these fields, the text and the annotations")
    add("--drop-fields", **fields, help="leave these fields out")
    add("--output-format", choices=OUTPUT_FORMATS, help="(default: jsonl.zst)")
    add("--split-by", metavar="FIELD", help="one folder for each value of a label or field, such as lang")
    add(
        "--count-tokens", metavar="TOKENIZER", help="add tokens to the funnel: a hub name or a tokenizer.json"
    )


def main(args: argparse.Namespace, job: Callable[..., Funnel] = run) -> int:
    options = {name: value for name, value in vars(args).items() if value is not None and name != "main"}
    try:
        print(job(**options))
    except JobFailed as failed:
        if failed.funnel.shards.done:
            print(failed.funnel, flush=True)
        tell(f"shardrun: {failed}")
        return 1
    return 0
