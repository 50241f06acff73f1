"""The funnel as a section for a dataset card."""

import re
from collections.abc import Iterator

from shardrun.report.funnel import Funnel
from shardrun.report.layout import TextTable, headline, notes, percent, tables
from shardrun.terminal import one_line

# An underscore inside a word is no emphasis, so rules' names stay legible in the source.
_MARKUP = re.compile(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")


def escaped(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _MARKUP.sub(lambda match: f"\\{match[0]}", text)


def as_markdown(funnel: Funnel) -> str:
    """Render the funnel without times or the inputs' paths, so that it can be published as it is."""
    read, kept = funnel.read, funnel.kept
    shares = (
        f" It kept {percent(kept.docs, read.docs + funnel.added.docs)} of the documents "
        f"and {percent(kept.chars, funnel.all_text.chars)} of the characters."
    )
    blocks = [
        "## Cleaning",
        f"Cleaned by shardrun {funnel.versions['shardrun']} with the recipe {escaped(funnel.recipe)}."
        + (escaped(shares) if kept.chars else ""),
        f"**{headline(funnel)}**",
        'The first rule that a document fails gets the drop. "Of rest" is the share of what reached that '
        'stage or rule; "of all", of all that was read.',
    ]
    for table in tables(funnel, every_rule=True, with_times=False):
        blocks += [f"### {table.title}", markdown_table(table)]
    if funnel.stages:
        blocks += ["### Stages, and the rules that dropped something", "\n".join(_glossary(funnel))]
    if listed := [f"- {escaped(note)}" for note in notes(funnel, with_paths=False)]:
        blocks += ["### Notes", "\n".join(listed)]
    return "\n\n".join(blocks) + "\n"


def _glossary(funnel: Funnel) -> Iterator[str]:
    for stage in funnel.stages:
        yield f"- **{escaped(stage.name)}**" + (f": {escaped(stage.about)}" if stage.about else "")
        for name, rule in stage.rules.items():
            if rule.docs:
                yield f"  - {escaped(name)}: {escaped(rule.about)}"


def markdown_table(table: TextTable) -> str:
    nested = any(row.inner for row in table.rows)
    lines = [table.header, [":--", ":--", *["--:"] * (len(table.header) - 2)]]
    for row in table.rows:
        name, *rest = map(escaped, row.cells)
        lines.append([f"**{name}**" if nested and not row.inner else name, *rest])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
