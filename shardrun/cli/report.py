"""Print the funnel of what is in OUT/data now. It works during a run too."""

import argparse
import sys

from shardrun.cli.arguments import add_out
from shardrun.output.folder import OutputFolder
from shardrun.report.files import as_json, make_reports


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_out(parser)
    parser.add_argument("--format", choices=("table", "markdown", "json", "html"), default="table")
    parser.add_argument(
        "--all-rules", action="store_true", help="in the table, also rules that dropped nothing"
    )


def main(args: argparse.Namespace) -> int:
    folder = OutputFolder(args.out)
    reports = make_reports(folder, folder.finished())
    if args.format == "html":
        sys.stdout.buffer.write(reports.html().encode())
    elif args.format == "table":
        print(reports.table(args.all_rules))
    else:
        print(reports.markdown() if args.format == "markdown" else as_json(reports.funnel), end="")
    return 0
