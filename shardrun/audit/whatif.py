"""Works out what a changed recipe would keep of a job's input: exactly, or estimated from a sample."""

import contextlib
import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING

from shardrun.api import Step, UsageError
from shardrun.api.doc import TrackedDoc
from shardrun.audit.caveats import job_caveats, sample_caveats
from shardrun.audit.estimates import Estimate
from shardrun.audit.originals import InputMissing
from shardrun.audit.recipes import Changes, recipe_of
from shardrun.audit.trial import Chain, Fate, Lines, Outcome, Trials
from shardrun.audit.verdict_diff import AFTER, BEFORE, Change, VerdictDiff, verdict_of
from shardrun.output.folder import OutputFolder
from shardrun.output.masking import Masker
from shardrun.output.records import Receipt
from shardrun.plan.inputs import Paths, Wanted
from shardrun.plan.sampling import Draw, SamplePlan, ShardSize, plan_sample
from shardrun.recipe.chain import NamedStage
from shardrun.report.answer import Answer
from shardrun.report.answer_data import KEPT_VERDICT, Ablation, FlipExample, Move
from shardrun.report.funnel import make_funnel

if TYPE_CHECKING:
    from shardrun.audit.evaluator import Evaluator

SAMPLE_DOCS = 10_000
SAMPLE_CHARS = 40_000_000  # long documents make the default sample smaller,
MIN_SAMPLE_DOCS = 1000  # down to this


def whatif(
    out: str | os.PathLike[str],
    *,
    recipe: str | os.PathLike[str] | None = None,
    set: Iterable[str] = (),
    without: Iterable[str] = (),
    language: str | None = None,
    profiles: str | None = None,
    sample: int | None = None,
    all: bool = False,
    seed: int = 0,
    ablation: bool = False,
    eval: Paths = (),
    eval_fields: Sequence[str] = (),
    workers: int | None = None,
    trust: bool = False,
) -> Answer:
    """Say what a changed recipe would keep of the input of the job in `out`. Nothing is written there.

    The arguments are the options of `shardrun whatif`. Raises UsageError, or JobFailed if a shard fails.
    """
    if sample is not None and (sample < 1 or all):
        raise UsageError("Give a sample of at least one document, or all=True, and not both.")
    sets, removed = ((given,) if isinstance(given, str) else tuple(given) for given in (set, without))
    changes = Changes(os.fspath(recipe) if recipe else None, sets, removed, language, profiles)
    try:
        question = _Question(OutputFolder(out), changes, math.inf if all else sample, seed, workers, trust)
        if eval:
            question.evaluate_on(eval, eval_fields, seed)
        return question.answer(ablation or not changes.in_words())
    except InputMissing as error:
        raise UsageError(f"The input {error}, and whatif needs it as it was.") from None


