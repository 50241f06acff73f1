"""The document that stages see, and the history that the engine keeps with it."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

from msgspec import Struct, structs

from shardrun.api.nested import loads_exactly, with_keys
from shardrun.api.new_doc import new_doc
from shardrun.api.surrogates import without_surrogates

ANNOTATIONS_KEY = "shardrun"
TEXT, HTML = "text/plain", "text/html"

FieldPath = tuple[str | int, ...]
FieldValue = str | int | float | bytes  # bytes only in documents that were never in a file
UNSEEN = -1  # leads the path of a field of `unseen_fields`


@dataclass(frozen=True, slots=True, eq=False)
class Doc:
    """One document. To change it, yield `dataclasses.replace(doc, ...)`; never assign into `meta`."""

    id: str
    source_id: str
    text: str
    meta: Mapping[str, Any] = field(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Doc)
            and (self.id, self.source_id, self.text) == (other.id, other.source_id, other.text)
            and self.meta == other.meta
        )

    def __hash__(self) -> int:
        return hash((self.id, self.source_id, self.text))


class Payload(NamedTuple):
    """Content that a stage has yet to draw the document's text from."""

    media_type: str
    content: bytes | None = None  # None if it is the document's text, as a web page is


class Turn(NamedTuple):
    """The text of one message of a chat record."""

    path: FieldPath
    text: str


class Origin(Struct, gc=False):
    """A document as it was read."""

    line: int  # from 1
    id: str
    text: str
    meta: Mapping[str, Any]
    record: bytes | dict[str, Any]  # all of it: as JSON, or as values if it was read from another format
    text_path: FieldPath = ("text",)
    id_path: FieldPath = ("id",)
    analysis: Any = None  # see `analysis_slot`
    turns: Sequence[Turn] = ()  # of a chat record, whose `text` is theirs joined

    def __reduce__(self) -> tuple[Any, ...]:
        # The analysis can't be pickled, and is made again when it is needed.
        return Origin, structs.astuple(structs.replace(self, analysis=None))


class History(Struct, frozen=True, gc=False):
    """Where a document came from, and what stages have done to its record."""

    origin: Origin
    text_path: FieldPath  # where the text is to be written
    payload: Payload | None = None
    annotated: tuple[str, ...] = ()  # the `meta` keys that stages set
    rewritten: tuple[tuple[FieldPath, FieldValue], ...] = ()  # new values for the record's own fields
    token: Any = None  # inside a user's function, which of its inputs this is

    def __deepcopy__(self, memo: object) -> "History":
        return self  # a copy of a document is still that document


@dataclass(frozen=True, slots=True, eq=False)
class TrackedDoc(Doc):
    """The engine's documents. `replace` keeps the class, so the history rides along unseen."""

    history: History = field(kw_only=True, repr=False)


def default_id(source_id: str, line: int) -> str:
    return f"{source_id}:{line - 1}"


def with_text(doc: Doc, text: str) -> Doc:
    """`replace(doc, text=text)`, at a tenth of the cost."""
    if type(doc) is TrackedDoc:
        return new_doc(TrackedDoc, doc.id, doc.source_id, text, doc.meta, doc.history)
    return replace(doc, text=text)


def well_formed(doc: TrackedDoc) -> TrackedDoc:
    """The document with U+FFFD for each half of a surrogate pair. It is for a text that enters a job."""
    text = without_surrogates(doc.text)
    return doc if text is doc.text else cast(TrackedDoc, with_text(doc, text))


def with_history(doc: TrackedDoc, meta: Mapping[str, Any], **changes: Any) -> TrackedDoc:
    return new_doc(TrackedDoc, doc.id, doc.source_id, doc.text, meta, structs.replace(doc.history, **changes))


_SHARED_SLOT = Origin(0, "", "", {}, b"")


def analysis_slot(doc: Doc) -> Origin:
    """An object in whose `analysis` a stage may leave its work on the text, for the stages after it.

    In a job each document of a batch has its own. Other documents share one, as they come one at a time.
    The text may have changed since, so check before using what is there.
    """
    if type(doc) is TrackedDoc and doc.history.origin.analysis is not _SHARED_SLOT:
        return doc.history.origin
    return _SHARED_SLOT


def outside_a_job(doc: TrackedDoc) -> TrackedDoc:
    """Make a document use the shared slot. Its reader may keep it, and an analysis is larger than a text."""
    doc.history.origin.analysis = _SHARED_SLOT
    return doc


def media_type(doc: Doc) -> str:
    """What the document is until its text is extracted, such as "text/html"; and then "text/plain"."""
    return doc.history.payload.media_type if isinstance(doc, TrackedDoc) and doc.history.payload else TEXT


def payload(doc: Doc) -> bytes | None:
    """The content of a document that isn't text, such as a PDF, until its text is extracted."""
    return doc.history.payload.content if isinstance(doc, TrackedDoc) and doc.history.payload else None


def is_html(doc: Doc) -> bool:
    return media_type(doc) == HTML


