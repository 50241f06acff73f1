"""Write KaTeX's HTML as LaTeX, for pages that leave out its MathML."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from . import mathml

if TYPE_CHECKING:  # outline imports this module
    from .outline import Element

_FONTS = ("mathbb", "mathbf", "mathcal", "mathfrak")


def latex(element: Element) -> str:
    return mathml.compact(_convert(element, mathml.DEEPEST))


def _convert(element: Element, depth: int) -> str:
    classes = element.get("class").split()
    children = element.children()
    if element.tag == "svg":
        return ""
    if "text" in classes or not children or not depth:
        if not "".join(element.texts()).strip("\u200b"):
            return ""
        tex = mathml.token(element, "mtext" if "text" in classes else "mo")
        return next((f"\\{font}{{{tex}}}" for font in _FONTS if font in classes), tex)
    if "vlist-t" in children[0].get("class").split():
        return _stack(classes, children[0], depth - 1)
    parts = [_convert(child, depth - 1) for child in children]
    if "mtable" in classes:
        return _matrix(parts)
    return "".join(parts)


def _stack(classes: list[str], stack: Element, depth: int) -> str:
    """An element whose parts are drawn one above another. KaTeX lists them from the bottom up."""
    boxes = [box for row in stack.children()[:1] for cell in row.children()[:1] for box in cell.children()]
    parts = [_convert(box, depth) for box in boxes]
    hangs_below = "vlist-t2" in stack.get("class")
    match parts:
        case [below, above] if "msupsub" in classes:
            return _scripts(below, above)
        case [script] if "msupsub" in classes:
            return _scripts(script, "") if hangs_below else _scripts("", script)
        case [below, _, above] if "mfrac" in classes:
            return f"\\frac{{{above}}}{{{below}}}"
        case [below, above] if "mfrac" in classes:
            return f"{{{above} \\atop {below}}}"
        case [body, _] if "sqrt" in classes:
            return f"\\sqrt{{{body}}}"
        case [index] if "root" in classes:
            return "{}" + _scripts("", index)
        case [below, base, above] if "op-limits" in classes:
            return mathml.scripted(base, below, above)
        case [lower, upper] if "op-limits" in classes:
            return mathml.scripted(upper, lower, "") if hangs_below else mathml.scripted(lower, "", upper)
        case [base, accent] if "accent" in classes:
            return mathml.stacked(base, "", accent.replace("ˉ", "¯") or "\\to")  # an arrow is drawn as SVG
        case [base, _] if "overline" in classes:
            return f"\\overline{{{base}}}"
    return ("\n" if any(name.startswith("col-align") for name in classes) else "").join(reversed(parts))


def _scripts(below: str, above: str) -> str:
    return mathml.scripted("", below, above).removeprefix("{}")


def _matrix(columns: list[str]) -> str:
    """A matrix from its columns, each with one cell a line."""
    rows = itertools.zip_longest(*(column.split("\n") for column in columns if column), fillvalue="")
    return "\\begin{matrix} " + " \\\\ ".join(map(" & ".join, rows)) + " \\end{matrix}"
