from shardrun.api import Count, Doc, Finding, Ratio, Rule, Share, linear, option

from ..language.language_step import LanguageStep


class fineweb_quality(LanguageStep):
    """Drop lists, menus and other pages of fragments, by FineWeb's own rules (Penedo et al., 2024).

    Blank lines are left out of every share of lines. With `structure`, a short line is a fragment: one that
    is neither prose nor part of a heading, a list, a table or code.
    """

    min_line_punct_ratio: Share | None = 0.12
    max_short_line_ratio: Share | None = 0.67
    max_char_dup_ratio: Share | None = 0.01
    max_list_ratio: Ratio | None = 0.3
    short_line_length: Count = option(30, "The most characters in a short line. The language may lower it.")
    min_prose_share: Share | None = None

    rules = (
        Rule("empty", "Nothing but blanks.", "is_blank"),
        Rule(
            "line_punct_ratio",
            "Few lines end as a sentence does.",
            "punctuated_line_share",
            min="min_line_punct_ratio",
        ),
        Rule(
            "short_line_ratio",
            "Most lines are short, as in menus and lists of links.",
            "short_line_share",
            max="max_short_line_ratio",
            scale=linear(0, 1, 100),
        ),
        Rule(
            "char_dup_ratio",
            "Some lines are copies of an earlier one, a sign of boilerplate.",
            "text_share_in_repeated_lines",
            max="max_char_dup_ratio",
            scale=linear(0, 0.1),
        ),
        Rule(
            "list_ratio",
            "A line break every few words.",
            "line_feeds_per_token",
            max="max_list_ratio",
            scale=linear(0, 0.5),
        ),
        Rule(
            "little_prose",
            "Lists, tables or code with hardly any prose.",
            "prose_share",
            min="min_prose_share",
        ),
    )

    def measure_in_language(self, doc: Doc) -> Finding:
        whole = self.analyze(doc)
        text = whole.prose if self.structure else whole
        lines, punctuated, short, repeated_chars = text.line_shapes(min(self.short_line_length, text.length))
        line_feeds = text.line_feeds
        values = {
            "is_blank": not lines,
            "punctuated_line_share": punctuated / lines if lines else None,
            "short_line_share": short / lines if lines else None,
            "text_share_in_repeated_lines": repeated_chars / (text.length - line_feeds) if lines else None,
            "line_feeds_per_token": line_feeds / text.token_count if lines else None,
        }
        if self.structure:
            layout = whole.structure
            values["is_blank"] = not layout.line_count
            values["punctuated_line_share"] = layout.punctuated_count / lines if lines else None
            values["short_line_share"] = layout.fragment_count / (layout.line_count or 1)
        if not self.profile.marks_sentences:
            values["punctuated_line_share"] = None
        if self.min_prose_share is not None:
            values["prose_share"] = whole.structure.prose_share
        return Finding(values)
