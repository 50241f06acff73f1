"""Phone numbers. The less a number's form says, the more the words around it must."""

from collections.abc import Iterator

from . import phone_forms as forms
from . import phone_words as words
from .redaction import Match
from .regexes import regex
from .surroundings import REACH, Context

MIN_DIGITS, MAX_DIGITS = 7, 15
_SHORTEST_DISTINCTIVE = 11  # characters

_GROUP = regex(r"\d+")
_OPENING = regex(r"(?:\(?\+ ?\(?|\(|%2[Bb])$")
_BREAK = regex(r"[ /()]|[.-] ")
_UNBROKEN = regex(r"[\d.-]*\d")
# Two groups are mostly a range or a decimal, unless they have a local number's lengths or a trunk prefix.
_PLAUSIBLE = regex(
    r"\d{9,13}|[2-9]\d\d[ -]\d{4}|0\d{1,4}[ /-]\d{4,8}|\d{2,4}([ -])\d{2,4}(?:\1\d{2,4}){1,3}"
    r"|\d{2,4}\.\d{3}\.\d{4}|0\d(?:\.\d\d){4}"
)
_TRUNK_PREFIX = regex(r"0\d")
_OPERAND = regex(r"[\d)\]]")
_FUNCTION_CALL = regex(r"\(\w")
_KEY = regex(r"""["']? ?(?::["']|=)""")
_IN_DOTTED_NAME = regex(r"\.[a-z]+\.[a-z](?!\w)")
_WORD = regex(r"-?[a-z]{4}")
# A slash parts two numbers, and a capitalised word is the next cell of a page that lost its spaces.
_NEXT_ITEM = regex(r"/\d|[A-Z][a-z]{2}|[A-Z]{3}|E-|[A-Z][^\x00-\x7f]")


def phones(context: Context, start: int, end: int) -> Iterator[Match]:
    """The phone numbers in a run of digit groups."""
    text = context.text
    while end - start >= MIN_DIGITS and (group := _GROUP.search(text, start, end)):
        start = group.start()
        if opening := _OPENING.search(text, max(start - 4, context.last_phone_end, 0), start):
            start = opening.start()
        if text[start] == "(" and ")" not in text[start : start + 9]:  # a bracket around it, not in it
            start += 1
        stop = _phone_end(context, start, end)
        if not stop:
            if end - group.end() < _SHORTEST_DISTINCTIVE:
                return
            # Further into the run, as after a postcode, no label can be meant for it.
            distinctive = forms.DISTINCTIVE.finditer(text, group.end(), end)
            found = next((found for found in distinctive if _is_unremarkable(context, *found.span())), None)
            if not found:
                return
            start, stop = found.span()
        extension = forms.EXTENSION.match(text, stop)
        context.last_phone_end = extension.end() if extension else stop
        yield Match(start, context.last_phone_end, "phone")
        start = context.last_phone_end


def is_surely_phone(context: Context, start: int, end: int) -> bool:
    """Whether a match is beyond doubt: by a label, a bracketed area code, or groups and a nearby word."""
    if (
        context.text[start] == "("
        or _is_labelled(context, start, end)
        or words.LABEL_AFTER.match(context.text, end)
    ):
        return True
    return not context.text[start:end].isdigit() and bool(words.NEARBY.match(context.behind(start)))


def possible_phones(context: Context, start: int, end: int) -> Iterator[Match]:
    """A run of digit groups, if a label is all that it lacks to be a phone number."""
    if not _PLAUSIBLE.fullmatch(context.text, start, end):
        return
    written = context.text[start:end]
    if forms.DATE.match(written) or forms.ISO_DATE.search(written) or forms.QUANTITY.fullmatch(written):
        return
    digits = "".join(_GROUP.findall(written))
    has_length = forms.is_whole(digits) or (written != digits and len(digits) >= MIN_DIGITS)
    if has_length and _is_unremarkable(context, start, end):
        yield Match(start, end, "phone")


def _phone_end(context: Context, start: int, limit: int) -> int | None:
    text = context.text
    if forms.DATE.match(text, start):
        return None
    found = forms.DISTINCTIVE.match(text, start, limit) if limit - start >= _SHORTEST_DISTINCTIVE else None
    if found and (_is_unremarkable(context, *found.span()) or _is_labelled(context, *found.span())):
        return found.end()
    if text[start] == "%":  # a plus sign in a URL
        endings = _endings(context, start + 3, limit)
        fits = forms.has_international_length if words.LABEL.match(context.behind(start)) else forms.is_in_use
        return next((end for end, digits in endings if fits(digits)), None)
    endings = _endings(context, start, limit)
    if not endings:
        return None
    if (
        text[start] in "(+0"
        and forms.INTERNATIONAL_PREFIX.match(text, start)
        and (end := _international_end(context, start, endings))
    ):
        return end
    end, digits = _likeliest(text, endings, limit) if len(endings) > 1 else endings[0]
    return end if _is_national(context, start, end, digits) else None


def _endings(context: Context, start: int, limit: int) -> list[tuple[int, str]]:
    """Each place where a number from `start` could end, with its digits, the longest first."""
    if plain := _UNBROKEN.fullmatch(context.text, start, limit):  # the usual case, with one ending
        digits = plain[0].replace("-", "").replace(".", "")
        if MIN_DIGITS <= len(digits) <= MAX_DIGITS:
            return [] if _runs_on(context, limit) else [(limit, digits)]
    endings, digits = [], ""
    for group in _GROUP.finditer(context.text, start, limit):
        digits += group[0]
        end = group.end()
        if len(digits) > MAX_DIGITS + 2 * digits.startswith("00"):
            break
        if (
            len(digits) >= MIN_DIGITS
            and (end == limit or _BREAK.match(context.text, end))
            and not _runs_on(context, end)
        ):
            endings.append((end, digits))
    return endings[::-1]