def without_payload(doc: Doc) -> Doc:
    """A copy whose text counts as extracted. It is written under the key "text", in place of the page."""
    if not isinstance(doc, TrackedDoc):
        return doc
    origin = doc.history.origin
    if isinstance(origin.record, dict) and origin.text_path == ("text",):  # the page needn't be carried on
        origin = structs.replace(origin, text=doc.text, record={**origin.record, "text": doc.text})
    return with_history(doc, doc.meta, origin=origin, payload=None, text_path=("text",))


def annotate(doc: Doc, notes: Mapping[str, Any]) -> Doc:
    """A copy with `notes` in its `meta`. They are written under the record's "shardrun" key."""
    meta = {**doc.meta, **notes}
    if not isinstance(doc, TrackedDoc):
        return replace(doc, meta=meta)
    return with_history(doc, meta, annotated=_union(doc.history.annotated, tuple(notes)))


@functools.lru_cache(maxsize=256)  # a job's documents get the same few annotations
def _union(keys: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(keys + more))


def unseen_fields(doc: Doc) -> Mapping[str, Any]:
    """The record's own fields that `meta` no longer shows, since a stage left out or set their keys.

    They are written all the same, so a stage that scrubs the record must see them.
    """
    if not isinstance(doc, TrackedDoc) or doc.meta is doc.history.origin.meta:
        return {}
    history = doc.history
    own = history.origin.meta
    if own.keys() <= doc.meta.keys() and own.keys().isdisjoint(history.annotated):
        return {}
    unseen = {key: value for key, value in own.items() if key not in doc.meta or key in history.annotated}
    return with_values(unseen, [(path, value) for path, value in history.rewritten if path[0] in unseen])


def rewrite_fields(doc: Doc, values: Mapping[FieldPath, FieldValue]) -> Doc:
    """A copy in which the values at these paths of `meta` are replaced, in the output record too."""
    shown = [(path, value) for path, value in values.items() if path[0] != UNSEEN]
    meta = with_values(doc.meta, shown)
    if not isinstance(doc, TrackedDoc):
        return replace(doc, meta=meta)
    in_record = [(path, value) for path, value in shown if path[0] not in doc.history.annotated]
    in_record += [(path[1:], value) for path, value in values.items() if path[0] == UNSEEN]
    return with_history(doc, meta, rewritten=(*doc.history.rewritten, *in_record))


def rename_keys(doc: Doc, names: Mapping[str, str]) -> Doc:
    """A copy in which these keys have new names, at any depth of `meta` and of the output record."""
    meta = with_keys(doc.meta, names)
    if not isinstance(doc, TrackedDoc):
        return replace(doc, meta=meta)
    history, origin = doc.history, doc.history.origin
    record = loads_exactly(origin.record) if isinstance(origin.record, bytes) else origin.record
    return with_history(
        doc,
        meta,
        origin=structs.replace(origin, meta=with_keys(origin.meta, names), record=with_keys(record, names)),
        annotated=tuple(names.get(key, key) for key in history.annotated),
        rewritten=tuple(
            (tuple(key if isinstance(key, int) else names.get(key, key) for key in path), value)
            for path, value in history.rewritten
        ),
    )


def with_values(root: Any, values: Iterable[tuple[FieldPath, FieldValue]]) -> Mapping[str, Any]:
    """A copy with new values at some paths. Only the containers on the paths are copied, each once."""
    own_copies: set[int] = set()

    def writable(node: Any) -> Any:
        if id(node) not in own_copies:
            node = dict(node) if isinstance(node, Mapping) else list(node)
            own_copies.add(id(node))
        return node

    for path, value in values:
        node = root = writable(root)
        for key in path[:-1]:
            node[key] = writable(node[key])
            node = node[key]
        node[path[-1]] = value
    return cast(Mapping[str, Any], root)


def descend(node: Any, path: FieldPath) -> Any:
    """The value below nested mappings, or None."""
    for key in path:
        if not isinstance(node, Mapping):
            return None
        node = node.get(key)
    return node


def lookup(doc: Doc, name: str) -> Any:
    """A field by name or dotted path: from `meta`, or else from an earlier run's annotations; or None."""
    if name in doc.meta:
        return doc.meta[name]
    if name == "id":
        return doc.id
    if name.partition(".")[0] not in doc.meta and ANNOTATIONS_KEY not in doc.meta:  # the usual miss
        return None
    path = tuple(name.split("."))
    value = descend(doc.meta, path)
    return descend(doc.meta, (ANNOTATIONS_KEY, *path)) if value is None else value


def has_field(doc: Doc, name: str) -> bool:
    """Whether the record or its annotations have a field of this name or dotted path, even inside a list."""

    def is_below(node: Any, path: list[str]) -> bool:
        if not path:
            return True
        if isinstance(node, list | tuple):
            return any(is_below(item, path) for item in node)
        return isinstance(node, Mapping) and path[0] in node and is_below(node[path[0]], path[1:])

    roots = doc.meta, doc.meta.get(ANNOTATIONS_KEY), {ANNOTATIONS_KEY: doc.meta}, unseen_fields(doc)
    return name in ("id", "text", "*") or any(
        is_below(root, path) for root in roots for path in ([name], name.split("."))
    )
