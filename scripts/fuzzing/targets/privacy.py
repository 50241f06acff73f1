"""The scan for personal data and the walks over fields, through pii."""

import functools

from checks import measure, stage
from inputs import TEXT_SEEDS, Input, large_texts

from shardrun.api import Doc

SEEDS = TEXT_SEEDS
large = functools.partial(
    large_texts,
    "a@",
    "a@b.",
    "a[at]",
    "1 ",
    "1.",
    "2001:",
    "DE89 ",
    "tel 212 555 0187 ",
    "１\xad",
    "a://b:c@",
    "?token=",
    "--BEGIN PRIVATE KEY--",
)


def check(data: bytes) -> None:
    given = Input(data)
    text = given.text()
    step = stage(
        "pii",
        mode=given.pick(("replace", "mask", "delete", "drop")),
        off=given.pick(((), (), ("email",), ("phone", "card"))),
    )
    if (scrubbed := measure(step, text).text) is not None:
        assert step.scrub(scrubbed) == scrubbed
    start = text[:200]
    step.measure(Doc("", "", "", {"url": start, start: [{"a": (start, len(text) ** 3)}, None]}))
