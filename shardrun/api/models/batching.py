"""The windows that wait for a model, and how they are sorted into batches."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from shardrun.api.errors import UsageError
from shardrun.api.models.messages import TOKEN_BYTES

MAX_BATCH_TOKENS = 1 << 16  # with its padding
_BUSY_TOKENS = 1 << 13  # a smaller batch leaves a GPU waiting for Python, so its padding costs nothing
_SHORTEST_SHARE = 0.8  # of its longest window, below which a larger batch takes no more

_arrivals = itertools.count()


class Request:
    """One worker's windows. It is answered once all have their logits, or one has failed."""

    def __init__(self, windows: list[bytes], answer: Callable[[Any], None]) -> None:
        self.windows = windows
        self.arrival = next(_arrivals)
        self.is_answered = False
        self._answer = answer
        self._logits: dict[int, bytes] = {}
        if not windows:
            self.answer([])

    def set_logits(self, place: int, logits: bytes) -> None:
        self._logits[place] = logits
        if len(self._logits) == len(self.windows):
            self.answer([self._logits[place] for place in range(len(self.windows))])

    def answer(self, answer: list[bytes] | UsageError) -> None:
        if not self.is_answered:
            self.is_answered = True
            self._answer(answer)


@dataclass(slots=True)
class Window:
    request: Request
    place: int
    tokens: bytes
    failures: int = 0  # of runners that had it alone

    @property
    def length(self) -> int:
        return len(self.tokens) // TOKEN_BYTES


class WindowQueue:
    """Windows by length, from every worker."""

    def __init__(self) -> None:
        self.tokens = 0
        self._by_length = defaultdict[int, deque[Window]](deque)

    def __bool__(self) -> bool:
        return bool(self._by_length)

    def add(self, windows: Iterable[Window]) -> None:
        for window in windows:
            self._by_length[window.length].append(window)
            self.tokens += window.length

    def take(self, max_tokens: int) -> list[Window]:
        """A batch of at least one window, longest first, and of at most `max_tokens` once padded.

        It starts from the oldest request's longest window, so that no worker waits for ever.
        """
        lengths = sorted(self._by_length, reverse=True)
        longest = min(lengths, key=lambda length: self._by_length[length][0].request.arrival)
        batch, size = list[Window](), max(1, max_tokens // longest)
        for length in lengths[lengths.index(longest) :]:
            room = size if length >= longest * _SHORTEST_SHARE else min(size, _BUSY_TOKENS // longest)
            if len(batch) >= room:
                break
            waiting = self._by_length[length]
            batch += [waiting.popleft() for _ in range(min(len(waiting), room - len(batch)))]
            if not waiting:
                del self._by_length[length]
        self.tokens -= sum(window.length for window in batch)
        return batch
