"""E-mail addresses, grown outwards from their at sign."""

import re

from .redaction import Match
from .regexes import regex
from .surroundings import ADJOINING, Context, backwards, nearby

MAX_LOCAL = 128

# `\w` leaves out combining marks, which Indic scripts can't do without. U+00AD is any invisible mark.
_MARKS = "\u00ad\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_LETTER = rf"(?:[^\W_{ADJOINING}]|[{_MARKS}])"
_SPELT_DOT = r" ?[\[({](?:dot|DOT|\.)[\])}] ?|%2[Ee]|\\{1,2}\."

# Reversed, as it is read from the at sign leftwards. Of percent escapes, only those of letters and "+.-_".
# Markdown, LaTeX and regular expressions put a backslash before those signs.
_LOCAL = regex(
    rf"(?:[0-9A-Fa-f][89A-Fa-f]%|[BDEbde]2(?:52)?%|[_.+-]\\{{1,2}}(?=\w)|(?![0-9A-Fa-f]{{2}}%|[nrt]\\|[ce]300u\\)(?:{_LETTER}|[_+-])"
    rf"|(?:\.\.?|['’])(?={_LETTER}|[_-])| ?[\])}}](?:tod|TOD)[\[({{] ?)++"
    rf"|[{ADJOINING}]{{1,16}}|\"[\w .]{{1,64}}\""
)
_LABEL = rf"{_LETTER}(?:{_LETTER}|\\?[_-]){{0,62}}+"
_UNSPACED_TLD = (
    "中国|中國|公司|网络|網絡|香港|台湾|台灣|广告|在线|网址|我爱你|测试|みんな|コム|テスト|한국|테스트|ไทย"
)
_DOMAIN = regex(
    rf"(?:{_LABEL}(?:\.|{_SPELT_DOT})){{1,8}}(?:xn--[a-z\d-]{{2,59}}|(?:(?!\d){_LETTER}){{2,63}})"
    rf"|[\w{ADJOINING}-]{{1,16}}[.。](?:{_UNSPACED_TLD}|(?:com|net|org|co)(?:\.[a-z]{{2}})?\b|(?:cn|jp|kr|tw|th)\b)"
)
_COMMON = "com|org|net|edu|gov|info|biz|uk|de|fr|es|it|nl|ru|cn|jp|au|ca|in|io|br|ch|eu|co"
_COMMON_END = regex(rf"(?:\.|%2E)(?:{_COMMON})$", re.IGNORECASE)
# The next sentence or cell, with no space before it: jo@example.com.Call us, jo@example.comPhone
_RUN_ON = regex(
    rf"\.(?:{_COMMON})(?=\.(?!(?i:{_COMMON})\b)[A-Z][a-z]+$)"
    r"|\.[a-z]{2,3}(?=[A-Z][a-z]+$)"
    r"|\.(?:com|org)(?=www\.|https?$|[^\x00-\x7f]+$)"
    r"|\.(?:com|org|net|edu|gov)(?=(?:[_-][\w-]*)?\.(?:txt|html?|json|csv|xml|pdf|eml)$)"  # a file's name
)
# The first word of a sentence, after a full stop with no space: Recall@10.We, live@Wembley.The
_NEXT_SENTENCE = regex(
    r"(?<!\.[Cc]o)\.(?!(?:Com|Org|Net|Edu|Gov|Info|Biz)$)"
    r"(?:[A-Z][a-z]{2,}|A[mnst]|B[ey]|Do|Go|He|I[fnst]|My|No|O[fhnr]|So|To|U[ps]|We)$"
)
# With the matrix product: h@model.wte.weight.T, y = x@layer.w
_ARRAY_OWNER = regex(r"(?:self|cls|np|jnp|numpy|torch|tf)\.|\w\.\w{3,}$")
_POPULAR_ENDING = regex(
    "mil|int|aero|coop|museum|name|pro|mobi|travel|asia|cat|app|dev|xyz|online|site|tech|email|club|shop|store"
    "|cloud|design|studio|agency|digital|media|network|solutions|live|life|world|space|systems|local|example"
)
_ARRAY_PART = regex(r"weights?|bias|grad|kernel|values|matrix|real|imag|shape|mT|mH")
_GOES_ON_AS_CODE = regex(r"[(\[_]|\.[TH]\b|\.\w+\(|@\w")
_EXPRESSION_BEFORE = regex(rf"[\w.]*\(*(?: [+*@] | [-+*]?= |\(\w| {backwards('return')})")
_FILE_TYPE = regex(
    "png|jpe?g|gif|svg|webp|avif|ico|bmp|tiff?|heic|psd|pdf|mp|mov|webm|wav|m?js|[jt]sx|ts|s?css|json|xml"
    "|html?|php|txt|csv|ya?ml|toml|zip|t?gz|tar|jar|exe|dll|woff|ttf|service|socket|timer|target",
    re.IGNORECASE,
)
_CUTOFF = regex(r"(?:\d|[125]0|k)\.(?!com$|cn$|org$|net$)[a-z]+$")  # of a metric: pass@1.it
_VERSION_OR_SCALE = regex(r"v?\d+\.(?:\d+\b|x\b)|\d(?:\.\d+)?x[.-](?!com\b)")
# ssh -p 22 root@host.example.com, postgres://app:secret@db.example.com
_LOGIN = regex(
    rf" (?:(?:\S++ )?\w- )*+{backwards('ssh sftp')}"
    rf"|:[\w.%-]++//:|//:(?!{backwards('mailto http https')})"
)
_BACKSLASHES = regex(r"\\+\Z")  # Perl's jo\@example.com
_EMAIL_NEARBY = nearby("e_mail* mail mailto contact write correo courriel почта 邮箱 郵箱 メール", 24)

