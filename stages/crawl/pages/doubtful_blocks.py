"""The blocks that `auto` is in doubt about, and the question that a language model is asked about them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...models.endpoint_step import EndpointStep
from ...models.questions import Question
from .auto import auto_choice, fitted
from .outline import Features
from .page import Page

LOWEST, HIGHEST = 0.15, 0.85  # the scores in doubt
MOST_BLOCKS = 60  # in one question
LEAST_SHARE = 0.3  # of the expected text's length; with less in doubt, a request gains little
_BLOCK_CHARS, _CONTEXT_CHARS = 200, 80

_TEMPLATE = """\
These are blocks of text from one web page, in order, each on a line and cut short if it is long. Lines \
that start with (content) or (other) are settled, and are there as context.

{text}

Is each numbered block content or other?
content: part of what the page is there to say, such as its title, article, documentation, forum posts, or \
description of a product, with their headings, lists, tables and code.
other: menus, advertisements, notices, sharing buttons, forms, teasers for other pages, and footers."""


class Opinion(NamedTuple):
    """What the model said about one page."""

    is_content: dict[int, bool]  # by block
    outcomes: Counter[str]  # how many blocks got each answer, or each reason for none

    def applied(self, chosen: list[bool]) -> list[bool]:
        return [self.is_content.get(number, verdict) for number, verdict in enumerate(chosen)]


def doubtful_blocks(page: Page) -> list[int]:
    """The blocks to ask about, in order. Of too many, those with the most text likely to be misjudged."""
    if not page.blocks:
        return []
    features = Features(page.outline)
    scores, sizes = fitted().scores(features), features.sizes
    at_stake = np.where((scores > LOWEST) & (scores < HIGHEST), sizes * np.minimum(scores, 1 - scores), 0)
    numbers = np.argsort(-at_stake, kind="stable")[: min(MOST_BLOCKS, np.count_nonzero(at_stake))]
    return sorted(numbers.tolist()) if sizes[numbers].sum() >= LEAST_SHARE * (scores @ sizes) else []


def question_about(page: Page, numbers: Sequence[int]) -> Question:
    """A question about these blocks, shown among their neighbours and the first settled content."""
    chosen = auto_choice(page)
    items = {number: item for item, number in enumerate(numbers, 1)}
    opening = [number for number, is_chosen in enumerate(chosen) if is_chosen and number not in items][:3]
    near = {number + step for number in numbers for step in (-1, 0, 1) if 0 <= number + step < len(chosen)}
    lines = []
    for number in sorted({*opening, *near}):
        block = page.blocks[number]
        limit = _BLOCK_CHARS if number in items else _CONTEXT_CHARS
        # On one line, so that a page can't number blocks of its own.
        text = " ".join(block.text[:limit].split()) + "…" * (len(block.text) > limit)
        mark = f"{items[number]}:" if number in items else "(content)" if chosen[number] else "(other)"
        form = "(heading) " if block.heading else "(links) " if 2 * block.link_chars > block.chars else ""
        lines.append(f"{mark} {form}{text}")
    return Question.about("\n".join(lines), _TEMPLATE, ("content", "other"), len(numbers))


def opinions_on(pages: Sequence[Page | None], model: EndpointStep) -> list[Opinion | None]:
    """Ask one question for each page that has doubtful blocks."""
    doubts = {
        place: (page, own) for place, page in enumerate(pages) if page and (own := doubtful_blocks(page))
    }
    answers = model.choose([question_about(*doubt) for doubt in doubts.values()])
    opinions: list[Opinion | None] = [None] * len(pages)
    for (place, (_, numbers)), answer in zip(doubts.items(), answers, strict=True):
        said = dict(zip(numbers, answer.text.split("\n"), strict=False))
        opinions[place] = Opinion(
            {number: label == "content" for number, label in said.items() if label},
            Counter(said.get(number) or answer.problem or "unclear" for number in numbers),
        )
    return opinions
