"""The funnel, for a notebook. Every name and value in it is escaped."""

from shardrun.report.funnel import Funnel
from shardrun.report.layout import Row, TextTable, headline, notes, tables
from shardrun.report.page.markup import Markup, tag

_WORD_COLUMNS = 2  # the rest hold figures


def as_notebook_html(funnel: Funnel) -> str:
    # The classes keep MathJax from taking what lies between two dollar signs for a formula.
    return str(
        tag(
            "div.tex2jax_ignore.mathjax_ignore",
            tag("p", tag("strong", headline(funnel))),
            map(_table, tables(funnel, every_rule=False, with_times=False)),
            tag("ul", (tag("li", note) for note in notes(funnel))),
        )
    )


def _table(table: TextTable) -> Markup:
    def row(kind: str, cells: Row) -> Markup:
        sides = ["left"] * _WORD_COLUMNS + ["right"] * (len(cells.cells) - _WORD_COLUMNS)
        styles = [f"text-align: {side}" for side in sides]
        styles[0] += "; padding-left: 2em" if cells.inner else "; font-weight: bold"
        return tag(
            "tr", (tag(kind, cell, style=style) for cell, style in zip(cells.cells, styles, strict=True))
        )

    body = tag("tbody", (row("td", cells) for cells in table.rows))
    return tag("table", tag("thead", row("th", Row(table.header))), body)
