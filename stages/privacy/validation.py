"""Checks the candidates that the scan found, and yields those that are personal data."""

from collections.abc import Iterable, Iterator

from .account_numbers import cards, iban_at, national_ids
from .credentials import password_at, secrets
from .email_addresses import email_at
from .ip_addresses import ipv4_addresses, ipv6_at
from .phone_forms import DATE
from .phone_numbers import phones
from .redaction import Match, merged
from .regexes import regex
from .surroundings import Context

_AT_ONE_PLACE = {"at": email_at, "login": password_at, "ipv6": ipv6_at, "iban": iban_at}
# The commonest runs of digits are passed over at once: a date and its hour, two years, a year and a count
# in brackets, a decimal, a huge number.
_PLAINLY_IMPERSONAL = regex(
    rf"(?:{DATE.pattern})(?:[ -]+\d\d?)?|(?:19|20)\d\d(?: ?- ?(?:19|20)\d\d| \(\d+(?![\d)]))"
    r"|(?<!\+)[1-9]?\d\.\d+|\d{20,}"
)


def validated(
    context: Context, clues: Iterable[tuple[str, int, int]], marked: list[tuple[str, int]]
) -> Iterator[Match]:
    if marked:
        yield from secrets(context, marked)
    iban_end = 0
    password = range(0)
    for clue, start, end in clues:
        if clue == "digits":
            # The scan reports an IBAN before its digits.
            if end > iban_end and not _PLAINLY_IMPERSONAL.fullmatch(context.text, start, end):
                yield from _in_digits(context, max(start, iban_end), end)
        elif start not in password and (match := _AT_ONE_PLACE[clue](context, start, end)):
            if clue == "iban":
                iban_end = match.end
            elif clue == "login":  # the at sign after a password is no address's
                password = range(match.start, match.end + 1)
            yield match


def _in_digits(context: Context, start: int, end: int) -> list[Match]:
    """The matches in a run of digit groups. Phone numbers are sought in what stricter kinds leave."""
    strict: list[Match] = []
    if context.text.count(".", start, end) >= 3:
        strict += ipv4_addresses(context, start, end)
    if end - start >= 9:
        strict += national_ids(context, start, end)
    if end - start >= 12:
        strict += cards(context, start, end)
    matches: list[Match] = []
    for match in merged(strict) if strict else ():
        matches += *phones(context, start, match.start), match
        start = match.end
    matches += phones(context, start, end)
    return [] if matches and context.is_in_doi(matches[0].start) else matches
