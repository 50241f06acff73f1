"""Train a standard fastText classifier, and test it on examples that it never saw."""

import math
import random
import tempfile
import threading
from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from shardrun.api import UsageError, require
from shardrun.api.files import write_atomically

from .fasttext_model import LABEL_PREFIX, FastTextModel

MAX_LABELS = 10_000

_PREFIX = LABEL_PREFIX.encode()
_MIN_UPDATES = 50_000
_MIN_EPOCHS, _MAX_EPOCHS = 5, 200
_MIN_BUCKETS, _MAX_BUCKETS = 50_000, 2_000_000


class Training(NamedTuple):
    held_out: float = 0.1
    epochs: int | None = None  # by default, more for fewer examples
    learning_rate: float = 0.5
    dimensions: int = 16
    word_ngrams: int = 2
    char_ngrams: bool = True  # robust to case and spelling, and needed by scripts without spaces
    threads: int = 1  # with more, the model differs from run to run
    seed: int = 0


class Outcome(NamedTuple):
    trained: Counter[str]  # examples by label
    tested: Counter[tuple[str, str]]  # held-out examples by true and predicted label
    blank: int

    def accuracy(self) -> float | None:
        return self._share_right(lambda true, predicted: True)

    def precision(self, label: str) -> float | None:
        return self._share_right(lambda true, predicted: predicted == label)

    def recall(self, label: str) -> float | None:
        return self._share_right(lambda true, predicted: true == label)

    def _share_right(self, counts: Callable[[str, str], bool]) -> float | None:
        cases = {pair: count for pair, count in self.tested.items() if counts(*pair)}
        right = sum(count for (true, predicted), count in cases.items() if true == predicted)
        return right / sum(cases.values()) if cases else None


def training_line(text: str) -> bytes:
    """The words that inference will see. The library would take the rest for labels or the line's end."""
    words = text.encode().replace(b"\0", b" ").split()
    return b" ".join(word for word in words if word != b"</s>" and not word.startswith(_PREFIX))


def label_name(label: str) -> str:
    """A label as the model will spell it: one word, without the prefix."""
    return "_".join(label.replace("\0", " ").split()).removeprefix(LABEL_PREFIX)


def train_classifier(examples: Iterable[tuple[str, str]], output: Path, options: Training) -> Outcome:
    """Train on pairs of a label and a text. While it runs, they are kept on disk beside `output`."""
    fasttext = require("fasttext", "fasttext")
    if not hasattr(fasttext, "train_supervised"):
        raise UsageError(
            "This fasttext package can't train. Run pip install --force-reinstall fasttext-community."
        )
    with (
        write_atomically(output) as model,
        tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial-") as folder,
    ):
        training_set, test_set = Path(folder, "training"), Path(folder, "test")
        trained, blank = _write_examples(examples, training_set, test_set, options)
        epochs = min(max(math.ceil(_MIN_UPDATES / trained.total()), _MIN_EPOCHS), _MAX_EPOCHS)
        settings = {
            "input": str(training_set),
            "epoch": options.epochs or epochs,
            "lr": options.learning_rate,
            "dim": options.dimensions,
            "wordNgrams": options.word_ngrams,
            "minn": 2 if options.char_ngrams else 0,
            "maxn": 5 if options.char_ngrams else 0,
            "minCount": 2,
            "bucket": min(max(training_set.stat().st_size, _MIN_BUCKETS), _MAX_BUCKETS),
            "thread": options.threads,
            "seed": options.seed,
            "verbose": 0,
        }
        try:
            _interruptibly(lambda: fasttext.train_supervised(**settings)).save_model(str(model.path))
        except RuntimeError as error:
            raise UsageError(f"Training failed: {error} Try a lower learning rate.") from None
        tested = _test(FastTextModel(model.path), test_set)
    return Outcome(trained, tested, blank)


def _write_examples(
    examples: Iterable[tuple[str, str]], training_set: Path, test_set: Path, options: Training
) -> tuple[Counter[str], int]:
    """Split by a hash of the text, so that a copy of a held-out text is never trained on; and shuffle."""
    trained: Counter[str] = Counter()
    blank, starts = 0, array("q")
    with tempfile.TemporaryFile(dir=training_set.parent) as unshuffled, test_set.open("wb") as held_out:
        for label, text in examples:
            label, words = label_name(label), training_line(text)
            line = b"%s%s %s\n" % (_PREFIX, label.encode(errors="replace"), words)
            if not words:
                blank += 1
            elif xxhash.xxh3_64_intdigest(words, options.seed) < options.held_out * 2**64:
                held_out.write(line)
            else:
                starts.append(unshuffled.tell())
                unshuffled.write(line)
                trained[label] += 1
                if len(trained) > MAX_LABELS:
                    raise UsageError(f"There are over {MAX_LABELS:,} labels. Is that the right field?")
        _check_labels(trained)
        # The library reads in order, and would learn little but the last label of a sorted file.
        random.Random(options.seed).shuffle(starts)
        with training_set.open("wb") as shuffled:
            for start in starts:
                unshuffled.seek(start)
                shuffled.write(unshuffled.readline())
    return trained, blank


def _check_labels(trained: Counter[str]) -> None:
    if len(trained) < 2:
        found = f"every example has the label {next(iter(trained))!r}" if trained else "there is no example"
        raise UsageError(f"Training needs two labels or more, but in the share to train on {found}.")
    if len(trained) > trained.total() / 2:
        raise UsageError(
            f"There are {len(trained):,} labels for {trained.total():,} examples, too few to learn from. "
            "Give more examples, or a field that holds classes."
        )


def _interruptibly(work: Callable[[], Any]) -> Any:
    """Call `work` on another thread, so that the main one stays free to handle Ctrl-C."""
    result: Future[Any] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result()


def _test(model: FastTextModel, test_set: Path) -> Counter[tuple[str, str]]:
    tested: Counter[tuple[str, str]] = Counter()
    with test_set.open(encoding="utf-8", newline="\n") as lines:
        for line in lines:
            label, _, text = line.removeprefix(LABEL_PREFIX).partition(" ")
            [(place, _)] = model.top(text, 1)
            tested[label, model.labels[place]] += 1
    return tested
