"""A stage's Hugging Face model. It is fetched and checked here, and run by the model server."""

import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from shardrun.api import Dtype, Model, Positive, Step, UsageError, option, require
from shardrun.api.fetch import hub_client, hub_folder, hub_repo
from shardrun.api.files import Stamp, cache_folder, read_cached, write_cached
from shardrun.api.models.client import model_server
from shardrun.api.models.messages import CPU, EVERY_GPU, Describe, Description, Run
from shardrun.api.surrogates import without_surrogates

Devices = tuple[Annotated[str, msgspec.Meta(pattern=r"^[a-z]+(:(0|[1-9][0-9]*))?$")], ...]
DEVICES = option(
    (),
    "Where the model runs: cpu, cuda, or some of cuda:0, cuda:1... By default every GPU, if there is one.",
    shapes_output=False,
)
DTYPE = option("auto", "The weights' type. 'auto' is bfloat16 on a GPU that has it, and otherwise float32.")

Window = Any
"""As much of a text as the model takes at once: an Encoding of the tokenizers library."""

LIBRARIES = ("torch", "transformers", "tokenizers")
_SETTINGS_AND_VOCABULARIES = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".spm", ".codes")
_PARTS = {
    "weights": ("*.safetensors", "pytorch_model*.bin"),
    "tokenizer": ("tokenizer.json", "vocab.*", "*.model"),  # without one, every word would be unknown
}


class HubModel:
    """A model whose files are on this machine. `auto_class` is such as "AutoModelForTokenClassification".

    Windows have at most `window_tokens`, and share `overlap` tokens, up to a quarter of a window.
    """

    def __init__(
        self,
        name: str,
        auto_class: str,
        devices: Devices = (),
        dtype: Dtype = "auto",
        *,
        window_tokens: int | None = None,
        overlap: int = 0,
    ) -> None:
        for module in LIBRARIES:  # they stay unimported, so that this process can still fork
            if importlib.util.find_spec(module) is None:
                require(module, "models")
        if len(devices) > 1 and {CPU, EVERY_GPU} & {*devices}:
            raise UsageError(f"The devices of {name} must be cpu, or cuda, or a list such as cuda:0, cuda:1.")
        self.folder = local_model(name)
        self.config = _checked_config(name, self.folder, auto_class)
        labels = self.config.get("id2label") or {
            number: f"LABEL_{number}" for number in range(self.config.get("num_labels", 2))
        }
        self.labels: tuple[str, ...] = tuple(labels[number] for number in sorted(labels, key=int))
        files = sorted((file.name, Stamp.of(file.stat())) for file in self.folder.iterdir() if file.is_file())
        self.served = Model(name, str(self.folder.absolute()), _digest(files), auto_class, devices, dtype)
        self._window_tokens, self._overlap = window_tokens, overlap

    def check(self) -> None:
        """Raise UsageError unless the model loads and answers. It leaves no server running that wasn't."""
        server = model_server()
        was_running = server.process is not None
        try:
            _describe(self.served)
        finally:
            if not was_running:
                server.stop()

    @functools.cached_property
    def _tokenizer(self) -> Any:
        described = _describe(self.served)
        tokenizer = require("tokenizers", "models").Tokenizer.from_str(described.tokenizer)
        size = min(described.max_tokens, self._window_tokens or described.max_tokens)
        tokenizer.enable_truncation(
            size, stride=min(self._overlap, size // 4), direction=described.truncation_side
        )
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = described.special_as_text
        return tokenizer

    @property
    def overlap(self) -> int:
        return int(self._tokenizer.truncation["stride"])

    def windows(self, text: str) -> list[Window]:
        """The whole text, in at least one window."""
        first = self._tokenizer.encode(without_surrogates(text))
        return [first, *first.overflowing]

    def logits(self, windows: Sequence[Window]) -> list[Any]:
        """A numpy array for each window, with a column for each label and one row, or one for each token."""
        import numpy as np

        if not windows:
            return []
        tokens = [np.array([window.ids, window.type_ids], np.int32).tobytes() for window in windows]
        answers = model_server().ask(Run(self.served, tokens))
        logits = [np.frombuffer(answer, np.float32).reshape(-1, len(self.labels)) for answer in answers]
        if not np.isfinite(np.concatenate(logits)).all():  # NaN would pass every rule
            raise UsageError(
                f"{self.served.name} gave an output that is not a number. Try dtype = 'float32'."
            )
        return logits


class HubModelStep(Step):
    """A stage that runs a HubModel. A subclass implements `open_model`."""

    batch_size: Positive = option(128, "Documents that a worker reads ahead.", shapes_output=False)
    devices: Devices = DEVICES
    dtype: Dtype = DTYPE

    def open_model(self) -> HubModel:
        """The stage's model. Raises UsageError if it doesn't fit the options."""
        raise NotImplementedError

    @property
    def read_ahead(self) -> int:
        return self.batch_size

    def prepare(self) -> Iterable[Path]:
        model = self.open_model()
        model.check()
        return [model.folder]

    def models(self) -> Iterable[Model]:
        return [self.open_model().served]


@functools.cache
def _describe(model: Model) -> Description:
    """Have the server try a model, once for each state of its files and each version of the libraries."""
    versions = list(map(importlib.metadata.version, LIBRARIES))
    path = cache_folder() / "models" / _digest([model.folder, model.stamp, model.auto_class, versions])
    if cached := read_cached(path):
        return msgspec.msgpack.decode(cached, type=Description)
    described: Description = model_server().ask(Describe(model))
    with contextlib.suppress(OSError):  # the cache may be read-only
        write_cached(path, msgspec.msgpack.encode(described))
    return described


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def local_model(name: str) -> Path:
    """A folder, or the files that inference needs from the hub's [hf://]ORG/REPO[@REVISION][/FOLDER]."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if not (place := hub_repo(name)) or "/" not in place.repo:
        raise UsageError(f"{name} is not a folder. Give a model's folder, or a hub model as hf://ORG/REPO.")
    with hub_client(name, "models") as hub:
        return hub_folder(hub, place, files_for_inference)


def files_for_inference(names: list[str]) -> list[str]:
    """Choose a repository's settings, its vocabularies and one copy of its weights."""
    names = [name for name in names if "/" not in name]
    weights = [name for name in names if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", name)]
    weights = weights or [name for name in names if re.fullmatch(r"pytorch_model(-\d+-of-\d+)?\.bin", name)]
    return [name for name in names if name.endswith(_SETTINGS_AND_VOCABULARIES)] + weights


def _checked_config(name: str, folder: Path, auto_class: str) -> dict[str, Any]:
    """A model's config.json, if the model has all its parts and is of the right kind."""
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{name} is not a Hugging Face model: can't read its config.json ({error})."
        ) from None
    for part, patterns in _PARTS.items():
        if not any(file for pattern in patterns for file in folder.glob(pattern)):
            raise UsageError(f"{name} has no {part}: its folder needs one of {', '.join(patterns)}.")
    task = auto_class.removeprefix("AutoModel")
    kinds = config.get("architectures") or []
    if kinds and not any(kind.endswith(task) for kind in kinds):
        raise UsageError(f"{name} is a {kinds[0]}. Choose a model whose architecture ends in {task}.")
    return config
