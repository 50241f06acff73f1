"""A KenLM model with the tokeniser in front of it. Training and scoring share the tokeniser."""

import re
import unicodedata
from typing import Any

from shardrun.api import UsageError, require
from shardrun.api.fetch import local_file

from ..text.normal_forms import normalized

_DIGIT = re.compile(r"\d")
# CCNet's models were trained with exactly these substitutions.
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("„“”«»「」《》", '"')
    | dict(zip("，、。∶：；？！（）〈〉【】％～´’–━►", ",,.::;?!()<>[]%~''---", strict=True))
    | {"—": " - ", "．": ". ", "…": "..."}
    | dict.fromkeys(map(chr, [*range(0x20), *range(0x7F, 0xA0)]), "")
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD_START = "▁"


def normalize_as_ccnet(text: str) -> str:
    """Lower case, no accents, every digit 0, plain punctuation, and no control characters or line ends."""
    text = normalized("NFD", text.strip().lower())
    text = _NOT_ASCII.sub(lambda match: "" if unicodedata.category(match[0]) == "Mn" else match[0], text)
    return _DIGIT.sub("0", text).translate(_PLAIN_MARKS)


class NgramTokenizer:
    """Splits text at ASCII white space, as KenLM does, or into a SentencePiece model's pieces."""

    def __init__(self, sentencepiece: str | None = None, normalize: bool = False) -> None:
        self.normalize = normalize
        self.pieces: Any = None
        if sentencepiece:
            library = require("sentencepiece", "ngram")
            path = local_file(sentencepiece, "ngram")
            try:
                self.pieces = library.SentencePieceProcessor(model_file=str(path))
            except (OSError, RuntimeError):
                raise UsageError(f"{sentencepiece} is not a SentencePiece model.") from None

    def sentence(self, text: str) -> bytes:
        """The tokens with white space between them."""
        if self.normalize:
            text = normalize_as_ccnet(text)
        data = text.encode(errors="replace")
        if self.pieces is not None:
            data = " ".join(self.pieces.encode(data, out_type=str)).encode()
        return data.replace(b"\0", b" ")  # kenlm would stop reading there


class NgramModel:
    """An ARPA or KenLM binary file. A document is scored as one sentence, as in CCNet."""

    def __init__(self, name: str, tokenizer: NgramTokenizer) -> None:
        kenlm = require("kenlm", "ngram")
        path = local_file(name, "ngram")
        quiet = kenlm.Config()
        quiet.show_progress = False
        quiet.arpa_complain = kenlm.ARPALoadComplain.NONE
        try:
            self._model = kenlm.Model(str(path), quiet)
        except (OSError, UnicodeError) as error:
            raise UsageError(
                f"{name} is not a whole ARPA or KenLM model; `shardrun train ngram` makes one. "
                f"kenlm says: {str(error.__cause__ or error).splitlines()[-1][:300]!r}"
            ) from None
        self._tokenizer = tokenizer
        self._check_vocabulary(name)

    def _check_vocabulary(self, name: str) -> None:
        """Refuse a tokeniser that doesn't fit the model, since nearly every token would be unknown."""
        pieces = self._tokenizer.pieces
        if pieces is None:
            if _WORD_START in self._model and f"{_WORD_START}a" in self._model:
                raise UsageError(f"{name} was trained on pieces. Give its .sp.model as `sentencepiece`.")
        elif not any(
            piece.startswith(_WORD_START) and piece in self._model
            for piece in map(pieces.id_to_piece, range(len(pieces)))
        ):
            raise UsageError(f"{name} was trained on whole words. Leave out `sentencepiece`.")

    def perplexity(self, text: str) -> float:
        return float(self._model.perplexity(self._tokenizer.sentence(text)))
