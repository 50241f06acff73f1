"""The search for a set of characters."""

import functools

from inputs import TEXT_SEEDS, Input, large_texts

from shardrun.stages.text.char_set import CharSet

SEEDS = TEXT_SEEDS
large = functools.partial(large_texts, "é", "é" + "a" * 20)

_ODD = CharSet(lambda char: ord(char) % 2)


def check(data: bytes) -> None:
    given = Input(data)
    text = given.text()
    members = [char for char in text if ord(char) % 2 and not char.isascii()]
    assert _ODD.find(text) == (text.index(members[0]) if members else -1)
    assert _ODD.surroundings(text, 0) == "".join(members)
    assert len(members) <= len(_ODD.surroundings(text, given.pick((1, 5, 2**62)))) <= len(text)
