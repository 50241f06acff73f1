"""`whatif --eval`: the verdict of `compare` on a change, and on turning off each rule."""

from collections.abc import Mapping, Sequence

from xxhash import xxh3_64_intdigest

from shardrun.api.doc import TrackedDoc
from shardrun.audit.comparison import AFTER, BEFORE
from shardrun.plan.inputs import Paths
from shardrun.report.answer import Answer, Evaluated

_MOST_CHARS = 75_000_000  # of the input, whose kept texts are held in memory


class Likeness:
    """Compares what some recipes keep, by its likeness to evaluation text."""

    def __init__(self, files: Paths, fields: Sequence[str], chars_tried: int, seed: int) -> None:
        from shardrun.comparing.evaluation import Evaluation  # it needs NumPy, which is slow to import

        self._evaluation, self._seed = Evaluation(files, fields), seed
        share = _MOST_CHARS / max(chars_tried, 1)

        def describe(doc: TrackedDoc) -> dict[str, str] | None:
            """Note the texts of a share of the lines, which is the same under every recipe."""
            rank = xxh3_64_intdigest(ascii((doc.source_id, doc.history.origin.line)).encode())
            return {"text": doc.text} if rank < share * 2**64 else None

        self.describe = describe

    def add_to(self, answer: Answer, texts: Mapping[str, Sequence[str]]) -> None:
        """Add the verdicts to an answer. `texts` has BEFORE, AFTER, and then the corpus without each rule."""
        from shardrun.comparing.compare import TooLittleText, compare_texts

        distinct = {
            name: own for name, own in texts.items() if name in (BEFORE, AFTER) or own != texts[AFTER]
        }
        if len(distinct) < 2:
            return
        try:
            result = compare_texts(distinct, self._evaluation, self._seed)
        except TooLittleText as error:
            answer.caveats.append(f"--eval has no verdict. The corpus {error}")
            return
        bits = {score.name: score.bits_per_byte for score in result.corpora}

        def verdict(first: str, second: str) -> Evaluated | None:
            if first not in bits or second not in bits:
                return None
            found = result.difference(first, second)
            return Evaluated(bits[first], bits[second], found.change, found.low, found.high, found.verdict)

        answer.eval = verdict(BEFORE, AFTER)
        for row in answer.ablation or ():
            row.eval = verdict(AFTER, f"{row.stage}.{row.rule}")
        answer.caveats.append(result.caveat)
