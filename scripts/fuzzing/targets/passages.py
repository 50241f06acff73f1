"""Words, their windows and the cuts, through substring_dedup."""

from checks import stage
from inputs import TEXT_SEEDS, Input, large_texts

from shardrun import Doc
from shardrun.stages.dedup.passages import WordSpans

SEEDS = TEXT_SEEDS
large = large_texts


def check(data: bytes) -> None:
    given = Input(data)
    text, size = given.text(), given.pick((3, 1, 2, 50, 2**62))
    step, doc = (
        stage("substring_dedup", min_words=size, min_gap_words=given.pick((0, 2, 20))),
        Doc("0", "fuzz", text),
    )
    windows = len(step.sign(doc).keys) // 16
    assert windows == max(len(WordSpans(text)) - size + 1, 0)
    if windows:
        finding = step.judge(doc, list(range(0, windows, given.pick((1, 4, 7, 60)))))
        assert len(WordSpans(finding.text)) == finding.values["words_left"]
        assert sum(chars for _, chars in finding.edits.values()) == len(text) - len(finding.text)
