"""A `pack` job from start to end: options and sources, phases, pack.json and the dataset card."""

import contextlib
import os
from typing import Any

import msgspec

from shardrun.api import UsageError, require
from shardrun.backends.registry import open_backend
from shardrun.coordinator.phases import PhaseRunner
from shardrun.job import Job, Settings
from shardrun.output.folder import OutputFolder
from shardrun.packing.corpora import Corpus, find_corpora
from shardrun.packing.folder import PackedFolder
from shardrun.packing.options import Options, load_options
from shardrun.packing.pipeline import Pipeline
from shardrun.packing.records import FORMAT, FileReceipt, Packed, PackRecord, summaries
from shardrun.packing.resume import continued
from shardrun.packing.tokens import Tokenization
from shardrun.plan.inputs import Paths
from shardrun.report.card import write_card
from shardrun.report.funnel import read_funnel
from shardrun.report.packed import card, warnings
from shardrun.storage.json_text import dumps
from shardrun.terminal import some, tell
from shardrun.version import __version__
from shardrun.worker.checkpoints import scratch_name, sweep_stale

_TIME_LIMIT = 60  # seconds; a batch may take heartbeat.BETWEEN_STAGES times as long


class PackFailed(RuntimeError):
    """Some shard couldn't be read, or some file couldn't be written."""


def pack(
    inputs: Paths,
    out: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    backend: str = "local",
    address: str | None = None,
    strict: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **given: Any,
) -> Packed:
    """Select, mix, shuffle and tokenise `inputs` into the folder `out`, or finish doing so.

    The other arguments are the options of `shardrun pack`; `weight` is a dict, by source.
    Raises UsageError for a job that can't be done as asked, or PackFailed.
    """
    if workers is not None and workers < 1:
        raise UsageError("The number of workers must be above 0.")
    options, folder = load_options(given, config), OutputFolder(out)
    if options.format == "parquet":
        require("pyarrow.parquet", "parquet")
    corpora, packed = find_corpora(inputs, options, folder), PackedFolder(folder)
    shards = [shard for corpus in corpora for shard in corpus.shards]
    packed.check_is_ours(shards)
    tokens = Tokenization.of(options) if options.tokenizer else None
    job = Job((), Settings(), folder.root, f"pack {FORMAT} {__version__}", strict, examples=False)

    with contextlib.closing(open_backend(backend, workers, address)) as pool, folder.locked():
        record = continued(packed, corpora, options, tokens, overwrite)
        receipts = packed.receipts()
        if record.result and summaries(packed.intact(receipts)) == record.result.files:
            tell("Every file was already done.")
        else:
            record.result = None
            if not receipts:  # or else the record stays theirs, until nothing can be refused any more
                packed.save_record(record)
            if tokens:
                _advise_on_speed()
            sweep_stale(folder, {scratch_name(shard, job.digest) for shard in shards})
            phases = PhaseRunner(job, folder, pool, shards, _TIME_LIMIT, progress)
            pipeline = Pipeline(phases, record, corpora, options, tokens, lambda: _mark_incomplete(folder))
            phases.run_job(pipeline.run)
            pool.close()
            if not (receipts := pipeline.receipts):
                failed = some([failure.path for failure in phases.failures.values()])
                raise PackFailed(f"The job is incomplete. These failed: {failed}. The same command goes on.")
            record.result = _result(pipeline, options, tokens)
        result = _wrap_up(folder, record, receipts, corpora)

    for warning in warnings(result, options.validation):
        tell(f"Warning: {warning}")
    if strict and (rejected := sum(source.rejected for source in result.sources)):
        raise PackFailed(f"Lines were rejected ({rejected:,}), and --strict allows none.")
    return result


def _advise_on_speed() -> None:
    if (version := require("tokenizers", "tokens").__version__).startswith("0."):
        tell(f"Note: tokenizers {version} is installed. Version 1.0 gives the same ids many times faster.")


def _mark_incomplete(folder: OutputFolder) -> None:
    folder.storage.remove(PackedFolder(folder).summary_path)
    write_card(folder, "", "# Incomplete\n\nThe same `shardrun pack` command finishes this folder.\n")


def _result(pipeline: Pipeline, options: Options, tokens: Tokenization | None) -> Packed:
    if tokens and os.path.isabs(tokens.name):  # the folder may be published
        tokens = msgspec.structs.replace(tokens, name=os.path.basename(tokens.name))
    return Packed(
        format=options.format,
        unit="tokens" if tokens else "characters",
        tokenizer=tokens,
        seed=options.seed,
        shuffled=options.shuffle,
        sources=pipeline.sources,
        files=summaries(pipeline.receipts),
        version=__version__,
    )


def _wrap_up(
    folder: OutputFolder, record: PackRecord, receipts: list[FileReceipt], corpora: list[Corpus]
) -> Packed:
    """Write the card, and last of all pack.json, which shows that the folder is whole."""
    assert record.result
    packed = PackedFolder(folder)
    packed.save_record(record)
    funnels = {corpus.name: [read_funnel(OutputFolder(job)) for job in corpus.jobs] for corpus in corpora}
    if not write_card(folder, *card(record.result, receipts[0].schema, funnels)):
        tell(
            f"Warning: {folder.root}/README.md has been edited, or isn't shardrun's, so it is left as it is."
        )
    folder.write(packed.summary_path, dumps(record.result.to_dict(), indent=True) + b"\n")
    folder.sweep()
    return record.result
