# cython: boundscheck=False, wraparound=False
"""Makes a document of a record. It is compiled, since for short documents this is most of a job."""

from libc.string cimport memchr

import codecs
import json

import msgspec

from shardrun.api.doc import HTML, History, Origin, Payload, TrackedDoc, default_id, well_formed, with_values
from shardrun.api.new_doc import new_doc
from shardrun.formats import chat
from shardrun.formats.json_spans import extent, without_shadowed_keys
from shardrun.formats.placeholders import UNSET, without_placeholders
from shardrun.formats.readers.base import Rejected, not_utf8
from shardrun.job import names_html
from shardrun.storage.json_text import dumps_exactly, loads_exactly

MAX_DEPTH = 128
cdef dict _JSON_TYPES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
cdef tuple _BLANK = (codecs.BOM_UTF8, b"\x1a")  # DOS tools end a file with Ctrl-Z
cdef object _ABSENT = object()
cdef object _loads = msgspec.json.Decoder().decode  # unlike orjson, it keeps integers over 64 bits exact


cdef class RecordParser:
    """Makes the documents of one shard. With `html`, or a text key of that name, their texts are pages."""

    cdef str source_id, text_key, id_key
    cdef tuple text_path, id_path
    cdef object page

    def __init__(self, str source_id, str text_key="text", str id_key="id", bint html=False):
        self.source_id, self.text_key, self.id_key = source_id, text_key, id_key
        self.text_path, self.id_path = (text_key,), (id_key,)
        self.page = Payload(HTML) if html or names_html(text_key) else None

    def parse_lines(self, bytes block not None, Py_ssize_t line, Py_ssize_t limit, too_long, wanted):
        """Yield a row for each whole line that isn't blank and, if `wanted` is a set, is numbered in it."""
        cdef const char* text = block
        cdef const char* found
        cdef Py_ssize_t start, end, after = 0
        line -= 1
        while after < len(block):
            start, line = after, line + 1
            found = <const char*>memchr(text + start, c'\n', len(block) - start)
            if found == NULL:
                return
            after = end = found - text + 1
            while start < end and text[end - 1] in b' \t\r\n\v\f':
                end -= 1
            while start < end and text[start] in b' \t\r\v\f':
                start += 1
            if start == end or (wanted is not None and line not in wanted):
                continue
            if end - start > limit:
                yield too_long(line)
            elif end - start > 3 or text[start:end] not in _BLANK:
                yield self.parse(text[start:end], line)

    cpdef parse(self, bytes raw, line):
        """The document of one JSON record, or else its rejection."""
        depth, _, keys = <tuple>extent(raw)
        if <Py_ssize_t>depth > MAX_DEPTH:
            return Rejected(line, "too_deep", f"it is nested over {MAX_DEPTH} levels deep")
        try:
            return self._of_json(_loads(raw), raw, keys, line)
        except (msgspec.DecodeError, UnicodeDecodeError):  # NaN, half a surrogate pair or a byte-order mark
            pass
        raw = raw.removeprefix(codecs.BOM_UTF8).lstrip()  # on any line, since files get joined with `cat`
        try:
            doc = self._of_json(loads_exactly(raw), raw, keys, line)
        except UnicodeDecodeError as error:
            return not_utf8(line, error)
        except json.JSONDecodeError as error:
            problem = error.msg.removesuffix(" at").lower()
            return Rejected(line, "invalid_json", f"it is not valid JSON: {problem} at column {error.colno}")
        return doc if isinstance(doc, Rejected) else well_formed(doc)

    def of_values(self, dict record not None, line, payload=None):
        """The document of a record that was never JSON. It is encoded only if it is kept."""
        if _has_placeholders(record):
            return self.parse(dumps_exactly(record), line)
        return self._document(record.copy(), record, line, payload or self.page)

    cdef _of_json(self, record, bytes raw, Py_ssize_t keys, line):
        if type(record) is not dict:
            return Rejected(line, "not_an_object", f"it is {_json_type(record)}, not a JSON object")
        # Of two equal keys only the last is seen by the stages, so the first mustn't reach the output.
        if keys != len(<dict>record) and keys != _count_keys(record):
            raw = without_shadowed_keys(raw)
        if _has_placeholders(record):
            raw = without_placeholders(record, raw)
        return self._document(record, raw, line, self.page)

    cdef _document(self, dict meta, record, line, payload):
        """`meta` is the parsed `record`. The text and the id are taken out of it."""
        text_path, id_path = self.text_path, self.id_path
        text = meta.pop(self.text_key, _ABSENT)
        if text is _ABSENT:
            text = _take_nested(meta, text_path := tuple(self.text_key.split(".")))
        if (text is _ABSENT or text is None) and names_html(self.text_key) and type(meta.get("text")) is str:
            text, text_path, payload = meta.pop("text"), ("text",), None  # a text among the pages
        turns = ()
        if type(text) is not str:
            path = text_path if type(text) is list else (chat.KEY,)
            messages, turns = chat.take_turns(text if type(text) is list else meta.get(chat.KEY), path)
            if turns:
                text, text_path = chat.SEPARATOR.join([turn.text for turn in turns]), path
                meta = with_values(meta, [(path, messages)])
        if text is _ABSENT:
            return Rejected(line, "missing_text", f"it has no key {self.text_key!r}")
        if type(text) is not str:
            return Rejected(line, "text_not_a_string", f"its {self.text_key!r} is {_json_type(text)}")
        doc_id = meta.pop(self.id_key, _ABSENT)
        if doc_id is _ABSENT and "." in self.id_key:
            doc_id = _take_nested(meta, id_path := tuple(self.id_key.split(".")))
        if doc_id is _ABSENT or doc_id is None:
            doc_id = default_id(self.source_id, line)
        elif type(doc_id) is not str:
            doc_id = str(doc_id) if type(doc_id) is int else json.dumps(doc_id)
        origin = Origin(line, doc_id, text, meta, record, text_path, id_path, None, turns)
        return new_doc(TrackedDoc, doc_id, self.source_id, text, meta, History(origin, text_path, payload))


cdef _take_nested(dict node, tuple path):
    """Remove and return the value at a path. The objects on the way are copied, as a record may share them."""
    for key in path[: len(path) - 1]:
        if type(node.get(key)) is not dict:
            return _ABSENT
        inner = node[key] = node[key].copy()
        node = inner
    return node.pop(path[len(path) - 1], _ABSENT)


cdef bint _has_placeholders(dict record) except -1:
    notes = record.get("shardrun")
    return type(notes) is dict and UNSET in <dict>notes


cdef Py_ssize_t _count_keys(value) except -1:
    cdef Py_ssize_t count = 0
    if type(value) is dict:
        for item in (<dict>value).values():
            count += 1 + _count_keys(item)
    elif type(value) is list:
        for item in <list>value:
            count += _count_keys(item)
    return count


cdef str _json_type(value):
    return _JSON_TYPES.get(type(value), "a number")
