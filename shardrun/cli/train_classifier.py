"""Train a fastText classifier, for fasttext_classifier, safety or lang_filter.

  shardrun train classifier labelled/ --label-key label -o model.bin
  shardrun train classifier graded/ --label-key grade --positive-from 3 -o model.bin
  shardrun train classifier --positive good/ --negative bad/ -o model.bin

The last two forms name their labels positive and negative. A share of the examples is held out from training,
and precision and recall are measured on it. The model is a standard fastText file, and takes text as it is.
"""

import argparse
import json
import math
from collections.abc import Iterator
from pathlib import Path

import shardrun
from shardrun.api import UsageError, lookup
from shardrun.cli.arguments import positive
from shardrun.stages.models.classifier_training import Outcome, Training, train_classifier
from shardrun.terminal import one_line, plural, some, tell

_PATIENCE = 10_000  # documents without a label, before the key is taken to be wrong
_LIMITS = {"epochs": 10_000, "dimensions": 1024, "word_ngrams": 8, "threads": 1024, "seed": 2**31 - 1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="files, folders or globs of labelled documents")
    add("--label-key", metavar="K", help="the field that holds the label")
    add("--positive-from", type=float, metavar="SCORE", help="the field is a score, positive from here up")
    for label in ("positive", "negative"):
        add(f"--{label}", nargs="+", action="extend", metavar="INPUT", help=f"documents to label {label}")
    add("-o", "--output", required=True, type=Path, metavar="MODEL.bin", help="the file to write")
    add("--text-key", default="text", metavar="K", help="the field that holds the text (default: text)")

    add = parser.add_argument_group("training").add_argument
    add("--held-out", type=float, metavar="SHARE", help="the share to test on (default: %(default)s)")
    add(
        "--epochs",
        type=positive,
        metavar="N",
        help="passes over the data (default: 5, or more for little data)",
    )
    add("--learning-rate", type=float, metavar="RATE", help="(default: %(default)s)")
    add("--dimensions", type=positive, metavar="N", help="of a word's vector (default: %(default)s)")
    add("--word-ngrams", type=positive, metavar="N", help="the longest run of words (default: %(default)s)")
    add(
        "--no-char-ngrams",
        dest="char_ngrams",
        action="store_false",
        help="whole words only: quicker to train",
    )
    add(
        "--threads",
        type=positive,
        metavar="N",
        help="with more than the default of 1, runs don't repeat exactly",
    )
    add("--seed", type=int, metavar="N", help="for the split and the training (default: %(default)s)")
    parser.set_defaults(**Training()._asdict())


def main(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    _check(args)
    how = Training(*(getattr(args, field) for field in Training._fields))
    examples = _by_key(args) if args.inputs else _by_folder(args)

    def announced() -> Iterator[tuple[str, str]]:
        yield from tqdm(examples, "Reading", unit=" docs", disable=None, leave=False)
        tell("Training...")

    outcome = train_classifier(announced(), args.output, how)
    if outcome.blank:
        tell(f"Warning: skipped {plural(outcome.blank, 'document')} with no text.")
    print(f"Wrote {one_line(str(args.output))}, trained on {plural(outcome.trained.total(), 'document')}.")
    print(_scores(outcome) if outcome.tested else "No document was held out, so the model is untested.")
    return 0


def _check(args: argparse.Namespace) -> None:
    given = [bool(value) for value in (args.inputs, args.label_key, args.positive, args.negative)]
    if given not in ([True, True, False, False], [False, False, True, True]):
        raise UsageError("Give either INPUT with --label-key, or both --positive and --negative.")
    if args.positive_from is not None and not (args.label_key and math.isfinite(args.positive_from)):
        raise UsageError("--positive-from takes a number, and needs --label-key to name the score.")
    if args.output.suffix != ".bin" or args.output.is_dir():
        raise UsageError("The model is a fastText file: give -o a file name that ends in .bin.")
    if not 0 <= args.held_out < 1:
        raise UsageError("--held-out is a share: at least 0, and under 1.")
    if not 0 < args.learning_rate < math.inf:
        raise UsageError("--learning-rate must be above 0.")
    for name, limit in _LIMITS.items():
        if not 0 <= (getattr(args, name) or 0) <= limit:
            raise UsageError(f"--{name.replace('_', '-')} can't be negative or above {limit:,}.")


def _by_folder(args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    # Both are looked for before either is read.
    docs = {
        label: shardrun.read(getattr(args, label), text_key=args.text_key)
        for label in ("positive", "negative")
    }
    return ((label, doc.text) for label in docs for doc in docs[label])


def _by_key(args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    labelled = unlabelled = 0
    fields: list[str] = []
    for doc in shardrun.read(args.inputs, text_key=args.text_key):
        value = lookup(doc, args.label_key)
        label = _as_label(value, doc.id)
        if label and args.positive_from is not None:
            if not isinstance(value, int | float):
                raise UsageError(
                    f"--positive-from needs a number in {args.label_key!r} of {one_line(doc.id)}."
                )
            label = "positive" if value >= args.positive_from else "negative"
        if label:
            labelled += 1
            yield label, doc.text
        else:
            unlabelled, fields = unlabelled + 1, list(doc.meta)
            if not labelled and unlabelled == _PATIENCE:
                break
    if unlabelled and not labelled:
        raise UsageError(
            f"None of the first {plural(unlabelled, 'document')} has a label in {args.label_key!r}. "
            f"Set --label-key; the fields beside the text are: {some(fields, 20) or 'none'}."
        )
    if unlabelled:
        tell(f"Warning: skipped {plural(unlabelled, 'document')} with no label in {args.label_key!r}.")


def _as_label(value: object, doc_id: str) -> str:
    """Empty if there is none. Data frames write a column of whole numbers that has gaps as 1.0 and NaN."""
    if value is None or value != value:
        return ""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int | float):
        return json.dumps(value)
    raise UsageError(f"The label of {one_line(doc_id)} must be one string, number or boolean.")


def _scores(outcome: Outcome) -> str:
    def percent(share: float | None) -> str:
        return "-" if share is None else f"{share:.1%}"

    rows = [("label", "trained", "held out", "precision", "recall")]
    for label in sorted({*outcome.trained, *(true for true, _ in outcome.tested)}):
        held_out = sum(count for (true, _), count in outcome.tested.items() if true == label)
        shares = percent(outcome.precision(label)), percent(outcome.recall(label))
        rows.append((one_line(label), f"{outcome.trained[label]:,}", f"{held_out:,}", *shares))
    width = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(width) + "".join(cell.rjust(11) for cell in row[1:]) for row in rows]
    accuracy = (
        f"Accuracy on {plural(outcome.tested.total(), 'held-out document')}: {percent(outcome.accuracy())}"
    )
    return "\n".join(["", *lines, "", accuracy])
