"""Makes the engine's documents, at a fifth of the cost of a frozen dataclass's __init__."""

from cpython.object cimport PyObject_GenericSetAttr

cdef object _new = object.__new__


def new_doc(kind, doc_id, source_id, text, meta, history):
    doc = _new(kind)
    PyObject_GenericSetAttr(doc, "id", doc_id)
    PyObject_GenericSetAttr(doc, "source_id", source_id)
    PyObject_GenericSetAttr(doc, "text", text)
    PyObject_GenericSetAttr(doc, "meta", meta)
    PyObject_GenericSetAttr(doc, "history", history)
    return doc
