"""The numbers that the rules are in doubt about, and what a language model says of them.

A number is in doubt if it goes by its form alone, with no label and no checksum, or if it stays only for
want of a label. Addresses, cards, IBANs and secrets are never in doubt, so no answer can keep one.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..models.endpoint_step import EndpointStep
from ..models.questions import Question
from . import account_numbers, ip_addresses, phone_numbers
from ._scan import fold, scan
from .redaction import Match
from .regexes import regex
from .surroundings import Context

MOST_QUESTIONS = 32  # for one document; the rules settle the rest
MAY_BE_DOUBTFUL = (
    r"(?<!\d)(?!\d{4}-\d\d-\d\d(?!\W{0,3}\d))\d(?:\W{0,3}\d){6,}"  # seven digits or more, but not a date
    r"|(?<!\d)\d{1,3}(?:[.．]\d{1,3}){3,}"  # an IPv4 address
)
_BEFORE, _AFTER = 200, 100  # characters of context
_ONLY_A_NUMBER = regex(r"[\d ()./-]+")
_IS_SURE = {
    "phone": phone_numbers.is_surely_phone,
    "ip": ip_addresses.is_surely_address,
    "national_id": account_numbers.is_surely_id,
}
_KIND_OF_ANSWER = {"phone": "phone", "ip": "ip", "id": "national_id", "other": None}

_TEMPLATE = """\
{text}

What kind of number is the one between [[ and ]]?
phone: a telephone, mobile or fax number.
ip: a computer's IP address.
id: a number that identifies a person, such as that of an identity card, a licence or a bank account.
other: any other number, such as an order or part number, a version, a date, a code or a quantity."""


class Doubt(NamedTuple):
    written: str
    kind: str  # what it is taken for without an answer
    is_match: bool  # whether the rules would scrub it
    question: Question


class Opinion(NamedTuple):
    """What the model said about one document's numbers, each known by how it is written."""

    personal: Mapping[str, str]  # each one's kind
    impersonal: Collection[str]
    outcomes: Mapping[str, int]

    def added_to(self, patterns: Mapping[str, str]) -> dict[str, str]:
        """Regular expressions by kind, which now match the personal numbers too."""
        patterns = dict(patterns)
        for written in sorted(self.personal, key=len, reverse=True):
            kind, literal = self.personal[written], rf"(?<!\d){re.escape(written)}(?!\d)"
            patterns[kind] = f"{patterns[kind]}|{literal}" if kind in patterns else literal
        return patterns


NO_OPINION = Opinion({}, (), {})


def doubts_in(
    text: str,
    matches: Sequence[Match],
    wanted: Callable[[str, Iterable[Match]], list[Match]],
    protected: Sequence[Match],
) -> list[Doubt]:
    """The doubtful numbers, given the rules' `matches`. Those that overlap `protected` ones are sure.

    `wanted` applies the stage's options to the numbers that the rules left.
    """
    context = Context(fold(text), "", (), False)
    unsure = {
        match for match in matches if not (_is_sure(context, match) or _overlapping(protected, *match[:2]))
    }
    misses = (miss for miss in _near_misses(context) if not _overlapping(matches, *miss[:2]))
    candidates = sorted([*unsure, *wanted(context.text, misses)])[:MOST_QUESTIONS]
    # No answer may keep a number that goes unasked elsewhere in the document.
    settled = {text[start:end] for start, end, _ in set(matches) - unsure.intersection(candidates)}
    asked = [
        match for match in candidates if match not in unsure or text[match.start : match.end] not in settled
    ]
    hidden = sorted(set(matches).difference(asked))
    return [
        Doubt(text[match.start : match.end], match.kind, match in unsure, _question(text, match, hidden))
        for match in asked
    ]


def _is_sure(context: Context, match: Match) -> bool:
    start, end, kind = match
    if kind not in _IS_SURE or not _ONLY_A_NUMBER.fullmatch(context.text, start, end):
        return True
    return _IS_SURE[kind](context, start, end)


def _near_misses(context: Context) -> Iterator[Match]:
    for clue, start, end in scan(context.text):
        if clue == "digits":
            addresses = list(ip_addresses.possible_addresses(context, start, end))
            yield from addresses or phone_numbers.possible_phones(context, start, end)


def _overlapping(matches: Sequence[Match], start: int, end: int) -> Sequence[Match]:
    """The matches that overlap a span. `matches` must be in order and apart."""
    first = bisect_left(matches, start + 1, key=lambda match: match.end)
    return matches[first : bisect_left(matches, end, key=lambda match: match.start)]


def _question(text: str, number: Match, hidden: Sequence[Match]) -> Question:
    """A question that shows the number in its context, without the `hidden` matches."""

    def shown(start: int, end: int) -> str:
        pieces = []
        for match in _overlapping(hidden, start, end):
            pieces += [text[start : match.start], f"({match.kind})"]
            start = match.end
        return "".join([*pieces, text[start:end]]).replace("[[", "[ ").replace("]]", " ]")

    before, after = (
        shown(max(number.start - _BEFORE, 0), number.start),
        shown(number.end, number.end + _AFTER),
    )
    excerpt = f"{before}[[{text[number.start : number.end]}]]{after}"
    return Question.about(excerpt, _TEMPLATE, list(_KIND_OF_ANSWER))


def opinions_on(
    doubts: Sequence[Sequence[Doubt]], kinds: Collection[str], model: EndpointStep
) -> list[Opinion]:
    """Ask about each document's doubts. A number stays only if every answer about it lets it."""
    answers = iter(model.choose([doubt.question for own in doubts for doubt in own]))
    opinions: list[Opinion] = []
    for own in doubts:
        personal: dict[str, str] = {}
        outcomes: Counter[str] = Counter()
        for doubt, answer in zip(own, answers, strict=False):
            outcomes[answer.problem or answer.text] += 1
            kind = _KIND_OF_ANSWER.get(answer.text, doubt.kind)
            if kind and (doubt.is_match or kind in kinds):
                personal.setdefault(doubt.written, doubt.kind if doubt.is_match else kind)
        matched = (doubt.written for doubt in own if doubt.is_match)
        impersonal = {written for written in matched if not any(number in written for number in personal)}
        opinions.append(Opinion(personal, impersonal, outcomes))
    return opinions
