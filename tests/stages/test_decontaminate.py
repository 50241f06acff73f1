import array
import gzip
import itertools
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardrun import UsageError, run
from shardrun.stages import decontaminate
from shardrun.stages.dedup.run_index import RunIndex
from support import docs, prose, read_records, verdict, write_shard

QUESTION = "Which river, by its length, is the longest one in all of South América"
ANSWER = "The Amazon"
RECORD = {"id": 7, "question": QUESTION, "choices": {"text": [ANSWER]}}
FILES = {
    "set.jsonl": f"{json.dumps(RECORD)}\n\n{json.dumps({'question': 'Short?'})}\n",
    "set.json": json.dumps([RECORD], indent=2),
    "set.csv": f'question,answer\n"{QUESTION}",{ANSWER}\n',
    "bare.csv": f'"{QUESTION}",{ANSWER}\n',
    "set.tsv": f"question\tanswer\n{QUESTION}\t{ANSWER}\textra\n",
    "set.txt": f"{QUESTION}\n{ANSWER}\n",
}
HASHES = st.sampled_from([0, 1, 8, 1 << 40, 2**64 - 1]) | st.integers(0, 2**64 - 1)
SAVED = {
    "": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    ".gz": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_thirteen_shared_words_are_found_and_twelve_are_not(tmp_path, name, saved):
    path = tmp_path / (name + saved if saved == ".gz" else name)
    path.write_bytes(SAVED[saved](FILES[name]))
    stage, words = decontaminate(path), f"{QUESTION} {ANSWER}".upper().replace(",", "").split()
    assert list(stage.prepare()) == [path]
    for start in (0, 3):
        assert verdict(stage, f"Quiz: {' '.join(words[start : start + 13])}!") == "contaminated"
        assert verdict(stage, f"Quiz: {' '.join(words[start : start + 12])}!") is None
    assert verdict(stage, "") is None


def test_hits_are_reported_for_each_file(tmp_path):
    for name, examples in {"a/test": ["a b c"], "b/test": ["a b c", "d e f"], "b/clean": ["x y z"]}.items():
        write_shard(tmp_path / f"sets/{name}.jsonl", examples)
    source = write_shard(tmp_path / "in.jsonl", ["a b c a b c", "d e f", "c d e"])
    funnel = run(source, tmp_path / "out", [decontaminate(tmp_path / "sets", ngram=3)], progress=False)
    assert funnel.kept.docs == 1
    assert funnel.stages[0].labels["hits"].counts == {
        "b/test.jsonl": 2,
        "a/test.jsonl": 1,
        "b/clean.jsonl": 0,
    }


def test_the_report_counts_the_examples_that_cannot_match(tmp_path):
    write_shard(tmp_path / "sets/a.jsonl", [QUESTION, "Why?", "What is the best way to do it?"])
    write_shard(tmp_path / "sets/b.jsonl", [QUESTION])
    (tmp_path / "sets/README.md").write_text("Two sets.")
    source = write_shard(tmp_path / "in.jsonl", ["Hello", "Goodbye"])
    labels = (
        run(source, tmp_path / "out", [decontaminate(tmp_path / "sets")], progress=False).stages[0].labels
    )
    assert labels["examples"].counts == {"a.jsonl": 3, "b.jsonl": 1}
    assert labels["unmatchable_examples"].counts == {"a.jsonl": 2, "b.jsonl": 0}
    assert labels["unread_files"].counts == {"README.md": 1}


def test_fields_and_the_limit(tmp_path):
    path = write_shard(tmp_path / "set.jsonl", [{"prompt": "a b c", "item": {"question": "d e f g"}}])
    stage = decontaminate(path, ngram=3, fields="question", max_shared_runs=1)
    assert [verdict(stage, text) for text in ("a b c d e f", "d e f g")] == [None, "contaminated"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, {}, "no evaluation file"),
        (b'{"q": "too short"}', {}, "could match nothing"),
        (b'{"q": "a"}\n{"q": ', {}, "line 2"),
        (FILES["set.jsonl"].encode("utf-16"), {}, "not UTF-8"),
        (FILES["set.jsonl"].encode(), {"fields": "questoin"}, "Did you mean 'question'"),
    ],
)
def test_a_file_that_would_protect_nothing_is_refused(tmp_path, content, options, message):
    if content:
        (tmp_path / "set.jsonl").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        decontaminate(tmp_path / "set.jsonl", **options).prepare()


