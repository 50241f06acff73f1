"""Fill the gaps in a choice of blocks, which extractors leave because they judge blocks one by one."""

import itertools
from collections.abc import Iterable, Sequence

from .outline import Block, Kind

_GAP_BLOCKS, _GAP_CHARS = 5, 250
_TITLE_REACH = 15  # blocks of byline, date and sharing buttons may come between a title and its text
_CODE_REACH = 3  # and a file name or a button between text and its code
_PANEL_BLOCKS = 30
_LONGEST_LIST = 100  # blocks


def with_code_and_tables(blocks: Sequence[Block], chosen: list[bool]) -> list[bool]:
    """Add the code, formulas and tables that follow chosen text. Extractors look for prose, and miss them."""
    chosen = chosen.copy()
    for number, block in [each for each in enumerate(blocks) if each[1].kind]:
        reach = 1 if block.kind == Kind.DATA_TABLE else _CODE_REACH
        if any(chosen[max(number - reach, 0) : number]) and 4 * block.link_chars < block.chars:
            chosen[number] = True
    return chosen


def without_gaps(blocks: Sequence[Block], chosen: list[bool]) -> list[bool]:
    """Add the title, and the headings, lists, panels and short passages that belong to the chosen text."""
    kept = list(itertools.compress(range(len(blocks)), chosen))
    texts = {blocks[number].text for number in kept}
    whole = chosen.copy()
    for before, after in itertools.pairwise([-1, *kept, len(blocks)]):
        if after - before > 1:
            for number in _missing(blocks, before, after, texts):
                whole[number] = True
    for number, block in enumerate(blocks[: kept[-1]] if kept else ()):
        if block.heading == 1 and not _is_links(block) and any(chosen[number : number + _TITLE_REACH]):
            whole[number] = chosen[number] or block.text not in texts
            break
    while len(kept) > 1 and blocks[kept[-1]].heading > 1 and not any(whole[kept[-1] + 1 : kept[-1] + 2]):
        if kept[-1] + 1 < len(blocks) and blocks[kept[-1] + 1].kind:
            break
        whole[kept.pop()] = False  # what the heading led to was left out
    return whole


def _missing(blocks: Sequence[Block], before: int, after: int, texts: set[str]) -> Iterable[int]:
    """What to keep of the gap between two kept blocks. Either may lie beyond the page's ends."""
    gap = range(before + 1, after)
    if after == len(blocks):
        return _rest_of_list(blocks, before, gap) if before >= 0 else []
    found = _rest_of_list(blocks, after, gap[::-1])
    if before < 0:
        return found
    if len(gap) <= _GAP_BLOCKS and _is_passage(blocks[before : after + 1], texts):
        return gap
    start, end = blocks[before], blocks[after]
    if len(gap) <= _PANEL_BLOCKS and (start.parent == end.parent or start.in_panel or end.in_panel):
        found += [number for number in gap if blocks[number].in_panel and not _is_links(blocks[number])]
    last = blocks[after - 1]
    if last.is_term or (last.heading and not end.heading and not _is_links(last)):
        found.append(after - 1)
    return found + _rest_of_list(blocks, before, gap)


def _is_links(block: Block) -> bool:
    return 2 * block.link_chars >= block.chars


def _is_passage(run: Sequence[Block], texts: set[str]) -> bool:
    """Whether the blocks between a run's two ends are short, and built like the text that they interrupt."""
    first, *gap, last = run
    for block in gap:
        if block.parent not in (first.parent, last.parent) or _is_links(block) or block.text in texts:
            return False
        if not (block.markup in (first.markup, last.markup) or block.container or block.kind):
            return False
    return sum(block.chars for block in gap) <= _GAP_CHARS


def _list_of(block: Block) -> int:
    """A number that is equal for the blocks of one list, with its inner lists; 0 outside lists."""
    container, outermost = block.container, 0
    while container:
        outermost = container.siblings or outermost
        container = container.outer
    return outermost


def _rest_of_list(blocks: Sequence[Block], kept: int, gap: range) -> list[int]:
    """The blocks next to a kept one that finish its list, or make up a list that it introduces."""
    block, beside = blocks[kept], blocks[gap[0]]
    if not beside.container:
        return []
    own = _list_of(beside)
    leads_on = block.heading > 1 or block.text.endswith((":", "："))
    introduces = leads_on and gap.step > 0 and block.parent == beside.parent
    if not own or not (introduces or _list_of(block) == own):
        return []
    found = list(itertools.takewhile(lambda number: _list_of(blocks[number]) == own, gap[:_LONGEST_LIST]))
    # An item that is one block is part of a list; one with several may be a post or a card.
    return found if len({blocks[number].container for number in found}) == len(found) else []
