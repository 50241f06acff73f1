"""A supervised fastText .bin or .ftz file, mapped into memory so that all workers share one copy."""

import functools
import mmap
import struct
from pathlib import Path
from typing import Any

from shardrun.api import UsageError

from .fasttext_kernel import Embedding, Matrix, Predictor, Vocabulary

LABEL_PREFIX = "__label__"

_MAGIC = struct.pack("<i", 793712314)
_VERSIONS = (11, 12)
_SUPERVISED = 3
_HIERARCHICAL, _NEGATIVE_SAMPLING, _SOFTMAX, _ONE_VS_ALL = _LOSSES = (1, 2, 3, 4)
_CENTROIDS = 256
_MAX_DIMENSIONS = 4096
_MB = 1 << 20


class _Cursor:
    """Reads a file front to back. Every size is checked against what is left before it is believed."""

    def __init__(self, content: mmap.mmap) -> None:
        self.content = content
        self.rest = memoryview(content)

    def take(self, size: int) -> memoryview:
        if not 0 <= size <= len(self.rest):
            raise ValueError("it is shorter than it says")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def label(self) -> tuple[str, int]:
        start = len(self.content) - len(self.rest)
        name = bytes(self.take(self.content.find(b"\0", start) - start))
        count, kind = self.unpack("xqb")
        if kind != 1:
            raise ValueError("its list of labels is garbled")
        return name.decode(errors="replace").removeprefix(LABEL_PREFIX), count

    def matrix(self, quantised: bool, dimensions: int) -> Matrix:
        scaled, rows, width, size = self.unpack("?qqi") if quantised else (False, *self.unpack("qq"), 0)
        if width != dimensions or not 0 < rows < 2**31:
            raise ValueError("a matrix has the wrong shape")
        if not quantised:
            return Matrix(rows, width, self.take(4 * rows * width))
        codes, (span, centroids) = self.take(size), self.quantiser(width)
        norms = (self.take(rows), self.quantiser(1)[1]) if scaled else ()
        return Matrix(rows, width, codes, span, centroids, *norms)

    def quantiser(self, dimensions: int) -> tuple[int, memoryview]:
        width, parts, span, last_span = self.unpack("4i")
        if width != dimensions or not 0 < last_span <= span or (parts - 1) * span + last_span != width:
            raise ValueError("a quantiser has the wrong shape")
        return span, self.take(4 * _CENTROIDS * width)


class FastTextModel:
    """A fastText classifier. Line breaks count as spaces, and `</s>` and `__label__x` are ignored."""

    labels: list[str]  # without the prefix
    exclusive: bool  # whether the labels' probabilities add up to 1

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                start = file.read(64)
                if not start.startswith(_MAGIC):
                    pointer = "; it is a Git LFS pointer" if b"git-lfs" in start else ""
                    raise UsageError(f"{path} is not a fastText model{pointer}. Give a .bin or .ftz file.")
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._predictor = self._read(content)
        except OSError as error:
            raise UsageError(f"Can't read {path}: {error.strerror}.") from None
        except UsageError:
            raise
        except ValueError as error:
            raise self._damaged(error) from None
        self.top("a", 1)  # fails now if an output weight is no number
        content.madvise(mmap.MADV_DONTNEED)  # what was read only to be indexed needn't stay resident

    def probabilities(self, text: str) -> list[float]:
        """Each label's probability, in the order of `labels`; all 0 for a blank text."""
        try:
            return self._predictor.probabilities(text)
        except ValueError as error:
            raise self._damaged(error) from None

    def top(self, text: str, count: int) -> list[tuple[int, float]]:
        """The likeliest labels, as places in `labels`, with their probabilities; none for a blank text."""
        try:
            return self._predictor.top(text, count)
        except ValueError as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: ValueError) -> UsageError:
        return UsageError(f"The fastText model {self.path} is damaged: {cause}. Fetch or train it again.")

    def _read(self, content: mmap.mmap) -> Predictor:
        file = _Cursor(content)
        version, dimensions, word_ngrams, loss, kind, buckets, min_chars, max_chars = file.unpack(
            "4x 2i 16x 6i 12x"
        )
        if version not in _VERSIONS:
            raise UsageError(f"{self.path} has fastText's format {version}; only 11 and 12 can be read.")
        if 0 < kind < _SUPERVISED:
            raise UsageError(f"{self.path} holds word vectors, not a classifier. Give a supervised model.")
        entries, words, labels, kept_ngrams = file.unpack("3i 8x q")
        if kind != _SUPERVISED or loss not in _LOSSES or buckets < 0 or entries != words + labels:
            raise ValueError("its header is garbled")
        if not 0 < dimensions <= _MAX_DIMENSIONS:
            raise ValueError(f"it has {dimensions:,} dimensions, and the limit is {_MAX_DIMENSIONS:,}")

        vocabulary = Vocabulary(file.rest, words)
        file.take(vocabulary.size)
        label_counts = [file.label() for _ in range(labels)]
        if kept_ngrams >= 0:
            vocabulary.prune(file.take(8 * kept_ngrams))
        inputs = file.matrix(file.unpack("?")[0], dimensions)
        outputs = file.matrix(file.unpack("?")[0] and inputs.quantised, dimensions)
        if outputs.rows != labels or file.rest:
            raise ValueError("its weights don't fit its labels")

        self.labels = [name for name, _ in label_counts]
        self.exclusive = loss in (_HIERARCHICAL, _SOFTMAX)
        rows, last_layer = _faster_matrices(inputs, outputs, spare_bytes=max(20 * _MB, len(content) // 14))
        embedding = Embedding(
            vocabulary,
            rows,
            buckets=buckets,
            min_chars=min_chars,
            max_chars=0 if version == 11 else max_chars,  # as the library reads that format
            word_ngrams=word_ngrams,
            cache_bytes=max(4 * _MB, len(content) // 20 if max_chars else 0),  # subwords gain the most
        )
        tree = _huffman_tree([count for _, count in label_counts]) if loss == _HIERARCHICAL else None
        return Predictor(embedding, last_layer, self.exclusive, tree)


def _faster_matrices(inputs: Matrix, outputs: Matrix, spare_bytes: int) -> tuple[Matrix, Matrix | None]:
    """Matrices that give the same scores with less work, if they fit in `spare_bytes`."""
    # The model is linear up to its last step, so a row can be cut down to one number for each label.
    if outputs.rows < inputs.width and 4 * inputs.rows * outputs.rows <= spare_bytes:
        return inputs.projected(outputs), None
    if inputs.quantised and 4 * (inputs.rows + outputs.rows) * inputs.width <= spare_bytes:
        return inputs.decoded(), outputs.decoded()
    return inputs, outputs


def _huffman_tree(counts: list[int]) -> list[int]:
    """The two children of each inner node. Labels come commonest first, and a tie goes to an inner node."""
    weights, children = list(counts), []
    leaf, inner = len(counts) - 1, len(counts)
    for _ in counts[1:]:
        for _ in range(2):
            if leaf >= 0 and (inner == len(weights) or weights[leaf] < weights[inner]):
                children.append(leaf)
                leaf -= 1
            else:
                children.append(inner)
                inner += 1
        weights.append(weights[children[-2]] + weights[children[-1]])
    return children


def open_model(path: Path) -> FastTextModel:
    """The process's one copy of a model. Opened before a fork, its indexes too are shared by the workers."""
    status = path.stat()
    return _open(path.absolute(), status.st_ino, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=8)
def _open(path: Path, *identity: int) -> FastTextModel:
    return FastTextModel(path)
