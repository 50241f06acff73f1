"""What an OpenAI-compatible server's replies mean. Servers agree on little beyond the status."""

import json
import re
import time
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

from .chat_text import after_reasoning

HUNG_UP, TIMED_OUT = 0, -1  # in place of a status, from a server that took the connection and gave none

_TRY_AGAIN = {HUNG_UP, TIMED_OUT, 408, 409, 425, 429, *range(500, 600)}
_FINISHED = {None, "stop", "eos", "eos_token"}
_TOO_LONG = re.compile(
    rb"context[ _](?:length|size|window)|max[_-]model[_-]len|maximum model length|too many tokens in"
    rb"|(?:prompt|input) is too long|request too large|input token count|`inputs` (?:tokens|must have less)",
    re.IGNORECASE,
)
# Not the word "quota" alone: some servers use it for a limit per minute.
_NO_CREDIT = re.compile(rb"insufficient[_ ](?:quota|balance|credits)|credit balance", re.IGNORECASE)
_UNSUPPORTED = re.compile(rb"unsupported|not support", re.IGNORECASE)


class Answer(NamedTuple):
    text: str
    problem: str | None = None  # why there is no text to use


class Reply(NamedTuple):
    status: int
    body: bytes  # or why the reply is missing
    retry_after: str = ""

    @property
    def is_missing(self) -> bool:
        return self.status in (HUNG_UP, TIMED_OUT)

    @property
    def is_too_long(self) -> bool:
        """Whether the prompt and the room for its answer exceed what the server takes."""
        return self.status == 413 or (self.status >= 400 and bool(_TOO_LONG.search(self.body)))

    @property
    def is_out_of_credit(self) -> bool:
        return self.status == 402 or (self.status >= 400 and bool(_NO_CREDIT.search(self.body)))

    @property
    def is_transient(self) -> bool:
        return self.status in _TRY_AGAIN and not (self.is_too_long or self.is_out_of_credit)

    @property
    def problem_of_text(self) -> str | None:
        """What to count this failure as, if other prompts pass. None if no prompt can be the cause."""
        if self.is_out_of_credit:
            return None
        if self.is_too_long:
            return "too_long"
        if self.status in (400, 403, 422, 451):
            return "refused"
        # Not a time-out: if `timeout` is too short, a brief prompt passes and every document fails.
        return "server_error" if self.status in (HUNG_UP, 500, 502, 504) else None

    def rejects(self, field: str) -> bool:
        """Whether the model doesn't support this field of the request, or its value."""
        return self.status == 400 and field.encode() in self.body and bool(_UNSUPPORTED.search(self.body))

    def seconds_to_wait(self) -> float:
        if re.fullmatch(r"\d+(\.\d+)?", self.retry_after.strip()):
            return float(self.retry_after)
        date = parsedate_tz(self.retry_after)
        return mktime_tz(date) - time.time() if date else 0

    def answer(self) -> Answer | None:
        """A chat completion's text, without the model's reasoning. None for any other reply."""
        if self.status != 200:
            return None
        try:
            choice = json.loads(self.body)["choices"][0]
            text = after_reasoning(_text_of(choice["message"].get("content") or ""))
            finish_reason = choice.get("finish_reason")
            if finish_reason in ("content_filter", "refusal") or choice["message"].get("refusal"):
                return Answer("", "refused")
            if finish_reason not in _FINISHED or text is None:
                return Answer("", "cut_off")
        except (ValueError, LookupError, TypeError, AttributeError):
            return None
        return Answer(text) if text else Answer("", "empty")


def _text_of(content: Any) -> str:
    """The text of a message's content: a string, or a list of blocks, some of which may be reasoning."""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block.get("type", "text") in ("text", "output_text"))
