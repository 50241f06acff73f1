"""A report's tables, for a notebook. Every name and value in them is escaped."""

from collections.abc import Iterable

from shardrun.report.layout import WORD_COLUMNS, Row, TextTable
from shardrun.report.markup import Markup, tag


def as_notebook_html(headline: str, tables: Iterable[TextTable], notes: Iterable[str]) -> str:
    # The classes keep MathJax from taking what lies between two dollar signs for a formula.
    return str(
        tag(
            "div.tex2jax_ignore.mathjax_ignore",
            tag("p", tag("strong", headline)),
            map(_table, tables),
            tag("ul", (tag("li", note) for note in notes)),
        )
    )


def _table(table: TextTable) -> Markup:
    def row(kind: str, cells: Row) -> Markup:
        sides = ["left"] * WORD_COLUMNS + ["right"] * (len(cells.cells) - WORD_COLUMNS)
        styles = [f"text-align: {side}" for side in sides]
        styles[0] += "; padding-left: 2em" if cells.inner else "; font-weight: bold"
        return tag(
            "tr", (tag(kind, cell, style=style) for cell, style in zip(cells.cells, styles, strict=True))
        )

    body = tag("tbody", (row("td", cells) for cells in table.rows))
    return tag("table", tag("thead", row("th", Row(table.header))), body)
