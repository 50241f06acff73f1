"""How texts become tokens: the tokenizer, its end token, and the type of the ids."""

import contextlib
import functools
import itertools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from shardrun.api import UsageError
from shardrun.api.tokenizer import Tokenizer, find_file
from shardrun.packing.options import TOKEN_FORMATS, Options
from shardrun.storage.checksum import file_checksum
from shardrun.storage.json_text import loads
from shardrun.terminal import some

_USUAL_ENDS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<｜end▁of▁sentence｜>")
_MEGATRON_UINT16_LIMIT = 65_500


class Tokenization(Struct, frozen=True):
    """A tokenizer, as a job uses it. Text formats only count tokens, so they have no end token or type."""

    name: str
    checksum: str  # of its tokenizer.json
    vocabulary_size: int
    eos: str | None = None
    eos_id: int | None = None
    dtype: str | None = None

    @classmethod
    def of(cls, options: Options) -> "Tokenization":
        assert options.tokenizer
        name = os.path.expanduser(options.tokenizer)
        name = os.path.abspath(name) if os.path.exists(name) else name  # a worker may be in another folder
        tokenizer = Tokenizer(name)
        checksum, size = file_checksum(str(tokenizer.path)), tokenizer.vocabulary_size
        if options.format not in TOKEN_FORMATS:
            return cls(name, checksum, size)
        eos = _end_token(name, tokenizer) if options.eos is None else options.eos
        if (eos_id := tokenizer.token_id(eos)) is None:
            raise UsageError(f"The tokenizer has no token {eos!r} for --eos.{_choices(tokenizer)}")
        if options.format == "megatron":
            dtype = "uint16" if size < _MEGATRON_UINT16_LIMIT else "int32"
        else:
            dtype = "uint16" if size <= 1 << 16 else "uint32"
        if size - 1 > np.iinfo(dtype).max:
            raise UsageError(
                f"The tokenizer has the id {size - 1:,}, too high for {options.format}'s {dtype}."
            )
        return cls(name, checksum, size, eos, eos_id, dtype)

    @property
    def token_bytes(self) -> int:
        return int(np.dtype(self.dtype).itemsize)

    def count(self, texts: Sequence[str]) -> list[int]:
        return _loaded(self.name, self.checksum).count(texts)

    def encode(self, texts: Sequence[str]) -> list[bytes]:
        """Each text's ids and the end token, as a token file holds them."""
        encoded, end = _loaded(self.name, self.checksum).encode(texts), np.array([self.eos_id])
        # The type was chosen to hold the tokenizer's highest id.
        joined = np.concatenate(
            [part for ids in encoded for part in (ids, end)], dtype=self.dtype, casting="unsafe"
        )
        content, width = joined.tobytes(), joined.itemsize
        bounds = itertools.accumulate(((len(ids) + 1) * width for ids in encoded), initial=0)
        return [content[start:stop] for start, stop in itertools.pairwise(bounds)]


@functools.lru_cache(maxsize=1)
def _loaded(name: str, checksum: str) -> Tokenizer:
    tokenizer = Tokenizer(name, special_as_text=True)
    if file_checksum(str(tokenizer.path)) != checksum:
        raise UsageError(f"this worker's copy of the tokenizer {name} isn't the one that the job began with")
    return tokenizer


def _end_token(name: str, tokenizer: Tokenizer) -> str:
    """The token that ends a document, if the tokenizer's files leave no doubt of it."""
    usual = [token for token in _USUAL_ENDS if token in tokenizer.special_tokens]
    named = _named_ends(name, tokenizer)
    # A chat model's files name the end of a turn, though its vocabulary has the end of a document too.
    candidates = named if set(named) & set(usual) else named + usual
    if len(candidates) == 1:
        return candidates[0]
    doubt = f"could be {' or '.join(map(repr, candidates))}" if candidates else "isn't named in its files"
    choices = "" if candidates else _choices(tokenizer)
    raise UsageError(f"The end token of {name} {doubt}. Choose one with --eos.{choices}")


def _named_ends(name: str, tokenizer: Tokenizer) -> list[str]:
    def setting(file: str, key: str) -> list[Any]:
        with contextlib.suppress(UsageError, ValueError, AttributeError):  # missing, or no JSON object
            value = loads(find_file(name, file).read_bytes()).get(key)
            if value is not None:
                return value if isinstance(value, list) else [value]
        return []

    if tokenizer.path.name != "tokenizer.json":  # the files beside it may be another's
        return []
    by_id = {tokenizer.token_id(token): token for token in tokenizer.special_tokens}
    named = setting("tokenizer_config.json", "eos_token")
    named += [by_id.get(number) for number in setting("config.json", "eos_token_id")]
    named = named or setting("special_tokens_map.json", "eos_token")
    tokens = [token.get("content") if isinstance(token, dict) else token for token in named]
    return list(dict.fromkeys(token for token in tokens if isinstance(token, str)))


def _choices(tokenizer: Tokenizer) -> str:
    return f" Its special tokens are {some(tokenizer.special_tokens)}." if tokenizer.special_tokens else ""
