"""`inspect`: a job's documents, chosen by what became of them."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any

from shardrun.api import UsageError
from shardrun.audit.replay import Replay
from shardrun.audit.search import Found, Search, rules_named
from shardrun.output.folder import OutputFolder
from shardrun.terminal import tell


def inspect(
    out: str | os.PathLike[str],
    rule: str | None = None,
    *,
    kept: bool = False,
    rejected: bool = False,
    id: str | None = None,
    nearest: bool = False,
    n: int | None = 10,
    original: bool = False,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """List the first `n` documents that a job dropped, or with `n=None` all of them.

    The arguments are the options of `shardrun inspect`, and the rows are those of its `--format jsonl`.
    """
    search = open_search(out, original, trust)
    return [found.to_dict() for found in chosen(search, rule, kept, rejected, id, nearest, n)]


def open_search(out: str | os.PathLike[str], original: bool, trust: bool) -> Search:
    folder = OutputFolder(out)
    job = folder.cleaning_job()
    return Search(folder, tell, None if original else Replay(job, trust, tell))


def chosen(
    search: Search, rule: str | None, kept: bool, rejected: bool, id: str | None, nearest: bool, n: int | None
) -> Iterator[Found]:
    """Check the options of `inspect`, and yield the documents that they choose."""
    if sum([rule is not None, kept, rejected, id is not None]) > 1:
        raise UsageError("Give only one of rule, kept, rejected and id.")
    if n is not None and n < 1:
        raise UsageError("n must be above 0, or None for all.")
    if nearest and (kept or rejected or id is not None or n is None):
        raise UsageError("--nearest goes with --rule and -n only.")
    found: Iterable[Found]
    if id is not None:
        found = _with_id(search, id)
    elif kept or rejected:
        found = search.kept() if kept else search.rejected()
    elif nearest and n:
        found = _nearest(search, rule, n)
    else:
        found = search.dropped(rules_named(search.job, rule))
    return itertools.islice(found, n)


def _with_id(search: Search, wanted: str) -> Iterator[Found]:
    found = search.with_id(wanted)
    if first := next(found, None):
        yield first
        yield from found
    elif not search.problems:
        raise UsageError(f"No finished shard of this job has a document with the id {wanted!r}.")


def _nearest(search: Search, name: str | None, most: int) -> list[Found]:
    rules, stages = rules_named(search.job, name), {stage.name: stage for stage in search.job.stages}
    if name and not any(stages[stage].rules[rule].scale for stage, rule in rules):
        raise UsageError(f"{name} has no limit to be near. Leave out --nearest.")
    return search.nearest(rules, most)
