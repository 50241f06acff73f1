from collections.abc import Sequence
from itertools import chain

from shardrun.api import Count, Doc, Edit, Finding, Rule, Share, Step, option

from ..text.analysis import Kind, Structure
from ..text.case import lower_case
from ..text.char_kinds import in_word
from .boilerplate import find_boilerplate
from .line_patterns import (
    CONSENT_SUBJECTS,
    MENU_DASHES,
    MENU_SEPARATORS,
    is_code,
    is_content,
    is_figure,
    is_navigation,
    is_notice,
    is_relation,
)
from .odd_lines import BLANK, DASH, SEPARATOR, SYMBOL, OddLines

_OTHER_LINE_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_BOILERPLATE_EDITS = {"menus": "navigation_lines", "javascript": "notice_lines", "policy": "notice_lines"}
_PLAIN = frozenset((Kind.PROSE, Kind.FRAGMENT))
_UNFENCED = frozenset(range(Kind.FENCED))
_COMMENT_SIGNS = ("#", "*", "--", "%", ">")
_REACH = 2  # how many lines on each side are a line's context
_WORTH_KEEPING = 25  # letters and digits, however long the ornament beside them
_ENOUGH_TO_TELL = 300  # characters


class line_filter(Step):
    """Remove lines of boilerplate: scraps, menus, cookie notices and rows of symbols.

    Blank lines, code, formulas, table rows and prose stay, and a line that stays is never altered.
    Menus and notices are known in English, Chinese, Japanese, German, French, Spanish and Russian.
    """

    min_line_chars: Count = option(3, "A shorter line is removed, unless code or a formula needs it.")
    max_symbol_share: Share = option(0.6, "The most that symbols may be of a line's non-blank characters.")
    structure: bool = option(
        False, "Also spare headings and lists, and remove buttons and menus that have a line for each item."
    )

    version = 2
    rules = (Rule("only_boilerplate", "Every line was removed.", "nothing_is_left"),)
    edits = (
        Edit("short_lines", "Scraps of a character or two."),
        Edit("navigation_lines", "Menus and breadcrumbs, such as 'Home | About | Login'."),
        Edit("notice_lines", "Cookie and privacy notices."),
        Edit("symbol_lines", "Dividers, ornaments and other lines that are mostly symbols."),
    )

    def measure(self, doc: Doc) -> Finding:
        odd = _ODD_LINES.find(doc.text, self.min_line_chars, self.max_symbol_share)
        lines = doc.text.split("\n") if odd or self.structure else []
        found = {index: edit for index, shape in odd.items() if (edit := self._edit(lines, index, *shape))}
        removed: dict[int, str] = {}
        if found or self.structure:
            structure = Structure.of(_with_line_feeds_only(doc.text))
            if self.structure:
                removed = self._boilerplate(structure)
            removable = _PLAIN if self.structure else _UNFENCED
            removed |= {index: edit for index, edit in found.items() if structure[index] in removable}
        if not removed:
            return Finding({"nothing_is_left": False})
        text = "\n".join([line for index, line in enumerate(lines) if index not in removed])
        edits: dict[str, tuple[int, int]] = {}
        for index, edit in removed.items():
            # A line takes a line feed with it, but there is one fewer of those than of lines.
            line_feed = index > 0 or len(removed) < len(lines)
            count, characters = edits.get(edit, (0, 0))
            edits[edit] = count + 1, characters + len(lines[index]) + line_feed
        return Finding({"nothing_is_left": not text.strip()}, text, edits)

    def _boilerplate(self, structure: Structure) -> dict[int, str]:
        """By line index, the edits that remove menus, buttons and notices."""
        removals = find_boilerplate(structure).removals
        edits = {index: _BOILERPLATE_EDITS[name] for index, name in removals.items()}
        return {index: edit for index, edit in edits.items() if edit not in self.off}

    def _edit(
        self, lines: Sequence[str], index: int, symbols: int, visible: int, has_separator: bool, has_cue: bool
    ) -> str | None:
        """The edit that removes this line, if any does. The last four arguments are from `OddLines.find`."""
        line = lines[index].strip()
        if len(line) < self.min_line_chars and "short_lines" not in self.off:
            return None if _is_part_of_more(lines, index) else "short_lines"
        is_menu = has_separator and is_navigation(line) and not _in_table(lines, index)
        if is_menu and "navigation_lines" not in self.off:
            return "navigation_lines"
        if has_cue and "notice_lines" not in self.off and is_notice(line):
            return "notice_lines"
        if symbols / visible > self.max_symbol_share and "symbol_lines" not in self.off:
            is_wanted = visible - symbols >= _WORTH_KEEPING or is_content(line[:_ENOUGH_TO_TELL])
            return None if is_wanted or _amid_code(lines, index) else "symbol_lines"
        return None


def _role_of(char: str) -> tuple[str, int]:
    flags = (
        SYMBOL * (not in_word(char)) | SEPARATOR * (char in MENU_SEPARATORS) | DASH * (char in MENU_DASHES)
    )
    return lower_case(char), BLANK if char.isspace() else flags


_ODD_LINES = OddLines(_role_of, CONSENT_SUBJECTS)


def _with_line_feeds_only(text: str) -> str:
    for other in _OTHER_LINE_BREAKS:
        text = text.replace(other, " ")
    return text


def _neighbours(lines: Sequence[str], index: int) -> tuple[list[str], list[str]]:
    before, after = lines[max(index - _REACH, 0) : index], lines[index + 1 : index + 1 + _REACH]
    return _starts(before), _starts(after)


def _starts(lines: Sequence[str]) -> list[str]:
    return [line[:_ENOUGH_TO_TELL].strip() for line in lines]


def _amid_code(lines: Sequence[str], index: int) -> bool:
    """Whether code is on both sides of this line, or on one side and the line is indented."""
    before, after = (any(map(is_code, side)) for side in _neighbours(lines, index))
    return before or after if lines[index][0] in " \t" else before and after


def _is_part_of_more(lines: Sequence[str], index: int) -> bool:
    """Whether a short line belongs to code or its comments, to a formula, or to a column of figures."""
    line = lines[index].strip()
    near = [line, *chain(*_neighbours(lines, index))]
    if is_figure(line) and any(is_figure(other) and "." in other[:-1] for other in near):
        return True
    if line in _COMMENT_SIGNS and any(other.startswith(f"{line} ") for other in near):
        return True
    return is_code(line) or any(map(is_relation, near)) or _amid_code(lines, index)


def _in_table(lines: Sequence[str], index: int) -> bool:
    """Whether a row that isn't a menu, with as many cells, is next to this one."""
    bars = lines[index].count("|")
    near = lines[max(index - 1, 0) : index + 2]
    return bars > 0 and any(line.count("|") == bars and not is_navigation(line.strip()) for line in near)
