"""py3langid's model, repacked once into a file that every process maps.

As shipped, it has to be decompressed at each start, into 68 MB. The repacked file is under a quarter of that:
a trie takes the place of the full transition table, and a weight takes one byte.
"""

import contextlib
import functools
import importlib.util
import itertools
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

from .langid_kernel import BASE_SHIFT, IS_FEATURE, MAX_CLASSES, MAX_NGRAM, ROOT_BASE, NaiveBayes

_LAYOUT = 2
_ROWS_AT_ONCE = 2048
_GAPS_TRIED = 8192  # how far behind the last base a node's children may fill gaps
_NEEDS_PY3LANGID = "The langid model comes with py3langid 0.4. Run pip install 'py3langid==0.4.*'."


class _Tables(msgspec.Struct, forbid_unknown_fields=True):
    labels: list[str]
    nodes: bytes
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
            tables.nodes,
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
        raise UsageError(_NEEDS_PY3LANGID)
    return LangidModel(path)


def _repack(path: Path) -> _Tables:
    import numpy as np

    with tempfile.TemporaryFile() as unpacked, path.open("rb") as packed:
        shutil.copyfileobj(decompressed(packed, path.name), unpacked)
        unpacked.seek(0)
        arrays = np.load(unpacked, allow_pickle=False)
        parents, edges, states = _trie(arrays["nextmove"].reshape(-1, 256), arrays["nextmove_row"])
        # A state also reports the feature of a suffix of its n-gram. The feature is the shallowest state's.
        features, owners = np.unique(arrays["out_feat"][states], return_index=True)
        features, owners = features[features >= 0], owners[features >= 0]
        nodes, places, depth = _double_array(parents, edges)
        if depth > MAX_NGRAM or len(arrays["classes"]) > MAX_CLASSES:
            raise UsageError(_NEEDS_PY3LANGID)
        nodes[places[owners]] |= IS_FEATURE
        quantised, floors, step = _one_byte_each(arrays["ptc"])
        weights = np.zeros((len(nodes), MAX_CLASSES), np.uint8)
        weights[places[owners], : len(floors)] = quantised[features]
        labels, priors = arrays["classes"].tolist(), arrays["pc"].tolist()
        return _Tables(labels, nodes.tobytes(), weights.reshape(-1).data, priors, floors, step)


def _trie(moves: Any, row_of: Any) -> tuple[list[int], list[int], Any]:
    """The trie inside an Aho-Corasick automaton: each node's parent, label and state, breadth first."""
    import numpy as np

    count = len(row_of)
    order, parents, labels = (np.zeros(count, np.int32) for _ in range(3))
    is_new = np.arange(count) > 0
    done, found = 0, 1
    while done < found:
        batch = np.arange(done, min(found, done + _ROWS_AT_ONCE))
        targets = moves[row_of[order[batch]]]
        rows, letters = np.nonzero(is_new[targets])
        # A deeper state of this batch may also lead to a child of an earlier one.
        firsts = np.sort(np.unique(targets[rows, letters], return_index=True)[1])
        rows, letters = rows[firsts], letters[firsts]
        new = np.arange(found, found + len(rows))
        order[new], parents[new], labels[new] = targets[rows, letters], batch[rows], letters
        is_new[order[new]] = False
        done, found = done + len(batch), found + len(new)
    return parents.tolist(), labels.tolist(), order


def _double_array(parents: list[int], labels: list[int]) -> tuple[Any, Any, int]:
    """The trie as the kernel's array, which leaves out the root; each node's place in it; and the depth."""
    import numpy as np

    count = len(parents)
    bases, places, depths = [0] * count, [0] * count, [0] * count
    start, used_places, used_bases = ROOT_BASE, 0, 0  # in both sets, bit 0 stands for `start`
    for parent, group in itertools.groupby(range(1, count), parents.__getitem__):
        children, clashes = list(group), used_bases
        for child in children:
            clashes |= used_places >> labels[child]
        offset = (~clashes & (clashes + 1)).bit_length() - 1  # of the lowest clear bit
        bases[parent] = start + offset
        used_bases |= 1 << offset
        for child in children:
            used_places |= 1 << (offset + labels[child])
            places[child], depths[child] = bases[parent] + labels[child], depths[parent] + 1
        passed = max(offset - _GAPS_TRIED, 0)
        start, used_places, used_bases = start + passed, used_places >> passed, used_bases >> passed

    nodes = np.zeros(max(bases) + 256, np.uint32)
    nodes[places[1:]] = np.array(bases[1:]) << BASE_SHIFT | labels[1:]
    return nodes, np.array(places), max(depths)


def _one_byte_each(likelihoods: Any) -> tuple[Any, list[float], float]:
    """Quantise the weights to bytes. Most are their class's floor, for unseen features, which stays exact."""
    import numpy as np

    chunks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(likelihoods), _ROWS_AT_ONCE)]
    floors = np.min([likelihoods[rows].astype(np.float32).min(axis=0) for rows in chunks], axis=0)
    step = max((likelihoods[rows].astype(np.float32) - floors).max() for rows in chunks) / np.float32(255)
    weights = np.empty(likelihoods.shape, np.uint8)
    for rows in chunks:
        weights[rows] = np.rint((likelihoods[rows].astype(np.float32) - floors) / step)
    return weights, floors.tolist(), float(step)
