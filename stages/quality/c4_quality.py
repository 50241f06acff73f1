import re
from collections.abc import Mapping
from typing import Any

from shardrun.api import COUNTS, Count, Doc, Edit, Finding, Ratio, Resources, Rule, linear, option

from ..language.language_step import LanguageStep
from ..text.analysis import LineEdit, LineRules, Phrases

POLICY_PHRASES = (
    "cookie policy",
    "privacy policy",
    "terms of use",
    "use cookies",
    "use of cookies",
    "uses cookies",
)
# A name such as {{ city }}, or spun text such as {big|large}.
_UNFILLED_TEMPLATE = re.compile(r"\{\{ ?[\w.]+ ?\}\}|\{\w[\w ]*+(?<! )\|\w[\w |]*+\}")
_FILLER = Phrases({1: ["lorem ipsum dolor sit"]})
_FREE_MENU_LINES = 8  # so that a short text loses its menu and buttons, and is kept


class c4_quality(LanguageStep):
    """Remove lines that aren't prose, and drop filler and code, by the rules of C4 (Raffel et al., 2020).

    `curly_bracket` drops a document with a "{" in a line of three words or more: most code and LaTeX.

    With `structure`, no line of code, a formula, a table, a heading or a list is cut. `javascript` and
    `policy` remove only notices, and not prose on those subjects. `lorem_ipsum` and `curly_bracket` drop
    only filler and unfilled templates, in the prose of a document that has no code.
    """

    min_sentences: Count | None = 5
    min_words_per_line: Count | None = option(3, "Remove a line with fewer words.")
    max_word_length: Count | None = option(1000, "Remove a line with a longer word.")
    require_terminal_punct: bool = option(True, "Remove a line that doesn't end as a sentence does.")
    cut_citations: bool = option(
        True,
        "Cut marks such as [1] and [edit], which turns a[0] into a. With keep_layout the default is false.",
    )
    keep_layout: bool = option(False, "Leave kept lines as they are, with indentation and paragraph breaks.")
    max_menu_lines: Ratio | None = None

    rules = (
        Rule("lorem_ipsum", "Placeholder text.", "has_lorem_ipsum"),
        Rule("curly_bracket", 'A "{", taken as a sign of code or of a broken template.', "has_curly_bracket"),
        Rule(
            "too_few_sentences",
            "Little is left once the lines that aren't prose are gone.",
            "sentences",
            min="min_sentences",
            scale=COUNTS,
        ),
        Rule(
            "mostly_menus",
            f"With `structure`: over {_FREE_MENU_LINES} lines of menus, set against the longest passage.",
            "menu_lines_per_1000_chars",
            max="max_menu_lines",
            scale=linear(0, 50),
        ),
    )
    edits = (
        Edit("too_long_word", "Lines with a very long word, such as encoded data."),
        Edit("no_terminal_punc", "Lines that don't end in a sentence mark or a quote."),
        Edit("too_few_words", "Very short lines, such as menu items and buttons."),
        Edit("javascript", "Lines that mention JavaScript, mostly to ask for it."),
        Edit("policy", "Notices about cookies, privacy and terms of use."),
        Edit("menus", "With `structure`: menus, and buttons such as 'Share on Facebook'."),
        Edit("citations", "Marks such as [1], [edit] and [citation needed].", "marks"),
        Edit("whitespace", "Blank lines, and blanks at the ends of lines."),
    )

    def defaults(self) -> Mapping[str, Any]:
        return {**super().defaults(), "cut_citations": not self.keep_layout}

    def load(self, resources: Resources) -> None:
        super().load(resources)
        if self.structure:
            from ..cleaning.boilerplate import find_boilerplate  # its patterns are slow to compile

            self._find_boilerplate = find_boilerplate
        needs_mark = self.require_terminal_punct and "no_terminal_punc" not in self.off
        self._line_rules = LineRules(
            max_word_length=None if "too_long_word" in self.off else self.max_word_length,
            min_words=None if "too_few_words" in self.off else self.min_words_per_line,
            needs_terminal_punct=needs_mark and self.profile.marks_sentences,
            cuts_citations=self.cut_citations and "citations" not in self.off,
            keeps_layout=self.keep_layout or "whitespace" in self.off,
            filler=["lorem ipsum"],
            javascript=[] if "javascript" in self.off else ["javascript"],
            policy=[] if "policy" in self.off else POLICY_PHRASES,
        )

    def measure_in_language(self, doc: Doc) -> Finding:
        if self.structure:
            return self._measure_with_structure(doc)
        edit = LineEdit(self.analyze(doc), self._line_rules)
        self.analyze.remember(doc, edit.result)
        # Of these two, the one on the earlier line gets the drop.
        bracket_first = 0 < edit.bracket_line < edit.filler_line and "curly_bracket" not in self.off
        values = {
            "has_lorem_ipsum": edit.filler_line > 0 and not bracket_first,
            "has_curly_bracket": edit.bracket_line > 0,
            "sentences": edit.sentences if self.profile.marks_sentences else None,
            "menu_lines_per_1000_chars": None,
        }
        return Finding(values, edit.result.text, edit.edits)

    def _measure_with_structure(self, doc: Doc) -> Finding:
        original = self.analyze(doc)
        removals, menu_lines = self._find_boilerplate(original.structure)
        if self.off:
            removals = {index: name for index, name in removals.items() if name not in self.off}
        edit = LineEdit(original, self._line_rules, removals)
        self.analyze.remember(doc, edit.result)

        prose, has_code = edit.result.prose, edit.result.structure.has_code
        passage = original.structure.longest_passage or 1
        sentences = prose.tokens.count_sentences() if prose.length else 0
        has_template = prose.count(b"{") and _UNFILLED_TEMPLATE.search(prose.text)
        values = {
            "has_lorem_ipsum": not has_code and prose.says(_FILLER),
            "has_curly_bracket": not has_code and bool(has_template),
            "sentences": sentences if self.profile.marks_sentences else None,
            "menu_lines_per_1000_chars": 1000 * menu_lines / passage if menu_lines > _FREE_MENU_LINES else 0,
        }
        return Finding(values, edit.result.text, edit.edits)
