"""Word, PowerPoint, OpenDocument and EPUB files: anydoc parses them, and this writes the Markdown."""

import textwrap
from collections.abc import Iterable
from typing import Any

from ..text import markup
from .extraction import Extraction, Unreadable
from .hidden_text import without_hidden_text

FORMATS: dict[str, Any] = {
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
    "application/vnd.oasis.opendocument.text": "odt",
    "application/epub+zip": "epub",
}


def read_office_file(data: bytes, media_type: str) -> Extraction:
    import anydoc

    if FORMATS[media_type] in ("docx", "odt"):
        data = without_hidden_text(data)
    try:
        document = anydoc.to_document(data, FORMATS[media_type])  # unlike `to_markdown`, it can't upload
    except anydoc.EncryptedError:
        raise Unreadable("encrypted", "the file needs a password") from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable("too_large", f"the file is over anydoc's limit {error.limit}") from None
    except anydoc.ConvertError:
        raise Unreadable("damaged", f"the file can't be read as .{FORMATS[media_type]}") from None
    return Extraction(
        _blocks([*document.blocks, *(block for note in document.notes for block in note.blocks)])
    )


def _blocks(blocks: Iterable[Any], separator: str = "\n\n") -> str:
    return separator.join(filter(None, map(_block, blocks)))


def _block(block: Any) -> str:
    match block.kind:
        case "heading":
            text = " ".join(_inline(block.content).split())
            return text and f"{'#' * block.level} {text}"
        case "paragraph":
            return markup.paragraph(_inline(block.content).strip())
        case "list":
            return _list(block.list)
        case "table":
            return _table(block.table)
        case "block_quote":
            return textwrap.indent(_blocks(block.blocks), "> ", lambda line: True)
        case "code_block":
            return markup.fenced(block.text.strip("\n"), block.lang or "")
        case "math":
            return f"$${block.text}$$"
    return ""


def _inline(content: Iterable[Any]) -> str:
    parts = []
    for inline in content:
        match inline.kind:
            case "text":
                parts.append(inline.text)
            case "link":
                parts.append(_inline(inline.content))
            case "line_break":
                parts.append("\n")
            case "math":
                parts.append(f"${inline.text}$")
            case "checkbox":
                parts.append("[x] " if inline.checked else "[ ] ")
    return "".join(parts)


def _list(listing: Any) -> str:
    items = []
    for number, item in enumerate(listing.items, listing.start):
        marker = (item.marker_label or _marker(listing.marker, number)).strip() + " "
        if text := _blocks(item.blocks, "\n"):
            items.append(marker + textwrap.indent(text, " " * len(marker)).lstrip())
    return "\n".join(items)


def _marker(kind: str, number: int) -> str:
    if kind.endswith("alpha") and 1 <= number <= 26:
        return chr(ord("a" if kind == "lower_alpha" else "A") + number - 1) + "."
    return "-" if kind == "bullet" else f"{number}."


def _table(table: Any) -> str:
    rows = [[_blocks(slot.cell.blocks) if slot.cell else "" for slot in row] for row in table.grid]
    if table.kind == "layout":
        return "\n\n".join(cell for row in rows for cell in row if cell)
    rows = [[" ".join(cell.split()) for cell in row] for row in rows if any(row)]
    return markup.table(rows) if rows else ""
