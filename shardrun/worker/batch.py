"""The batches that move through the stages, and the account in which their documents are counted."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from shardrun.api.doc import TrackedDoc, default_id, has_field
from shardrun.formats.readers.base import Rejected
from shardrun.output.ledger import LedgerWriter
from shardrun.output.masking import ledger_id
from shardrun.output.tally import NOT_DROPPED, Amount, StageTally, Tally, merge
from shardrun.worker.examples import ExamplePicker
from shardrun.worker.worker import Worker

# Enough that counting, and getting a stage's tables into the processor's cache, cost little for a document.
BATCH_CHARS = 1 << 20
BATCH_DOCS = 512
REJECTED_TO_NAME = 5  # in the receipt; the ledger has them all


class Account:
    """The counts, ledger rows and examples of one checkpoint: of a part, or of a shard that is seen whole."""

    def __init__(self, worker: Worker, number: int = 0) -> None:
        self.number = number
        self.is_final = False  # whether its shard will be committed before another checkpoint is made
        self.tally = Tally()
        self.ledger = LedgerWriter()
        self.first_rejected: list[Rejected] = []
        self.examples = ExamplePicker(self.tally.evidence, worker.masker, worker.job.examples)
        self._worker = worker

    def carry_over(self, tally: Tally, first_rejected: list[Rejected], ledger: bytes) -> None:
        """Enter what an earlier segment counted of the same documents."""
        merge(self.tally, tally)
        self.first_rejected += first_rejected
        self.ledger.frames += ledger

    def stage(self, name: str) -> StageTally:
        return self.tally.stages.get(name) or self.tally.stages.setdefault(name, StageTally())

    def count(self, amount: Amount, docs: Sequence[TrackedDoc]) -> None:
        texts = [doc.text for doc in docs]
        amount.docs += len(texts)
        amount.chars += sum(map(len, texts))
        if self._worker.tokenizer:
            amount.tokens += self._worker.count_tokens(texts)

    def keep(self, docs: Sequence[TrackedDoc]) -> None:
        self.count(self.tally.kept, docs)
        for doc in docs:
            self._count_language(doc, NOT_DROPPED)

    def drop(
        self,
        doc: TrackedDoc,
        stage: str,
        rule: str,
        value: float | None = None,
        limit: float | None = None,
        detail: Mapping[str, Any] | None = None,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        rules = self.stage(stage).rules
        self.count(rules.get(rule) or rules.setdefault(rule, Amount()), [doc])
        self.ledger.add((doc.history.origin.line, own_id(doc), stage, rule, value, limit, detail))
        self.examples.dropped(f"{stage}.{rule}", doc, value, limit)
        self._count_language(doc, f"{stage}.{rule}", notes)

    def _count_language(self, doc: TrackedDoc, fate: str, notes: Mapping[str, Any] | None = None) -> None:
        """Count a document under the `lang` that a stage gave it, or would have given it in `notes`."""
        earlier = doc.meta.get("lang") if "lang" in doc.history.annotated else None
        if isinstance(language := notes.get("lang", earlier) if notes else earlier, str):
            fates = self.tally.languages.get(language) or self.tally.languages.setdefault(language, {})
            fates[fate] = fates.get(fate, 0) + 1

    def reject(self, row: Rejected, doc_id: str | None = None) -> None:
        self.tally.rejected[row.reason] = self.tally.rejected.get(row.reason, 0) + 1
        self.ledger.add((row.line, doc_id, None, row.reason, None, None, {"message": row.message}))
        if row.is_bad and len(self.first_rejected) < REJECTED_TO_NAME:
            self.first_rejected.append(row)

    def look_for_fields(self, named: Mapping[str, Sequence[str]], docs: Sequence[TrackedDoc]) -> None:
        """Note which of the fields that some options name are in these documents. `named` is by option."""
        if not docs:
            return
        for option, names in named.items():
            found = self.tally.fields.setdefault(option, {})
            for name in (name for name in names if not found.get(name)):
                has = (own_id(doc) if option == "--id-key" else has_field(doc, name) for doc in docs)
                found[name] = int(any(has))


class Batch(Struct):
    """Some documents of one part. Each carries its text analysis from one stage to the next."""

    docs: list[TrackedDoc]
    account: Account
    part: int  # its number in the shard
    ends_part: bool = False
    ends_account: bool = False  # the same, unless a function that keeps state makes the shard one account


Batches = Iterator[Batch]


def own_id(doc: TrackedDoc) -> str | None:
    """The id to keep on record. One made from the shard's key is left out, as the shard may be renamed."""
    return None if doc.id == default_id(doc.source_id, doc.history.origin.line) else ledger_id(doc.id)
