"""Regular expressions that are compiled on first use. There are over a hundred, and most texts need few."""

import functools
import re
from typing import Any, cast

_ALL: list["_Lazy"] = []


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    @functools.cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self._flags)

    def __getattr__(self, name: str) -> Any:
        method = vars(self)[name] = getattr(self.compiled, name)  # later calls go straight to it
        return method


def regex(pattern: str, flags: int = 0) -> re.Pattern[str]:
    _ALL.append(lazy := _Lazy(pattern, flags))
    return cast(re.Pattern[str], lazy)


def compile_all() -> list[re.Pattern[str]]:
    """Compile every pattern now, so that the workers forked from this process share the work."""
    return [lazy.compiled for lazy in _ALL]
