"""Secrets: keys and tokens of a known format, private keys, passwords in URLs, and values named as secret."""

import re
from collections.abc import Callable, Iterator

from ._scan import Markers
from .redaction import Match
from .regexes import regex
from .surroundings import Context, backwards

MAX_SECRET = 16_384  # characters; an RSA key of 16,384 bits takes 12,700

_ALNUM, _BASE64URL, _HEX = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[0-9a-f]"

# Each issuer's prefixes, and what follows them.
_FORMATS = {
    "AKIA": "[A-Z0-9]{16}",  # AWS
    "ASIA ABIA": r"(?=[A-Z]{0,15}\d)[A-Z0-9]{16}",  # AWS, temporary
    "AIza": f"{_BASE64URL}{{35}}",  # Google
    "GOCSPX-": f"{_BASE64URL}{{28}}",
    "ya29.": rf"(?:[a-z]\.)?{_BASE64URL}{{30,}}+",
    "LTAI": rf"(?=[A-Za-z]{{0,19}}\d){_ALNUM}{{12,20}}",  # Alibaba Cloud
    "AKID": f"{_ALNUM}{{32}}",  # Tencent Cloud
    "dop_v1_ doo_v1_ dor_v1_": f"{_HEX}{{64}}",  # DigitalOcean
    "dapi": f"{_HEX}{{32}}",  # Databricks
    "ghp_ gho_ ghu_ ghs_ ghr_ npm_": f"{_ALNUM}{{36,}}+",  # GitHub, npm
    "github_pat_": rf"{_ALNUM}{{22}}\w{{20,}}+",
    "glpat- glptt- glrt- gldt- dckr_pat_": f"{_BASE64URL}{{20,}}+",  # GitLab, Docker Hub
    "pypi-": f"AgE{_BASE64URL}{{50,}}+",
    "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-": r"\d[A-Za-z0-9-]{16,}+",  # Slack
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": f"{_ALNUM}{{20,}}+",  # Stripe
    "sq0atp- sq0csp-": f"{_BASE64URL}{{22,}}+",  # Square
    "shpat_ shpca_ shppa_ shpss_": f"{_HEX}{{32}}",  # Shopify
    "SG.": rf"{_BASE64URL}{{22}}\.{_BASE64URL}{{43}}",  # SendGrid
    "sk-": rf"{_ALNUM}{{32,}}+|(?:proj|svcacct|admin|ant|or-v1)-{_BASE64URL}{{32,}}+",  # OpenAI, Anthropic
    "hf_": f"{_ALNUM}{{34,40}}",  # Hugging Face
    "r8_": f"{_ALNUM}{{37}}",  # Replicate
    "ATATT3": r"[A-Za-z0-9_=-]{100,}+",  # Atlassian
    "gsk_ pplx- xai- lin_api_": f"{_ALNUM}{{40,}}+",  # Groq, Perplexity, xAI, Linear
    "nvapi- hvs. hvb.": f"{_BASE64URL}{{60,}}+",  # NVIDIA, Vault
    "AGE-SECRET-KEY-1": "[A-Z0-9]{58}",
    "eyJ": rf"{_BASE64URL}{{10,4096}}+\.eyJ{_BASE64URL}{{8,}}+\.{_BASE64URL}{{16,}}+",  # JSON Web Token
}
# Secrets told by what comes before them, which stays.
_INTRODUCED = {
    "hooks.slack.com/services/": rf"(T[A-Z0-9]++/B[A-Z0-9]++/{_ALNUM}{{20,}}+)",
    "/api/webhooks/": rf"\d{{17,20}}/({_BASE64URL}{{60,}}+)",  # Discord
    ":AA": rf"(?<=\d{{8}}:AA)({_BASE64URL}{{33}})(?!{_BASE64URL})",  # a Telegram bot
    "AccountKey=": r"([A-Za-z0-9+/]{86}==)",  # Azure
    "Bearer ": r"(?=(?:[A-Za-z._~+/-]{0,30}+\d++){3})([\w.~+/-]{20,}+=*)",
    "Authorization: Basic ": r"(?=[A-Za-z]{0,16}[a-z][A-Z\d])([A-Za-z0-9+/]{12,}+=*)",
}
_WORD_START = r"(?:(?<![A-Za-z0-9_+/-])|(?<=\\[nrt])|(?<=%[23][0-9A-D])|(?<=[/_-])(?<![A-Za-z0-9+/]{24}.))"

