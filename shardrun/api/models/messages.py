"""The requests that the model server takes. It answers each with a result or a UsageError."""

from typing import Literal, NamedTuple

CPU, EVERY_GPU = "cpu", "cuda"
TOKEN_BYTES = 8  # a window is sent as int32s: its tokens' ids, and then their type ids

Dtype = Literal["auto", "bfloat16", "float16", "float32"]


class Model(NamedTuple):
    """A model, and where and how to run it."""

    name: str  # as the user gave it, for messages
    folder: str
    stamp: str  # of the folder's files, so that a model that is saved again is loaded again
    auto_class: str  # such as "AutoModelForTokenClassification"
    devices: tuple[str, ...] = ()  # none means every GPU, or the CPU if there is no GPU
    dtype: Dtype = "auto"


class Description(NamedTuple):
    """What a worker needs in order to tokenise for a model without importing torch."""

    tokenizer: str  # as in a tokenizer.json
    max_tokens: int
    truncation_side: str
    special_as_text: bool


class Describe(NamedTuple):
    """Try a model on the CPU, and answer with its Description."""

    model: Model


class Run(NamedTuple):
    """Answer with each window's logits, as float32s. With no windows, only load the model on its devices."""

    model: Model
    windows: list[bytes]
