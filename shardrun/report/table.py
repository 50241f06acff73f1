"""The funnel, for a terminal."""

from shardrun.report.funnel_data import FunnelData
from shardrun.report.layout import WORD_COLUMNS, TextTable, headline, notes, tables
from shardrun.terminal import one_line


def as_table(funnel: FunnelData, every_rule: bool = False) -> str:
    blocks = [aligned(table) for table in tables(funnel, every_rule)]
    return "\n\n".join(filter(None, [*blocks, "\n".join(map(one_line, notes(funnel))), headline(funnel)]))


def aligned(table: TextTable) -> str:
    rows = [table.header]
    rows += [["  " * row.inner + one_line(row.cells[0]), *map(one_line, row.cells[1:])] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if place < WORD_COLUMNS else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
    return "\n".join([lines[0], "-" * max(map(len, lines)), *lines[1:]])
