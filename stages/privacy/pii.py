import os
import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from shardrun.api import (
    UNSEEN,
    Doc,
    Edit,
    FieldPath,
    FieldValue,
    Finding,
    Label,
    Resources,
    UsageError,
    option,
    unseen_fields,
)

from ..models.endpoint_step import EndpointOptions, EndpointStep
from . import embedded, field_names, links
from ._scan import fold, scan
from .credentials import MARKERS
from .doubtful_numbers import MAY_BE_DOUBTFUL, NO_OPINION, Opinion, doubts_in, opinions_on
from .examples import without_examples_in_fences, without_impersonal_emails
from .redaction import EVERY_FIELD, ChosenField, Match, Redacted, Redactor, Replaced, merged
from .regexes import compile_all
from .surroundings import REACH, Context
from .validation import validated

Kind = Literal["email", "phone", "ip", "card", "iban", "national_id", "secret"]

PLACEHOLDERS = {
    "email": "|||EMAIL_ADDRESS|||",
    "phone": "|||PHONE_NUMBER|||",
    "ip": "|||IP_ADDRESS|||",
    "card": "|||CARD_NUMBER|||",
    "iban": "|||IBAN|||",
    "national_id": "|||NATIONAL_ID|||",
    "secret": "|||SECRET|||",
}
_PLACEHOLDER_EDGE = "|||"
OWN_PATTERN = "own_pattern"
# Deleting a list's items one by one can keep a label within reach of the next for up to this many passes.
PLAIN_PASSES = 64
_PLAIN_KEYS_TO_KEEP, _LONGEST_LABEL = 10_000, 24
_WHOLE_NUMBER = re.compile(r"(\d+)(?:\.0)?")  # a table with gaps holds its integers as floats


