"""Line ends and control characters, through normalize_unicode."""

import functools
import re
import unicodedata

from checks import measure, stage
from inputs import TEXT_SEEDS, Input, large_texts

SEEDS = TEXT_SEEDS
large = functools.partial(large_texts, " \0\n", "\u0f73")

_UNTIDY = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ufeff]|[ \t]\n|\n\n\n")


def check(data: bytes) -> None:
    text, step = Input(data).text(), stage("normalize_unicode")
    if (changed := measure(step, text).text) is not None:
        text = changed
        assert measure(step, text).text is None
    assert unicodedata.is_normalized("NFC", text) and not _UNTIDY.search(text)