RUSTS = "Which metal rusts fastest in harbour air?"
CHOICES = ["plain iron", "pure gold", "polished tin", "cast lead"]
LETTERED = f"{RUSTS}\n" + "\n".join(
    f"({letter}) {choice}" for letter, choice in zip("ABCD", CHOICES, strict=True)
)
SHORT_FILES = {
    "set.jsonl": json.dumps(
        {"question": RUSTS, "id": "a-17", "subject": "marine science", "choices": CHOICES}
    ),
    "set.dev": json.dumps({"choices": CHOICES, "q": RUSTS}) + "\n{}",
    "set.json.txt": json.dumps(
        {"name": "metals", "examples": [{"a": "Why?"}, {"input": RUSTS, "a": CHOICES}]}
    ),
    "set.csv": f"id;question;subject;answer\n17;{RUSTS};science, marine;plain iron\n",
    "bare.csv": f"{RUSTS},{','.join(CHOICES)},A\n",
    "lines.txt": f"Why is that so?\n{RUSTS} plain iron\n\nAnd this?",
    "tabs.txt": f"q1\tmarine\t{RUSTS}\tplain iron\n",
    "arrays.jsonl": f"{json.dumps([17, RUSTS, *CHOICES])}\n[]",
    "arrays.txt": f"{json.dumps([17, RUSTS, *CHOICES])}\n[]",
    "semicolons.txt": f"id;question;subject;answer\n17;{RUSTS};science;plain iron\n",
    "title.csv": f"Metals\n\nid;question;subject;answer\n17;{RUSTS};science, marine;plain iron\n",
    "numbered.txt": f"1) Why is that so?\n2) {RUSTS} plain iron\n",
    "map.json": json.dumps({RUSTS: "plain iron", "And why is that so?": "salt"}),
    "set.xml": f'<set>\n<item id="17"><q>{RUSTS}</q><a>plain&#32;iron</a></item>\n</set>',
    "blocks.txt": f"Q: Why?\nA: So.\n\nQ: {RUSTS}\nA: plain iron\n",
}


@pytest.mark.parametrize("name", SHORT_FILES)
def test_a_short_example_is_found_in_any_layout(tmp_path, name):
    (tmp_path / name).write_text(SHORT_FILES[name])
    stage, padding = decontaminate(tmp_path / name), "and so on " * 30
    for text in (LETTERED, f"{RUSTS} plain iron", f"Question 4. {RUSTS.upper()}\nThe answer is: Plain iron."):
        assert verdict(stage, padding + text + " " + padding) == "contaminated"
    for text in (RUSTS, f"{RUSTS} {padding} plain iron", LETTERED.replace("harbour", "desert")):
        assert verdict(stage, text) is None
    assert verdict(stage.with_options(min_words=7), RUSTS) == "contaminated"


