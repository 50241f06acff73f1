import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from shardrun.api import (
    Doc,
    Edit,
    FieldPath,
    File,
    Finding,
    Resources,
    Share,
    UsageError,
    option,
    unseen_fields,
)

from ..models.hub_model import HubModel, HubModelStep, Window
from .entities import KIND_OF_LABEL, joined, label_kinds, street_address, whole_word, with_capitals
from .redaction import Match, Redacted, Redactor, Replaced, merged

Kind = Literal["name", "place", "address"]

PLACEHOLDERS = {"name": "|||PERSON_NAME|||", "place": "|||PLACE|||", "address": "|||STREET_ADDRESS|||"}
AUTO_CLASS = "AutoModelForTokenClassification"

OVERLAP_TOKENS = 64
EDGE_TOKENS = 16  # at a window's cut edge, these are left to the neighbour, which sees around them
WINDOWS_AT_ONCE = 512  # so that memory is bounded, however long the documents are
PIECE_CHARS, PIECE_OVERLAP_CHARS = 50_000, 500  # how much is tokenised at once


class pii_names(HubModelStep, Redactor):
    """Scrub people's names, and optionally places and street addresses, with a token classifier.

    It reads the whole of a long document, and the record's other strings. Put it after the filters: it is
    the slowest stage by far. It needs the `models` extra.
    """

    model: File = option("dslim/bert-base-NER", "A token classifier: a hub name or a folder.")
    kinds: tuple[Kind, ...] = option(("name",), "The kinds to look for.")
    min_conf: Share = option(0.5, "The probability that the model must give a word for it to be scrubbed.")

    version = 2
    edits = (
        Edit("name", "People's names.", "matches"),
        Edit("place", "Names of places.", "matches"),
        Edit("address", "Streets with a house number.", "matches"),
    )

    def default_placeholders(self) -> Mapping[str, str]:
        return PLACEHOLDERS

    def open_model(self) -> HubModel:
        model = HubModel(self.model, AUTO_CLASS, self.devices, self.dtype, overlap=OVERLAP_TOKENS)
        self._columns = self._columns_by_kind(model.labels)
        return model

    def load(self, resources: Resources) -> None:
        self._model = self.open_model()
        # This stage's placeholders, and those of `pii`, are full of capitals that a model takes for names.
        own = sorted(filter(None, self._placeholders.values()), key=len, reverse=True)
        self._any_placeholder = re.compile("|".join([r"\|\|\|\w{1,64}\|\|\|", *map(re.escape, own)]))

    @property
    def _kinds(self) -> set[str]:
        return {kind for kind in self.kinds if kind not in self.off}

    def _columns_by_kind(self, labels: Sequence[str]) -> dict[str, list[int]]:
        columns = label_kinds(labels)
        for kind in sorted(self._kinds):
            if kind not in columns and not (kind == "address" and "place" in columns):
                known = ", ".join(label for label, its_kind in KIND_OF_LABEL.items() if its_kind == kind)
                raise UsageError(
                    f"{self.model} can't find the kind {kind!r}: its labels are {', '.join(labels)}. "
                    f"Choose a model with one of {known}."
                )
        return columns

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        fields = [self._worded_fields(doc) for doc in docs]
        texts = [*(doc.text for doc in docs), *(value for strings in fields for value in strings.values())]
        done = self._scrub(list(dict.fromkeys(texts)))
        return [
            self.finding(
                done[doc.text],
                {
                    path: Replaced(done[value].text, done[value].kinds)
                    for path, value in strings.items()
                    if done[value].changes
                },
            )
            for doc, strings in zip(docs, fields, strict=True)
        ]

    def _worded_fields(self, doc: Doc) -> dict[FieldPath, str]:
        fields = self.chosen_fields(doc, unseen_fields(doc))
        return {path: value for path, value, is_url in fields if isinstance(value, str) and not is_url}

    def _scrub(self, texts: Sequence[str]) -> dict[str, Redacted]:
        words: dict[str, list[Match]] = {text: [] for text in texts}
        windows = ((text, *placed) for text in texts for placed in self._windows(text))
        while batch := list(itertools.islice(windows, WINDOWS_AT_ONCE)):
            logits = self._model.logits([window for *_, window in batch])
            for (text, offset, trusted, window), scores in zip(batch, logits, strict=True):
                for start, end, kind in self._tagged(window, trusted, scores):
                    words[text].append(whole_word(text, Match(offset + start, offset + end, kind)))
        return {text: self.redact(text, self._matches(text, found)) for text, found in words.items()}

    def _windows(self, text: str) -> Iterator[tuple[int, range, Window]]:
        """Each window, with its piece's place in the text and the tokens that it answers for."""
        for offset in range(0, len(text), PIECE_CHARS):
            piece = text[offset : offset + PIECE_CHARS + PIECE_OVERLAP_CHARS]
            if not any(map(str.isalpha, piece)):
                continue
            edge = min(EDGE_TOKENS, self._model.overlap // 2)
            windows = self._model.windows(with_capitals(piece))
            for window in windows:
                first = 0 if window is windows[0] else edge
                stop = len(window) - (0 if window is windows[-1] else edge)
                yield offset, range(first, stop), window

    def _tagged(self, window: Window, trusted: range, logits: Any) -> Iterator[Match]:
        """The words of each kind. Such models are trained on a word's first token, so that one decides."""
        import numpy

        words, offsets = window.word_ids, window.offsets  # a special token is in no word
        odds = numpy.exp(logits - logits.max(axis=1, keepdims=True))
        for kind, columns in self._columns.items():
            shares = odds[:, columns].sum(axis=1) / odds.sum(axis=1)
            for token in numpy.flatnonzero(shares >= self.min_conf).tolist():
                word = words[token]
                if token in trusted and word is not None and (token == 0 or words[token - 1] != word):
                    last = token
                    while words[last + 1 : last + 2] == [word]:
                        last += 1
                    yield Match(offsets[token][0], offsets[last][1], kind)

    def _matches(self, text: str, words: list[Match]) -> list[Match]:
        if not words:
            return []
        hidden = {index for found in self._any_placeholder.finditer(text) for index in range(*found.span())}
        words = [
            word
            for word in words
            if any(text[index].isalnum() and index not in hidden for index in range(word.start, word.end))
        ]
        entities = list(joined(text, words))
        if "address" in self._kinds:
            stretches = joined(text, (word._replace(kind="address") for word in words))
            entities[:0] = filter(None, (street_address(text, stretch) for stretch in stretches))
        return merged(entity for entity in entities if entity.kind in self._kinds)
