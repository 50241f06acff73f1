import itertools

from shardrun.api import Doc, Edit, Finding, Rule, Step, option

from ..text.analysis import Kind, Structure
from ..text.controls import with_controls_repaired
from ..text.normal_forms import normalized
from ..text.tidy import tidy

_BLOCK = "\uffff"  # a noncharacter, which holds a block's place


def normalize_text(text: str) -> str:
    """`text` in NFC, with plain line ends, no control characters and no spare blanks. It is idempotent."""
    return _normalize(text, repair_controls=False)


def _normalize(text: str, repair_controls: bool) -> str:
    tidied, had_controls = tidy(text)
    if had_controls and repair_controls:
        tidied, _ = tidy(with_controls_repaired(text))
    return normalized("NFC", tidied).strip()


def _has_doubled_mark(text: str) -> bool:
    """Whether a text may have a fence. A search for one character is by far the faster."""
    return ("`" in text and "``" in text) or ("~" in text and "~~" in text) or ("$" in text and "$$" in text)


def _normalize_outside_fences(text: str, repair_controls: bool) -> str:
    """Normalize a text, but in its fenced blocks change only the line ends and remove NUL."""
    lines = zip(text.splitlines(keepends=True), Structure.of(text), strict=True)
    blocks, outside = [], []
    for is_fenced, group in itertools.groupby(lines, key=lambda line: line[1] >= Kind.FENCED):
        piece = "".join(line for line, _ in group)
        if is_fenced:
            block = piece.rstrip()
            blocks.append(block.replace("\r\n", "\n").replace("\r", "\n").replace("\0", ""))
            outside.append(_BLOCK + piece[len(block) :])
        else:
            outside.append(piece.replace(_BLOCK, ""))
    between = _normalize("".join(outside), repair_controls).split(_BLOCK)
    return "".join(itertools.chain(*zip(between, [*blocks, ""], strict=True)))


class normalize_unicode(Step):
    """Give equal texts equal characters, and drop a document with nothing left.

    Line ends become LF. Control characters and byte-order marks go, except tab. The text is put in NFC
    (not NFKC, which would turn x² into x2). Blanks at line ends go, runs of blank lines become one, and
    both ends are stripped.
    """

    repair_controls: bool = option(
        False, "Where a control character stands for a quote, a dash or a break, put that in its place."
    )
    structure: bool = option(False, "In Markdown's code blocks and formulas, change only the line ends.")

    rules = (Rule("empty", "Nothing but blanks and control characters.", "is_empty"),)
    edits = (Edit("normalized", "Line ends, control characters, blanks or accents changed.", "documents"),)

    def measure(self, doc: Doc) -> Finding:
        text = _normalize(doc.text, self.repair_controls)
        if self.structure and text != doc.text and _has_doubled_mark(text):
            text = _normalize_outside_fences(doc.text, self.repair_controls)
        values = {"is_empty": not text}
        if text == doc.text or "normalized" in self.off:
            return Finding(values)
        return Finding(values, text, {"normalized": (1, len(doc.text) - len(text))})
