import math
import re
from collections.abc import Iterable
from pathlib import Path

from shardrun.api import Doc, File, Finding, Resources, Rule, UsageError, linear, option

from ..basic.spaced_words import WordStep, as_it_is
from ..language.language_codes import parse_language, tags_in
from ..text.case import lowered
from ..text.char_kinds import in_word
from ..text.list_files import read_entries
from ..text.normal_forms import normalized
from ..text.splitting import Lexicon
from ..text.translation import Translation

_UNKNOWN = math.log(1e-9)
_ROW = re.compile(
    r"""(?P<word> "(?:[^"]|"")*" | [^\t]+(?=\t) | [^\s,;]+(?=\ *[,;]) | (?:[^\s,;]+|\S)(?=\ ) )
        \ *? (?: , | ;(?!"?[1-9]\d{0,2}\.\d{3}\b) | \s ) \s*  # after a semicolon, 2.000 may mean 2000
        "?(?P<count> \d+(?:\.\d+)?(?:[eE][-+]?\d+)? )"?""",
    re.VERBOSE,
)
_blanked = Translation(lambda char: char if in_word(char) else " ")


class unigram_logprob(WordStep):
    """Drop text whose words are rare or unknown, such as bad OCR, by their mean log frequency.

    Words are runs of letters and digits, in lower case. One that the table lacks has a frequency of 1e-9.
    docs/lists.md describes the table.
    """

    frequencies: File = option(about="A file with a word and its count on each line.")
    min_logprob: float | None = -10.0

    rules = (
        Rule(
            "unlikely_words",
            "Text made of rare and unknown words.",
            "mean_log_frequency",
            min="min_logprob",
            scale=linear(-21, 0, 42),
        ),
    )

    def validate(self) -> None:
        if len(tags_in(self.language)) != 1:
            raise UsageError(
                f"{self.name}'s table is of one language. Name it: --set {self.name}.language=CODE."
            )
        if parse_language(self.language).code == "ja":
            raise UsageError(
                f"{self.name} can't cut Japanese into a dictionary's words. Use --skip {self.name}."
            )

    def prepare(self) -> Iterable[Path]:
        return [*super().prepare(), Path(self.frequencies).expanduser()]

    def load(self, resources: Resources) -> None:
        super().load(resources)
        counts = _read_counts(Path(self.frequencies).expanduser())
        total = sum(counts.values())
        self._logprobs = Lexicon(
            {word: [math.log(count) - math.log(total)] for word, count in counts.items()}
        )
        self._words = self.splitter(as_it_is)

    def measure_in_language(self, doc: Doc) -> Finding:
        words = self._words(self.segmented(_only_words(doc.text)))
        known, (total,) = self._logprobs.weigh(words)
        total += (len(words) - known) * _UNKNOWN
        return Finding({"mean_log_frequency": total / len(words) if words else None})


def _only_words(text: str) -> str:
    return _blanked(normalized("NFC", lowered(text)))


def _read_counts(path: Path) -> dict[str, float]:
    counts: dict[str, float] = {}
    for index, (number, line) in enumerate(read_entries(path)):
        row = _ROW.fullmatch(line)
        if not row and index == 0 and not any(map(str.isdigit, line)):
            continue  # a header
        if not row or math.isinf(count := float(row["count"])):
            raise UsageError(
                f"{path}, line {number}: {line[:80]!r} is not a word and its count, as in cat,1200."
            )
        # Cut as documents are, so that don't counts for don and for t.
        for word in _only_words(row["word"]).split() if count else ():
            counts[word] = counts.get(word, 0) + count
    if not counts:
        raise UsageError(f"{path} has no words. Put a word and its count on each line, as in cat,120.")
    return counts
