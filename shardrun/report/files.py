"""Writes a job's reports into its folder."""

from collections.abc import Iterator

from shardrun.api.corpus import MOST_REPEATED
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Receipt
from shardrun.report.card import DataFiles, write_card
from shardrun.report.funnel import Funnel, make_funnel
from shardrun.report.markdown import as_markdown
from shardrun.report.page.data import PageData
from shardrun.report.page.document import as_html
from shardrun.storage.json_text import dumps


def as_json(funnel: Funnel) -> str:
    return dumps(funnel.to_dict(), indent=True).decode() + "\n"


def read_page(folder: OutputFolder) -> str:
    job, page_data = folder.job(), PageData()
    return as_html(make_funnel(job, folder.plan(), map(page_data.take, folder.finished())), page_data, job)


def write_reports(folder: OutputFolder, brief: bool = False) -> Funnel:
    """With `brief`, only report.json. The caller holds the folder's lock."""
    job, page_data, files = folder.job(), PageData(), DataFiles()
    if not job.examples:
        _forget_passages(folder)
    receipts = folder.finished() if job.examples else _without_examples(folder)
    funnel = make_funnel(job, folder.plan(), map(page_data.take, map(files.take, receipts)))
    reports = {"report.json": as_json(funnel)}
    if not brief and not folder.is_temporary:
        reports |= {"report.md": as_markdown(funnel), "report.html": as_html(funnel, page_data, job)}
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
    """An earlier run, without --no-examples, may have left some in its receipts."""
    for receipt in folder.finished():
        if receipt.tally.evidence.examples:
            stored = folder.receipt(receipt.key) or receipt
            stored.tally.evidence.forget_text()
            folder.save_receipt(stored)
        yield receipt
