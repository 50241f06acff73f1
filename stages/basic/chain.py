"""The `basic` chain, built from one table of settings."""

from collections.abc import Collection, Mapping
from typing import Any

from shardrun.api import Stage, UsageError, compose, suggest

from ..cleaning.normalize_unicode import normalize_unicode
from ..language.lang_filter import lang_filter
from ..models.ppl_filter import ppl_filter
from .gopher_rules import gopher_rules
from .length_filter import length_filter
from .repetition_filter import repetition_filter

_KEYS = ("min_chars", "max_chars", "langs", "lang_min_conf", "gopher", "repetition", "ppl")
_THRESHOLDS = tuple(limit for rule in gopher_rules.rules for limit in (rule.min, rule.max) if limit)


def build_filters(table: Mapping[str, Any], lm: Any = None) -> Stage:
    """The `basic` chain as one stage. With a `ppl` key, it ends by filtering on `lm.perplexity(text)`.

    The table's keys are min_chars, max_chars, langs, lang_min_conf, gopher (thresholds by name),
    repetition (n, max_frac) and ppl (max_ppl). A mistake in it raises ValueError at once.
    The rules are English ones, whatever `langs` keeps.
    """
    _checked("The filters' table", table, _KEYS)

    def given(**keys: str) -> dict[str, Any]:
        return {option: table[key] for option, key in keys.items() if key in table}

    stages: list[Stage] = [
        normalize_unicode(),
        length_filter(**given(min_chars="min_chars", max_chars="max_chars")),
        lang_filter(**given(min_conf="lang_min_conf", langs="langs")),
        gopher_rules(language="en", **_checked("gopher", table.get("gopher", {}), _THRESHOLDS)),
        repetition_filter(
            language="en", **_checked("repetition", table.get("repetition", {}), ("n", "max_frac"))
        ),
    ]
    if "ppl" in table:
        if lm is None:
            raise UsageError("The key 'ppl' needs a language model: call build_filters(table, lm).")
        stages.append(ppl_filter(lm, **_checked("ppl", table["ppl"], ("max_ppl",))))
    return compose(*stages)


def _checked(label: str, table: Any, keys: Collection[str]) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise UsageError(f"{label} must be a table with keys among {', '.join(keys)}, not {table!r}.")
    for key in table:
        if key not in keys:
            raise UsageError(f"{label} has no key {key!r}. {suggest(str(key), keys)}")
    return table
