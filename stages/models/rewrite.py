import math
from collections.abc import Iterator, Sequence

from shardrun.api import Doc, Edit, Finding, Label, Positive, UsageError, option

from .chat_text import CONTROL_TOKEN
from .endpoint_step import EndpointStep
from .replies import Answer
from .scores import score_of

PROMPT = (
    "Rewrite the text below as clear, well-formed prose in the same language. Keep every fact, name and "
    "number, and add none. Leave out menus and advertisements. Reply with the rewritten text only.\n\n{text}"
)
_BREAKS = ("\n\n", "\n", ". ", "。", " ")  # best first


def split_text(text: str, size: int) -> Iterator[str]:
    """Pieces of at most `size` characters that add up to the text, cut at the best break in reach."""
    start = 0
    while len(text) - start > size:
        end = start + size
        found = ((text.rfind(mark, start + size // 2, end), mark) for mark in _BREAKS)
        end = next((place + len(mark) for place, mark in found if place >= 0), end)
        yield text[start:end]
        start = end
    yield text[start:]


class rewrite(EndpointStep):
    """Have a language model at an OpenAI-compatible endpoint rewrite the documents in a score band.

    A long document goes in pieces. If any piece gets no usable answer, the whole original stays.
    A rewritten document is marked NAME = true, with the model in NAME_model.
    """

    endpoint: str  # named again, to come first
    model: str
    score: str | None = option(None, "The stage or field whose score picks documents. Without one, all go.")
    min_score: float | None = option(None, "The lowest score that is rewritten.")
    max_score: float | None = option(None, "The highest score that is rewritten.")
    skip_missing: bool = option(False, "Leave a document without that score as it is.")
    prompt: str = option(PROMPT, "The message to send, with {text} where the text goes.")
    max_piece_chars: Positive = option(4000, "The most text in one request.")

    version = 2
    edits = (Edit("rewritten", "Documents replaced by the model's version.", "documents"),)
    labels = (Label("outcome", "Whether a document was rewritten, or why not."),)

    def validate(self) -> None:
        super().validate()
        if "{text}" not in self.prompt:
            raise UsageError(f"{self.name}.prompt must have {{text}} where the document goes.")
        if (self.score is None) != (self.min_score is None and self.max_score is None):
            raise UsageError(f"{self.name}: a band needs `score`, and min_score or max_score or both.")
        self._lowest = -math.inf if self.min_score is None else self.min_score
        self._highest = math.inf if self.max_score is None else self.max_score
        if self._lowest > self._highest:
            raise UsageError(f"{self.name}.min_score is above max_score, so nothing would be rewritten.")

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        reasons = [self._why_not(doc) for doc in docs]
        pieces = [
            [] if reason else list(split_text(doc.text, self.max_piece_chars))
            for doc, reason in zip(docs, reasons, strict=True)
        ]
        answers = self.complete(self._prompt(piece) for own in pieces for piece in own if piece.strip())
        return [
            Finding(labels={"outcome": reason}) if reason else self._finding(doc, own, answers)
            for doc, reason, own in zip(docs, reasons, pieces, strict=True)
        ]

    def _prompt(self, piece: str) -> str:
        return self.prompt.replace("{text}", piece.strip())

    def _why_not(self, doc: Doc) -> str | None:
        """The outcome of a document that isn't sent."""
        if "rewritten" in self.off or not doc.text.strip():
            return "not_sent"
        if self.score is not None:
            score = score_of(doc, self.score, self.skip_missing)
            if score is None or not self._lowest <= score <= self._highest:
                return "not_sent"
        # Escaping them would change the corpus, and a quoted </think> can't be told from the model's own.
        return "control_tokens" if CONTROL_TOKEN.search(doc.text) else None

    def _finding(self, doc: Doc, pieces: list[str], answers: dict[str, Answer]) -> Finding:
        text = ""
        for piece in pieces:
            answer = answers[self._prompt(piece)] if piece.strip() else Answer("")
            if answer.problem:
                return Finding(labels={"outcome": answer.problem})
            text += piece.replace(piece.strip(), answer.text, 1)  # the white space around it stays
        return Finding(
            text=text,
            edits={"rewritten": (1, len(doc.text) - len(text))},
            labels={"outcome": "rewritten"},
            notes={self.name: True, f"{self.name}_model": self.model},
        )
