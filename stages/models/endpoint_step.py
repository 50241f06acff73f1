"""What the stages that call a language model share: their options, and two ways to ask."""

import functools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from urllib.parse import urlsplit

from shardrun.api import Count, OptionsOf, Positive, Ratio, Resources, Step, UsageError, option

if TYPE_CHECKING:  # `pii` imports this module in every job, and seldom needs an HTTP client
    from .endpoint import Endpoint
    from .questions import Question
    from .replies import Answer

_OWN_FIELDS = ("model", "messages", "max_tokens", "temperature", "stream", "api_key")


class EndpointStep(Step):
    """A stage that sends prompts to an OpenAI-compatible chat endpoint."""

    endpoint: str = option(about="The server's base URL, such as http://localhost:8000/v1.")
    model: str = option(about="The model's name on that server.")
    max_tokens: Positive | None = option(2048, "The longest answer to one request, with any reasoning.")
    temperature: Ratio | None = option(0.0, "The sampling temperature.")
    api_key_env: str | None = option(None, "The environment variable with the key.", shapes_output=False)
    concurrency: Positive = option(8, "Requests under way at once, for each worker.", shapes_output=False)
    retries: Count = option(6, "Further tries of a request that fails.", shapes_output=False)
    timeout: Positive = option(300, "Seconds to wait for an answer.", shapes_output=False)
    extra_body: dict[str, Any] = option({}, 'More fields for each request, as in {reasoning_effort = "low"}.')

    waits_on_network = True
    _is_optional = False

    @classmethod
    def inside(cls, owner: Step, options: Mapping[str, Any], optional: bool = False) -> Self:
        """The stage that `owner` asks about doubtful cases, built from its `llm` table.

        With `optional`, an outage of the endpoint is no answer. Without, it fails the shard.
        """
        name = f"{owner.name}.llm"
        limits = (limit for rule in cls.rules for limit in (rule.min, rule.max))
        if unused := [key for key in (*Step.__annotations__, *limits) if key in options]:
            raise UsageError(f"{name} takes no {unused[0]!r}: {owner.name} itself decides what is dropped.")
        try:
            step = cls(**{**options, "name": name})
        except UsageError as error:
            raise UsageError(str(error).replace(cls.__name__, name, 1)) from None
        step._is_optional = optional
        return step

    @property
    def read_ahead(self) -> int:
        return 8 * self.concurrency

    def validate(self) -> None:
        """Refuse options that may hold a secret, without quoting them: options go into the output folder."""
        _check_url(self.endpoint)
        if self.api_key_env is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise UsageError(
                "api_key_env takes a variable's name in capitals, such as OPENAI_API_KEY, not a key."
            )
        if taken := [field for field in _OWN_FIELDS if field in self.extra_body]:
            raise UsageError(f"{self.name}.extra_body can't set {taken[0]!r}: the stage's own options do.")
        try:
            json.dumps(self.extra_body, allow_nan=False)
        except (TypeError, ValueError):
            raise UsageError(f"{self.name}.extra_body can hold only what JSON can.") from None

    def prepare(self) -> Iterable[Path]:
        self._connect(cache=None).check()
        return ()

    def load(self, resources: Resources) -> None:
        self._endpoint = self._connect(resources.scratch / "answers" if resources.scratch else None)

    def _connect(self, cache: Path | None) -> "Endpoint":
        from .endpoint import Endpoint, OptionalEndpoint

        connect = functools.partial(OptionalEndpoint, stage=self.name) if self._is_optional else Endpoint
        settings = {"model": self.model, "max_tokens": self.max_tokens, "temperature": self.temperature}
        return connect(
            self.endpoint,
            {field: value for field, value in settings.items() if value is not None} | self.extra_body,
            key_variable=self.api_key_env,
            concurrency=self.concurrency,
            timeout=self.timeout,
            retries=self.retries,
            cache=cache,
        )

    def complete(self, prompts: Iterable[str]) -> dict[str, "Answer"]:
        """The model's free answer, by prompt."""
        return self.ready()._endpoint.ask_all(dict.fromkeys(prompts, str))

    def choose(self, questions: Sequence["Question"]) -> list["Answer"]:
        """For each question, what `Question.read` finds in the model's reply."""
        answers = self.ready()._endpoint.ask_all({question.prompt: question.read for question in questions})
        return [answers[question.prompt] for question in questions]


EndpointOptions = Annotated[dict[str, Any], OptionsOf(EndpointStep)]


def _check_url(url: str) -> None:
    if re.search(r"[@?#]", url):
        raise UsageError(
            "The endpoint can't hold a user, a password or a query, since options are written to the "
            "output folder. Put the key in an environment variable, and name that in api_key_env."
        )
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", url):
        raise UsageError("The endpoint must be a URL such as http://localhost:8000/v1.")
