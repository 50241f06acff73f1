"""Arrow columns as plain values, the ones that JSON has, and back again with nothing lost."""

import base64
import datetime
import decimal
import json
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from shardrun.api import require

pa = require("pyarrow", "parquet")

JSON_TEXT = {b"shardrun": b"json"}  # the metadata of a field that shardrun wrote as JSON text
_NOT_TEXT = "data:;base64,"  # leads the bytes that aren't UTF-8
_STAND_INS = {pa.float16(): pa.float32(), pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}

Convert = Callable[[Any], Any]


class Column:
    """Converts one column. Only the values that aren't plain as they are go through Python code.

    Binary data at `text_path`, which starts with the column's name, must be UTF-8.
    """

    def __init__(self, field: Any, text_path: tuple[str, ...] = ()) -> None:
        self.field = field
        self.storage = storage_type(field.type)
        self._to_plain = _converter(field, 0, text_path)
        self._from_plain = _converter(field, 1, ())
        self.is_plain = self._from_plain is None

    def stored(self, array: Any) -> Any:
        """The array as its storage type, in which a slice's `nbytes` counts only its own rows."""
        return _cast(array, self.storage)

    def to_plain(self, array: Any) -> list[Any]:
        values: list[Any] = self.stored(array).to_pylist()
        return list(map(self._to_plain, values)) if self._to_plain else values

    def from_plain(self, values: list[Any]) -> Any:
        _check_keys(values, self.storage)
        values = list(map(self._from_plain, values)) if self._from_plain else values
        return _cast(pa.array(values, self.storage), self.field.type)


def _cast(array: Any, type_: Any) -> Any:
    return array if array.type == type_ else array.cast(type_)


def _check_keys(values: list[Any], type_: Any) -> None:
    """Refuse a key that a struct lacks, as one that `pii` has renamed. Arrow would silently leave it out."""
    if pa.types.is_struct(type_):
        objects = [value for value in values if isinstance(value, dict)]
        if set[str]().union(*objects) - {inner.name for inner in type_}:
            raise ValueError("a key is not in the struct")
        for inner in (inner for inner in type_ if inner.type.num_fields):
            _check_keys([one.get(inner.name) for one in objects], inner.type)
    elif hasattr(type_, "value_field") and type_.value_type.num_fields:
        _check_keys([item for value in values if isinstance(value, list) for item in value], type_.value_type)


def unwrapped(type_: Any) -> Any:
    """The type of the values inside an extension type or a dictionary."""
    if isinstance(type_, pa.BaseExtensionType):
        return unwrapped(type_.storage_type)
    return unwrapped(type_.value_type) if pa.types.is_dictionary(type_) else type_


def storage_type(type_: Any) -> Any:
    """The nearest type whose values Python holds exactly."""

    def inner(field: Any) -> Any:
        return field.with_type(storage_type(field.type)).with_nullable(True)

    type_ = unwrapped(type_)
    if getattr(type_, "unit", "") == "ns":  # Python's times stop at microseconds
        return pa.string() if pa.types.is_timestamp(type_) else pa.int64()
    if pa.types.is_struct(type_):
        return pa.struct(map(inner, type_))
    if pa.types.is_map(type_):
        return pa.map_(storage_type(type_.key_type), inner(type_.item_field))
    if hasattr(type_, "value_field") and (item := inner(type_.value_field)) != type_.value_field:
        return pa.large_list(item)
    return _STAND_INS.get(type_, type_)


def _converter(field: Any, direction: int, text_path: tuple[str, ...]) -> Convert | None:
    """For a field's values, null or not: to plain ones (direction 0) or back (1). None if they are alike."""
    type_ = unwrapped(field.type)
    convert: Convert | None = None
    below = text_path[1:] if text_path[:1] == (field.name,) else ()
    if pa.types.is_struct(type_):
        members = [(inner.name, one) for inner in type_ if (one := _converter(inner, direction, below))]
        if members:
            convert = partial(_convert_struct, members)
    elif pa.types.is_map(type_):
        key, item = (_converter(inner, direction, ()) for inner in (type_.key_field, type_.item_field))
        convert = partial(_convert_map, key, item, (list, tuple)[direction])
    elif hasattr(type_, "value_field"):
        if item := _converter(type_.value_field, direction, ()):
            convert = partial(_convert_list, item)
    elif pair := _scalar_converters(field, type_, is_text=text_path == (field.name,)):
        convert = pair[direction]
    return convert and (lambda value: None if value is None else convert(value))


def _convert_struct(members: list[tuple[str, Convert]], value: dict[str, Any]) -> Any:
    return value | {name: convert(value.get(name)) for name, convert in members}


def _convert_map(key: Convert | None, item: Convert | None, pair: Convert, pairs: list[Any]) -> Any:
    return [pair((key(left) if key else left, item(right) if item else right)) for left, right in pairs]


def _convert_list(item: Convert, values: list[Any]) -> Any:
    return list(map(item, values))


def _scalar_converters(field: Any, type_: Any, is_text: bool) -> tuple[Convert, Convert] | None:
    if field.metadata == JSON_TEXT:
        return json.loads, json.dumps
    if getattr(field.type, "extension_name", "") == "arrow.uuid":
        return lambda value: str(uuid.UUID(bytes=value)), lambda text: uuid.UUID(text).bytes
    if "binary" in str(type_):
        return bytes.decode if is_text else _bytes_as_text, _text_as_bytes
    for is_type, python_type in (
        (pa.types.is_timestamp, datetime.datetime),
        (pa.types.is_date, datetime.date),
        (pa.types.is_time, datetime.time),
        (pa.types.is_duration, datetime.timedelta),
        (pa.types.is_decimal, decimal.Decimal),
    ):
        if is_type(storage_type(type_)):
            return msgspec.to_builtins, partial(msgspec.convert, type=python_type)
    return None


def _bytes_as_text(content: bytes) -> str:
    """The text that the bytes hold, so that stages can read and scrub it; or else a data URL."""
    try:
        if not (text := content.decode()).startswith(_NOT_TEXT):
            return text
    except UnicodeDecodeError:
        pass
    return _NOT_TEXT + base64.b64encode(content).decode()


def _text_as_bytes(text: str) -> bytes:
    if text.startswith(_NOT_TEXT):
        return base64.b64decode(text.removeprefix(_NOT_TEXT), validate=True)
    return text.encode()
