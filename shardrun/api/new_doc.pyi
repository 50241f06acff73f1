from collections.abc import Mapping
from typing import Any, TypeVar

_Doc = TypeVar("_Doc")

def new_doc(
    kind: type[_Doc], doc_id: str, source_id: str, text: str, meta: Mapping[str, Any], history: Any
) -> _Doc: ...
