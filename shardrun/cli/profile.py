"""Measure every rule on every document, drop nothing, and show what each limit would drop.

OUT/data gets Parquet files with a row of measures for each document, and no text. OUT/report.html has
their distributions. Run the same command again to finish a profile that was cut short, or to add shards.

examples:
  shardrun profile shards/ -o profile
  shardrun profile shards/ -o profile --recipe quality.toml --sample 10000
"""

import argparse

from shardrun.cli import run
from shardrun.coordinator.profile import profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    run.add_arguments(parser, writes_documents=False)


def main(args: argparse.Namespace) -> int:
    return run.main(args, profile)
