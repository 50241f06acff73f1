"""What an answer of `whatif` leaves out."""

from collections.abc import Iterator, Sequence

from shardrun.api import Step, UsageError
from shardrun.output.fingerprint import fingerprint
from shardrun.output.records import JobRecord
from shardrun.plan.sampling import SamplePlan
from shardrun.recipe.chain import NamedStage
from shardrun.report.funnel import Funnel


def job_caveats(job: JobRecord, funnel: Funnel, chain: Sequence[NamedStage]) -> Iterator[str]:
    """Yield the caveats that apply to any answer about a job, whose `chain` has been built again."""
    shards = funnel.shards
    if fingerprint(chain, job.settings) != job.fingerprint:
        yield "A stage's code, version or files have changed since the job ran. That may count here too."
    if not funnel.complete:
        yield f"The job is incomplete. This covers {shards.done:,} of its {shards.total:,} shards."
    if job.settings.sample:
        yield "The job was itself a sample. This covers only its documents."


def sample_caveats(
    before: Sequence[NamedStage], after: Sequence[NamedStage], plan: SamplePlan, shards: int
) -> Iterator[str]:
    """Yield what a sample can't know of two chains. Raises UsageError if it can say nothing of the change."""
    old = {named.name: named for named in before}
    for name, named in (old | {named.name: named for named in after}).items():
        if named.corpus_step:
            if _matching_options(named) != _matching_options(old.get(name)):
                raise UsageError(
                    f"{name} compares documents with each other, so no sample can tell what it would "
                    "drop with options that the job didn't have. Pass --all."
                )
            yield (
                f"{name} compares documents with each other, which a sample can't. Its verdicts are "
                "taken from the job: a document that didn't reach it then counts as passing it, a copy "
                "stays dropped even if its survivor is lost, and its edits are left out. The intervals "
                "don't allow for that; --all is exact."
            )
        elif named.keeps_state:
            yield (
                f"{name} may remember earlier documents, and saw only the sample. If it does, the "
                "intervals don't allow for that; --all is exact."
            )
    if plan.by_shard:
        drawn = len({draw.key for draw in plan.draws})
        yield (
            f"The sample is from {drawn:,} of {shards:,} shards, and the intervals allow for "
            "how those differ. A change that touches only a few shards may be missed."
        )


def _matching_options(named: NamedStage | None) -> dict[str, object] | None:
    """The options that decide what a corpus-wide stage matches: all but those that every stage has."""
    step = named and named.step
    return (
        {name: getattr(step, name) for name in step.options if name not in Step.__annotations__}
        if step
        else None
    )