class pii(Redactor):
    """Scrub e-mail addresses, phone numbers, IP addresses, payment cards, IBANs, national ids and secrets.

    A match must pass its checksum, if it has one, and fit the words around it, so that prices, dates,
    versions and order numbers stay. The record's other fields are scrubbed too, and an id or a key that
    holds a match gets a stable stand-in.
    """

    version = 6

    kinds: tuple[Kind, ...] = option(tuple(PLACEHOLDERS), "The kinds to look for.")
    patterns: dict[str, str] = option(
        {}, "Your own kinds: a Python regular expression by name. The placeholder of `badge` is |||BADGE|||."
    )
    keep_impersonal_emails: bool = option(
        False,
        "For source code: leave shared mailboxes, and examples and test data that credit no author.",
    )
    structure: bool = option(
        False, "In Markdown's code blocks, leave addresses that are nobody's own, such as jo@example.com."
    )
    llm: EndpointOptions | None = option(
        None, "A language model to ask about doubtful numbers: {endpoint, model, ...}."
    )

    edits = (
        Edit("email", "E-mail addresses, in any script.", "matches"),
        Edit("phone", "Phone numbers, told by their form or by a word such as 'tel'.", "matches"),
        Edit("ip", "Public IPv4 and IPv6 addresses.", "matches"),
        Edit("card", "Payment cards with an issuer's prefix and a right check digit.", "matches"),
        Edit("iban", "Bank account numbers with right check digits.", "matches"),
        Edit("national_id", "US Social Security numbers and Chinese resident ids.", "matches"),
        Edit("secret", "API keys, access tokens, private keys, and passwords in URLs.", "matches"),
        Edit(OWN_PATTERN, "Matches of your own patterns.", "matches"),
    )
    labels = (
        *Redactor.labels,
        Label("llm", "Doubtful numbers, by the language model's answer or why there was none."),
    )

    def default_placeholders(self) -> Mapping[str, str]:
        return {name: f"|||{name.upper()}|||" for name in self.patterns} | PLACEHOLDERS

    def private_patterns(self) -> Mapping[str, str]:
        # Reports are masked without the model, and quote text from before this stage.
        return {"doubtful_number": MAY_BE_DOUBTFUL} | self.patterns if self.llm else self.patterns

    def edit_of(self, kind: str) -> str:
        return kind if kind in PLACEHOLDERS else OWN_PATTERN

    def validate(self) -> None:
        super().validate()
        self._kinds = frozenset(self.kinds) - set(self.off)
        self._plain_keys = set[Any]()  # the same few come in every record
        self._scrub_label = lru_cache(1024)(self._scrub_field)  # as do a language's or a source's name
        self._patterns = {}
        for name, pattern in self.patterns.items():
            try:
                compiled = re.compile(pattern)
            except (re.error, OverflowError) as error:
                raise UsageError(
                    f"{self.name}.patterns.{name} is not a regular expression: {error}."
                ) from None
            if self.edit_of(name) not in self.off:
                self._patterns[name] = compiled
        self._llm = None if self.llm is None else EndpointStep.inside(self, self.llm, optional=True)

    @property
    def read_ahead(self) -> int:
        # Few documents have a doubtful number, so it takes many to keep the server busy.
        return 8 * self._llm.read_ahead if self._llm else 1

    def prepare(self) -> Iterable[Path]:
        compile_all()
        return self._llm.prepare() if self._llm else ()

    def load(self, resources: Resources) -> None:
        if self._llm:
            self._llm.ready(resources)

    def measure(self, doc: Doc) -> Finding:
        return self.measure_batch([doc])[0] if self._llm else self._measure(doc)

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        findings = []
        for doc, opinion in zip(docs, self._opinions([doc.text for doc in docs]), strict=True):
            finding = self._told(opinion)._measure(doc, opinion.impersonal)
            if opinion.outcomes:
                finding = replace(finding, labels={**(finding.labels or {}), "llm": opinion.outcomes})
            findings.append(finding)
        return findings

    def _measure(self, doc: Doc, impersonal: Container[str] = ()) -> Finding:
        text = self._scrub(doc.text, impersonal=impersonal)  # the model saw no other field, so spares none
        values, keys = self._new_fields(doc)
        return self.finding(text, values, self._new_id(doc), keys)

    def scrub(self, text: str) -> str:
        """The text with its personal data hidden. Without `llm`, scrubbing the result changes nothing."""
        if not self._llm:
            return self._scrub(text).text
        (opinion,) = self._opinions([text])
        return self._told(opinion)._scrub(text, impersonal=opinion.impersonal).text

    def _opinions(self, texts: Sequence[str]) -> Sequence[Opinion]:
        if not self._llm:
            return [NO_OPINION] * len(texts)
        doubts = [
            doubts_in(text, self._find(text, ""), self._wanted, merged(self._own_matches(text)))
            for text in texts
        ]
        return opinions_on(doubts, self._kinds, self._llm)

    def _told(self, opinion: Opinion) -> "pii":
        """This stage, with patterns that hide the numbers found personal wherever the record has them."""
        return self.with_options(patterns=opinion.added_to(self.patterns)) if opinion.personal else self

    def _scrub(
        self, text: str, field_name: str = "", is_link: bool = False, impersonal: Container[str] = ()
    ) -> Redacted:
        # Hiding one match can bare another, so go on until none is left. Text crafted to bare just one
        # at each pass would take quadratic time: it loses a fast-growing margin around each instead.
        changes: list[tuple[str, int]] = []
        passes = 0
        find: Callable[[str, str], list[Match]] = self._find_in_link if is_link else self._find
        while matches := find(text, field_name):
            if impersonal:
                matches = [match for match in matches if text[match.start : match.end] not in impersonal]
            redacted = self.redact(text, matches)
            if not redacted.changes:
                break
            passes += 1
            if passes > PLAIN_PASSES:
                margin = 8 ** (passes - PLAIN_PASSES)
                wide = (Match(max(start - margin, 0), end + margin, kind) for start, end, kind in matches)
                redacted = self.redact(text, merged(wide))
            text = redacted.text
            changes += redacted.changes
            if len(text) > 8 * REACH and self.mode == "replace" and not (is_link or self.placeholders):
                find = partial(self._find, near=_PLACEHOLDER_EDGE)
        return Redacted(text, changes)

    def _new_fields(self, doc: Doc) -> tuple[dict[FieldPath, Replaced], dict[Any, Replaced]]:
        """The values and the keys that change."""
        unseen = unseen_fields(doc)
        values = self._new_values(doc, self.chosen_fields(doc, unseen))
        keys = self.chosen_keys(doc, unseen) - self._plain_keys
        return values, self._new_keys(keys) if keys else {}

    def _new_values(self, doc: Doc, fields: list[ChosenField]) -> dict[FieldPath, Replaced]:
        values = {}
        for path, value, is_url in fields:
            is_label = isinstance(value, str) and len(value) <= _LONGEST_LABEL
            replaced = (self._scrub_label if is_label else self._scrub_field)(path, value, is_url)
            if not replaced and path[-1] in (1, "value", "Value"):
                replaced = self._scrub_pair(doc, path, value)
            if replaced:
                values[path] = replaced
        return values

    def _new_keys(self, keys: set[Any]) -> dict[Any, Replaced]:
        named = (key for key in keys if isinstance(key, str | bytes))
        new = {key: found for key in named if (found := self._stand_in(str(os.fsdecode(key))))}
        if len(self._plain_keys) < _PLAIN_KEYS_TO_KEEP:
            self._plain_keys |= keys - new.keys()
        return new

    def _new_id(self, doc: Doc) -> Replaced | None:
        if EVERY_FIELD not in self.fields and "id" not in self.fields:
            return None
        new_id = self._stand_in(doc.id)
        # An id that was made from the shard's name isn't in the record.
        return None if new_id and doc.id.rpartition(":")[0] == doc.source_id else new_id

    def _stand_in(self, name: str) -> Replaced | None:
        """What replaces an id or a key that holds a match. A placeholder would make it equal to others."""
        matches = self._find_in_link(name, "")
        if not matches or links.is_stand_in(name):
            return None
        return Replaced(links.stand_in(name), [match.kind for match in matches])

    def _scrub_field(self, path: FieldPath, value: FieldValue, is_url: bool) -> Replaced | None:
        if isinstance(value, bytes):
            return embedded.scrub_bytes(value, partial(self._scrub_field, path, is_url=False))
        text = str(value)
        if text.startswith("data:") and (parts := embedded.split_data_url(text)):
            head, content = parts
            return embedded.scrub_bytes(content, partial(self._scrub_field, path, is_url=False), head)
        if is_url:
            if not self._find_in_link(text, ""):  # the usual case, at half the cost
                return None
            redacted = self._scrub(text, is_link=True)
        elif kind := self._kind_of_whole(path, text):
            redacted = self.redact(text, self._outside_placeholders(text, [Match(0, len(text), kind)]))
        elif isinstance(value, str) and not value.isdigit():
            name = field_names.name_of(path)
            if in_json := embedded.scrub_json(text, partial(self._scrub_value, name)):
                return in_json
            redacted = self._scrub(text, name)
        else:
            return None
        if not redacted.changes:
            return None
        # A number becomes zero, since a column of mixed types doesn't load.
        return Replaced(redacted.text if isinstance(value, str) else type(value)(0), redacted.kinds)

    def _scrub_value(self, name: str, value: Any) -> tuple[Any, list[str]]:
        """A parsed value, scrubbed as a field of this name would be, and the kinds of its matches."""
        doc = Doc("", "", "", {name: value})
        values, keys = self._of_every_field._new_fields(doc)
        kinds = [kind for replaced in (*values.values(), *keys.values()) for kind in replaced.kinds]
        scrubbed, *_ = self.apply(doc, self.finding(Redacted(""), values, None, keys)).meta.values()
        return scrubbed, kinds

    @cached_property
    def _of_every_field(self) -> "pii":
        return self.with_options(fields=[EVERY_FIELD])

    def _scrub_pair(self, doc: Doc, path: FieldPath, value: FieldValue) -> Replaced | None:
        """Scrub a value whose name is beside it, as in a Parquet map: `[["phone", "2125550142"]]`."""
        # In a flat list, such as of tags, a word after "password" is no password.
        is_flat = path[-1] == 1 and (len(path) == 1 or isinstance(path[-2], str))
        if is_flat and not _WHOLE_NUMBER.fullmatch(str(value)):
            return None
        pair: Any = {**doc.meta, UNSEEN: unseen_fields(doc)}
        for key in path[:-1]:
            pair = pair[key]
        if isinstance(pair, Mapping):
            name = next(filter(None, map(pair.get, ("key", "name", "Key", "Name"))), None)
        else:
            name = pair[0] if len(pair) == 2 or _WHOLE_NUMBER.fullmatch(str(value)) else None
        return self._scrub_field((name,), value, False) if isinstance(name, str) else None

    def _kind_of_whole(self, path: FieldPath, value: str) -> str | None:
        """The kind of a value that goes whole. Bare digits are mostly ids and times, so the name decides."""
        if "secret" in self._kinds and field_names.is_secret(field_names.name_of(path), value):
            return "secret"
        if not (number := _WHOLE_NUMBER.fullmatch(value)):
            return None
        if (kind := field_names.kind_of_digits(path, fold(number[1]))) in self._kinds:
            return kind
        return next((name for name, pattern in self._patterns.items() if pattern.fullmatch(number[1])), None)

    def _find_in_link(self, link: str, field_name: str) -> list[Match]:
        if links.PLAIN.fullmatch(link) and not (self._patterns or MARKERS.find(link)):
            return []
        matches = self._find(link, field_name, True)
        if "%" not in link:
            return matches
        escaped = links.in_escapes(link, partial(self._find, field_name=field_name, is_link=True))
        return merged([*matches, *escaped])

    def _find(self, text: str, field_name: str, is_link: bool = False, near: str = "") -> list[Match]:
        """With `near`, numbers far from that string are passed over: an earlier pass has judged them."""
        matches: list[Match] = []
        plain = fold(text)
        clues = links.without_plain_numbers(plain, scan(plain)) if is_link else scan(plain)
        if near:
            clues = (clue for clue in clues if clue[0] != "digits" or _is_near(plain, near, *clue[1:]))
        first = next(clues, None)
        marked = MARKERS.find(plain) if "secret" in self._kinds else []
        if first or marked:
            context = Context(plain, field_name, self._telling_placeholders, is_link)
            found = validated(context, chain([first], clues) if first else (), marked)
            matches = self._wanted(plain, found)
        if self._patterns:
            matches += self._own_matches(text)
        return merged(self._outside_placeholders(text, matches)) if matches else matches

    def _wanted(self, plain: str, found: Iterable[Match]) -> list[Match]:
        """The matches, less those that the options leave alone."""
        matches = [match for match in found if match.kind in self._kinds]
        if self.keep_impersonal_emails:
            matches = without_impersonal_emails(plain, matches)
        return without_examples_in_fences(plain, matches) if self.structure else matches

    def _own_matches(self, text: str) -> Iterator[Match]:
        for name, pattern in self._patterns.items():
            yield from (Match(*own.span(), name) for own in pattern.finditer(text) if own[0])

    @cached_property
    def _any_placeholder(self) -> re.Pattern[str]:
        longest_first = sorted(filter(None, self._placeholders.values()), key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @cached_property
    def _telling_placeholders(self) -> tuple[str, ...]:
        """Those long enough to hold a word such as "phone", which says nothing of the next number."""
        return tuple(fold(placeholder) for placeholder in self._placeholders.values() if len(placeholder) > 2)

    def _outside_placeholders(self, text: str, matches: list[Match]) -> Iterator[Match]:
        """A placeholder may look like a match, as email@example.com does. It is kept or goes whole."""
        if not self._patterns and not self.placeholders:
            yield from matches
            return
        spans = [(0, 0), *(found.span() for found in self._any_placeholder.finditer(text))]
        for start, end, kind in matches:
            first = spans[bisect_right(spans, (start, len(text))) - 1]
            last = spans[bisect_right(spans, (end - 1, len(text))) - 1]
            if end > first[1]:
                yield Match(first[0] if start < first[1] else start, max(end, last[1]), kind)


def _is_near(text: str, mark: str, start: int, end: int) -> bool:
    return text.find(mark, max(start - 2 * REACH, 0), end + 2 * REACH) >= 0
