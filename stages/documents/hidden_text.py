"""Remove the text that Word and OpenDocument files don't show, which anydoc would read like any other."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from lxml import etree

_TEXT_PART = re.compile(r"word/(document|footnotes|endnotes)\d*\.xml|content\.xml")
_STYLES = "word/styles.xml"
_SIGNS = (b"vanish", b"annotation", b'display="none"')
_OPEN_DOCUMENT = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"
_COMMENT, _DISPLAY = _OPEN_DOCUMENT % ("office", "annotation"), _OPEN_DOCUMENT % ("text", "display")


def without_hidden_text(data: bytes) -> bytes:
    """A .docx or .odt file without its hidden text. One that can't be parsed is left for anydoc to judge."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return _rewritten(archive) or data
    except (zipfile.BadZipFile, etree.XMLSyntaxError, zlib.error, EOFError, RuntimeError):
        return data


def _rewritten(archive: zipfile.ZipFile) -> bytes | None:
    names = dict.fromkeys(archive.namelist())
    parts = {name: archive.read(name) for name in names if name == _STYLES or _TEXT_PART.fullmatch(name)}
    if not any(sign in part for part in parts.values() for sign in _SIGNS):
        return None
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    styles = _hidden_styles(etree.fromstring(parts.pop(_STYLES, b"<none/>"), parser))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for name in names:
            if name not in parts:
                copy.writestr(name, archive.read(name))
                continue
            root = etree.fromstring(parts[name], parser)
            for element in list(
                _hidden_in_odt(root) if name == "content.xml" else _hidden_in_docx(root, styles)
            ):
                element.clear(keep_tail=True)
            copy.writestr(name, etree.tostring(root))
    return content.getvalue()


def _hidden_in_odt(root: Any) -> Iterator[Any]:
    """The comments and hidden sections of an OpenDocument file."""
    return (each for each in root.iter(etree.Element) if each.tag == _COMMENT or each.get(_DISPLAY) == "none")


def _hidden_in_docx(root: Any, styles: dict[str | None, bool | None]) -> Iterator[Any]:
    """The texts of hidden runs. A run's other children may open or close a field, so they stay."""
    return (text for run in root.iter("{*}r") if _is_hidden(run, styles) for text in run.iterfind("{*}t"))


def _hidden_styles(root: Any) -> dict[str | None, bool | None]:
    """By id, whether a style hides its text, or None if neither it nor those it is based on say."""
    styles = {_attribute(style, "styleId"): style for style in root.iterfind("{*}style")}
    hidden = {}
    for name, style in styles.items():
        seen = set()
        while style is not None and _vanishes(style) is None and style not in seen:
            seen.add(style)
            style = styles.get(_attribute(style.find("{*}basedOn"), "val"))
        hidden[name] = None if style is None else _vanishes(style)
    return hidden


def _is_hidden(run: Any, styles: dict[str | None, bool | None]) -> bool:
    paragraph = next(run.iterancestors("{*}p"), run)
    named = run.find("{*}rPr/{*}rStyle"), paragraph.find("{*}pPr/{*}pStyle")
    nearest_first = _vanishes(run), *(styles.get(_attribute(style, "val")) for style in named)
    return next((says for says in nearest_first if says is not None), False)


def _vanishes(element: Any) -> bool | None:
    mark = element.find("{*}rPr/{*}vanish")
    return None if mark is None else _attribute(mark, "val") not in ("0", "false", "off")


def _attribute(element: Any, name: str) -> str | None:
    """An attribute in any namespace, since the strict and the transitional formats have their own."""
    values = () if element is None else element.items()
    return next((value for key, value in values if key.endswith("}" + name)), None)
