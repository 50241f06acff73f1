"""URLs of remote files, and the credentials and options that may be written into them."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from shardrun.api import UsageError

WEB = ("http", "https")

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]+)://")
# A secret key may hold a "/". On the web, though, "host:8000/a@b" has no login.
_LOGIN = re.compile(r"(?<=://)(?!(?:(?<=http://)|(?<=https://))[^\s/@]*/)([^\s/:@]*):([^\s@]*)@", re.I)
_LOGIN_IN_PATH = re.compile(r"(?<=\w\w:/)[^\s/:@]*:(?!\d+/)[^\s@]*@")  # a Path drops one "/" of a URL
_SIGNED = re.compile(r"\?(.*&)?[\w-]*(signature|credential|token|key|secret)[\w-]*=|[?&]sig=", re.I)
_NO_PORT = re.compile(r"^[^[]*:(?!\d{1,5}$)")
_ROOT = re.compile(r"hf://(datasets/|spaces/)?+[^/]+/[^/]+|\w+://[^/]+")
_QUERY = re.compile(r"(.*?)(?:\?([a-z_]+=.*))?", re.DOTALL)  # any other "?" is a glob's
_ALIASES = {"s3a": "s3", "gcs": "gs"}
_OPTIONS = {"s3": ("anonymous", "endpoint", "profile", "region"), "gs": ("anonymous", "endpoint")}


class Url(NamedTuple):
    scheme: str
    path: str  # from the bucket or host on
    login: tuple[str, str] | None
    options: dict[str, str]

    @property
    def bucket(self) -> str:
        return self.path.partition("/")[0]

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}"


def is_url(path: str) -> bool:
    if ":/" in path and (match := re.match(r"(s3|gs|hf|https?):/(?!/)", path)):
        raise UsageError(f'A URL starts with "{match[0]}/". Give it as a string, since a Path drops a "/".')
    return "://" in path and bool(_SCHEME.match(path))


def parse_url(text: str) -> Url:
    """The parts of a URL. An error doesn't repeat the URL, which may hold a secret."""
    scheme, _, path = text.partition("://")
    scheme, login, options = _ALIASES.get(scheme.lower(), scheme.lower()), None, {}
    if match := _LOGIN.match(text, len(text) - len(path)):
        login, path = (unquote(match[1]), unquote(match[2])), text[match.end() :]
    bucket = path.partition("/")[0].partition("?")[0]
    forbidden = "@" if scheme in WEB else ":" if scheme == "hf" else ":@"  # "@" starts a hub's revision
    is_cut_login = _NO_PORT.search(bucket)  # at a "/" in its password
    if not bucket or set(bucket) & set(forbidden) or is_cut_login or _SIGNED.search(path):
        place = "HOST" if scheme in WEB else "BUCKET"
        raise UsageError(
            f"A URL must have the form {scheme}://{place}/PATH or {scheme}://KEY:SECRET@{place}/PATH, "
            "with no signature or token in its query."
        )
    if scheme in _OPTIONS and (match := _QUERY.fullmatch(path)) and match[2]:
        path, options = match[1], dict(parse_qsl(match[2]))
        if options.keys() - _OPTIONS[scheme] or options.get("anonymous", "true") not in ("true", "false"):
            known = ", ".join(_OPTIONS[scheme]).replace("anonymous", "anonymous=true")
            raise UsageError(f"The options of a URL that starts with {scheme}:// are {known}.")
    path = path.removesuffix("?download=true")  # as the hub's links end, which would hide a file's format
    return Url(scheme, path.rstrip("/"), login, options)


def root_of(path: str) -> str:
    """The repository, bucket or site that a URL lies in, or "" for a local path."""
    return match[0] if (match := _ROOT.match(path)) else ""


def path_and_parents(path: str) -> Iterator[str]:
    """Each folder above a path, outermost first, and then the path."""
    return itertools.accumulate(path.split("/"), "{}/{}".format)


def without_credentials(text: str) -> str:
    return _LOGIN_IN_PATH.sub("", _LOGIN.sub("", text))
