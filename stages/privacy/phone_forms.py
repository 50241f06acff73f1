"""How phone numbers are written, and the dates and quantities that look like them."""

import functools
import re
from typing import Any

from .regexes import regex

_NORTH_AMERICAN = (
    r"(?:(?:00)?1[ .-]{0,3})?(?:\(\d{3}\)[ -]{0,2}\d{3}[ .-]{0,3}"
    r"|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.|[ /]\d{3}-|- \d{3}-| - \d{3} - ))\d{4}"
    r"|1[ -]8(?:00|33|44|55|66|77|88)[ -]?\d{3}[ -]?\d{4}"
)
_CHINESE = r"(?:86[ -])?1[3-9]\d(?:-\d{4}-| \d{4} )\d{4}(?! \d{4}\b(?![ -]\d))|400-\d{4}-?\d{3}"
_RUSSIAN = r"(?:[78][ -]?)?\(\d{3,5}\) ?\d{1,3}[ -]\d\d[ -]\d\d|8[ -][3489]\d\d[ -]\d{3}-\d\d-\d\d"
_BRACKETED_AREA = r"\(0[1-9]\d{0,3}\) ?\d{3,4}[ -]?\d{4}|\([1-9]\d\) ?9\d{4}-\d{4}"

DISTINCTIVE = regex(rf"(?<!\d)(?:{_NORTH_AMERICAN}|{_CHINESE}|{_RUSSIAN}|{_BRACKETED_AREA})(?!\d)")
"""Forms that need no word beside them."""

CHINESE_MOBILE = regex(r"(?:86)?1[3-9]\d{9}")
WHOLE = regex(
    rf"1?[2-9]\d{{9}}|0[1-9]\d{{7,10}}|00[1-9]\d{{8,12}}|{CHINESE_MOBILE.pattern}|[78][3489]\d{{9}}"
)
INTERNATIONAL_PREFIX = regex(r"\(?(?:\+|00[1-9])")
EXTENSION = regex(
    r",? ?(?:x|ext\.?:?|extn\.?|extension|poste|доб\.?|转|轉|分机|内線) ?\d{1,6}(?![\dA-Za-z])", re.IGNORECASE
)

_YEAR, _MONTH, _DAY = r"(?:1[5-9]|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
DATE = regex(
    rf"(?:{_YEAR}([./-]){_MONTH}\1{_DAY}|{_DAY}([./-]){_DAY}\2(?:{_YEAR}|\d\d))(?!\d|[./]\d|-\d\d?(?![\d./]))"
)
ISO_DATE = regex(rf"\b{_YEAR}-[01]\d-[0-3]\d\b")
PAIRS = regex(r"\d\d(?: \d\d){4}")
THOUSANDS = regex(r"[1-9]\d?(?:[ .]\d{3}){2}(?<!000)")
QUANTITY = regex(
    "|".join(
        (
            r"(?:\d+[ -]+)*\d+\.\d\d?(?:[ (-]+\d+(?:\.\d+)?)*",  # prices, and rows or ranges of them
            r"\d\d?\.\d+(?:[ -]+\d+\.\d+)*",
            r"[1-9]\d?(?:[ .]\d{3}){2}|[1-9](?:[ .]\d{3}){3}",
            r"[1-9]\d{0,2}(?:[ .]?\d{3})?(?:[ .]?000){2,}|[1-9]\d{1,2}0{5,}",
            r"[1-9]\d*0 ?- ?\d+00(?<!\d{3}-\d{4})|[1-9]00-[1-9]000|[1-9]\d{3,}0 ?- ?\d+0",  # round ranges
            rf"{_YEAR}(?:\W+{_YEAR})+",
            r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d",
            r"\d(?: \d\d?)*(?<= \d)|\d \d \d(?: \d+)+",  # page links
            r"\d{1,3}(?:\.\d{1,3}){2}\.\d|\d\.\d\d?(?:\.\d+)+",  # versions
        )
    )
)

_LIMITS_OF_INTEGERS = frozenset(str(2**bits - less) for bits in range(31, 37) for less in (0, 1))
# Countries whose numbers open with a trunk 0 and are grouped in a way of their own.
_TRUNK_REGIONS = ("GB", "FR", "CN", "JP", "AU", "KR", "IN", "CH", "BE", "NL", "ZA", "NZ", "TW")


def is_whole(digits: str) -> bool:
    """Whether the digits could be a phone number with its area code."""
    return bool(WHOLE.fullmatch(digits)) and digits not in _LIMITS_OF_INTEGERS


@functools.lru_cache(1024)
def _international(digits: str) -> Any:
    """The parsed number, if its length is right for the country whose code leads the digits; or None."""
    import phonenumbers

    try:
        number = phonenumbers.parse("+" + digits)
    except phonenumbers.NumberParseException:
        return None
    reason = phonenumbers.is_possible_number_with_reason(number)
    return number if reason == phonenumbers.ValidationResult.IS_POSSIBLE else None


def has_international_length(digits: str) -> bool:
    return _international(digits) is not None


@functools.lru_cache(1024)
def is_in_use(digits: str) -> bool:
    """Whether an international number fits its country's plan. A plan is slow to load, so ask this last."""
    import phonenumbers

    return (number := _international(digits)) is not None and phonenumbers.is_valid_number(number)


@functools.lru_cache(1024)
def is_grouped_as_somewhere(written: str) -> bool:
    """Whether a number opens with a trunk 0, is valid in some country, and is grouped as is usual there."""
    groups = re.findall(r"\d+", written)
    if not groups[0].startswith("0") or len(groups[0]) < 2:
        return False

    import phonenumbers

    for region in _TRUNK_REGIONS:
        number = phonenumbers.PhoneNumber(phonenumbers.country_code_for_region(region), int("".join(groups)))
        national = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL)
        area, *rest = re.findall(r"\d+", national)
        is_usual = groups == [area, *rest] or (region in ("CN", "GB") and groups == [area, "".join(rest)])
        if is_usual and phonenumbers.is_valid_number(number):
            return True
    return False