def _international_end(context: Context, start: int, endings: list[tuple[int, str]]) -> int | None:
    behind = context.behind(start)
    if _OPERAND.match(behind) and start != context.last_phone_end:
        return None
    numbers = [(end, digits.removeprefix("00")) for end, digits in endings]
    numbers = [number for number in numbers if forms.has_international_length(number[1])]
    if not numbers:
        return None
    end, digits = numbers[0]
    if len(numbers) > 1:
        end, digits = next((number for number in numbers if forms.is_in_use(number[1])), numbers[0])
    written = context.text[start:end]
    bare = written.lstrip("+ ")
    if context.is_amount(start, end) or forms.QUANTITY.fullmatch(bare):
        return None
    if "+" not in written:  # zeros also pad ids
        doubtful = bare.isdigit() or not (_is_unremarkable(context, start, end) and forms.is_in_use(digits))
    else:  # "x + 4412345678" and "+12345678" are more often arithmetic
        doubtful = bare.isdigit() and (" " in written or len(bare) < 10 or context.is_joined_before(start))
    return None if doubtful and not words.NEARBY.match(behind) else end


def _likeliest(text: str, endings: list[tuple[int, str]], limit: int) -> tuple[int, str]:
    """The likeliest ending: the run's own, unless it is two numbers, or one and the 24 of "24 hours"."""
    longest, all_digits = endings[0]
    for end, digits in endings[1:]:
        too_long = longest < limit or len(all_digits) > 12
        stands_apart = text[end - 7 : end].isdigit() or text[end:longest].lstrip()[0] in "/(-"
        if forms.WHOLE.fullmatch(digits) and ((too_long and len(digits) <= 11) or stands_apart):
            return end, digits
    most_digits = 14 if all_digits.startswith("0") else 13
    return endings[0] if longest == limit and len(all_digits) <= most_digits else endings[-1]


def _is_national(context: Context, start: int, end: int, digits: str) -> bool:
    text, written = context.text, context.text[start:end]
    is_whole = forms.is_whole(digits)
    if forms.QUANTITY.fullmatch(written) and not (is_whole and _TRUNK_PREFIX.match(written)):
        is_headed = forms.THOUSANDS.fullmatch(written) and words.HEADING.match(context.behind(start))
        return bool(is_headed) and not context.is_amount(start, end)
    if _is_labelled(context, start, end):
        return True
    in_list = start - context.last_phone_end < 16 and words.LIST_SEPARATOR.fullmatch(
        text, context.last_phone_end, start
    )
    if not (in_list or ((is_whole or written != digits) and _is_suggested(context, start, end, digits))):
        return False
    if forms.ISO_DATE.search(written) or written.count("(") != written.count(")"):
        return False
    return _is_unremarkable(context, start, end)


def _is_suggested(context: Context, start: int, end: int, digits: str) -> bool:
    """Whether a number with no plain label is a phone's, by the words around it or by its grouping."""
    text, written, behind = context.text, context.text[start:end], context.behind(start)
    if words.LOOSE_LABEL.match(behind) or words.LABEL_AFTER.match(text, end):
        return True
    if not forms.is_whole(digits):
        return bool(words.AT.match(behind) and words.NEARBY.match(behind)) and "/" not in written
    if words.NEARBY.match(behind) and not _KEY.match(behind):
        return True
    if forms.CHINESE_MOBILE.fullmatch(digits):
        return bool(words.CONTACT_BEFORE.match(behind) or words.CONTACT_AFTER.match(text, end))
    if forms.PAIRS.fullmatch(written) and not _is_in_french(context, start, end):
        return False
    return written != digits and forms.is_grouped_as_somewhere(written)


def _is_in_french(context: Context, start: int, end: int) -> bool:
    around = context.text[max(start - REACH, 0) : end + REACH]
    is_french = len(words.FRENCH.findall(around)) > len(words.ENGLISH.findall(around))
    return is_french and not words.LOTTERY.match(context.behind(start))


def _is_labelled(context: Context, start: int, end: int) -> bool:
    behind = context.behind(start)
    if not (words.LABEL.match(behind) or words.HEADING.match(behind)) or context.is_amount(start, end):
        return False
    if behind[0] in "./" and end - start < 12 and _is_in_path(context, start):
        return context.text[start:end].isdigit() and end - start >= 10
    return not (_FUNCTION_CALL.match(behind) and context.text[start:end].isdigit())


def _is_in_path(context: Context, start: int) -> bool:
    """Whether a number is part of a URL, or of a dotted name such as j.cell.2013.05.039."""
    return context.is_in_url(start) or bool(_IN_DOTTED_NAME.match(context.behind(start)))


def _runs_on(context: Context, end: int) -> bool:
    return context.is_joined_after(end) and not (
        forms.EXTENSION.match(context.text, end) or _NEXT_ITEM.match(context.text, end)
    )


def _is_unremarkable(context: Context, start: int, end: int) -> bool:
    """Whether nothing marks a number as an amount, a part number or the like."""
    if _runs_on(context, end) or context.is_amount(start, end):
        return False
    if context.text[start] == "(" or start == context.last_phone_end + 1:
        return True
    # "Ask our experts212-555-0142" lost a line break; "FD212-555-0142" is a part.
    follows_word = _WORD.match(context.behind(start)) and not context.text[start:end].isdigit()
    if context.is_joined_before(start) and not follows_word:
        return False
    return not (context.is_other_number(start) or _is_in_path(context, start))
