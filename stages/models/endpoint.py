"""A client for an OpenAI-compatible chat endpoint, with retries and a cache. Threads may share one.

The `openai` package isn't used: by default it follows redirects and sends keys that it finds in the
environment, and it would replace only the sending and the retries.
"""

import hashlib
import json
import os
import random
import re
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.parse import urlsplit

from shardrun.api import UsageError, suggest
from shardrun.api.files import read_cached, write_cached

from .replies import HUNG_UP, TIMED_OUT, Answer, Reply

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_LONGEST_BACKOFF, _LONGEST_RETRY_AFTER = 60, 3600  # seconds
_SHORTEST_SECRET = 8  # local servers take keys such as "EMPTY", which ordinary text may hold
_PROBE = "Say OK."  # a harmless prompt, which tells a failing server from a failing text
_SHORTEST_PAUSE = 60  # seconds between tries of an optional endpoint that is down

Reader = Callable[[str], str]
"""Picks what is wanted out of a reply's text, or returns "". Nothing else of the reply is cached."""


class Unavailable(ConnectionError, UsageError):
    """The server may work later. Like a user's mistake, this is reported without a traceback."""


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UsageError(f"The environment variable {variable} is not set. Export the endpoint's key in it.")
    if not re.fullmatch(r"[!-~]+", key):
        raise UsageError(f"The key in {variable} holds spaces or characters that no key has.")
    return key


def _accepted(settings: Mapping[str, Any], reply: Reply) -> Mapping[str, Any]:
    """The settings, changed as far as this reply shows that a reasoning model needs."""
    changed = dict(settings)
    if "max_tokens" in changed and reply.rejects("max_tokens"):
        changed.setdefault("max_completion_tokens", changed.pop("max_tokens"))
    if changed.get("temperature") == 0 and reply.rejects("temperature"):
        del changed["temperature"]
    return changed


def _request(settings: Mapping[str, Any], prompt: str) -> bytes:
    return json.dumps({**settings, "messages": [{"role": "user", "content": prompt}]}).encode()


