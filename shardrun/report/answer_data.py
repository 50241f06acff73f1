"""The result of `whatif`, in the shape that `--format json` prints."""

from typing import Any

from msgspec import Struct, to_builtins

KEPT_VERDICT = "kept"
Interval = dict[str, int]  # estimate, low and high; the three are equal if the answer is exact


class Move(Struct):
    """Documents whose verdict changes. A verdict is "kept" or STAGE.RULE."""

    before: str
    after: str
    docs: int  # in the whole corpus
    seen: int  # among those tried


class FlipExample(Struct):
    """A document that one recipe keeps and the other drops."""

    id: str
    shard: str
    line: int
    before: str
    after: str
    value: float | None
    limit: float | None
    text: str


class Evaluated(Struct):
    """What a change does to bits per byte on the evaluation text, with a 99% interval. Lower is better."""

    bits_per_byte_before: float
    bits_per_byte_after: float
    change: float
    low: float
    high: float
    verdict: str  # on the change: better, worse or unclear


class Ablation(Struct):
    """What turning off one rule would keep."""

    stage: str
    rule: str
    dropped: int  # the documents that fail this rule first
    docs: Interval  # the documents that would be kept without the rule
    chars: Interval
    eval: Evaluated | None = None  # of turning the rule off, if that changes any text
    eval_of_removed: Evaluated | None = None  # of what the rule alone removes, in place of as much kept text


class AnswerData(Struct, kw_only=True):
    changes: list[str]
    exact: bool
    documents: int  # in the job's finished shards
    tried: int
    kept_before: int
    kept_after: int
    docs_change: Interval
    chars_before: int
    chars_after: int
    chars_change: Interval
    moves: list[Move]
    examples: list[FlipExample]
    ablation: list[Ablation] | None
    eval: Evaluated | None = None
    caveats: list[str]

    def to_dict(self) -> dict[str, Any]:
        return dict(to_builtins(self))