ASKED = [
    "Which pigment makes the leaves of most plants green?",
    "What gas do plants absorb from the air by day?",
]
ROWS = [{"id": number, "question": question} for number, question in enumerate(ASKED)]
INSTRUCTION = "The following are multiple choice questions (with answers) about biology at high school."
TABLES = {
    "by id": {"a": ROWS[0], "b": ROWS[1]},
    "by subject": {"leaves": ROWS[:1], "air": ROWS[1:]},
    "columns": {"question": ASKED, "answer": ["chlorophyll", "carbon dioxide"]},
    "pandas": {"question": dict(enumerate(ASKED)), "answer": {0: "chlorophyll", 1: "carbon dioxide"}},
    "wrapped": {"Version": 1, "Data": ROWS},
    "nested": {"version": 1, "data": [{"paragraphs": [{"qas": ROWS}]}]},
    "prompts": [{"prompt": f"{INSTRUCTION}\n\n{question}\nAnswer:"} for question in ASKED],
    "chats": [{"messages": [{"content": "Can you help?"}, {"content": question}]} for question in ASKED],
}


@pytest.mark.parametrize("layout", TABLES)
def test_every_question_of_a_json_file_is_an_example(tmp_path, layout):
    (tmp_path / "set.json").write_text(json.dumps(TABLES[layout]))
    stage = decontaminate(tmp_path / "set.json")
    assert [verdict(stage, text) for text in (*ASKED, "Can you help?")] == ["contaminated"] * 2 + [None]
    assert stage.fixed_labels()["examples"]["set.json"] - (layout in ("wrapped", "nested")) == 2