_NAME_ENDINGS = (
    *("token", "secret", "password", "_key", "-key", "apikey", "secretkey", "accesskey"),
    *("key=", "passwd=", "pass=", "pwd=", "sig=", "signature=", "auth=", "sessionid=", "sessid="),
)
# These three read `Page.behind`.
_QUERY_NAME = regex(r"([\w.-]{1,40}+)(?:[?&#]|;pma&)")
_NAME = regex(r"[\w.-]+")
_IN_CONNECTION_STRING = regex(
    rf"(drowssap|dwp) ?;[^;\n]*={backwards('server host database source catalog user id username uid')}"
)
PASSWORD_NAME = regex(r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd))$")
KEY_NAME = regex(
    r"(?:(?:api|secret|access|private|auth|subscription)[_-]?key"
    r"|(?:access|auth|api|refresh|session|security|bearer|bot|private)[_-]?token"
    r"|(?:client|api|app|consumer|token)[_-]?secret)$"
)
_NOT_SECRET_NAME = regex(r"(?:page|next|continuation|sync|cursor)[_-]?token$|(?<=.)key$")
_QUERY_VALUE = regex(r"=((?:[\w.~%+/=!*@$-](?<![.!](?!\S)))++)(?![({\[])", re.ASCII)
_ASSIGNED_VALUE = regex(
    r"""\\?["']?[ \t]{0,16}(?::=|=>|[:=])[ \t]{0,16}\\?["']?([\w+/-]{20,}+={0,2})(?![(\[]|\.\w)""", re.ASCII
)
_QUOTED_VALUE = regex(r"""\\?["'] ?: ?\\?(["'])((?:(?!\\?\1).){1,200}+)\\?\1""")
_IN_IDENTIFIER = regex("Key|Token|Secret|(?i:_key|_token|_secret)")  # private_key: Ed25519PrivateKey
_CHANGE_OF_CLASS = regex(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z](?![a-z]{2})")
# What templates put where a secret would go, and what this stage leaves there.
TEMPLATE = regex(
    r"\$\{?[a-z_]+\}?|[$#]?[{<\[(].*[}>\])]|%(?:\(\w+\))?[sv]|%\w+%|%(?:7b|3c).*|\|\|\|.*|[x*.…_-]+"
    r"|(?:your|redacted)[a-z_-]*|true|false|none|null|yes|no",
    re.IGNORECASE,
)
_IN_MANUALS = regex(
    r"(?:my|the)?[_-]?(?:pass(?:word|wd)?|pwd?|token)|\w*(?:api|access)_key|guest", re.IGNORECASE
)
_USER_IN_MANUALS = regex(r"|\w*(?:user|name|login|key|key_id)|guest|me", re.IGNORECASE)
_LONGEST_LOGIN = 512
_LOGIN = regex(
    r"""://([^\s/?#:\[\]"'<>\\`]*+):(?!\d++[/?#,;)])([^\s/"'<>\\`]+|[^\s@"'<>\\`:]++)@(?=[\w\[{$%<|])"""
)

_KEY_HEADER = regex(r"-{2,5} ?BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{2,5}")
_KEY_FOOTER = regex(r"-{2,5} ?END [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{2,5}")
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_LINE_BREAK = r"(?:\s|\\{1,2}[rn]){1,32}+"
_KEY_MATERIAL = regex(rf"(?<!\\){_BASE64}{{16}}")
_KEY_LINES = regex(
    rf"(?<!\\){_BASE64}{{40,}}+(?:{_LINE_BREAK}{_BASE64}{{40,}}+)*+(?:{_LINE_BREAK}{_BASE64}++(?<==))?"
    rf"""|(?<=["']){_BASE64}{{4,}}+(?=\\[rn]|(?<==))"""
)
_MOST_BEFORE_KEY, _MOST_BETWEEN_LINES = 300, 100

Finder = Callable[[Context, int, int], list[tuple[int, int]]]


def _whole(prefix: str, rest: str) -> Finder:
    return _group(regex(rf"{_WORD_START}({re.escape(prefix)}(?:{rest}))(?!{_ALNUM})", re.ASCII))


def _group(pattern: re.Pattern[str]) -> Finder:
    def find(context: Context, start: int, _: int) -> list[tuple[int, int]]:
        found = pattern.match(context.text, start, start + MAX_SECRET)
        return [found.span(1)] if found else []

    return find


