"""Markdown for tables, code and paragraphs. Words are not escaped or styled: later stages see them whole."""

import re
from collections.abc import Sequence

_OPENS_BLOCK = re.compile(r"^(?=#{1,6} |```|~~~)", re.MULTILINE)
_BACKTICKS = re.compile(r"`{3,}")


def paragraph(text: str) -> str:
    return _OPENS_BLOCK.sub(r"\\", text) if "#" in text or "``" in text or "~~" in text else text


def table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def fenced(code: str, language: str = "") -> str:
    fence = max(_BACKTICKS.findall(code), key=len) + "`" if "```" in code else "```"
    return f"{fence}{language}\n{code}\n{fence}"
