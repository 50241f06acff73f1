"""Writes a job's reports into its folder."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from shardrun.api.corpus import MOST_REPEATED
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Receipt
from shardrun.report.card import DataFiles, write_card
from shardrun.report.funnel import Funnel, make_funnel, masker_of
from shardrun.report.markdown import as_markdown
from shardrun.report.page.data import PageData
from shardrun.report.page.document import as_html
from shardrun.report.page.profile import profile_as_html
from shardrun.report.profile import ProfileCounts, profile_as_markdown, profile_as_table
from shardrun.report.table import as_table
from shardrun.storage.json_text import dumps


def as_json(funnel: Funnel) -> str:
    return dumps(funnel.to_dict(), indent=True).decode() + "\n"


class Reports(NamedTuple):
    """A job's funnel, and the functions that render it."""

    funnel: Funnel
    table: Callable[[bool], str]  # with every rule, or not
    markdown: Callable[[], str]
    html: Callable[[], str]


def make_reports(folder: OutputFolder, receipts: Iterable[Receipt]) -> Reports:
    job, page_data, counts = folder.job(), PageData(), ProfileCounts()
    funnel = make_funnel(job, folder.plan(), map(page_data.take, map(counts.take, receipts)))
    renderers: tuple[Any, ...] = as_table, as_markdown, partial(as_html, page_data=page_data, job=job)
    if job.settings.profile:
        funnel = counts.make_profile(funnel, page_data.evidence, masker_of(job))
        renderers = (
            profile_as_table,
            profile_as_markdown,
            partial(profile_as_html, page_data=page_data, job=job),
        )
    return Reports(funnel, *(partial(render, funnel) for render in renderers))


def write_reports(folder: OutputFolder, brief: bool = False) -> Funnel:
    """Write the reports and the card, or with `brief` only report.json. The caller holds the lock."""
    job, files = folder.job(), DataFiles()
    if not job.examples:
        _forget_passages(folder)
    receipts = folder.finished() if job.examples else _without_examples(folder)
    funnel, _, markdown, html = make_reports(folder, map(files.take, receipts))
    reports = {"report.json": as_json(funnel)}
    if not brief and not folder.is_temporary:
        reports |= {"report.md": markdown(), "report.html": html()}
        write_card(folder, files.header(job.settings), reports["report.md"])
    list(
        folder.storage.map(
            lambda name: folder.write(f"{folder.root}/{name}", reports[name].encode()), reports
        )
    )
    return funnel


def _forget_passages(folder: OutputFolder) -> None:
    plan = folder.plan()
    if [stage for stage in plan.tally.stages.values() if stage.labels.pop(MOST_REPEATED, None)]:
        folder.save_plan(plan)


def _without_examples(folder: OutputFolder) -> Iterator[Receipt]:
    """Yield the receipts, and erase from them the examples that an earlier run stored."""
    for receipt in folder.finished():
        if receipt.tally.evidence.examples:
            stored = folder.receipt(receipt.key) or receipt
            stored.tally.evidence.forget_text()
            folder.save_receipt(stored)
        yield receipt
