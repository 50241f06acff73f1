"""Where a document came from: its URL, and that URL's host."""

import re
from collections.abc import Iterable

from shardrun.api.doc import ANNOTATIONS_KEY, Doc, lookup
from shardrun.api.usual_host import usual_host

URL_KEYS = (
    "url",  # C4, FineWeb, DCLM, CCNet
    "metadata.url",  # datatrove, dolma
    "metadata.WARC-Target-URI",  # DCLM
    "meta.url",  # RedPajama
    "warc_headers.warc-target-uri",  # OSCAR
    "u",  # HPLT
)
_FIRST_STEPS = frozenset({ANNOTATIONS_KEY, *URL_KEYS, *(key.partition(".")[0] for key in URL_KEYS)})
_ROUTES = tuple((key, key.partition(".")[0]) for key in URL_KEYS)

# Unlike urlsplit, this takes a URL without a scheme, as block lists write them, and never raises.
_URL = re.compile(
    r"""(?:(?:[a-z][a-z0-9+.-]*:)?//)?
        (?:[^/\\?\#]*@)?
        (?:\[(?P<ipv6>[0-9a-f:.]+)\] | (?P<name>[^/\\?\#:]*))
        [^/\\?\#]*
        (?P<rest>[^\#]*)""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_HOST = 253
_AROUND = "<> \t\r\n"  # some WARC writers add the <>


def url_of(doc: Doc, key: str | None = None) -> str | None:
    """The URL in the field `key`, or else in the first of the usual fields that holds one."""
    meta = doc.meta
    if not key and _FIRST_STEPS.isdisjoint(meta):
        return None
    if not key and type(plain := meta.get("url")) is str and plain and plain == plain.strip(_AROUND):
        return plain  # the usual case, with nothing to strip
    for name, first_step in ((key, key.partition(".")[0]),) if key else _ROUTES:
        if key or first_step in meta or name in meta or ANNOTATIONS_KEY in meta:
            value = lookup(doc, name)
            if isinstance(value, str) and (url := value.strip(_AROUND)):
                return url
    return None


def host_of(url: str) -> str:
    """The host in lower case and Punycode, without user, port or final dot; "" if there is none."""
    return usual_host(url) or split_url(url)[0]


def hosts_of(docs: Iterable[Doc]) -> list[str]:
    """The host of each document that has a URL."""
    hosts = []
    for doc in docs:
        if type(url := doc.meta.get("url")) is str and (host := usual_host(url)):
            hosts.append(host)
        elif doc.meta and (url := url_of(doc)):
            hosts.append(host_of(url))
    return hosts


def split_url(url: str) -> tuple[str, str]:
    """The host, as `host_of` gives it, and the path with its query."""
    if host := usual_host(url):
        return host, url[url.index("//") + 2 + len(host) :].rstrip().partition("#")[0]
    parts = _URL.match(url.strip())
    assert parts, "every part is optional"
    host = (parts["ipv6"] or parts["name"]).lower().strip(".")
    if len(host) > _LONGEST_HOST or len(host.split()) != 1:
        return "", parts["rest"]
    if not host.isascii():
        try:
            host = host.encode("idna").decode()
        except UnicodeError:
            host = ""
    return host, parts["rest"]


def host_and_parents(host: str) -> list[str]:
    """`a.b.org`, `b.org` and `org`: the names under which a list may hold this host."""
    if host.rpartition(".")[2].isdigit():  # an IPv4 address has no parents
        return [host]
    names = []
    while host:
        names.append(host)
        host = host.partition(".")[2]
    return names
