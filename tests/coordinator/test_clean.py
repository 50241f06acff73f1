"""`shardrun.clean` against real jobs on the same records."""

import copy
import datetime
import itertools
import os
from dataclasses import replace

import pytest

import shardrun
from shardrun import Doc, UsageError, clean, run
from shardrun.output.folder import OutputFolder
from shardrun.stages import exact_dedup, length_filter, line_dedup, minhash_dedup, normalize_unicode, pii
from support import assert_adds_up, counts, kept_records, prose, read_records, write_shard


def assert_equals_a_job(tmp_path, records, **options):
    given = copy.deepcopy(records)
    funnel = run(write_shard(tmp_path / "items.jsonl", records), tmp_path / "out", workers=1, **options)
    result = clean(records, **options)
    assert list(result) == kept_records(tmp_path / "out") != []
    assert records == given
    folder = OutputFolder(tmp_path / "out")
    rows = sorted(folder.ledger_rows(folder.receipt("items")), key=lambda row: row.line)
    assert [tuple(row) for row in result.dropped] == [(row.line - 1, *row[2:]) for row in rows]
    ours, theirs = (counts(one.to_dict()) for one in (result.funnel, funnel))
    for key in ("complete", "read", "added", "kept", "dropped"):
        assert ours[key] == theirs[key]
    for own, other in zip(ours["stages"], theirs["stages"], strict=True):
        assert (own["rules"], own["edits"]) == (other["rules"], other["edits"])
    assert_adds_up(ours)


@pytest.mark.parametrize("recipe", ["web", "fineweb-heuristics", "basic"])
def test_web_text_gets_a_jobs_records_and_verdicts(data, tmp_path, recipe):
    assert_equals_a_job(tmp_path, read_records(*sorted(data.glob("web/*.zst")))[::8], recipe=recipe)


def test_pages_are_extracted_as_in_a_job(data, tmp_path):
    pages = [{"html": page["html"]} for page in read_records(sorted(data.glob("html/*.zst"))[0])[:20]]
    assert_equals_a_job(tmp_path, pages, text_key="html")
    crawl = sorted(data.glob("warc/*.warc.gz"))
    run(crawl, tmp_path / "crawl")
    texts = [doc.text for doc in clean(shardrun.read(crawl))]
    assert texts and texts == [doc.text for doc in shardrun.read(tmp_path / "crawl")]


def halves(docs):
    for doc in docs:
        if len(doc.text) % 3:
            yield from (replace(doc, text=half) for half in (doc.text[:30], doc.text[30:]))


@pytest.mark.parametrize(
    "stages",
    [
        [length_filter, exact_dedup(record_cluster_size=True), length_filter(100, name="again")],
        [minhash_dedup(prefer="rank"), line_dedup],
        [halves, length_filter(5)],
        [shardrun.per_document(halves), exact_dedup],
    ],
)
def test_corpus_wide_stages_and_functions(tmp_path, stages):
    records = prose(0, 700) + prose(0, 200) + [{"text": f"{row['text']} more"} for row in prose(0, 90)]
    assert_equals_a_job(tmp_path, [row | {"rank": at} for at, row in enumerate(records)], stages=stages)


def test_nested_fields_chats_and_bad_records(tmp_path):
    records = [
        {"text": "Write to jo@corp.org", "about": {"contacts": ["al@corp.org", 7]}},
        {"messages": [{"role": "user", "content": "I am jo@corp.org"}, {"role": "bot", "content": "Hello."}]},
        {"text": None},
        {"id": "jo@corp.org", "text": "Plain."},
    ]
    assert_equals_a_job(tmp_path, [record | {"shardrun": {"old": 1}} for record in records], stages=[pii])


def test_each_kind_comes_back_as_it_went_in():
    stages, when = [normalize_unicode, length_filter(3)], datetime.date(2020, 1, 1)
    assert list(clean(["cafe\u0301", "a", "odd \ud800"], stages)) == ["café", "odd \ufffd"]
    assert list(clean([{"body": "cafe\u0301", "at": when}], stages, text_key="body")) == [
        {"body": "café", "at": when}
    ]
    (doc,) = clean([Doc("1", "s", "cafe\u0301", {"at": when}), Doc("2", "s", "a")], stages=stages)
    assert (type(doc), doc) == (Doc, Doc("1", "s", "café", {"at": when}))


@pytest.mark.heavy
def test_a_dataset_is_dicts():
    import datasets

    dataset = datasets.Dataset.from_list(records := prose(0, 600))
    assert list(clean(dataset, [length_filter])) == list(clean(records, [length_filter]))
    assert list(clean(dataset.select([5, 3]), [])) == [records[5], records[3]]
    with pytest.raises(UsageError, match="one split"):
        clean(datasets.DatasetDict(train=dataset))
    with pytest.raises(UsageError, match="to_dict"):
        clean(dataset.to_pandas())


def test_it_is_lazy_and_touches_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    pulled = itertools.count()
    result = clean((f"text {number}" for number in pulled), [length_filter(1)])
    assert next(pulled) == 0
    assert list(itertools.islice(result, 10))[-1] == "text 10"
    assert (result.funnel.complete, result.dropped) == (False, []) and next(pulled) <= 21
    assert not list(tmp_path.iterdir()) and "OMP_NUM_THREADS" not in os.environ


def test_the_funnel_of_a_list_is_whole_and_loses_no_item():
    result = clean(["long enough", "no", "long enough too"], [length_filter(3)])
    assert result.dropped == [(1, "length_filter", "too_short", 2, 3, None)] and result.dropped[0].index == 1
    assert result.funnel.complete and result.funnel.kept.docs == result.funnel.kept.docs == 2
    assert list(result) == ["long enough", "long enough too"]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("one text", "list of items"),
        (7, "not int"),
        (["text", {"text": "text"}], "Item 1 is a dict"),
        (itertools.repeat({"body": "text"}), "no key 'text'. Name the key"),
        ([b"bytes"], "it is bytes"),
    ],
)
def test_mistakes(items, message):
    with pytest.raises(UsageError, match=message):
        list(clean(items, [length_filter(1)]))


def test_a_stages_own_error_names_the_item_and_leaves_the_funnel_incomplete():
    result = clean(["1", "2", "x"], [lambda docs: (doc for doc in docs if int(doc.text))])
    with pytest.raises(ValueError, match="invalid literal") as raised:
        list(result)
    assert raised.value.__notes__ == ["In the stage lambda, near item 2."] and not result.funnel.complete


@pytest.mark.parametrize(
    "items", [["word " * 100], ["Two\nlines"], ["Some words."], ["字" * 100], [{"text": "a"}]]
)
def test_run_sends_texts_to_clean(tmp_path, items):
    with pytest.raises(UsageError, match=r"call shardrun\.clean") as raised:
        run(items, tmp_path / "out")
    assert len(str(raised.value)) < 200 and not (tmp_path / "out").exists()


def test_a_notebook_shows_names_as_text():
    name = "<img src=x onerror=alert(1)>"
    shown = clean(["a", "long enough"], [length_filter(3, name=name)]).funnel._repr_html_()
    assert "<img" not in shown and "&lt;img src=x" in shown
    assert "<table>" in shown and "too_short" in shown and "2 read = 1 kept + 1 dropped" in shown