STEMS = [f"The capital city of {land} in western Africa is" for land in ("Mali", "Niger", "Ghana")]
PROMPTS = {
    "instruction": lambda stem: {"input": f"{INSTRUCTION} Give one letter. {stem}", "target": "Bamako"},
    "lettered": lambda stem: {"text": f"{stem} (A) Bamako (B) Niamey (C) Accra (D) Lomé"},
    "short key": lambda stem: {
        "q": stem,
        "why": f"Every atlas that is used in schools says so: {stem[::-1]}",
    },
    "chat": lambda stem: {
        "input": [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": stem}]
    },
}


@pytest.mark.parametrize("layout", PROMPTS)
def test_a_question_is_found_without_what_surrounds_it_in_the_prompt(tmp_path, layout):
    stage = decontaminate(write_shard(tmp_path / "set.jsonl", list(map(PROMPTS[layout], STEMS))))
    assert [verdict(stage, f"Quiz: {stem} ...") for stem in STEMS] == ["contaminated"] * 3
    assert verdict(stage, STEMS[0].replace("Mali", "Togo") + " Lomé. Give one letter.") is None


def test_a_questions_last_sentence_alone_drops_nothing(tmp_path):
    ending = "How many apples does the farmer have left at the end?"
    records = [{"question": f"A farmer picks {n} apples and sells two. {ending}"} for n in (5, 6, 7)]
    records += [{"question": f"Solve this. {ending}", "table": f"{n} picked"} for n in (5, 6, 7)]
    assert verdict(decontaminate(write_shard(tmp_path / "set.jsonl", records)), ending) is None


def test_a_set_that_datasets_saved_is_read(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    with pa.ipc.new_stream(tmp_path / "data-00000-of-00001.arrow", table.schema) as writer:
        writer.write_table(table)
    assert verdict(decontaminate(tmp_path), ASKED[1]) == "contaminated"


def test_the_header_of_a_table_may_stand_below_a_title(tmp_path):
    (tmp_path / "set.csv").write_text(f"Plants;\n;\nid;question\n1;{ASKED[0]}\n2;{ASKED[1]}\n3;Why?\n")
    assert verdict(decontaminate(tmp_path / "set.csv", fields="question"), ASKED[1]) == "contaminated"


def test_a_number_counts_as_an_answer(tmp_path):
    question = "How many legs have twelve spiders altogether?"
    stage = decontaminate(write_shard(tmp_path / "set.jsonl", [{"question": question, "answer": 96.0}]))
    assert [verdict(stage, f"{question} Answer: {answer}") for answer in (96, 24)] == ["contaminated", None]


def test_common_phrases_instructions_and_lone_choices_drop_nothing(tmp_path):
    common = [
        "Which one of the following statements is not correct?",
        "Thank you very much for all of your help.",
    ]
    instruction = "Decide whether the sentence below sounds plausible to sailors."
    choice = "Salt water speeds up the corrosion of bare steel."
    records = [
        {"question": common[0], "choices": [choice, "gold"]},
        {"text": common[1]},
        {"text": "今天的天气怎么样呢？"},
        *(
            {"question": instruction, "input": f"Ships carry {cargo} overseas"}
            for cargo in ("tea", "oil", "ore")
        ),
    ]
    stage = decontaminate(write_shard(tmp_path / "set.jsonl", records))
    for text in (*common, instruction, choice, "今天的天气怎么样呢？"):
        assert verdict(stage, text) is None
    for text in (f"{common[0]} A. gold B. {choice}", f"{instruction} Ships carry oil overseas."):
        assert verdict(stage, text) == "contaminated"


def test_a_folders_readme_and_licence_are_no_evaluation_data(tmp_path):
    licence = "Permission is hereby granted, free of charge, to any person obtaining a copy of this software"
    write_shard(tmp_path / "quiz/test.jsonl", [QUESTION])
    for name in ("README.md", "LICENSE", "quiz.py", "dataset_info.json"):
        (tmp_path / "quiz" / name).write_text(licence)
    stage = decontaminate(tmp_path / "quiz")
    assert [verdict(stage, text) for text in (licence, QUESTION)] == [None, "contaminated"]
    assert verdict(decontaminate(tmp_path / "quiz/LICENSE"), licence) == "contaminated"


def test_each_field_must_be_in_some_file(tmp_path):
    write_shard(tmp_path / "a.jsonl", [{"question": QUESTION, "answer": ANSWER}])
    write_shard(tmp_path / "b.jsonl", [{"goal": QUESTION}])
    assert len(decontaminate(tmp_path, fields=["question", "goal"]).prepare()) == 2
    with pytest.raises(UsageError, match="Did you mean 'answer'"):
        decontaminate(tmp_path, fields=["question", "goal", "anwser"]).prepare()


def test_a_large_index_is_built_once_and_follows_its_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDRUN_CACHE", str(tmp_path / "cache"))
    records = prose(0, 2000, words=60)
    path, text = write_shard(tmp_path / "set.jsonl", records), " ".join(one["text"] for one in records[:5])
    decontaminate(path).prepare()
    (cached,) = (tmp_path / "cache").rglob("evaluation/*")
    written = cached.stat().st_ino
    assert verdict(decontaminate(path), text) == "contaminated"
    assert cached.stat().st_ino == written
    cached.write_bytes(bytes(cached.stat().st_size))
    assert verdict(decontaminate(path), text) == "contaminated"
    assert verdict(decontaminate(write_shard(path, records[5:])), text) is None


@given(st.lists(st.lists(HASHES, max_size=8), max_size=4), st.lists(HASHES, max_size=8))
def test_the_run_index_equals_plain_python(files, wanted):
    hashes = array.array("Q", itertools.chain(*files)).tobytes()
    index = RunIndex.of(hashes, range(len(files)), [len(file) for file in files])
    expected = [
        (at, number) for at, run in enumerate(wanted) for number, file in enumerate(files) if run in file
    ]
    assert index.find(array.array("Q", wanted).tobytes()) == expected


def test_planted_examples_are_caught_and_untouched_pages_stay(data):
    stage = decontaminate(data / "evaluation")
    examples = [record["text"] for record in read_records(*sorted(data.glob("evaluation/*")))]
    planted = [
        f"Quiz.\n{text.replace('? ', '?  Answer: B) ', 1)}" for text in examples if len(text.split()) >= 8
    ]
    assert len(list(stage(docs(*planted)))) <= 0.01 * len(planted)
    pages = [record["text"] for record in read_records(*sorted(data.glob("web/*.zst")))]
    assert len(list(stage(docs(*pages)))) >= 0.999 * len(pages)
