"""Public IP addresses. Those that can't point to a person, such as loopback and private ones, stay."""

import ipaddress
import re
from collections.abc import Iterator

from .redaction import Match
from .regexes import regex
from .surroundings import Context, backwards, label, nearby

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|0?\d?\d)"
_IPV4 = regex(rf"(?<!\d)(?<!\d\.){_OCTET}\.{_OCTET}\.{_OCTET}\.{_OCTET}(?!\.?\d)")
_IPV6 = regex(
    r"(?<![0-9A-Za-z])[0-9A-Fa-f]{4}(?:::?[0-9A-Fa-f]{1,4}){2,8}+(?:::)?(?![0-9A-Za-z]|:[0-9A-Fa-f])"
)
_HEX_GROUP_BEFORE = regex(r"::?[0-9a-f]{1,4}(?!\w)")

_NETWORK_WORDS = """ip ips ipv4 ip_addr* address addresses addr dns server servers nameserver* host hosts ping
    proxy gateway resolver inet ssh traceroute nslookup firewall blocked banned attack* blacklist* whitelist*
    adresse dirección адрес* сервер*
    地址 服务器 アドレス"""
_NUMBERING_WORDS = """version versions v ver vers versión versione versão versie версия версии build release
    revision rev firmware update updated upgrade upgraded patch driver kernel sdk assemblyversion fileversion
    section sections sec subsection chapter clause paragraph para article rule item step figure fig table
    annex appendix ec oid abschnitt kapitel sección chapitre пункт* п раздел*
    版本 版 第 章节 条款 バージョン"""
_LABELLED = label(_NETWORK_WORDS, "is was at of to from 为 是")
_NETWORK_NEARBY = nearby(_NETWORK_WORDS, 40)
_NUMBERED = label(_NUMBERING_WORDS, "number no is was to from of 号 为 是 至 到", most=2)
_NUMBERING_NEARBY = nearby(_NUMBERING_WORDS, 40)
_CONNECTION = regex(rf"//:|@| {backwards('from connect_to connected_to connecting_to')}")
_SERVER_PRODUCT = regex(rf" {backwards('server')} (?!{backwards('dns name the our my your a')})\w")
_PORT_OR_PREFIX = regex(r":\d{2,5}\b|/(?:8|[12]\d|3[0-2])\b")
_PACKAGE_BEFORE = regex(r"[a-z_]|-[a-z]|/[a-z]+(?![\w./])| ?=[=><~]")
_PACKAGE_AFTER = regex(r"[A-Za-z_]|[-+][a-z]|\.(?:[a-z]{1,4})\b|\s?[版节条章]")
# log_93.184.216.34.txt, 93.184.216.34_access.log
_IN_FILE_NAME = regex(r"(?:_\w*+)?(?:\.(?:txt|log|csv|jsonl?|xml|html?|pcap|conf)\b|(?![\w+-]|\.\w))")
_PADDED = regex(r"(?<!\d)0\d")
_PADDED_THROUGHOUT = regex(r"0\d\d(?:\.\d{3}){3}")
_RESOLVERS = frozenset({"8.8.8.8", "8.8.4.4", "9.9.9.9"})


def ipv4_addresses(context: Context, start: int, end: int) -> Iterator[Match]:
    for found in _IPV4.finditer(context.text, start, end):
        first, second, third, fourth = map(int, found.groups())
        if _is_public(first, second) and _reads_as_address(context, found, first, second, third, fourth):
            yield Match(*found.span(), "ip")


def is_surely_address(context: Context, start: int, end: int) -> bool:
    """Whether a match has a label or a port, and so is beyond doubt."""
    return bool(_LABELLED.match(context.behind(start)) or _PORT_OR_PREFIX.match(context.text, end))


def possible_addresses(context: Context, start: int, end: int) -> Iterator[Match]:
    """The numbers with the form of a public address, less those that their context marks as versions."""
    for found in _IPV4.finditer(context.text, start, end):
        behind = context.behind(found.start())
        is_version = _NUMBERED.match(behind) or _PACKAGE_BEFORE.match(behind) or found[0].endswith(".0")
        if _is_public(int(found[1]), int(found[2])) and not is_version:
            yield Match(*found.span(), "ip")


def _is_public(first: int, second: int) -> bool:
    # Not `is_global`: it also rules out the documentation ranges, and differs between Python releases.
    return not (
        first in (0, 10, 127)
        or first >= 224  # multicast and netmasks
        or (first, second) in ((192, 168), (169, 254))
        or (first == 172 and 16 <= second < 32)
        or (first == 100 and 64 <= second < 128)
    )


def _reads_as_address(
    context: Context, found: re.Match[str], first: int, second: int, third: int, fourth: int
) -> bool:
    behind, end = context.behind(found.start()), found.end()
    if second == third == fourth == 0 or _NUMBERED.match(behind) or "§" in behind[:2]:
        return False
    could_be_version = (
        (first < 32 and second <= 20) or second == third == 0 or max(second, third, fourth) < 10
    )
    if _LABELLED.match(behind):
        # "SQL Server 13.0.16.4" is not "DNS server 1.1.1.1".
        return not (could_be_version and _SERVER_PRODUCT.match(behind))
    if _PADDED.search(found[0]):  # without a label, mostly thousands or a date
        is_announced = len(found[0]) == 15 and _NETWORK_NEARBY.match(behind)
        is_plain = _PADDED_THROUGHOUT.match(found[0]) and not could_be_version
        return bool(is_announced or is_plain) and not context.is_amount(*found.span())
    if _PORT_OR_PREFIX.match(context.text, end):
        return True
    if _PACKAGE_BEFORE.match(behind) or _PACKAGE_AFTER.match(context.text, end):
        may_open = behind.startswith("_") or not _PACKAGE_BEFORE.match(behind)
        names_file = may_open and _IN_FILE_NAME.match(context.text, end)
        if not names_file or could_be_version or max(third, fourth) < 10:
            return False
    if context.is_amount(*found.span()):
        return False
    if not could_be_version or found[0] in _RESOLVERS:
        return not context.is_other_number(found.start())
    is_about_network = _NETWORK_NEARBY.match(behind) or _CONNECTION.match(behind)
    return bool(is_about_network) and not _NUMBERING_NEARBY.match(behind)


def ipv6_at(context: Context, start: int, _: int) -> Match | None:
    found = _IPV6.match(context.text, start)
    if not found or _HEX_GROUP_BEFORE.match(context.behind(start)):
        return None
    address = found[0]
    if address.count(":") == 8 and "::" not in address:  # the ninth group is a port
        address = address.rpartition(":")[0]
    try:
        ipaddress.IPv6Address(address)
    except ValueError:
        return None
    return Match(start, start + len(address), "ip")
