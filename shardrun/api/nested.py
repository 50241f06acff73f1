"""Nested values, as JSON and TOML hold them: parsing them exactly, and making changed copies."""

import json
from collections import UserList, deque
from collections.abc import Callable, Mapping, Sequence, Set, ValuesView
from typing import Any

_LISTS = (list, tuple, Set, deque, UserList, ValuesView)


def loads_exactly(content: bytes) -> Any:
    """Parse JSON. It is slower than orjson, but an integer over 64 bits doesn't become a float."""
    return json.loads(content.decode(), parse_int=_integer)


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 4000 else digits  # past that, Python refuses to convert


def is_list(value: Any) -> bool:
    """Whether a value is a list or the like, such as a set, or a NumPy array of strings or objects."""
    if isinstance(value, _LISTS):
        return True
    kind = getattr(getattr(value, "dtype", None), "kind", "")
    return kind in ("O", "S", "U", "T") and getattr(value, "ndim", 0) > 0


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy with `change` applied to all that isn't a dict or a list. Tuples become lists."""
    if isinstance(value, dict):
        return {key: map_leaves(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(change, item) for item in value]
    return change(value)


def with_keys(value: Any, names: Mapping[Any, str]) -> Any:
    """A copy in which keys have new names, at any depth. All that `is_list` becomes a list."""
    if isinstance(value, Mapping):
        return {names.get(key, key): with_keys(item, names) for key, item in value.items()}
    if is_list(value):
        return [with_keys(item, names) for item in value]
    return value


def with_path(table: Any, path: Sequence[Any], value: Any) -> dict[Any, Any]:
    """A copy with `value` at a path of keys. Tables that are missing on the way are made."""
    table = table if isinstance(table, Mapping) else {}
    return {**table, path[0]: with_path(table.get(path[0]), path[1:], value) if path[1:] else value}