_SIGIL = regex(r"\$(?![\w$])")
_FORMAT = regex(r"(?:\)\w+\()?%")
_STRING_PREFIX = regex("[bfru]{1,2}'", re.IGNORECASE)
_NUMERIC_ESCAPE = regex(r"(?<!\\)\\(?:x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|[0-7]{1,3})")


def email_at(context: Context, sign_start: int, sign_end: int) -> Match | None:
    text = context.text
    sign = text[sign_start]
    space_before, space_after = text[sign_start - 1 : sign_start] == " ", text[sign_end : sign_end + 1] == " "
    if sign == "@" and (escape := _BACKSLASHES.search(text, max(sign_start - 2, 0), sign_start)):
        sign_start = escape.start()
    sign_start -= space_before
    sign_end += space_after
    found = _DOMAIN.match(text, sign_end)
    if not found:
        return None
    local = _LOCAL.match(text[max(sign_start - MAX_LOCAL, 0) : sign_start][::-1])
    name = local[0][::-1].lstrip("-+\u00ad") if local else ""
    if "'" in name:
        name = _inside_quotes(text, name, sign_start, found.end())
    if not name.strip("_\u00ad"):
        return None
    start = sign_start - len(name)
    domain = _without_run_on(found[0])
    if sentence := _NEXT_SENTENCE.search(domain):
        if "." in domain[: sentence.start()]:
            domain = domain[: sentence.start()]
        elif "." not in name and not _EMAIL_NEARBY.match(context.behind(start)):
            return None
    end = sign_end + len(domain)
    if _CUTOFF.match(domain):
        return None
    if not _COMMON_END.search(domain) and (
        _is_file_or_version(domain) or _is_code(context, start, end, domain)
    ):
        return None
    if sign not in "[({" and (space_before or space_after):
        # "jo.doe @ example.com" is an address; "follow us @ example.com" and "by @example.com" are not.
        looks_personal = name[0].isalpha() and not name.isalpha()
        if not space_after or name.lower() in ("us", "me") or not _COMMON_END.search(domain):
            return None
        if not (looks_personal or _EMAIL_NEARBY.match(context.behind(start))):
            return None
    is_git_remote = name == "git" and text[end : end + 1] in (":", "/")
    if is_git_remote or _LOGIN.match(context.behind(start)) or _is_variable(context, start, end, name):
        return None
    return Match(start - bool(start and _NUMERIC_ESCAPE.match(text, start - 1)), end, "email")


def _inside_quotes(text: str, name: str, name_end: int, end: int) -> str:
    """A name less what comes before a string's opening quote: b'jo is jo, but o'brien is whole."""
    is_closed = text.startswith("'", end) and not text.endswith("'", 0, name_end - len(name))
    if name[:2].lower() in ("o'", "d'"):
        return name
    return name.partition("'")[2] if is_closed or _STRING_PREFIX.match(name) else name


def _is_variable(context: Context, start: int, end: int, name: str) -> bool:
    """Whether a program fills the name in: $user@, %s@ or %(user)s@."""
    behind = context.behind(start)
    if _SIGIL.match(behind):
        return name.isidentifier() and not context.text.startswith("$", end)  # or else it is TeX
    return name in ("s", "d") and bool(_FORMAT.match(behind))


def _without_run_on(domain: str) -> str:
    run_on = _RUN_ON.search(domain)
    return domain[: run_on.end()] if run_on else domain


def _is_file_or_version(domain: str) -> bool:
    """Whether a domain is the end of a file's name, a version or a count: logo@2x.png, top@5.then."""
    host, _, ending = domain.rpartition(".")
    is_number = host.isdigit() and len(ending) > 2
    return bool(is_number or _FILE_TYPE.fullmatch(ending) or _VERSION_OR_SCALE.match(domain))


def _is_code(context: Context, start: int, end: int, domain: str) -> bool:
    """Whether an at sign before a rare ending is the matrix product."""
    ending = domain.rpartition(".")[2]
    if _ARRAY_OWNER.match(domain) or _ARRAY_PART.fullmatch(ending):
        return True
    if _POPULAR_ENDING.fullmatch(ending):
        return context.text[end : end + 1] in ("(", "[")
    in_expression = _EXPRESSION_BEFORE.match(context.behind(start))
    goes_on = _GOES_ON_AS_CODE.match(context.text, end)
    if len(ending) == 2:  # likely a country's
        name = context.text[start : end - len(domain) - 1]
        return bool(goes_on and in_expression) or (len(name) == 1 and bool(goes_on or in_expression))
    return bool(goes_on or (in_expression and not _EMAIL_NEARBY.match(context.behind(start))))
