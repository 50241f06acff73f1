"""Addresses that are nobody's own: examples in documentation and tests, mailing lists and the like."""

import re
from bisect import bisect_right
from itertools import accumulate

from ..text.analysis import Kind, Structure
from .redaction import Match
from .regexes import regex
from .surroundings import REACH

# RFC 2606
_RESERVED_DOMAIN = regex(r".*[@.](?:example\.(?:com|net|org)|example|test|invalid|localhost)$", re.IGNORECASE)
# RFC 5737 and RFC 3849, the public resolvers, and the usual stand-in
_EXAMPLE_IP = regex(
    r"192\.0\.2\.|198\.51\.100\.|203\.0\.113\.|2001:0?db8:"
    r"|(?:1\.1\.1\.1|8\.8\.8\.8|8\.8\.4\.4|9\.9\.9\.9|1\.2\.3\.4)$",
    re.IGNORECASE,
)
_SHARED_MAILBOX = regex(
    r".+-(?:announce|bugs?|dev|devel|discuss|list|sig|users)@.*\.org$|.*@(?:lists\.|googlegroups\.com$)"
    r"|(?:no-?reply|postmaster|git|info|support|security)@",
    re.IGNORECASE,
)
_MADE_UP_NAME = regex(
    r"(?:foo|bar|baz|spam|abc|xyz|xx+|test|user|nobody|someone|you|your[._-]?(?:name|email))\d*@",
    re.IGNORECASE,
)
_MESSAGE_ID = regex(r"[\d.]{20,}@|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}@", re.IGNORECASE)
# A made-up address at one of these may well be someone's.
_MAIL_PROVIDER = regex(
    r".*@(?:gmail|googlemail|hotmail|outlook|live|yahoo|icloud|proton|protonmail|gmx|yandex|qq|163)\.",
    re.IGNORECASE,
)

# These four read the line before an address.
_CREDIT = regex(
    r"(?i:author|maintain|contrib|copyright|contact|owner|credit|thanks|\(c\)|©)|\b[Bb]y:? (?:[A-Z]|[<(]?$)"
)
_MAY_BE_CREDIT = regex(r"(?i:e-?mail)|[A-Z]\w+,? [<(]$|(?:^|\s)(?:#|//|/?\*|--|;|%)")
_FOR_EXAMPLE = regex(r"\b(?:e\.?g\.|for example)", re.IGNORECASE)
_NAME_IN_COMMENT = regex(r"\s*(?:#|//|/?\*|--|;|%)\W*(?:[A-Z][\w.'-]* [^<(]{0,60})?[<(]?$")

_FENCES = ("```", "~~~", "$$", "\\[")

_START_OF_TESTS = regex(
    r"^[ \t]*(?:import (?:unittest|pytest)\b|(?:async )?def test_|@Test\b|func Test|#\[test\]"
    r"|\[(?:Fact|Test)\]|TEST(?:_F)?\(|(?:describe|it)[( ]['\"]|(?:public )?function test)",
    re.MULTILINE,
)


def without_examples_in_fences(text: str, matches: list[Match]) -> list[Match]:
    """The matches, less the addresses in Markdown's code blocks that are nobody's own."""
    examples = {match for match in matches if _is_example(text[match.start : match.end], match.kind)}
    if not examples or not any(mark[0] in text and mark in text for mark in _FENCES):
        return matches
    kinds = Structure.of(text)
    ends = list(accumulate(map(len, text.splitlines(keepends=True))))
    return [
        match
        for match in matches
        if match not in examples or kinds[bisect_right(ends, match.start)] < Kind.FENCED
    ]


def _is_example(address: str, kind: str) -> bool:
    if kind == "email":
        return _is_made_up(address) or bool(_SHARED_MAILBOX.match(address))
    return kind == "ip" and bool(_EXAMPLE_IP.match(address))


def without_impersonal_emails(code: str, matches: list[Match]) -> list[Match]:
    """The matches, less shared mailboxes, and examples and test data that credit nobody."""
    if all(match.kind != "email" for match in matches):
        return matches
    tests = _START_OF_TESTS.search(code)  # a file's header comes before that, and may name its authors
    tests_start = tests.start() if tests else len(code)
    return [
        match
        for match in matches
        if match.kind != "email" or _is_personal(code, match, in_tests=match.start > tests_start)
    ]


def _is_personal(code: str, match: Match, in_tests: bool) -> bool:
    address = code[match.start : match.end]
    line = code[max(match.start - 2 * REACH, 0) : match.start].rpartition("\n")[2]
    if _SHARED_MAILBOX.match(address) or _MESSAGE_ID.match(address):
        return False
    if _CREDIT.search(line):
        return True
    if _is_made_up(address):
        return not in_tests and bool(_MAY_BE_CREDIT.search(line)) and not _FOR_EXAMPLE.search(line)
    return not in_tests or bool(_NAME_IN_COMMENT.match(line) or _MAIL_PROVIDER.match(address))


def _is_made_up(address: str) -> bool:
    return bool(_RESERVED_DOMAIN.match(address) or _MADE_UP_NAME.match(address))
