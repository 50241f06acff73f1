from collections.abc import Iterable
from typing import Any

from shardrun.api import FieldPath, FieldValue

def collect_values(
    found: list[tuple[FieldPath, FieldValue, bool]],
    path: FieldPath,
    members: Iterable[tuple[Any, Any]],
    chosen: bool,
    named: frozenset[str],
) -> None: ...
def keys_within(values: list[Any]) -> set[Any]: ...
