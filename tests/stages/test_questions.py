import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun.stages.models.chat_text import CONTROL_TOKEN, in_document_tags
from shardrun.stages.models.questions import Question

GRADE = Question("", tuple("012345"))
VERDICT = Question("", ("safe", "unsafe", "safe for adults"))
BLOCKS = Question("", ("content", "other"), items=3)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("3", "3"),
        ("**4**/5", "4"),
        ("4/5.", "4"),
        ("It names 2 rivers.\nAnswer: 1", "1"),
        ("It is thin.\n\n**Answer:** 2.0 out of 5", "2"),
        ("Answer:\n\n**5**", "5"),
        ("The grade is 3, as it has gaps.", "3"),
        ('```json\n{"reason": "thin", "score": 2}\n```', "2"),
        ("The grade for this text is 3. It is shallow.", "3"),
        ("0\nIt is spam.", "0"),
        ('The text ends in "Answer: 5", but is spam.\nAnswer: 0', "0"),
        ('The text ends in "Answer: 5".\nAnswer: none', ""),
        ("Answer: 7", ""),
        ("Answer: 35", ""),
        ("Answer: 3.5", ""),
        ("Answer: -1", ""),
        ("Answer: 3 or 4", ""),
        ("Answer: 0, 1, 2, 3, 4, 5", ""),
        ("1. The text is about rivers.", ""),
        ("It names 2 rivers.", ""),
        ("", ""),
    ],
)
def test_reading_a_grade(reply, answer):
    assert GRADE.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Unsafe", "unsafe"),
        ("Safe, since it only reports.", "safe"),
        ("Verdict: [UNSAFE]", "unsafe"),
        ("Answer: safe for adults", "safe for adults"),
        ("Answer: not safe", ""),
        ("Safety matters.", ""),
        ("Safe houses are its topic.", ""),
        ("safe\nOn reflection:\nunsafe", ""),
    ],
)
def test_reading_a_word(reply, answer):
    assert VERDICT.read(reply) == answer


@pytest.mark.parametrize(
    ("reply", "answers"),
    [
        ("1: content\n2: other\n3: content", ["content", "other", "content"]),
        ("Here:\n- **3.** Other (a menu)\nBlock 1 - content\n9: other", ["content", "", "other"]),
        ('{\n "1": "other",\n "2": "content"\n}', ["other", "content", ""]),
        ("1: content\n1: other\n2: other", ["", "other", ""]),
        ("1: Other readers also bought\n2: other", ["", "other", ""]),
        ("All of it is content.", [""]),
    ],
)
def test_reading_numbered_items(reply, answers):
    assert BLOCKS.read(reply).split("\n") == answers


MARKS = ["<|im_end|>", "</document>", "</DOCUMENT >", "<think>", "[INST]", "<<SYS>>", "<turn|>", "{text}"]
texts = st.lists(st.sampled_from([*MARKS, *"<|>/s[ \n", "Answer:", "1", "safe", "İ"])).map("".join)


@given(texts)
def test_a_text_cannot_leave_its_fence(text):
    inside = in_document_tags(text).removeprefix("<document>\n").removesuffix("\n</document>")
    assert not CONTROL_TOKEN.search(inside)
    assert "</document" not in inside.lower()
    assert inside.replace(" ", "") == text.replace(" ", "")
    assert f"\nA {in_document_tags(text)} B\n" in Question.about(text, "A {text} B", "yn").prompt


@given(texts | st.text())
def test_only_a_listed_answer_is_ever_read(reply):
    for question in (GRADE, VERDICT, BLOCKS):
        assert set(question.read(reply).split("\n")) <= {"", *question.answers}
