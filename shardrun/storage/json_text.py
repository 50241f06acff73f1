"""JSON in and out: orjson, and the standard library for the values that orjson refuses."""

import json
import math
from typing import Any

import orjson

from shardrun.api.nested import loads_exactly as loads_exactly

_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


def loads(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:  # NaN, Infinity, or half a surrogate pair
        return loads_exactly(content)


def dumps(value: Any, indent: bool = False) -> bytes:
    try:
        return orjson.dumps(value, option=_OPTIONS | orjson.OPT_INDENT_2 * indent)
    except orjson.JSONEncodeError:  # an integer over 64 bits, or half a surrogate pair
        return json.dumps(value, indent=2 if indent else None).encode()


def dumps_exactly(value: Any) -> bytes:
    """Like `dumps`, but NaN and infinities don't become null."""
    content = dumps(value)
    if b"null" in content and not _is_finite(value):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
    return content


def _is_finite(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)
