"""Personal data in URLs and ids, where most numbers are harmless and an address may be percent-encoded."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator

from .redaction import Match
from .regexes import regex

Clue = tuple[str, int, int]

# A number counts as a parameter's value, after a scheme such as tel:, or in a link that opens a chat.
_BEFORE_NUMBER = regex(r"(?:=|\b(?:tel|sms|fax|callto):|\bwa\.me/|\bt\.me/|^)[+(]{0,2}$", re.IGNORECASE)
PLAIN = regex(r"(?:https?://)?(?!(?:www\.)?(?:wa|t)\.me/)[a-z][a-z0-9_./-]*+")
"""Most URLs and ids: with no sign for an address or a parameter, they can hold only a secret."""
_ESCAPE = regex("%(?:25)*([2-7][0-9A-Fa-f])")
_STAND_IN = regex("id-[0-9a-f]{32}")


def without_plain_numbers(link: str, clues: Iterable[Clue]) -> Iterator[Clue]:
    """The scan's clues, less the numbers that don't stand where a link would carry a personal one."""
    for clue, start, end in clues:
        if clue not in ("digits", "ipv6") or _may_be_personal(link, start, end):
            yield clue, start, end


def _may_be_personal(link: str, start: int, end: int) -> bool:
    if start == 0:
        return not link.isdigit() and (end == len(link) or link[end] == ":")
    return bool(_BEFORE_NUMBER.search(link, max(start - 9, 0), start))


def in_escapes(link: str, find: Callable[[str], list[Match]]) -> Iterator[Match]:
    """What `find` sees once the escapes of ASCII characters are decoded, at its place in `link`."""
    decoded = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), link)
    if decoded != link and (matches := find(decoded)):
        places: list[int] = []
        position = 0
        for escape in _ESCAPE.finditer(link):
            places += range(position, escape.start() + 1)
            position = escape.end()
        places += range(position, len(link) + 1)
        yield from (Match(places[start], places[end], kind) for start, end, kind in matches)


def stand_in(doc_id: str) -> str:
    """An id in place of one that holds personal data: the same in every job, and as unique."""
    return "id-" + hashlib.blake2b(doc_id.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def is_stand_in(doc_id: str) -> bool:
    return bool(_STAND_IN.fullmatch(doc_id))
