"""Loading and running a Hugging Face model: the only code that imports torch.

A matrix product's last digits can change with its number of threads and with a batch's padding. So on the CPU
each window has a forward pass to itself, on one thread. Other devices pad windows into batches.
"""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shardrun.api.errors import UsageError, require
from shardrun.api.models.messages import CPU, EVERY_GPU, TOKEN_BYTES, Description, Model

_NO_LIMIT = 1_000_000  # a tokenizer that knows no limit gives one above this
_SAFELY = {"local_files_only": True, "trust_remote_code": False}


def find_devices(model: Model) -> list[str]:
    """The devices of this machine on which to run a model."""
    if model.devices == (CPU,):
        return [CPU]
    cuda = require("torch", "models").cuda
    gpus = [f"cuda:{number}" for number in range(cuda.device_count() if cuda.is_available() else 0)]
    for device in model.devices:
        if device.startswith(EVERY_GPU) and not (gpus if device == EVERY_GPU else device in gpus):
            raise UsageError(
                f"Can't run {model.name} on {device}: torch finds {', '.join(gpus) or 'no GPU'} here."
            )
    if model.devices in ((), (EVERY_GPU,)):
        return gpus or [CPU]
    return list(model.devices)


def describe(model: Model) -> Description:
    """Load a model and try it on a few words. Raises UsageError if it can't be used."""
    loaded = LoadedModel(model, CPU, as_stored=True)
    tokenizer = loaded.tokenizer
    with _refusing(model):
        ids = tokenizer("A short text.")["input_ids"]
        loaded.logits([np.array([ids, [0] * len(ids)], np.int32).tobytes()])
    max_tokens = tokenizer.model_max_length
    if (positions := getattr(loaded.module.config, "max_position_embeddings", None) or 0) > 0:
        reserved = 2 if max_tokens > _NO_LIMIT else 0  # RoBERTa's positions start at 2
        max_tokens = min(max_tokens, positions - reserved)
    return Description(
        tokenizer.backend_tokenizer.to_str(),
        int(min(max_tokens, _NO_LIMIT)),
        tokenizer.truncation_side,
        bool(tokenizer.split_special_tokens),
    )


class LoadedModel:
    """A model on one device. With `as_stored`, its weights keep their type, which saves copying them."""

    def __init__(self, model: Model, device: str, as_stored: bool = False) -> None:
        self._torch = torch = require("torch", "models")
        transformers = require("transformers", "models")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(1)
        self._device = device
        with _refusing(model):
            if device.startswith(EVERY_GPU):
                torch.cuda.set_device(device)  # or this process would take memory on the first GPU too
                # cuDNN's attention builds a plan for each new shape of batch, and few batches share one.
                torch.backends.cuda.enable_cudnn_sdp(False)
            dtype = "auto" if as_stored else getattr(torch, self._dtype_name(model))
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(model.folder, **_SAFELY)
            module, found = getattr(transformers, model.auto_class).from_pretrained(
                model.folder, dtype=dtype, output_loading_info=True, **_SAFELY
            )
            self.module = module.to(device).eval()
        if missing := sorted(found["missing_keys"]):
            raise UsageError(f"{model.name} has no weights for {missing[0]}, so its answers would be random.")
        if not self.tokenizer.is_fast:
            raise UsageError(f"{model.name} has no fast tokenizer, which is needed to cut text into windows.")
        self._config = module.config.get_text_config()
        self._config.use_cache = False
        self._has_pad_token = getattr(self._config, "pad_token_id", None) not in (None, -1)
        self._input_names = self.tokenizer.model_input_names
        # FNet has no mask, and XLNet reads the last position, whatever is there.
        self._can_pad = "attention_mask" in self._input_names and self._config.model_type != "xlnet"

    def _dtype_name(self, model: Model) -> str:
        if model.dtype != "auto":
            return model.dtype
        on_gpu = self._device.startswith(EVERY_GPU)
        is_native = on_gpu and self._torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if is_native else "float32"

    def logits(self, windows: Sequence[bytes]) -> list[bytes]:
        """Each window's logits: by label, or for a model that tags tokens, by token and label."""
        if self._device != CPU:
            groups = (
                [windows] if self._can_pad else [list(same) for _, same in itertools.groupby(windows, len)]
            )
            # Some models refuse some batches, as BART does if its rows have unequal numbers of end tokens.
            with contextlib.suppress(ValueError):
                return [row for group in groups for row in self._forward(group)]
        return [row for window in windows for row in self._forward([window])]

    def _forward(self, windows: Sequence[bytes]) -> list[bytes]:
        rows = [np.frombuffer(window, np.int32).reshape(2, -1) for window in windows]
        lengths = [len(window) // TOKEN_BYTES for window in windows]
        if not self._has_pad_token:
            # A decoder is read at its last token that isn't padding, so any id will do that ends no window.
            self._config.pad_token_id = min(set(range(len(rows) + 1)) - {int(row[0, -1]) for row in rows})
        arrays = np.zeros((3, len(rows), max(lengths)), np.int64)
        arrays[0] = self._config.pad_token_id
        for place, (row, length) in enumerate(zip(rows, lengths, strict=True)):
            arrays[:2, place, :length], arrays[2, place, :length] = row, 1

        with self._torch.inference_mode():
            ids, types, mask = self._torch.from_numpy(arrays).to(self._device)
            others = {"token_type_ids": types, "attention_mask": mask}
            inputs = {name: tensor for name, tensor in others.items() if name in self._input_names}
            logits = self.module(input_ids=ids, **inputs).logits.float().cpu().numpy()
        if logits.ndim == 3:
            logits = [row[:length] for row, length in zip(logits, lengths, strict=True)]
        return [row.tobytes() for row in logits]


@contextlib.contextmanager
def _refusing(model: Model) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file format's library has errors of its own
        raise UsageError(f"Can't load the model {model.name}: {cause_of(error)}.") from error


def cause_of(error: BaseException) -> str:
    """An error in a few words, for the end of a sentence."""
    if isinstance(error, UsageError) and error.__cause__:
        return cause_of(error.__cause__)
    if "trust_remote_code" in str(error):
        return "it needs code of its own, which is never run"
    if is_out_of_memory(error):
        return "it ran out of memory"
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def is_out_of_memory(error: Any) -> bool:
    """Torch has a class for its own GPU allocator's failure, but only words for the CPU's and CUDA's."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)
