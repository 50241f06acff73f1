"""Show the documents that a job dropped, with each one's rule, value and limit.

The text is shown as the rule judged it: it is read again from the input, and the earlier stages' edits are
made again. Nothing else in it is masked.

examples:
  shardrun inspect out --rule gopher_quality.gopher_short_doc --nearest
  shardrun inspect out --id '<urn:uuid:7f3c>'
  shardrun inspect out --all --format jsonl > dropped.jsonl
"""

import argparse
import sys

from shardrun.audit.inspection import chosen, open_search
from shardrun.audit.search import Found
from shardrun.cli.arguments import add_out, add_trust, positive
from shardrun.output.records import JobRecord
from shardrun.report.words import json_for_terminal, past_limit, quoted, spaced
from shardrun.terminal import one_line, tell

_CHARS_TO_SHOW = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_trust(parser)
    add = parser.add_argument_group("which documents (default: all that were dropped)")
    which = add.add_mutually_exclusive_group().add_argument
    which("--rule", metavar="STAGE[.RULE]", help="those that this rule or stage dropped")
    which("--kept", action="store_true", help="those that were kept, as they were written")
    which("--rejected", action="store_true", help="the lines that were no documents, or were set aside")
    which("--id", help="the one with this id, whatever became of it")
    add.add_argument("--nearest", action="store_true", help="of the dropped, those nearest to the limit")
    add = parser.add_argument_group("what to show")
    amount = add.add_mutually_exclusive_group().add_argument
    amount("-n", type=positive, default=10, metavar="N", help="the first N (default: %(default)s)")
    amount("--all", action="store_true", help="every one")
    add.add_argument("--original", action="store_true", help="show the input's text, before any stage")
    add.add_argument("--full", action="store_true", help="in the text format, don't shorten documents")
    add.add_argument("--format", choices=("text", "jsonl"), default="text")


def main(args: argparse.Namespace) -> int:
    search, count = open_search(args.out, args.original, args.trust), 0
    most = None if args.all else args.n
    for found in chosen(search, args.rule, args.kept, args.rejected, args.id, args.nearest, most):
        count += 1
        if args.format == "jsonl":
            sys.stdout.buffer.write(json_for_terminal(found.to_dict()) + b"\n")
        else:
            print(_as_text(found, search.job, None if args.full or args.id else _CHARS_TO_SHOW), end="\n\n")
    if not count and not search.problems:
        tell("There are none.")
    return 1 if search.problems else 0


def _as_text(found: Found, job: JobRecord, most: int | None) -> str:
    row = found.row
    if row.stage is None:
        verdict = f"rejected: {row.rule}" if row.rule else "kept"
    else:
        verdict = f"dropped by {row.stage}.{row.rule}"
        if comparison := past_limit(row.value, row.limit):
            rules = next(stage.rules for stage in job.stages if stage.name == row.stage)
            verdict += f": {spaced(rules[row.rule].measure)} {comparison}"
    lines = [f"{found.id}  ({found.shard}, line {row.line:,})", f"  {verdict}"]
    lines += [f"  {spaced(key)}: {value}" for key, value in (row.detail or {}).items()]
    lines += ["  (the text may lack an edit)"] * (found.text_is == "approximate")
    text = "  (its text is not available)" if found.text is None else quoted(found.text, most)
    return "\n".join([*map(one_line, lines), text])
