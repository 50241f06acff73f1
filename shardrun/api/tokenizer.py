"""A Hugging Face tokenizer with one interface over the tokenizers library's versions 0.x and 1.x."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from shardrun.api.errors import UsageError, require
from shardrun.api.fetch import hub_client, hub_file, hub_repo, local_file


class Tokenizer:
    """A tokenizer that encodes whole texts, with no truncation, padding, dropout or added special tokens.

    `name` is a tokenizer.json, or a folder or hub repository that holds one. With `special_as_text`, a
    special token that is written in a text, such as "<|endoftext|>", is encoded like any other characters.
    """

    def __init__(self, name: str, *, special_as_text: bool = False) -> None:
        library = require("tokenizers", "tokens")
        self.path = find_file(name)
        self._is_v1 = hasattr(library, "CompiledTokenizer")
        try:
            settings = orjson.loads(self.path.read_bytes()) | {"truncation": None, "padding": None}
            settings.get("model", {}).pop("dropout", None)
            added = settings.get("added_tokens") or []
            self.special_tokens = [token["content"] for token in added if token.get("special")]
            self._renamed = _hide_from_model(settings, self.special_tokens) if special_as_text else {}
            tokenizer = library.Tokenizer.from_str(orjson.dumps(settings).decode())
            if self._is_v1:
                tokenizer = tokenizer.compile()
                encode = functools.partial(tokenizer.encode_batch, encode_special_tokens=special_as_text)
                if threads := os.environ.get("RAYON_NUM_THREADS"):  # a worker's limit, which only 0.x reads
                    library.set_max_threads(int(threads) or None)
            else:
                tokenizer.encode_special_tokens = special_as_text
                encode = tokenizer.encode_batch_fast
        except Exception as error:  # 0.x raises the bare class
            reason = str(error).partition("\n")[0]
            raise UsageError(f"Can't load the tokenizer {name}: {reason}. Is it a tokenizer.json?") from None
        self._tokenizer, self._encode = tokenizer, functools.partial(encode, add_special_tokens=False)

    @functools.cached_property
    def vocabulary_size(self) -> int:
        """The highest id plus one."""
        return int(max(self._tokenizer.get_vocab().values())) + 1

    def token_id(self, token: str) -> int | None:
        return self._tokenizer.token_to_id(self._renamed.get(token, token))  # type: ignore[no-any-return]

    def count(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._encode(texts)))

    def encode(self, texts: Sequence[str]) -> list[Any]:
        """Each text's ids, as a numpy array of int64."""
        import numpy as np

        if self._is_v1:
            return [np.from_dlpack(encoding.ids_dlpack) for encoding in self._encode(texts)]
        return [np.array(encoding.ids, np.int64) for encoding in self._encode(texts)]


def _hide_from_model(settings: dict[str, Any], special_tokens: list[str]) -> dict[str, str]:
    """Rename the special tokens that the model itself could match in a text, as T5's does "</s>".

    The library's own switch only stops them being cut out before the model runs. Returns the new names.
    """
    model = settings["model"]
    vocabulary = model["vocab"]
    pieces = vocabulary if isinstance(vocabulary, dict) else dict(vocabulary)
    secret = os.urandom(8).hex()
    renamed = {
        token: f"{secret}{number}"
        for number, token in enumerate(special_tokens)
        # The model needs its unknown token, its characters and its bytes for ordinary text.
        if token in pieces and token != model.get("unk_token") and not re.fullmatch("(?s).|<0x..>", token)
    }
    if isinstance(vocabulary, dict):
        model["vocab"] = {renamed.get(piece, piece): number for piece, number in vocabulary.items()}
    else:
        model["vocab"] = [[renamed.get(piece, piece), score] for piece, score in vocabulary]
    if renamed and "merges" in model:
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"])
        model["merges"] = [
            merge
            for merge, (left, right) in zip(model["merges"], pairs, strict=True)
            if not (left in renamed or right in renamed or left + right in renamed)
        ]
    for token in settings.get("added_tokens") or []:
        token["content"] = renamed.get(token["content"], token["content"])
    settings["post_processor"] = None  # it only adds special tokens, by their old names
    return renamed


def find_file(name: str, sibling: str | None = None) -> Path:
    """A tokenizer's tokenizer.json, or the file of another name that lies beside it."""
    file = sibling or "tokenizer.json"
    if (place := hub_repo(name)) and not place.file:
        with hub_client(name, "tokens") as hub:
            return hub_file(hub, *place._replace(file=file))
    if Path(name).expanduser().is_dir():
        return local_file(f"{name}/{file}", "tokens")
    return local_file(os.path.join(os.path.dirname(name), sibling) if sibling else name, "tokens")
