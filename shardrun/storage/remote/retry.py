"""Retries. A passing error is waited out, and a lasting one becomes an OSError that holds no secret."""

import errno
import os
import random
import re
import time
from collections.abc import Callable, Mapping

from shardrun.storage.base import Result
from shardrun.storage.urls import without_credentials
from shardrun.terminal import one_line, tell

_LONGEST_PAUSE_SECONDS = 15
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HF_TOKEN")
# Some stores quote the request, and a redirect may lead to a signed URL.
_SIGNING = re.compile(r"(Credential=|Signature=|Token=|Bearer |Basic |\?(?=[\w-]+=))[^\s,\"']+")
_ERRNOS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 412: errno.ESTALE, 416: errno.ERANGE}
_NO_CREDENTIALS = (
    "there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "
    "or end a public bucket's URL with ?anonymous=true"
)

_jitter = random.SystemRandom()  # forked workers would all draw alike from a seeded one


def persist(
    request: Callable[[], Result],
    path: str,
    has_answered: bool,
    busy_seconds: float,
    secrets: tuple[str, ...],
) -> Result:
    """Repeat a request for a minute, or for `busy_seconds` while the server answers 429 or 503."""
    waited, backoff = {False: 0.0, True: 0.0}, 0.2
    while True:
        try:
            return request()
        except MemoryError:
            raise
        except Exception as error:
            status, headers = _answer(error)
            number, is_busy = _lasting(error, status), status in (429, 503)
            seconds = 60 if status or has_answered else 1  # silence from the start suggests a wrong name
            if number or waited[is_busy] >= (busy_seconds if is_busy else seconds):
                raise OSError(number or errno.EIO, f"{path}: {_words(error, secrets)}") from None
        asked = re.search(r"\br=0; *t=(\d+)", headers.get("ratelimit", ""))  # the hub's Retry-After
        asked = asked or re.fullmatch(r"(\d+)", headers.get("retry-after", ""))
        least = min(int(asked[1]) if asked else 1, busy_seconds) if is_busy else 0
        pause = least + backoff * _jitter.uniform(0.5, 1)
        if is_busy and waited[True] < _LONGEST_PAUSE_SECONDS <= waited[True] + pause:
            tell(f"{one_line(path)}: the server is busy (HTTP {status}). Waiting to try again.")
        waited[is_busy] += pause
        backoff = min(2 * backoff, _LONGEST_PAUSE_SECONDS)
        time.sleep(pause)


def _answer(error: Exception) -> tuple[int, Mapping[str, str]]:
    """The status and headers in an error from requests or botocore. The status is 0 if there is none."""
    if not isinstance(response := getattr(error, "response", None), dict):
        return getattr(response, "status_code", 0), getattr(response, "headers", {})
    is_cut = response["Error"].get("Code") in ("RequestTimeout", "IncompleteBody")  # S3 calls these 400
    return 0 if is_cut else response["ResponseMetadata"]["HTTPStatusCode"], {}


def _lasting(error: Exception, status: int) -> int:
    """The errno of an error that would only come again, or 0."""
    if 300 <= status <= 501 and status not in (408, 409, 429, 500):
        return errno.ENOSYS if status in (405, 501) else _ERRNOS.get(status, errno.EINVAL)
    if (name := type(error).__name__).endswith(("CredentialsError", "ProfileNotFound")):
        return errno.EACCES
    return errno.EINVAL if isinstance(error, ValueError | TypeError) or "Validation" in name else 0


def _words(error: Exception, secrets: tuple[str, ...]) -> str:
    words = " ".join((str(error) or type(error).__name__).split())
    for secret in (*secrets, *(os.environ.get(name, "") for name in _SECRET_VARIABLES)):
        if len(secret) >= 8:  # a placeholder such as "test" would blot out ordinary words
            words = words.replace(secret, "***")
    words = _SIGNING.sub(r"\1***", without_credentials(words))
    return _NO_CREDENTIALS if type(error).__name__ == "NoCredentialsError" else words
