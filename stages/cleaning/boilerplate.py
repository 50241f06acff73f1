"""The lines that belong to a site and not to its page: menus, buttons and notices."""

import itertools
from typing import NamedTuple

from ..text.analysis import Endings, Kind, Phrases, Structure
from .line_patterns import (
    BUTTONS,
    LABEL_ENDINGS,
    MENU_ITEMS,
    asks_for_javascript,
    is_legal_notice,
    is_navigation,
    is_notice,
)

_USUAL_ITEMS = 3  # that make a run of short lines a menu
_LONG_RUN = 4
_WIDEST_GAP = 8  # lines between two usual items of one menu
_ITEM = int(Kind.ITEM)
_MAY_BE_USUAL = Endings(LABEL_ENDINGS)
_MAY_BE_NOTICE = Phrases(
    {1: ["cookies", "cookie ", "privacy", "javascript", "rights reserved", "クッキー", "datenschutz"]}
)


class Boilerplate(NamedTuple):
    removals: dict[int, str]  # by line index: "menus", which include buttons, "javascript" or "policy"
    menu_lines: int  # also those that stay: the items of a marked list, and the short lines around a menu


def find_boilerplate(structure: Structure) -> Boilerplate:
    menus, menu_lines = _find_menus(structure) if structure.has_short_lines else (set(), 0)
    removals = {index: "menus" for index in menus if structure[index] != _ITEM}
    for index, line in structure.lines_that_say(_MAY_BE_NOTICE):
        if asks_for_javascript(line):
            removals[index] = "javascript"
        elif is_notice(line) or is_legal_notice(line):
            removals[index] = "policy"
    return Boilerplate(removals, menu_lines)


def _find_menus(structure: Structure) -> tuple[set[int], int]:
    """The lines of menus and buttons, and `Boilerplate.menu_lines`."""
    labels = structure.labels(_MAY_BE_USUAL)
    buttons = BUTTONS.among(labels)
    buttons |= {index for index, row in structure.rows().items() if is_navigation(row)}
    menus, menu_lines = set(buttons), len(buttons)
    usual_lines = buttons | MENU_ITEMS.among(labels)
    for run in structure.short_runs(_USUAL_ITEMS):
        if run[0] > 0 and usual_lines.isdisjoint(run):
            continue
        usual = [place for place, index in enumerate(run) if index in usual_lines]
        counted = []
        if len({structure.label(run[place]) for place in usual}) >= _USUAL_ITEMS:
            counted = run
            for first, last in itertools.pairwise(usual):
                if last - first <= _WIDEST_GAP:
                    menus.update(filter(structure.is_label, run[first : last + 1]))
        elif run[0] == 0 or not buttons.isdisjoint(run):  # atop the page, or around a button
            unlisted = [index for index in run if structure[index] != _ITEM]
            counted = unlisted if len(unlisted) >= _LONG_RUN else []
        menu_lines += len(counted) - len(buttons.intersection(counted))
    return menus, menu_lines
