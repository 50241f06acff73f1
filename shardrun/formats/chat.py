"""Chat records. Stages see the turns as one text, and their edits are written back to each turn."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shardrun.api.doc import FieldPath, Turn

KEY = "messages"
SEPARATOR = "\n\n"
_WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+"  # in Chinese and Japanese, each character


def take_turns(messages: Any, path: FieldPath) -> tuple[Any, list[Turn]]:
    """A copy of a list of messages without their texts, and those texts. Anything else has no turns."""
    if type(messages) is not list or not all(type(message) is dict for message in messages):
        return messages, []
    rest, turns = [], []
    for number, message in enumerate(map(dict, messages)):
        for key in ("content", "value", "text"):  # OpenAI's, ShareGPT's, and that of a part of a message
            if type(message.get(key)) is str:
                turns.append(Turn((*path, number, key), message.pop(key)))
            elif key in message:
                message[key], parts = take_turns(message[key], (*path, number, key))
                turns += parts
        rest.append(message)
    return rest, turns


class _Line(NamedTuple):
    """A line that isn't blank."""

    text: str
    paragraph: int
    turn: int = 0


def edited_turns(turns: Sequence[Turn], text: str) -> Iterator[Turn]:
    """The turns that differ in `text`, which is their joined texts as the stages left it."""
    owners = iter(_owners(list(_lines([turn.text for turn in turns])), list(_lines([text]))))
    parts: list[list[str]] = [[] for _ in turns]
    owner = 0
    for line in text.splitlines(keepends=True):
        parts[owner := next(owners) if line.strip() else owner].append(line)
    for turn, part in zip(turns, parts, strict=True):
        if (new := "".join(part).rstrip()).strip() != turn.text.strip():
            yield Turn(turn.path, new and new + turn.text[len(turn.text.rstrip()) :])


def _lines(texts: Sequence[str]) -> Iterator[_Line]:
    paragraph = 0
    for turn, text in enumerate(texts):
        for line in [*map(str.strip, text.splitlines()), ""]:
            if line:
                yield _Line(line, paragraph, turn)
            else:
                paragraph += 1


def _owners(old: list[_Line], new: list[_Line]) -> list[int]:
    """The turn of each new line."""
    if len(old) == len(new):  # as after most scrubbing or normalising
        return [line.turn for line in old]
    owners: list[int] = []
    matcher = difflib.SequenceMatcher(None, [line.text for line in old], [line.text for line in new])
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        before, after = old[start:end], new[new_start:new_end]
        if len(before) == len(after):
            owners += [line.turn for line in before]
        else:
            owners += _owners_of_changed(before, after, owners[-1] if owners else 0)
    return owners


def _owners_of_changed(old: list[_Line], new: list[_Line], owner: int) -> Iterator[int]:
    """A changed line goes to the turn that it has most words in common with, and else by its place."""
    words: dict[int, set[str]] = {}
    for line in old:
        words.setdefault(line.turn, set()).update(re.findall(_WORD, line.text))
    paragraphs = list(dict.fromkeys(line.paragraph for line in new))
    places = list({line.paragraph: line.turn for line in old}.values())
    if len(places) != len(paragraphs):
        places = list(words) or [owner]
    by_place = {
        paragraph: places[rank * (len(places) - 1) // max(1, len(paragraphs) - 1)]
        for rank, paragraph in enumerate(paragraphs)
    }
    for line in new:
        own, nearest = set(re.findall(_WORD, line.text)), by_place[line.paragraph]
        fits = [
            (len(known & own), -abs(turn - nearest), turn) for turn, known in words.items() if turn >= owner
        ]
        yield (owner := max(fits)[-1] if fits else owner)
