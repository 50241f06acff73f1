"""Walks over the nested values of a record's fields."""

from collections.abc import Mapping
from decimal import Decimal

from shardrun.api import URL_KEYS, is_list

cdef frozenset URL_NAMES = frozenset(
    ["uri", "target_uri", "warc_target_uri", *[key.rpartition(".")[2].lower() for key in URL_KEYS]]
)
cdef object SMALLEST_NUMBER = 1_000_000  # that can be personal

cdef enum:
    MAX_DEPTH = 1000  # Python doesn't count the calls of compiled code


def collect_values(list found, tuple path, members, bint chosen, frozenset named):
    """Add the strings, bytes and large numbers among the (key, value) pairs of the container at `path`.

    Each is added as a `ChosenField`, if the container is `chosen` or the value is in a field that is `named`.
    """
    cdef bint is_named
    cdef tuple inner
    if len(path) > MAX_DEPTH:
        raise RecursionError("A field is nested too deeply, or contains itself.")
    for key, value in members:
        if value is None or (isinstance(value, (int, float)) and value < SMALLEST_NUMBER):
            continue
        inner = path + (key,)
        is_named = bool(named) and ".".join([step for step in inner if isinstance(step, str)]) in named
        if is_scalar(value):
            if chosen or is_named:
                found.append((inner, value, not is_named and is_url(key, value)))
        elif is_sequence(value):
            collect_values(found, inner, enumerate(value), chosen or is_named, named)
        elif is_mapping(value):
            collect_values(found, inner, value.items(), chosen or is_named, named)
        elif isinstance(value, (bytearray, memoryview)):
            collect_values(found, path, [(key, bytes(value))], chosen, named)
        elif getattr(value, "ndim", None) in (0, 1):  # NumPy's, as in the rows of a DataFrame
            collect_values(found, path, [(key, value.tolist())], chosen, named)
        elif isinstance(value, Decimal) and value.is_finite():  # as a database gives a NUMERIC column
            collect_values(found, path, [(key, int(value) if value == int(value) else None)], chosen, named)


def keys_within(list values not None):
    """The keys of the mappings among these values, at any depth. The list is used up."""
    cdef set keys = set()
    for value in values:  # which grows
        if value is None or is_scalar(value):
            continue
        if is_sequence(value):
            values.extend(value)
        elif is_mapping(value):
            keys.update(value)
            values.extend(value.values())
    return keys


cdef inline bint is_scalar(value) noexcept:
    return isinstance(value, (str, int, float, bytes))


# These two settle the usual types first, since a test against an abstract class is slow.
cdef inline bint is_sequence(value) except -1:
    return type(value) is list or type(value) is not dict and is_list(value)


cdef inline bint is_mapping(value) except -1:
    return type(value) is dict or isinstance(value, Mapping)


cdef bint is_url(key, value) except -1:
    return isinstance(value, str) and ("/" in value or ":" in value) and str(key).lower() in URL_NAMES
