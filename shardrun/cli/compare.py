"""Train the same small language model on each corpus, and score it on your evaluation text.

The model is a trigram model, so this is a cheap signal. It rewards likeness to the evaluation text, and is
not known to rank corpora as large models do. Of a large corpus, only a part is read.

examples:
  shardrun compare out/ looser/ --eval benchmarks/
  shardrun compare out/ shards/ --eval held-out.jsonl --reference books/ --format json
"""

import argparse

from shardrun.cli.arguments import add_eval
from shardrun.comparing.compare import compare
from shardrun.report.words import json_for_terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CORPUS... --eval FILE... [options]"
    add = parser.add_argument
    add("corpora", nargs="+", metavar="CORPUS", help="a file, folder or glob, or the output of run or pack")
    add_eval(
        parser, "evaluation files or folders: JSON Lines, JSON, CSV, TSV, Parquet or text", required=True
    )
    add("--reference", metavar="CORPUS", help="show resemblance to this (default: the evaluation text)")
    add("--text-key", metavar="K", help="the key of the corpora's text (default: text; in a job, the job's)")
    add("--seed", type=int, default=0, metavar="N", help="draw other samples")
    add("--format", choices=("table", "json"), default="table")


def main(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("reference", "text_key", "eval_fields", "seed")}
    result = compare(args.corpora, args.eval, **options)
    print(json_for_terminal(result.to_dict(), indent=True).decode() if args.format == "json" else result)
    return 0
