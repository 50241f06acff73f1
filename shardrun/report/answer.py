"""The result of `whatif`, for a terminal."""

from shardrun.report.answer_data import KEPT_VERDICT, Ablation, AnswerData, Evaluated, Interval
from shardrun.report.layout import Row, TextTable, percent
from shardrun.report.table import aligned
from shardrun.report.words import past_limit, quoted
from shardrun.terminal import one_line

_MOVES_TO_SHOW = 15


class Answer(AnswerData, kw_only=True):
    """The result of `whatif`, which prints as its tables."""

    def __repr__(self) -> str:
        return as_text(self)


def as_text(answer: AnswerData) -> str:
    how = f"Exact, on all {answer.documents:,} documents."
    if not answer.exact:
        how = f"Estimated from {answer.tried:,} of {answer.documents:,} documents; --all is exact."
    blocks = [how]
    if answer.changes:
        blocks = [one_line(f"What if: {', '.join(answer.changes)}") + f"\n{how}", aligned(_totals(answer))]
        blocks += [_verdict(answer.eval)] if answer.eval else []
        blocks += _moves(answer)
    if answer.ablation is not None:
        blocks += _ablation(answer, answer.ablation)
    for example in answer.examples:
        now = "Now kept, was dropped by" if example.after == KEPT_VERDICT else "Was kept, now dropped by"
        rule = example.before if example.after == KEPT_VERDICT else example.after
        comparison = past_limit(example.value, example.limit)
        title = f"{now} {rule}" + (f" ({comparison})" if comparison else "") + f": {example.id}"
        blocks.append(f"{one_line(title)}\n{quoted(example.text)}")
    return "\n\n".join(blocks + [one_line(f"Note: {caveat}") for caveat in answer.caveats])


def _range(interval: Interval, sign: str = "") -> str:
    return f"{interval['low']:{sign},} to {interval['high']:{sign},}"


def _totals(answer: AnswerData) -> TextTable:
    rows = []
    for name, before, after, change in (
        ("documents", answer.kept_before, answer.kept_after, answer.docs_change),
        ("characters", answer.chars_before, answer.chars_after, answer.chars_change),
    ):
        share = f"{(after - before) / before:+.2%}" if before else ""
        cells = [name, "", f"{before:,}", f"{after:,}", f"{after - before:+,}", share]
        rows.append(Row(cells + [_range(change, "+")] * (not answer.exact)))
    return TextTable(
        "", ["Kept", "", "before", "after", "change", ""] + ["95% interval"] * (not answer.exact), rows
    )


def _verdict(found: Evaluated) -> str:
    what = "Can't tell whether it is better" if found.verdict == "unclear" else f"It is {found.verdict}"
    return (
        f"{what} on the evaluation text: {found.bits_per_byte_before:.3f} bits per byte before, and "
        f"{found.bits_per_byte_after:.3f} after ({found.low:+.3f} to {found.high:+.3f})."
    )


def _moves(answer: AnswerData) -> list[str]:
    moves = answer.moves
    if not moves:
        return ["No verdict changes" + ("." if answer.exact else " in the sample.")]
    freed = sum(move.docs for move in moves if move.after == KEPT_VERDICT)
    lost = sum(move.docs for move in moves if move.before == KEPT_VERDICT)
    caught = sum(move.docs for move in moves if KEPT_VERDICT not in (move.before, move.after))
    rows = [
        Row([move.before, move.after, f"{move.docs:,}"] + [f"{move.seen:,}"] * (not answer.exact))
        for move in moves[:_MOVES_TO_SHOW]
    ]
    if rest := moves[_MOVES_TO_SHOW:]:
        cells = ["others", "", f"{sum(move.docs for move in rest):,}"]
        rows.append(Row(cells + [f"{sum(move.seen for move in rest):,}"] * (not answer.exact)))
    table = TextTable("", ["Verdict before", "after", "docs"] + ["in the sample"] * (not answer.exact), rows)
    summary = f"{freed:,} newly kept, {lost:,} newly dropped, and {caught:,} dropped by another rule instead."
    return [aligned(table), summary if answer.exact else f"About {summary}"]


def _ablation(answer: AnswerData, ablation: list[Ablation]) -> list[str]:
    if not ablation:
        return ["No rule drops anything" + ("." if answer.exact else " in the sample.")]
    rows, with_eval = [], any(row.eval for row in ablation)
    for row in sorted(ablation, key=lambda row: -row.docs["estimate"]):
        docs, chars = row.docs["estimate"], row.chars["estimate"]
        cells = [f"{row.stage}.{row.rule}", "", f"{row.dropped:,}", f"{docs:,}"]
        cells += [_range(row.docs)] * (not answer.exact)
        cells += [percent(docs, answer.kept_after), f"{chars:,}", percent(chars, answer.chars_after)]
        verdicts = [
            f"{one.verdict} {one.change:+.3f}" if one else "" for one in (row.eval, row.eval_of_removed)
        ]
        rows.append(Row(cells + verdicts * with_eval))
    header = [
        "Rule",
        "",
        "drops",
        "alone",
        *["95% interval"] * (not answer.exact),
        "of kept",
        "chars",
        "of kept",
    ]
    key = '"Alone" is what would be kept without that one rule. Later rules would drop the rest of its drops.'
    if with_eval:
        header += ["without it", "what it removes"]
        key += (
            "\nThe last two columns are changes in bits per byte: of the corpus without the rule, and of "
            "what the rule alone removes,\nagainst as much kept text. If that is near 0 or below, the rule "
            "may remove good text."
        )
    return [aligned(TextTable("", header, rows)), key]
