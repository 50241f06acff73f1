"""Options that several commands share."""

import argparse

from shardrun.recipe.catalog import DEFAULT_RECIPE


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_backend(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    from shardrun.backends.registry import BACKENDS  # most commands start no workers

    group = parser.add_argument_group("workers")
    add = group.add_argument
    add("--workers", type=positive, metavar="N", help="(default: the cores that this process may use)")
    add("--backend", choices=BACKENDS, help="where workers run (default: local)")
    add("--address", help="of the Ray cluster (default: RAY_ADDRESS, or else a new local one)")
    return group


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="a job's output folder")


def add_eval(parser: argparse._ActionsContainer, about: str, required: bool = False) -> None:
    add = parser.add_argument
    add("--eval", nargs="+", action="extend", default=[], required=required, metavar="FILE", help=about)
    add("--eval-fields", type=names, default=(), metavar="A,B", help="the keys to read there (default: all)")


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="run the Python files and call the servers that the job names"
    )


def add_set(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="STAGE.OPTION=VALUE",
        help="change an option, to a TOML value or a bare string; `off` lifts a limit",
    )


def add_recipe(parser: argparse.ArgumentParser, default_in_words: str = DEFAULT_RECIPE) -> None:
    group = parser.add_argument_group("recipe")
    group.add_argument(
        "--recipe", metavar="NAME|FILE.toml", help=f"see `shardrun recipes` (default: {default_in_words})"
    )
    add_set(group)
    group.add_argument("--skip", action="append", default=[], metavar="STAGE", help="leave a stage out")
    add_language(group)


def add_language(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add(
        "--language", metavar="CODE|auto", help="keep a language (de), some (de,zh) or all, each by its rules"
    )
    add("--profiles", metavar="PATH", help="FineWeb-2's limits for each language: a folder or an archive")