def _named_value(context: Context, _: int, end: int) -> list[tuple[int, int]]:
    """The value of a URL's parameter such as `token`, or a random one under a name such as `api_key`."""
    text = context.text
    end -= text[end - 1] == "="
    if text[end : end + 1].isalpha():  # "tokens" and "secretary", the usual case
        return []
    if context.field_name and (quoted := _quoted_password(context, end)):
        return [quoted]
    name = None
    if text.startswith("=", end):
        name = _QUERY_NAME.match(context.behind(end)) or _IN_CONNECTION_STRING.match(context.behind(end))
    if name and (value := _QUERY_VALUE.match(text, end)):
        return [value.span(1)] if _is_secret_parameter(context, name[1][::-1], value[1]) else []
    if (value := _ASSIGNED_VALUE.match(text, end)) and (name := _NAME.match(context.behind(end))):
        is_identifier = text[value.start(1) - 1] not in "\"'" and _IN_IDENTIFIER.search(value[1])
        if KEY_NAME.search(name[0][::-1]) and _looks_random(value[1]) and not is_identifier:
            return [value.span(1)]
    return []


def _quoted_password(context: Context, end: int) -> tuple[int, int] | None:
    """The value in `'password': 'hunter2'`. Only for fields: in a text it is mostly an example."""
    value, name = _QUOTED_VALUE.match(context.text, end), _NAME.match(context.behind(end))
    if value and name and PASSWORD_NAME.search(name[0][::-1]) and not TEMPLATE.fullmatch(value[2]):
        return value.span(2)
    return None


def _stands_for_secret(context: Context, value: str) -> bool:
    return bool(TEMPLATE.fullmatch(value) or (not context.is_link and _IN_MANUALS.fullmatch(value)))


def _is_secret_parameter(context: Context, name: str, value: str) -> bool:
    if _stands_for_secret(context, value):
        return False
    if PASSWORD_NAME.search(name):
        return len(value) >= 4
    if name == "key":
        return len(value) >= 20 and _looks_random(value)
    if _NOT_SECRET_NAME.search(name) and not KEY_NAME.search(name):
        return False
    return len(value) >= 6 and (any(map(str.isdigit, value)) or _looks_random(value))


def _looks_random(value: str) -> bool:
    """Whether digits, small letters and capitals alternate more than they do in a variable's name."""
    return len(_CHANGE_OF_CLASS.findall(value[:64])) >= 4


def _private_key(context: Context, start: int, _: int) -> list[tuple[int, int]]:
    """The whole block, or only its lines of base64 if it is cut short or spread over a program's strings."""
    text = context.text
    while start and text[start - 1] == "-" and _KEY_HEADER.match(text, start - 1):
        start -= 1
    if not (header := _KEY_HEADER.match(text, start)):
        return []
    position, limit = header.end(), header.end() + MAX_SECRET
    if (next_header := text.find("BEGIN ", position, limit)) >= 0:
        limit = next_header
    if footer := _KEY_FOOTER.search(text, position, limit):
        limit = footer.start()
        body = text[position:limit]
        if '"' not in body and "'" not in body and _KEY_MATERIAL.search(body, 0, _MOST_BEFORE_KEY):
            return [(start, footer.end())]
    spans: list[tuple[int, int]] = []
    for lines in _KEY_LINES.finditer(text, position, limit):
        if lines.start() - position > (_MOST_BETWEEN_LINES if spans else _MOST_BEFORE_KEY):
            break
        if spans or len(lines[0]) >= 40:
            spans.append(lines.span())
            position = lines.end()
    return spans


_FINDERS: dict[str, Finder] = {
    **{prefix: _whole(prefix, rest) for prefixes, rest in _FORMATS.items() for prefix in prefixes.split()},
    **{lead: _group(regex(f"(?i:{re.escape(lead)}){rest}", re.ASCII)) for lead, rest in _INTRODUCED.items()},
    **dict.fromkeys(_NAME_ENDINGS, _named_value),
    "--BEGIN ": _private_key,
    "-- BEGIN ": _private_key,
}
MARKERS = Markers(_FINDERS)


def secrets(context: Context, places: list[tuple[str, int]]) -> Iterator[Match]:
    """The secrets at the places that `MARKERS` found."""
    last_end = 0
    for marker, start in places:
        if start >= last_end:
            for first, last_end in _FINDERS[marker](context, start, start + len(marker)):
                yield Match(first, last_end, "secret")


def password_at(context: Context, start: int, _: int) -> Match | None:
    """The password in `://user:password@host`."""
    found = _LOGIN.match(context.text, start, start + _LONGEST_LOGIN)
    if not found or TEMPLATE.fullmatch(found[2]):
        return None
    is_example = _USER_IN_MANUALS.fullmatch(found[1]) and _stands_for_secret(context, found[2])
    return None if is_example else Match(*found.span(2), "secret")
