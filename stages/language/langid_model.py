"""py3langid's model, repacked once into a file that every process maps.

As shipped, it has to be decompressed at each start, into 68 MB. The repacked file is under a quarter of that:
a trie takes the place of the full transition table, and a weight takes one byte.
"""

import contextlib
import functools
import importlib.util
import math
import shutil
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from shardrun.api import UsageError
from shardrun.api.compression import decompressed
from shardrun.api.files import cache_folder, read_cached, write_cached

from .langid_kernel import NaiveBayes

_LAYOUT = 1
_ROWS_AT_ONCE = 2048


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    labels: list[str]
    states: bytes
    edges: bytes
    weights: memoryview
    priors: list[float]
    floors: list[float]
    step: float


class LangidModel:
    """py3langid's classifier. With a `sharpness` and `rare_odds` of 1, it gives py3langid's probabilities.

    Those are too modest: on labelled web text, the log loss is least at a sharpness of 2. They also take
    every language to be about as common as English, so that a list of English titles passes for Nigerian
    Pidgin. A language that has no two-letter code is therefore given lower odds to begin with.
    """

    def __init__(self, path: Path, sharpness: float = 2, rare_odds: float = 0.03) -> None:
        self.path = path
        cached = cache_folder() / f"langid-{_LAYOUT}-{xxhash.xxh3_64_hexdigest(path.read_bytes())}"
        try:
            self._load(read_cached(cached) or memoryview(b""), sharpness, rare_odds)
        except (ValueError, msgspec.DecodeError):  # missing, damaged, or not tables that fit
            content = memoryview(msgspec.msgpack.encode(_repack(path)))
            with contextlib.suppress(OSError):  # a read-only home only costs time
                write_cached(cached, content)
            self._load(content, sharpness, rare_odds)

    def _load(self, content: memoryview, sharpness: float, rare_odds: float) -> None:
        tables = msgspec.msgpack.decode(content, type=_Tables)
        self.labels = tables.labels
        log_odds = [math.log(rare_odds if len(label) > 2 else 1) for label in self.labels]
        self._classifier = NaiveBayes(
            tables.states,
            tables.edges,
            tables.weights,
            tables.priors,
            tables.floors,
            tables.step,
            sharpness,
            log_odds,
        )

    def top(self, text: str, count: int) -> list[tuple[int, float]]:
        return self._classifier.top(text, count)


@functools.cache
def open_langid() -> LangidModel:
    """The process's one copy. py3langid is found but not imported, since that would import numpy."""
    package = importlib.util.find_spec("py3langid")
    path = Path(package.origin).parent / "data" / "model.npz.xz" if package and package.origin else None
    if not path or not path.is_file():
        raise UsageError("The langid model comes with py3langid 0.4. Run pip install 'py3langid==0.4.*'.")
    return LangidModel(path)


def _repack(path: Path) -> _Tables:
    import numpy as np

    with tempfile.TemporaryFile() as unpacked, path.open("rb") as packed:
        shutil.copyfileobj(decompressed(packed, path.name), unpacked)
        unpacked.seek(0)
        arrays = np.load(unpacked, allow_pickle=False)
        states, edges = _trie(arrays["nextmove"].reshape(-1, 256), arrays["nextmove_row"], arrays["out_feat"])
        weights, floors, step = _one_byte_each(arrays["ptc"])
        return _Tables(
            arrays["classes"].tolist(), states, edges, weights, arrays["pc"].tolist(), floors, step
        )


def _trie(moves: Any, row_of: Any, features: Any) -> tuple[bytes, bytes]:
    """The trie inside an Aho-Corasick automaton: breadth first, each state is reached from its parent."""
    import numpy as np

    count = len(row_of)
    order, parents, edges, fallbacks = (np.zeros(count, np.int32) for _ in range(4))
    place = np.full(count, -1, np.int32)  # the inverse of `order`
    place[0], done, found = 0, 0, 1
    while done < found:
        batch = np.arange(done, min(found, done + _ROWS_AT_ONCE))
        targets = moves[row_of[order[batch]]]
        rows, letters = np.nonzero(place[targets] < 0)
        # A deeper state of this batch may also lead to a child of an earlier one.
        firsts = np.sort(np.unique(targets[rows, letters], return_index=True)[1])
        rows, letters = rows[firsts], letters[firsts]
        new = np.arange(found, found + len(rows))
        order[new], parents[new], edges[new] = targets[rows, letters], batch[rows], letters
        place[order[new]] = new
        if done:
            fallbacks[new] = place[moves[row_of[order[fallbacks[parents[new]]]], letters]]
        done, found = done + len(batch), found + len(new)

    states = np.zeros((count + 1, 3), np.int32)
    states[:, 0] = np.searchsorted(parents[1:], np.arange(count + 1)) + 1
    states[:-1, 1], states[:-1, 2] = fallbacks, features[order]
    return states.tobytes(), edges.astype(np.uint8).tobytes()


def _one_byte_each(likelihoods: Any) -> tuple[memoryview, list[float], float]:
    """Quantise the weights to bytes. Most are their class's floor, for unseen features, which stays exact."""
    import numpy as np

    chunks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(likelihoods), _ROWS_AT_ONCE)]
    floors = np.min([likelihoods[rows].astype(np.float32).min(axis=0) for rows in chunks], axis=0)
    step = max((likelihoods[rows].astype(np.float32) - floors).max() for rows in chunks) / np.float32(255)
    weights = np.empty(likelihoods.shape, np.uint8)
    for rows in chunks:
        weights[rows] = np.rint((likelihoods[rows].astype(np.float32) - floors) / step)
    return weights.reshape(-1).data, floors.tolist(), float(step)
