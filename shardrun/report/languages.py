"""The funnel by language: what became of each language's documents."""

from collections.abc import Mapping

from msgspec import Struct

from shardrun.output.masking import Masker
from shardrun.output.tally import NOT_DROPPED
from shardrun.terminal import some

_NOT_ASKED_FOR = ".other_language"  # lang_filter's rule
_SUSPECT_KEPT_SHARE = 0.1
_ENOUGH_TO_TELL = 20  # documents


class LanguageRow(Struct):
    docs: int
    kept: int
    dropped: dict[str, int]  # by STAGE.RULE, the largest first

    @property
    def main_cause(self) -> str:
        return next(iter(self.dropped), "")

    @property
    def is_nearly_lost(self) -> bool:
        return self.docs >= _ENOUGH_TO_TELL and self.kept <= _SUSPECT_KEPT_SHARE * self.docs


def language_rows(counts: Mapping[str, Mapping[str, int]], masker: Masker) -> dict[str, LanguageRow]:
    """A row for each language that the job asked for, the commonest first."""
    rows = {}
    for language, fates in counts.items():
        if not all(fate.endswith(_NOT_ASKED_FOR) for fate in fates):
            dropped = dict(sorted(fates.items(), key=lambda item: (-item[1], item[0])))
            rows[masker.name(language)] = LanguageRow(
                sum(fates.values()), dropped.pop(NOT_DROPPED, 0), dropped
            )
    return dict(sorted(rows.items(), key=lambda item: (-item[1].docs, item[0])))


def language_warnings(rows: Mapping[str, LanguageRow]) -> list[str]:
    lost = [
        f"{language} ({row.kept:,} of {row.docs:,} kept; most to {row.main_cause})"
        for language, row in rows.items()
        if row.is_nearly_lost
    ]
    if not lost or len(rows) < 2:
        return []
    return [
        f"Nearly everything was dropped in {some(lost, 3)}. Check that the rules suit each such language."
    ]
