"""Show what a changed recipe would keep of a job's input. Nothing is written to OUT.

With no change given, show what each rule alone removes.

examples:
  shardrun whatif out --set gopher_quality.min_words=10
  shardrun whatif out --without c4_quality.curly_bracket --all
  shardrun whatif out --recipe fineweb-heuristics --eval benchmarks/
  shardrun whatif out
"""

import argparse

from shardrun.audit.whatif import SAMPLE_DOCS, whatif
from shardrun.cli.arguments import add_eval, add_language, add_out, add_set, add_trust, positive
from shardrun.coordinator.run import JobFailed
from shardrun.report.words import json_for_terminal
from shardrun.terminal import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    add_trust(parser)
    change = parser.add_argument_group("the change")
    change.add_argument("--recipe", metavar="NAME|FILE.toml", help="try another recipe in place of the job's")
    add_set(change)
    change.add_argument(
        "--without", action="append", default=[], metavar="STAGE[.RULE]", help="take a stage or a rule away"
    )
    add_language(change)
    group = parser.add_argument_group("the answer")
    size = group.add_mutually_exclusive_group().add_argument
    size("--sample", type=positive, metavar="N", help=f"try N documents (default: up to {SAMPLE_DOCS:,})")
    size("--all", action="store_true", help="try every document, for the exact answer")
    add = group.add_argument
    add("--seed", type=int, default=0, metavar="N", help="draw another sample")
    add(
        "--ablation", action="store_true", help="also show what each rule of the changed recipe alone removes"
    )
    add_eval(group, "also say whether the change is better on this text, as compare does")
    add("--workers", type=positive, metavar="N", help="(default: the cores that this process may use)")
    add("--format", choices=("table", "json"), default="table")


def main(args: argparse.Namespace) -> int:
    try:
        answer = whatif(
            **{name: value for name, value in vars(args).items() if name not in ("main", "format")}
        )
    except JobFailed:
        tell("shardrun: There is no answer, since a shard failed.")
        return 1
    print(json_for_terminal(answer.to_dict(), indent=True).decode() if args.format == "json" else answer)
    return 0
