"""What both personal-data stages do with a match: replace, mask or delete it, in the text and the record."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from shardrun.api import (
    UNSEEN,
    Doc,
    Field,
    FieldPath,
    FieldValue,
    Finding,
    Label,
    Rule,
    Step,
    UsageError,
    lookup,
    option,
    suggest,
)

from ._fields import collect_values, keys_within

EVERY_FIELD = "*"

ChosenField = tuple[FieldPath, FieldValue, bool]
"""A value's path, the value, and whether it is a URL that `fields` doesn't name."""


class Match(NamedTuple):
    start: int
    end: int
    kind: str


class Redacted(Struct, gc=False):
    text: str
    changes: Sequence[tuple[str, int]] = ()  # each match's kind, and the net characters removed

    @property
    def kinds(self) -> list[str]:
        return [kind for kind, _ in self.changes]


class Replaced(NamedTuple):
    """A field's new value, and the kind of each match in the old one."""

    value: FieldValue
    kinds: Sequence[str]


class Redactor(Step):
    """A stage that finds personal data. A subclass says where it is."""

    mode: Literal["replace", "mask", "delete", "drop"] = option(
        "replace", "Put a placeholder for each match, mask it (138****5678), delete it, or drop the document."
    )
    placeholders: dict[str, str] = option({}, "What replaces a match, by kind.")
    fields: tuple[Field, ...] = option(
        (EVERY_FIELD,),
        "The fields to scrub besides the text, by name or dotted path. '*' is all of them; [] is none.",
    )

    rules = (Rule("personal_data", "Documents that hold personal data, when mode is 'drop'.", "matches"),)
    labels: ClassVar[tuple[Label, ...]] = (
        Label("personal_data", "Matches by kind, in the text and the other fields."),
    )

    def default_placeholders(self) -> Mapping[str, str]:
        raise NotImplementedError

    def edit_of(self, kind: str) -> str:
        return kind

    def validate(self) -> None:
        known = self.default_placeholders()
        for kind in self.placeholders:
            if kind not in known:
                raise UsageError(f"{self.name}.placeholders has no kind {kind!r}. {suggest(kind, known)}")

    @cached_property
    def _placeholders(self) -> Mapping[str, str]:
        return {**self.default_placeholders(), **self.placeholders}

    @cached_property
    def _no_matches(self) -> dict[str, int]:
        """Every record counts every kind, so that the annotations have one shape."""
        return dict.fromkeys(sorted(self._placeholders), 0)

    @cached_property
    def _nothing_found(self) -> Finding:
        return Finding({"matches": 0}, notes={self.name: self._no_matches})

    def named_fields(self) -> dict[str, tuple[str, ...]]:
        named = super().named_fields() | {"fields": tuple(sorted(self._listed_fields))}
        return {key: names for key, names in named.items() if names}

    @cached_property
    def _listed_fields(self) -> frozenset[str]:
        return frozenset(self.fields) - {EVERY_FIELD}

    def chosen_fields(self, doc: Doc, unseen: Mapping[str, Any]) -> list[ChosenField]:
        """The strings, bytes and large numbers that are to be scrubbed, in `meta` and the `unseen_fields`."""
        found: list[ChosenField] = []
        if self.fields:
            everything, named = EVERY_FIELD in self.fields, self._listed_fields
            collect_values(found, (), doc.meta.items(), everything, named)
            if unseen:
                collect_values(found, (UNSEEN,), unseen.items(), everything, named)
        return found

    def chosen_keys(self, doc: Doc, unseen: Mapping[str, Any]) -> set[Any]:
        """The keys inside the fields that are to be scrubbed."""
        if EVERY_FIELD in self.fields:
            return keys_within([doc.meta, unseen])
        return keys_within([lookup(doc, name) for name in self.fields])

    def redact(self, text: str, matches: Iterable[Match]) -> Redacted:
        """The text with these matches, in order and apart, hidden."""
        pieces: list[str] = []
        changes, position = [], 0
        for start, end, kind in matches:
            original = text[start:end]
            if self.mode == "mask":
                substitute = masked(original, kind)
            else:
                substitute = "" if self.mode == "delete" else self._placeholders[kind]
            if substitute != original:
                pieces += (text[position:start], substitute)
                changes.append((kind, len(original) - len(substitute)))
                position = end
        return Redacted("".join((*pieces, text[position:])), changes) if changes else Redacted(text)

    def finding(
        self,
        text: Redacted,
        fields: Mapping[FieldPath, Replaced],
        new_id: Replaced | None = None,
        keys: Mapping[str, Replaced] = {},
    ) -> Finding:
        """`fields` and `keys` hold only those that change."""
        if not (text.changes or fields or new_id or keys):
            return self._nothing_found
        counts = Counter(text.kinds)
        for replaced in filter(None, (*fields.values(), *keys.values(), new_id)):
            counts.update(replaced.kinds)
        by_kind = dict(sorted(counts.items()))
        edits: dict[str, tuple[int, int]] = {}
        for kind, removed in text.changes:
            matches, chars = edits.get(self.edit_of(kind), (0, 0))
            edits[self.edit_of(kind)] = matches + 1, chars + removed
        # A document that `drop = false` or `bypass` spares is scrubbed all the same.
        return Finding(
            {"matches": counts.total() if self.mode == "drop" else 0},
            text=text.text,
            edits=edits,
            labels={"personal_data": by_kind},
            notes={self.name: self._no_matches | by_kind},
            fields={path: replaced.value for path, replaced in fields.items()},
            id=str(new_id.value) if new_id else None,
            keys={key: str(replaced.value) for key, replaced in keys.items()},
            detail={"found": by_kind},
        )


def merged(matches: Iterable[Match]) -> list[Match]:
    """In order, with overlapping matches as one, of the kind that starts first (or else is longest)."""
    apart: list[Match] = []
    for match in sorted(matches, key=lambda match: (match.start, -match.end)):
        if not apart or match.start >= apart[-1].end:
            apart.append(match)
        elif match.end > apart[-1].end:
            apart[-1] = apart[-1]._replace(end=match.end)
    return apart


def masked(original: str, kind: str) -> str:
    """Stars in place of all but enough to recognise one's own number or address by."""
    if kind == "email" and (sign := re.search("[@＠][^@＠ ]*$", original)):
        shown = 1 if sign.start() > 2 else 0
        return original[:shown] + "*" * (sign.start() - shown) + sign[0]
    if kind not in ("phone", "card", "iban", "national_id", "ip"):
        return re.sub(r"\S", "*", original)
    places = [index for index, char in enumerate(original) if char.isalnum()]
    if kind != "ip" and len(places) >= 9:
        places = places[3 if len(places) >= 11 else 0 : -4]
    chars = list(original)
    for index in places:
        chars[index] = "*"
    return "".join(chars)
