"""The passes that look characters up in a table, through the simple rule stages."""

from checks import stage
from inputs import TEXT_SEEDS, Input, large_texts

from shardrun import Doc

SEEDS = TEXT_SEEDS
large = large_texts


def check(data: bytes) -> None:
    given = Input(data)
    doc = Doc("0", "fuzz", given.text())
    assert stage("gopher_rules").measure(doc).values["words"] == len(doc.text.split())
    repeats = stage("repetition_filter", n=given.pick((3, 1, 2, 50, 2**62))).measure(doc).values
    assert 0 <= repeats["share_of_characters_in_repeats"] <= 1
    assert 0 <= stage("lang_filter").measure(doc).values["confidence"] <= 1
    assert 0 <= stage("document_filter").measure(doc).values["share_of_letters_and_digits"] <= 1
    assert len(stage("line_filter").measure(doc).text or "") <= len(doc.text)
