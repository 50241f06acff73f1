"""Take one text through a recipe, and show every rule's value, limit and verdict, and the edits.

FILE is a text file or a web page, a shard (its first document, or the one with --id), or a job's output
folder (the document with --id, under that job's recipe). With no FILE, the text is read from standard input.

examples:
  shardrun explain page.txt --recipe fineweb-heuristics
  shardrun explain out --id crawl:322 --set gopher_quality.min_words=10
"""

import argparse
import io
import sys
from pathlib import Path

from shardrun.api import Doc, UsageError, is_html
from shardrun.audit.explanation import explain_doc
from shardrun.audit.originals import InputMissing, documents, shard_of
from shardrun.audit.recipes import recipe_of
from shardrun.audit.search import Search
from shardrun.cli.arguments import add_recipe, add_trust
from shardrun.formats.readers.names import MEDIA_TYPES, PAGES, split_name, suffix_of
from shardrun.formats.readers.web_page import HTML_START, decode_page
from shardrun.formats.record import RecordParser
from shardrun.job import Settings
from shardrun.output.folder import OutputFolder
from shardrun.plan.inputs import Wanted
from shardrun.plan.pages import check_pages_are_extracted
from shardrun.reading import read
from shardrun.recipe.catalog import DEFAULT_RECIPE
from shardrun.recipe.recipe import Recipe
from shardrun.report.words import json_for_terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="-", metavar="FILE")
    add_recipe(parser, f"{DEFAULT_RECIPE}, or the job's")
    add_trust(parser)
    parser.add_argument("--id", help="the document to take from a shard or a job")
    parser.add_argument("--text-key", default="text", metavar="K", help="in a shard (default: text)")
    parser.add_argument("--url", help="the text's URL, for the stages that read it")
    parser.add_argument("--full", action="store_true", help="don't shorten the diffs")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def main(args: argparse.Namespace) -> int:
    folder = OutputFolder(args.file)
    job = folder.find_job() if args.file != "-" else None
    recipe = (
        recipe_of(job, args.trust) if job and not args.recipe else Recipe.load(args.recipe or DEFAULT_RECIPE)
    )
    recipe = recipe.changed(args.set, args.skip, args.language, args.profiles)
    doc = _from_job(folder, args.id) if job else _from_file(args, recipe)
    chain = recipe.for_pages(is_html(doc)).build()
    if is_html(doc) and not job:
        check_pages_are_extracted(chain, args.file)
    explanation = explain_doc(doc, chain, job.settings.text_key if job else args.text_key)
    if args.format == "json":
        print(json_for_terminal(explanation.to_dict(), indent=True).decode())
    else:
        print(explanation.as_text(args.full))
    return 0


def _from_job(folder: OutputFolder, doc_id: str | None) -> Doc:
    if doc_id is None:
        raise UsageError("Name one of the job's documents with --id. `shardrun inspect` lists them.")
    search = Search(folder)
    for found in search.with_id(doc_id):
        receipt = folder.receipt(found.shard)
        assert receipt
        try:
            shard = shard_of(receipt, search.job.settings)._replace(only_lines=frozenset([found.row.line]))
        except InputMissing as error:
            raise UsageError(f"The input {error}.") from None
        for doc in documents(shard, search.job.settings):
            return doc
    raise UsageError(next(iter(search.problems), f"The job has no document with the id {doc_id!r}."))


def _from_file(args: argparse.Namespace, recipe: Recipe) -> Doc:
    if (
        args.id is not None
        or split_name(args.file)[1] not in (None, "files")
        or suffix_of(args.file) in MEDIA_TYPES
    ):
        extracted = Wanted.by(recipe.build(), Settings()).media_types
        for doc in read(args.file, args.text_key, payloads=MEDIA_TYPES[".pdf"] in extracted):
            if args.id in (None, doc.id):
                return doc
        raise UsageError(
            f"{args.file} has no document" + ("." if args.id is None else f" with the id {args.id!r}.")
        )
    if args.file == "-" and sys.stdin.isatty():
        print("Reading the text from the terminal. End it with Ctrl-D.", file=sys.stderr)
    content = sys.stdin.buffer.read() if args.file == "-" else Path(args.file).read_bytes()
    is_page = suffix_of(args.file) in PAGES or (args.file == "-" and bool(HTML_START.match(content)))
    try:
        text = decode_page(content) if is_page else io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise UsageError("The text is not UTF-8. Save it as UTF-8.") from None
    if text is None:
        raise UsageError(f"{args.file} is binary data, not a page.")
    record = {"text": text} | ({"url": args.url} if args.url else {})
    parsed = RecordParser("explain", html=is_page).of_values(record, 1)
    assert isinstance(parsed, Doc)
    return parsed
