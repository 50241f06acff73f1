"""Read a formula as LaTeX, from whichever markup a page has for it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, unquote_plus

from . import katex, mathml

if TYPE_CHECKING:  # outline imports this module
    from .outline import Element

_SOURCE_ATTRIBUTES = ("data-tex", "data-latex", "data-math", "data-formula")
_DELIMITERS = (("$$", "$$", True), ("\\[", "\\]", True), ("\\(", "\\)", False), ("$", "$", False))
_COMMENT = re.compile(r"(?<!\\)%[^\n]*\n")
_STYLE_WRAPPER = re.compile(r"\{\\(?:display|text)style\s(.*)\}", re.DOTALL)  # as Wikipedia writes it
_DISPLAYED = re.compile(r"display|block", re.IGNORECASE)
_FORMULA_CLASS = re.compile(r"latex|(?<![a-z])(?:tex|math|equation|formula)(?![a-z])", re.IGNORECASE)
_FORMULA_URL = re.compile(r"latex|m(?:ath|ime)tex|cht=tx|/math/|[?&]tex=|/tex/", re.IGNORECASE)
_TEX_IN_QUERY = re.compile(r"[?&](?:latex|tex|cht=tx&(?:[^&]*&){0,5}chl)=([^&]+)")
# As CodeCogs and the like take it.
_TEX_AS_QUERY = re.compile(r"(?:\.latex|(?:svg|png|gif)\.image|tex\.cgi)\?(.+)", re.DOTALL)
_DRAWING_OPTIONS = re.compile(r"\\(?:inline|dpi\{\d+\}|bg(?:_[a-z]+|\{\w+\}))")
_LOOKS_LIKE_TEX = re.compile(
    r"^\$[^$]+\$$|^\$\$.+\$\$$|(?:^|[\s{(=+-])\\[a-zA-Z]{2}|\\[a-zA-Z]{2,20}\s?[{_^]|[a-zA-Z\d)]\^[\d{n-]",
    re.DOTALL,
)
_WORDS = re.compile(r"[A-Za-z]{4} [A-Za-z]{3}|^[A-Za-z]{5,}$|\.(?:png|gif|jpe?g|svg)$")
_TEX_SIGNS = re.compile(r"[\\^_=]")


class Formula(NamedTuple):
    tex: str  # empty for a second copy of a formula
    displayed: bool


def formula(element: Element) -> Formula | None:
    """The formula that an element shows, or None if it is no formula."""
    if element.tag == "script":
        kind = element.get("type")
        if not kind.startswith(("math/tex", "math/asciimath")):
            return None
        return _tidied("".join(element.texts()), "display" in kind)
    if element.tag == "math":
        return _from_mathml(element)
    if _precedes_its_script(element):
        return Formula("", False)
    classes = element.get("class")
    displayed = bool(_DISPLAYED.search(classes)) or element.get("display") in ("true", "block")
    for name in (*_SOURCE_ATTRIBUTES, *(["data-value"] if "ql-formula" in classes else [])):
        if (source := element.get(name).strip()) not in ("", "true", "false"):
            return _tidied(source, displayed)
    if element.tag == "img":
        return _from_image(element, displayed)
    # Only a wrapper has text of its own; a whole post may have "mathjax" among its classes.
    if element.tag not in ("span", "div", "mjx-container") or "".join(element.texts(own=True)).strip():
        return None
    if any(child.tag in ("p", "div") for child in element.children()):
        return None
    if len(sources := element.within("math")) == 1:
        return _from_mathml(sources[0])
    if element.tag == "mjx-container":
        return _tidied(mathml.latex(element), displayed)
    if "katex" in classes.split():
        parent = element.parent()
        return _tidied(katex.latex(element), bool(parent and "katex-display" in parent.get("class")))
    return None


def _precedes_its_script(element: Element) -> bool:
    """Whether this is MathJax 2's preview or drawing of the script that follows."""
    for _ in range(3):
        following = element.following()
        if not (following and element.get("class").startswith(("MathJax", "mjx-"))):
            return False
        if following.tag == "script":
            return following.get("type").startswith("math/tex")
        element = following
    return False


def _from_mathml(math: Element) -> Formula:
    displayed = math.get("display") == "block" or math.get("mode") == "display"
    for note in math.within("annotation"):
        if note.get("encoding", "tex").lower().endswith("tex") and (tex := "".join(note.texts())).strip():
            return _tidied(tex, displayed)
    return _tidied(math.get("alttext") or mathml.latex(math), displayed)


def _from_image(image: Element, displayed: bool) -> Formula | None:
    source = (image.get("alt") or image.get("title")).strip().removeprefix("LaTeX: ")  # as Canvas writes it
    named = _FORMULA_CLASS.search(image.get("class")) or _FORMULA_URL.search(image.get("src"))
    # The alt may be missing, or only say "formula".
    if named and not _TEX_SIGNS.search(source) and (in_url := _tex_in_url(image.get("src"))):
        return _tidied(in_url, displayed)
    if _LOOKS_LIKE_TEX.search(source) or (named and (_TEX_SIGNS.search(source) or not _WORDS.search(source))):
        return _tidied(source, displayed) if source else None
    return None


def _tex_in_url(url: str) -> str:
    """The formula that an image's URL asks a server to draw, or ""."""
    if found := _TEX_IN_QUERY.search(url):
        return unquote_plus(found[1])
    if found := _TEX_AS_QUERY.search(url):
        return _DRAWING_OPTIONS.sub("", unquote(found[1]).replace("&space;", " ").replace("&plus;", "+"))
    return ""


def _tidied(source: str, displayed: bool) -> Formula:
    """A formula from its source, on one line and without delimiters."""
    tex = " ".join(_COMMENT.sub(" ", source).split()).removeprefix("%<![CDATA[").removesuffix("%]]>").strip()
    for opening, closing, for_display in _DELIMITERS:
        if tex.startswith(opening) and tex.endswith(closing) and len(tex) >= len(opening + closing):
            tex, displayed = tex[len(opening) : -len(closing)], displayed or for_display
            break
    if wrapped := _STYLE_WRAPPER.fullmatch(tex):
        tex = wrapped[1] if _is_balanced(wrapped[1]) else tex
    return Formula(tex.strip().removesuffix("\\") if not tex.endswith("\\\\") else tex.strip(), displayed)


def _is_balanced(tex: str) -> bool:
    depth = 0
    for brace in re.findall(r"\\.|[{}]", tex):
        depth += (brace == "{") - (brace == "}")
        if depth < 0:
            return False
    return not depth
