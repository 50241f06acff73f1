"""shardrun cleans text corpora for language-model training."""

import argparse
import gc
import importlib
import inspect
import os
import re
import signal
import sys
from typing import NoReturn

from shardrun.api import UsageError
from shardrun.api.processes import collect_seldom
from shardrun.cli.streams import open_streams, silence
from shardrun.storage.urls import without_credentials
from shardrun.terminal import tell
from shardrun.version import __version__

# A command is a module of this package, with `add_arguments` and `main`. Only the one named is imported.
COMMANDS = {
    "run": "clean shards, or finish doing so",
    "profile": "measure every rule on every document, and drop nothing",
    "pack": "select, mix, shuffle and tokenise clean corpora for a trainer",
    "trace": "name the document behind a position in a packed file",
    "report": "print a job's funnel",
    "status": "show how far a job has come",
    "verify": "check a job's output against its checksums",
    "inspect": "show the documents that a rule dropped",
    "explain": "take one text through a recipe, rule by rule",
    "whatif": "estimate what a changed recipe would keep",
    "compare": "say which corpus teaches a small language model more",
    "train classifier": "train a fastText classifier on labelled shards",
    "train ngram": "train a language model for ppl_filter",
    "stages": "list the stages, or describe one",
    "recipes": "list the built-in recipes, or print one",
}
_EPILOG = """example:
  shardrun run shards/ -o out --recipe fineweb-heuristics

exit status: 0 complete, 1 a shard failed or a check found damage, 2 bad usage, 130 interrupted"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_credentials(message))  # it may quote a URL


def command_parser(words: list[str]) -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(prog="shardrun", description=__doc__, epilog=_EPILOG, formatter_class=layout)
    parser.add_argument("--version", action="version", version=f"shardrun {__version__}")
    groups = {"": parser.add_subparsers(title="commands", metavar="COMMAND", required=True)}
    named = [name for name in COMMANDS if words[: len(name.split())] == name.split()]
    for name in named or COMMANDS:
        group, _, last = name.rpartition(" ")
        if group not in groups:
            outer = groups[""].add_parser(group, help=f"{group} a model: a classifier or a language model")
            groups[group] = outer.add_subparsers(title="kinds", metavar="KIND", required=True)
        command = groups[group].add_parser(
            last, help=COMMANDS[name], formatter_class=layout, allow_abbrev=False
        )
        if named:
            module = importlib.import_module(f"shardrun.cli.{name.replace(' ', '_')}")
            command.description = inspect.getdoc(module)
            command.set_defaults(main=module.main)
            module.add_arguments(command)
    return parser


def _with_values_joined(words: list[str]) -> list[str]:
    """Make one word of `--top -ppl=0.3`, whose value argparse would take for an option."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["--top"] and re.match("-[^-].*=", word):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for `command &`
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts a thread for each core on import
    open_streams(stop_with_reader=sys.argv[1:2] == ["inspect"])
    try:
        gc.disable()  # imports make no garbage, so no collection need visit them
        parser = command_parser(sys.argv[1:])
        collect_seldom()
        args = parser.parse_args(_with_values_joined(sys.argv[1:]) or ["--help"])
        status: int = args.main(args)
        sys.stdout.flush()
        gc.freeze()  # or Python's exit would visit all that was imported since
        return status
    except UsageError as error:
        tell(without_credentials(f"shardrun: {error}"))
        return 2
    except KeyboardInterrupt:
        resumes = sys.argv[1:2] in (["run"], ["profile"], ["pack"])
        tell("Interrupted." + " The same command finishes the job." * resumes)
        return 130
    except BrokenPipeError:  # as under `| head`
        silence(sys.stdout.fileno())
        return 0
    except OSError as error:
        tell(without_credentials(f"shardrun: {error}"))
        return (
            2
            if isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError | IsADirectoryError)
            else 1
        )
