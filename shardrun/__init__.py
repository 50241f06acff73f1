"""Clean text corpora for language-model training."""

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from shardrun.api import CorpusStep, Doc, Stage, UsageError, compose, per_document
from shardrun.version import __version__

if TYPE_CHECKING:
    from shardrun.audit.explanation import explain
    from shardrun.audit.inspection import inspect
    from shardrun.audit.whatif import whatif
    from shardrun.comparing.compare import compare
    from shardrun.coordinator.clean import clean
    from shardrun.coordinator.pack import PackFailed, pack
    from shardrun.coordinator.profile import profile
    from shardrun.coordinator.run import JobFailed, run
    from shardrun.packing.origins import trace
    from shardrun.packing.records import Packed
    from shardrun.reading import extract, read
    from shardrun.report.funnel import Funnel

__all__ = [
    "Doc",
    "Funnel",
    "JobFailed",
    "PackFailed",
    "Packed",
    "Stage",
    "UsageError",
    "__version__",
    "clean",
    "compare",
    "compose",
    "explain",
    "extract",
    "inspect",
    "pack",
    "per_document",
    "profile",
    "read",
    "run",
    "trace",
    "whatif",
]

_LAZY = {
    "Funnel": "report.funnel",
    "JobFailed": "coordinator.run",
    "PackFailed": "coordinator.pack",
    "Packed": "packing.records",
    "compare": "comparing.compare",
    "clean": "coordinator.clean",
    "explain": "audit.explanation",
    "extract": "reading",
    "inspect": "audit.inspection",
    "pack": "coordinator.pack",
    "profile": "coordinator.profile",
    "read": "reading",
    "run": "coordinator.run",
    "trace": "packing.origins",
    "whatif": "audit.whatif",
}


def __getattr__(name: str) -> Any:
    """Import the engine on first use, so that a stage alone doesn't load it."""
    if name not in _LAZY:
        raise AttributeError(f"shardrun has no {name!r}")
    return getattr(importlib.import_module(f"shardrun.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})


def _read(path: str) -> Iterator[Doc]:
    from shardrun.reading import read_reference

    return read_reference(path)


CorpusStep.read_reference = staticmethod(_read)
