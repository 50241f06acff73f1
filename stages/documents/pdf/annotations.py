"""The text that lies over a page and not in its content: form fields, text boxes and comments."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from .page import Box, style_of
from .pdfium_page import upright_box
from .words import Word

_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NOT_COMMENTS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)  # a popup repeats its comment
_CHECKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


class Field(NamedTuple):
    """A form field's value or a text box's text, and its place on the page."""

    text: str
    box: Box


def read_annotations(page: pypdfium2.PdfPage) -> tuple[list[Field], list[str]]:
    """A page's filled fields, and its comments."""
    fields, comments = [], []
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind not in _NOT_COMMENTS and not raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
            is_widget = kind == raw.FPDF_ANNOT_WIDGET
            text = _value(page.formenv, annotation) if is_widget else _entry(annotation, b"Contents")
            if text and (is_widget or kind == raw.FPDF_ANNOT_FREETEXT):
                fields.append(Field(text, _box(annotation)))
            elif text:
                comments.append(text)
        raw.FPDFPage_CloseAnnot(annotation)
    return fields, comments


def with_fields(words: list[list[Word]], fields: list[Field]) -> list[list[Word]]:
    """Add each field as one word, in the direction and the usual type of the page's text.

    `words` has a list for each direction. A long value is squeezed into one line, so that it stays whole.
    """
    turn = max(range(4), key=lambda turn: len(words[turn]))
    by_size = sorted(words[turn], key=lambda word: word.size)
    usual = by_size[len(by_size) // 2] if by_size else Word("", 0, 0, 0, 10, style_of(""))
    added = []
    for text, box in fields:
        left, top, right, bottom = upright_box(box, turn)
        baseline = min((top + bottom) / 2, top + usual.size) + 0.3 * usual.size
        end = min(right, left + 0.5 * usual.size * len(text))
        margin = min(0.2 * usual.size, (end - left) / 3)  # it keeps a space on each side
        added.append(Word(text, left + margin, end - margin, baseline, usual.size, usual.style))
    return [turned + added if at == turn else turned for at, turned in enumerate(words)]


def _value(form: Any, widget: Any) -> str:
    """What a form's widget shows. Buttons, signatures and passwords show no value."""
    if form is None:  # the page was copied out of its form
        flags = ctypes.c_float()
        raw.FPDFAnnot_GetNumberValue(widget, b"Ff", flags)
        is_text = _entry(widget, b"FT") in ("Tx", "Ch")
        return _entry(widget, b"V") if is_text and not _is_password(int(flags.value)) else ""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in _CHECKED:
        return "[x]" if raw.FPDFAnnot_IsChecked(form, widget) else "[ ]"
    if kind in _CHOSEN:
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, widget, option)]
        if chosen:  # or else the value was typed
            return ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, each) for each in chosen)
    elif kind != raw.FPDF_FORMFIELD_TEXTFIELD or _is_password(raw.FPDFAnnot_GetFormFieldFlags(form, widget)):
        return ""
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)


def _is_password(flags: int) -> bool:
    return bool(flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD)


def _box(annotation: Any) -> Box:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rect)
    edges = (rect.left, -rect.top, rect.right, -rect.bottom)
    return Box(*(edge if abs(edge) < 1e6 else 0 for edge in edges))


def _entry(annotation: Any, key: bytes) -> str:
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """The UTF-16 text that a PDFium function writes to a buffer, on one line."""
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").replace("\0", "").split())
