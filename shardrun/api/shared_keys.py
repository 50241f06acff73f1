"""Finds, in memory, the keys that documents share. It serves a corpus-wide stage that is called alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

KEY_BYTES = 16


def recurring(signatures: Sequence[bytes], copies: int) -> list[dict[int, bytes]]:
    """Each signature's keys, by place, less most of those that don't occur `copies` times in all."""
    import numpy as np  # it is slow to import, and most stages don't need it

    keys = np.frombuffer(b"".join(signatures), f"V{KEY_BYTES}")
    halves = keys.view(np.uint64)[::2]
    ordered = np.sort(halves)
    lowest = ordered[: max(0, len(ordered) - copies + 1)]
    may_recur = np.zeros(8 * len(keys) + 1, bool)  # a hash table with no check for collisions
    may_recur[lowest[lowest == ordered[copies - 1 :]] % len(may_recur)] = True
    chosen = np.flatnonzero(may_recur[halves % len(may_recur)])

    starts = np.cumsum([0, *(len(signature) // KEY_BYTES for signature in signatures)])
    owners = np.searchsorted(starts, chosen, "right") - 1
    found: list[dict[int, bytes]] = [{} for _ in signatures]
    for owner, place, key in zip(
        owners.tolist(), (chosen - starts[owners]).tolist(), keys[chosen].tolist(), strict=True
    ):
        found[owner][place] = key
    return found


def linked_groups(keys: Sequence[Sequence[bytes]]) -> Iterator[list[int]]:
    """The groups of documents that chains of shared keys link."""
    holders = defaultdict(list)
    for number, own in enumerate(keys):
        for key in own:
            holders[key].append(number)
    for start in (number for number, own in enumerate(keys) if own):
        group, unvisited = {start}, [start]
        while unvisited:
            for key in keys[unvisited.pop()]:
                new = set(holders.pop(key, ())) - group
                group |= new
                unvisited += new
        if len(group) > 1:
            yield sorted(group)