class _Question:
    """One change to a finished job's recipe, and the documents on which to try it."""

    def __init__(
        self,
        folder: OutputFolder,
        changes: Changes,
        size: float | None,
        seed: int,
        workers: int | None,
        trust: bool,
    ) -> None:
        self._record, self._shards = folder.cleaning_job(), list[ShardSize]()
        self._evaluator: Evaluator | None = None
        self._changes, self._workers = changes.in_words(), workers
        self._old_recipe = recipe_of(self._record, trust)
        self._recipe = changes.made_to(self._old_recipe)
        old_chain, self._chain = self._old_recipe.build(), self._recipe.build()
        funnel = make_funnel(self._record, folder.plan(), map(self._note_size, folder.finished()))
        self._job = Outcome(folder, funnel, funnel.kept)
        self._shards.sort(key=lambda shard: shard.key)
        self._docs = sum(shard.docs for shard in self._shards)
        if not self._docs:
            raise UsageError(f"{folder.root} has no finished shard with a document in it.")

        affordable = SAMPLE_CHARS * self._docs // max(funnel.read.chars, 1)
        size = size or min(SAMPLE_DOCS, max(MIN_SAMPLE_DOCS, affordable))
        self._is_exact = size >= self._docs
        self._caveats = list(job_caveats(self._record, funnel, old_chain))
        if self._is_exact:
            self._plan = SamplePlan([Draw(shard.key, None) for shard in self._shards])
            lines: Lines = dict(self._plan.draws)
        else:
            self._plan = plan_sample(self._shards, int(size), seed)
            self._caveats += sample_caveats(old_chain, self._chain, self._plan, len(self._shards))
            lines = _by_shard((key, line) for key, drawn in self._plan.draws for line in drawn or ())
            self._job = self._job.with_sample(lines)
        self._trials = Trials(self._job, lines, workers, [folder.root])
        wanted = Wanted.by(self._chain, self._record.settings)
        files = (name for shard in self._trials.shards for name in (shard.path, *dict(shard.files)))
        for name in filter(wanted.lacks_extractor, files):
            raise UsageError(f"No stage of the changed recipe extracts the text of {name}.")
        self._tried = int(min(size, self._docs))  # a sample's own size is known once it has been compared

    def evaluate_on(self, files: Paths, fields: Sequence[str], seed: int) -> None:
        from shardrun.audit.evaluator import Evaluator  # these need NumPy, which is slow to import
        from shardrun.comparing.evaluation import Evaluation

        chars_tried = self._job.funnel.read.chars * self._tried // self._docs
        self._evaluator = Evaluator(Evaluation(files, fields), chars_tried, seed)
        self._trials.describe = self._evaluator.describe

    def _note_size(self, receipt: Receipt) -> Receipt:
        if receipt.tally.parsed.docs:
            self._shards.append(ShardSize.of(receipt))
        return receipt

    def answer(self, with_ablation: bool) -> Answer:
        kept, before, after, evaluator = self._job.kept, self._job, self._job, self._evaluator
        moves, examples, (docs, chars) = list[Move](), list[FlipExample](), _difference(before, after)
        with contextlib.ExitStack() as trials:
            if self._changes or evaluator:
                after = trials.enter_context(self._trials.run(self._recipe))
                self._trials.reuse.append(after.folder.root)
                self._caveats += [doubt for doubt in after.funnel.doubts if self._changes]
            if self._changes:
                if evaluator or not self._is_exact:  # the job's own ledgers say nothing of what it kept
                    before = trials.enter_context(self._trials.run(self._old_recipe))
                change = self._compare(before, after)
                docs, chars = _difference(before, after) if self._is_exact else self._bounded(change)
                if evaluator:
                    evaluator.before, evaluator.after = change.texts[BEFORE], change.texts[AFTER]
                examples, scale = list(self._examples(change, after)), self._docs / max(self._tried, 1)
                ranked = sorted(change.moves.items(), key=lambda item: (-item[1], item[0]))
                moves = [Move(*verdicts, round(seen * scale), seen) for verdicts, seen in ranked]
            ablation = list(self._ablation(after)) if with_ablation else None
        answer = Answer(
            changes=self._changes,
            exact=self._is_exact,
            documents=self._docs,
            tried=self._tried,
            kept_before=kept.docs,
            kept_after=kept.docs + round(docs.value),
            docs_change=docs.rounded(),
            chars_before=kept.chars,
            chars_after=kept.chars + round(chars.value),
            chars_change=chars.rounded(),
            moves=moves,
            examples=examples,
            ablation=ablation,
            caveats=self._caveats,
        )
        if evaluator:
            evaluator.add_to(answer)
        return answer

    def _compare(self, before: Outcome, after: Outcome) -> VerdictDiff:
        diff = VerdictDiff(before, after, self._plan, self._job.funnel)
        self._tried = self._docs if self._is_exact else diff.tried
        return diff

    def _bounded(self, change: VerdictDiff) -> Change:
        (docs, chars), kept = change.net_change(), self._job.kept
        may_split = any(named.step is None for named in self._chain)
        most_docs = math.inf if may_split else self._docs - kept.docs
        return docs.within(-kept.docs, most_docs), chars.within(-kept.chars, math.inf)

    def _ablation(self, base: Outcome) -> Iterator[Ablation]:
        """Measure what turning off each rule would keep: in one trial if it can, or else with one each."""
        shares_trial = not self._is_exact or all(map(_is_self_contained, self._chain))
        functions = {named.name for named in self._chain if named.step is None}

        @functools.cache
        def trial(off: tuple[str, str] | None) -> tuple[VerdictDiff, Change]:
            change = functools.partial(_without, *off) if off else _with_second_chances
            with self._trials.run(self._recipe, change=change) as other:
                return self._compare(base, other), _difference(base, other)

        for stage, rule, dropped in (base if self._changes else self._job).drops():
            off = None if shares_trial and stage not in functions else (stage, rule)
            diff, difference = trial(off)
            name, is_known = f"{stage}.{rule}", not self._changes and not self._is_exact
            docs, chars = diff.freed(name, dropped if is_known else None)
            if off and self._is_exact:
                docs, chars = difference
            if evaluator := self._evaluator:
                texts = diff.texts
                evaluator.after, evaluator.removed[name] = texts[BEFORE], texts[name]
                evaluator.without[name] = texts[AFTER] if off else texts[BEFORE] + texts[name]
            if self._changes:
                dropped = round(dropped * self._docs / max(self._tried, 1))
            yield Ablation(stage, rule, dropped, docs.rounded(), chars.rounded())

    def _examples(self, change: VerdictDiff, after: Outcome) -> Iterator[FlipExample]:
        """Show some documents that flip, masked, by trying them again under the recipe that keeps them."""
        masker = Masker(stage.private for job in (self._record, after.folder.job()) for stage in job.stages)

        def describe(doc: TrackedDoc) -> dict[str, str]:
            return {"id": masker.name(doc.id), "text": masker.excerpt(doc.text, doc.history.origin.text)}

        for is_kept, flips in change.flips.items():
            if not (flips and self._record.examples):
                continue
            lines = _by_shard((flip.shard, flip.drop.line) for flip in flips)
            trials = Trials(self._job._replace(sampled={}), lines, self._workers, self._trials.reuse)
            trials.describe = describe
            with trials.run(self._recipe if is_kept else self._old_recipe) as shown:
                for _, shard, drop in flips:
                    verdicts = (
                        (verdict_of(drop), KEPT_VERDICT) if is_kept else (KEPT_VERDICT, verdict_of(drop))
                    )
                    for row in dict(shown.fates(shard)).get(drop.line, Fate()).kept[:1]:
                        doc_id, text = itemgetter("id", "text")(row.detail or {})
                        yield FlipExample(doc_id, shard, drop.line, *verdicts, drop.value, drop.limit, text)


def _by_shard(places: Iterable[tuple[str, int]]) -> Lines:
    lines = defaultdict(list)
    for key, line in places:
        lines[key].append(line)
    return {key: frozenset(own) for key, own in lines.items()}


def _difference(old: Outcome, new: Outcome) -> Change:
    return Estimate.exactly(new.kept.docs - old.kept.docs), Estimate.exactly(new.kept.chars - old.kept.chars)


def _with_second_chances(chain: Chain) -> Chain:
    return (named._replace(gives_second_chances=True) for named in chain)


def _without(stage: str, rule: str, chain: Chain) -> Chain:
    """The chain with one rule off. A function has only one, so it goes whole."""
    for named in chain:
        if named.name != stage:
            yield named
        elif step := named.step:
            yield named._replace(stage=step.with_options(off=(*step.off, rule)))


def _is_self_contained(named: NamedStage) -> bool:
    """Whether a stage's verdict on a document depends on no other document and no other stage."""
    looks_ahead = named.step is not None and type(named.step).look_ahead is not Step.look_ahead
    return not (named.keeps_state or looks_ahead or named.corpus_step)
