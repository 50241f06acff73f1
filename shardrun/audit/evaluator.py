"""`whatif --eval`: the verdicts of `compare` on a change, and on each rule."""

from collections.abc import Mapping

from xxhash import xxh3_64_intdigest

from shardrun.api.doc import TrackedDoc
from shardrun.comparing.compare import TooLittleText, compare_texts
from shardrun.comparing.evaluation import Evaluation
from shardrun.comparing.result import CAVEAT
from shardrun.report.answer import Answer
from shardrun.report.answer_data import Evaluated

_MOST_CHARS = 75_000_000  # of the input, whose kept texts are held in memory
_LEAST_REMOVED_CHARS = 50_000  # every rule's sample is as small as the smallest's

Texts = list[str]


class Evaluator:
    """Gathers the texts that trials keep, and adds the verdicts of `compare` on them to an answer."""

    def __init__(self, evaluation: Evaluation, chars_tried: int, seed: int) -> None:
        self._evaluation, self._seed = evaluation, seed
        self.before, self.after = Texts(), Texts()
        self.without: dict[str, Texts] = {}  # by rule: the corpus with that rule off
        self.removed: dict[str, Texts] = {}  # by rule: what it alone removes
        share = _MOST_CHARS / max(chars_tried, 1)

        def describe(doc: TrackedDoc) -> dict[str, str] | None:
            """Note the texts of a share of the lines, which is the same under every recipe."""
            rank = xxh3_64_intdigest(ascii((doc.source_id, doc.history.origin.line)).encode())
            return {"text": doc.text} if rank < share * 2**64 else None

        self.describe = describe

    def add_to(self, answer: Answer) -> None:
        def verdicts(first: Texts, others: Mapping[str, Texts]) -> dict[str, Evaluated]:
            try:
                return self._verdicts(first, others) if others else {}
            except TooLittleText as error:
                answer.caveats.append(f"--eval lacks a verdict: {error}")
                return {}

        changed = "the changed corpus"
        answer.eval = verdicts(self.before, {changed: self.after} if answer.changes else {}).get(changed)
        without = verdicts(self.after, {rule: own for rule, own in self.without.items() if own != self.after})
        enough = {
            rule: own for rule, own in self.removed.items() if sum(map(len, own)) >= _LEAST_REMOVED_CHARS
        }
        removed = verdicts(self.after, enough)
        for row in answer.ablation or ():
            row.eval, row.eval_of_removed = (
                found.get(f"{row.stage}.{row.rule}") for found in (without, removed)
            )
        answer.caveats.append(CAVEAT)

    def _verdicts(self, first: Texts, others: Mapping[str, Texts]) -> dict[str, Evaluated]:
        result = compare_texts({"the corpus": first, **others}, self._evaluation, self._seed)
        base, verdicts = result.corpora[0], {}
        for other in result.corpora[1:]:
            pair, bits = result.difference(base.name, other.name), (base.bits_per_byte, other.bits_per_byte)
            verdicts[other.name] = Evaluated(*bits, pair.change, pair.low, pair.high, pair.verdict)
        return verdicts