class Endpoint:
    """One model on one server. `settings` are the fields of each request, apart from its message."""

    def __init__(
        self,
        url: str,
        settings: Mapping[str, Any],
        *,
        key_variable: str | None,
        concurrency: int,
        timeout: float,
        retries: int,
        cache: Path | None,
    ) -> None:
        self.url = url.rstrip("/").removesuffix("/chat/completions")
        self._settings = self._accepted_settings = settings
        self._concurrency, self._timeout, self._retries, self._cache = concurrency, timeout, retries, cache
        self._key = _read_key(key_variable) if key_variable else ""
        self._cancelled = threading.Event()
        self._quiet_until = 0.0  # one Retry-After holds back every thread

        # Without the default handlers, no redirect is followed and every status is a reply.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())
        # A proxy only tunnels HTTPS, but would read the key and the text of plain HTTP.
        if urlsplit(url).scheme == "https" and urlsplit(url).hostname not in _LOOPBACK:
            self._opener.add_handler(urllib.request.ProxyHandler())

    def check(self) -> None:
        """Raise UsageError unless the server is there, takes the key and has the model."""
        try:
            reply = self._list_models()
        except Unavailable as error:
            raise UsageError(f"{error}. Start the server, or correct `endpoint`.") from None
        if reply.status == 401 or 300 <= reply.status < 400:
            raise self._failure(reply)
        try:
            listed = [str(model["id"]) for model in json.loads(reply.body)["data"]]
        except (ValueError, LookupError, TypeError):
            return  # not every server lists its models
        model = self._settings["model"]
        if model not in listed and (reply := self._post(_PROBE)).status != 200:  # it may be an alias
            hint = self._printable(suggest(model, listed))
            raise UsageError(f"{self._failure(reply)} The server doesn't list {model!r}. {hint}")

    def _list_models(self) -> Reply:
        if (reply := self._send("models")).is_missing:
            raise Unavailable(self._no_answer(reply.body.decode()))
        return reply

    def ask_all(self, prompts: Mapping[str, Reader]) -> dict[str, Answer]:
        """The answer to each prompt, from the cache or from concurrent requests."""
        self._cancelled.clear()
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            asked = {pool.submit(self._ask, prompt, read): prompt for prompt, read in prompts.items()}
            return {asked[future]: future.result() for future in as_completed(asked)}
        finally:
            # After a failure nothing more is sent, but answers on their way still reach the cache.
            self._cancelled.set()
            pool.shutdown(cancel_futures=True)

    def _ask(self, prompt: str, read: Reader) -> Answer:
        digest = hashlib.sha256(self.url.encode() + _request(self._settings, prompt)).hexdigest()
        path = self._cache / digest[:2] / digest if self._cache else None
        if path and (cached := read_cached(path)):
            return Answer(*json.loads(bytes(cached)))
        answer = self._answer(prompt)
        if not answer.problem:
            answer = Answer(text) if (text := read(answer.text)) else Answer("", "unclear")
        if path:
            write_cached(path, json.dumps(answer).encode())
        return answer

    def _answer(self, prompt: str) -> Answer:
        reply = self._post(prompt)
        if reply.problem_of_text:
            # If the probe passes, the fault lies with this text, and not with the server or the
            # settings. But the server may have recovered just now, so the text gets one more try.
            if (probe := self._post(_PROBE, retries=0 if reply.is_transient else None)).status != 200:
                raise self._failure(probe)
            if reply.is_transient:
                reply = self._post(prompt, retries=0)
            if reply.problem_of_text:
                return Answer("", reply.problem_of_text)
        if (answer := reply.answer()) is None:
            raise self._failure(reply)
        has_key = len(self._key) >= _SHORTEST_SECRET and self._key in answer.text
        return Answer("", "refused") if has_key else answer

    def _post(self, prompt: str, retries: int | None = None) -> Reply:
        """The first reply that another try wouldn't change, or else the last one."""
        attempt, retry_at, retries = 0, 0.0, self._retries if retries is None else retries
        while True:
            while (pause := max(retry_at, self._quiet_until) - time.monotonic()) > 0:
                if self._cancelled.wait(pause):
                    raise Unavailable("The request was cancelled")
            settings = self._accepted_settings
            try:
                reply = self._send("chat/completions", _request(settings, prompt))
            except Unavailable as error:
                if attempt == retries:
                    raise Unavailable(f"{error}{self._how_to_resume}") from None
            else:
                if (accepted := _accepted(settings, reply)) != settings:
                    self._accepted_settings = accepted
                    continue
                wait = reply.seconds_to_wait()
                if not reply.is_transient or attempt == retries or wait > _LONGEST_RETRY_AFTER:
                    return reply
                self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
            retry_at = time.monotonic() + min(2**attempt, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
            attempt += 1

    def _send(self, path: str, body: bytes | None = None) -> Reply:
        headers = {"Content-Type": "application/json", "User-Agent": "shardrun"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        request = urllib.request.Request(f"{self.url}/{path}", body, headers)
        try:
            with self._opener.open(request, timeout=self._timeout) as response:
                return Reply(response.status, response.read(), response.headers.get("Retry-After", ""))
        except URLError as error:  # the request wasn't sent
            cause = self._printable(str(error.reason))
        except (OSError, HTTPException) as error:
            status = TIMED_OUT if isinstance(error, TimeoutError) else HUNG_UP
            return Reply(status, self._printable(str(error)).encode())
        # Raised out here so that the first error, which may quote the server, isn't attached.
        raise Unavailable(self._no_answer(cause))

    def _no_answer(self, cause: str) -> str:
        return f"No answer from {self.url} ({cause})"

    @property
    def _how_to_resume(self) -> str:
        return f", after {self._retries} retries. Run the job again to resume it."

    def _failure(self, reply: Reply) -> UsageError:
        """The error to raise for a reply that no document is the cause of."""
        if reply.is_missing:
            return Unavailable(self._no_answer(reply.body.decode()) + self._how_to_resume)
        if reply.status == 200:
            return Unavailable(f"{self.url} answered with something other than a chat completion.")
        what = f"{self.url} answered HTTP {reply.status}"
        said = f"It said: {self._printable(reply.body.decode(errors='replace'))}"
        if reply.is_out_of_credit:
            return Unavailable(f"{what}: the quota is used up. {said}")
        if reply.is_transient and (wait := reply.seconds_to_wait()) > _LONGEST_RETRY_AFTER:
            return Unavailable(f"{what}, and asks for a pause of {wait:,.0f} s. {said}")
        if reply.is_transient:
            return Unavailable(f"{what}{self._how_to_resume} {said}")
        if reply.status in (401, 403):  # these replies often quote part of the key
            advice = "Check the key." if self._key else "Name the variable that holds its key in api_key_env."
        elif 300 <= reply.status < 400:
            advice = "Redirects aren't followed: give the final address as `endpoint`."
        else:
            advice = (
                f"Check `model`, the request's options, and `endpoint`, which usually ends in /v1. {said}"
            )
        return UsageError(f"{what}. {advice}")

    def _printable(self, said: str) -> str:
        """A server's words, shortened, without control characters or any word with part of the key."""
        size = min(len(self._key), _SHORTEST_SECRET)
        parts = {self._key[start : start + size] for start in range(len(self._key) - size + 1)} - {""}
        words = ("[key]" if any(part in word for part in parts) else word for word in said[:2000].split())
        return "".join(filter(str.isprintable, " ".join(words)))[:300]


class OptionalEndpoint(Endpoint):
    """An endpoint for a stage that can do without answers. An outage is no answer, and fails nothing.

    While the server is down, only the probe is sent now and then, so the job keeps its speed.
    Mistakes in the options, such as a wrong key or path, are still raised.
    """

    _how_to_resume = "."

    def __init__(self, *args: Any, stage: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self._stage = stage
        self._next_try: float | None = None  # None while the server is up
        self._probing = threading.Lock()

    def _list_models(self) -> Reply:
        return self._send("models")  # a server that took the connection is there, whatever its state

    def _ask(self, prompt: str, read: Reader) -> Answer:
        try:
            return super()._ask(prompt, read)
        except Unavailable:  # this isn't cached, so a resumed job asks again
            return Answer("", "unavailable")

    def _answer(self, prompt: str) -> Answer:
        if self._next_try is not None and not self._is_up():
            raise Unavailable("The server is down")
        try:
            return super()._answer(prompt)
        except Unavailable:
            self._is_up()
            raise

    def _failure(self, reply: Reply) -> UsageError:
        error = super()._failure(reply)
        return Unavailable(str(error)) if reply.problem_of_text else error

    def _is_up(self) -> bool:
        """Send the probe, unless it failed a short while ago. Warn when an outage begins."""
        with self._probing:
            if self._next_try is not None and time.monotonic() < self._next_try:
                return False
            start = time.monotonic()
            try:
                if (reply := self._post(_PROBE, retries=0)).answer() is None:
                    raise self._failure(reply)
            except Unavailable as error:
                if self._next_try is None:
                    print(f"{self._stage} goes on without answers for now. {error}", file=sys.stderr)
                now = time.monotonic()
                self._next_try = now + max(_SHORTEST_PAUSE, 10 * (now - start))  # a time-out is costly
                return False
            self._next_try = None
            return True
