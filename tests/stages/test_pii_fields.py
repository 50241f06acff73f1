"""Personal data outside the text: in named fields, in URLs and in ids."""

import base64
import json
from collections import deque
from decimal import Decimal

import numpy as np
import pyarrow.json
import pyarrow.parquet
import pytest

from shardrun import Doc, clean, read, run
from shardrun.stages import exact_dedup, pii
from support import cli, docs, write_shard

EMAIL, PHONE, CARD = "|||EMAIL_ADDRESS|||", "|||PHONE_NUMBER|||", "|||CARD_NUMBER|||"
NATIONAL_ID, SECRET = "|||NATIONAL_ID|||", "|||SECRET|||"


def scrubbed(meta, **options):
    (doc,) = pii(**options)(docs("", **meta))
    return {key: value for key, value in doc.meta.items() if key != "pii"}


def new_id(doc_id, **options):
    (doc,) = pii(**options)([Doc(doc_id, "jo@example.com.jsonl", "")])
    return doc.id


@pytest.mark.parametrize(
    ("name", "number", "placeholder"),
    [
        *((name, 4111111111111111, CARD) for name in ("card_number", "creditCard", "CC", "pan", "银行卡号")),
        ("cardNo", 4111111111111112, CARD),
        *((name, 536228174, NATIONAL_ID) for name in ("ssn", "customerSSN", "social_security_number")),
        ("ssn", 1234567, NATIONAL_ID),
        *(
            (name, 2125550142, PHONE)
            for name in ("phone", "homePhone2", "mobile", "contact_no", "Telefonnummer")
        ),
        ("手机号", 13800138000, PHONE),
        ("password", 19850412, SECRET),
    ],
)
def test_digits_go_by_their_fields_name_and_keep_their_type(name, number, placeholder):
    for value, expected in [(str(number), placeholder), (number, 0), (float(number), 0.0)]:
        assert json.dumps(scrubbed({name: value})) == json.dumps({name: expected})


def test_the_name_may_be_beside_the_value():
    def pairs(phone, ssn):
        return {"map": [["phone", phone], ["order", "2125550142"]], "list": [{"name": "ssn", "value": ssn}]}

    assert scrubbed(pairs("2125550142", 536228174)) == pairs("|||PHONE_NUMBER|||", 0)


def test_a_pair_names_a_string_too():
    def pairs(password, fax):
        return {
            "map": [["password", password], ["fax", fax], ["title", "hunter2"]],
            "env": [{"name": "DB_PASSWORD", "value": password}, {"Key": "fax", "Value": fax}],
            "tags": ["password", "security"],
            "sentences": [["password", "rules", "vary"]],
        }

    assert scrubbed(pairs("hunter2", "555 0142")) == pairs(SECRET, PHONE)


def test_the_name_may_be_a_parents():
    record = {
        "card": {"number": 4111111111111111, "expires": 1893456000},
        "phones": ["2125550142", 2125550143],
    }
    assert scrubbed(record) == {"card": {"number": 0, "expires": 1893456000}, "phones": [PHONE, 0]}


@pytest.mark.parametrize("number", [2125550142, 1609459200, 1609459200000, 536228174, 4111111111111111])
def test_ids_counts_and_times_stay(number):
    names = """user_id phone_id card_id phone_count phone_verified_at timestamp n calls contact social views
        microphone hotel discard order_number tokens pass"""
    for value in (number, str(number)):
        record = dict.fromkeys(names.split(), value) | {"phone": True, "fax": 1, "card": 12345678}
        assert scrubbed(record) == record


def test_a_field_that_is_named_as_a_secret_goes():
    kept = {
        "token": "walking",
        "api_key": "none",
        "password": "",
        "password_hint": "a pet",
        "key": "a1b2c3" * 6,
    }
    assert scrubbed({"db": {"dbPassword": "hunter2"}, "accessToken": "a1b2c3" * 6, **kept}) == {
        "db": {"dbPassword": SECRET},
        "accessToken": SECRET,
        **kept,
    }


def test_kinds_patterns_and_modes_apply_to_digits():
    record = {"phone": "2125550142", "ssn": 536228174, "badge": "900123"}
    assert scrubbed(record, kinds=["phone"], mode="mask") == record | {"phone": "******0142"}
    assert scrubbed(record, kinds=[], patterns={"badge": r"9\d{5}"}) == record | {"badge": "|||BADGE|||"}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("mailto:jo@example.com?subject=Hi", f"mailto:{EMAIL}?subject=Hi"),
        ("https://example.com/?to=jo%2Bx%40example%2Ecom&a=%20", f"https://example.com/?to={EMAIL}&a=%20"),
        ("https://example.com/?a=%6A%6F%2540example.com%26b", f"https://example.com/?a={EMAIL}%26b"),
        (
            "https://example.com/?a=ftp%3A%2F%2Fjo%3Ahunter2%40b",
            f"https://example.com/?a=ftp%3A%2F%2Fjo%3A{SECRET}%40b",
        ),
        ("https://jo:hunter2@example.com/a", f"https://jo:{SECRET}@example.com/a"),
        ("https://user:password@example.com/a", f"https://user:{SECRET}@example.com/a"),
        (
            "https://example.com/?phone=2125550142&ssn=536228174",
            f"https://example.com/?phone={PHONE}&ssn={NATIONAL_ID}",
        ),
        ("tel:+1-212-555-0142", f"tel:{PHONE}"),
        ("https://wa.me/447700900123", f"https://wa.me/{PHONE}"),
        ("http://93.184.216.34/contact/2125550142/212-555-0142?id=4111111111111111&p=2125550142", None),
        ("https://medium.com/@jo.doe/a%20b/logo@2x.png", None),
    ],
)
def test_urls(url, expected):
    assert scrubbed({"url": url}) == {"url": expected or url}


def test_an_id_that_holds_personal_data_gets_a_stable_stand_in():
    ids = [
        *(
            "jo@example.com",
            "al@example.com",
            "jo@example.com/2",
            "mail/jo@example.com.txt",
            "jo@example.com_7",
        ),
        *("https://jo:hunter2@example.com/", "https://example.com/?to=jo%40example.com", "+442079460958"),
    ]
    stand_ins = [new_id(doc_id) for doc_id in ids]
    assert len(set(stand_ins)) == len(ids)
    assert all(doc_id.startswith("id-") and new_id(doc_id) == doc_id for doc_id in stand_ins)
    assert stand_ins[0] == "id-0e14369836e6ccd1fa5378c3ed680193" == new_id(ids[0], mode="delete")
    assert new_id(ids[0], fields=["title"]) == ids[0]


@pytest.mark.parametrize(
    "doc_id",
    [
        *(
            "4111111111111111",
            "2125550142",
            "call-2125550142",
            "doc/212-555-0142",
            "2019-03-14",
            "1234567:12",
        ),
        *("<urn:uuid:4e196aa4-0141-4601-8138-7aa33db0f577>", "10.1016/j.cell.2013.05.039", "1706.03762v5"),
        "jo@example.com.jsonl:7",  # the record has none
    ],
)
def test_other_ids_stay(doc_id):
    assert new_id(doc_id) == doc_id


@pytest.mark.parametrize("output_format", ["jsonl.gz", "parquet"])
def test_the_output_holds_none_of_it_and_each_column_has_one_type(tmp_path, output_format):
    records = [
        {"id": "jo@example.com", "text": "Hello", "phone": 2125550142, "ssn": "536228174", "at": 1609459200},
        {"id": "b", "text": "Hello", "phone": 911, "ssn": "", "at": 1609459201},
    ]
    shard = write_shard(tmp_path / "in.jsonl", records)
    (tmp_path / "recipe.toml").write_text('[[stage]]\nuse = "pii"\n')
    cli("run", shard, "-o", "out", "--recipe", "recipe.toml", "--output-format", output_format, cwd=tmp_path)
    (path,) = (tmp_path / "out" / "data").iterdir()
    table = (pyarrow.json.read_json if output_format == "jsonl.gz" else pyarrow.parquet.read_table)(path)
    assert table.select(list(records[0])).to_pylist() == [
        records[0] | {"id": new_id("jo@example.com"), "phone": 0, "ssn": NATIONAL_ID},
        records[1],
    ]


def test_a_key_that_holds_personal_data_gets_a_stand_in():
    meta = {"likes": [{"jo@example.com": 3, "al@example.com": {"phone": "2125550142"}}], "+12125550142": None}
    jo, al, number = map(new_id, ("jo@example.com", "al@example.com", "+12125550142"))
    expected = {"likes": [{jo: 3, al: {"phone": PHONE}}], number: None}
    assert scrubbed(meta) == expected == scrubbed(expected)
    assert scrubbed(meta, fields=["likes"]) == {"likes": expected["likes"], "+12125550142": None}
    assert scrubbed(meta, fields=[]) == meta


def test_keys_of_other_kinds_stay():
    meta = {"@type": "a", "2024-01-05": 1, "1609459200": 2, "1.2.3": 3, "ndcg@10": 4, "dc:title": {5: 6}}
    assert scrubbed(meta) == meta


def test_a_string_of_json_is_scrubbed_as_its_values():
    def record(password, ssn, note, key):
        inner = json.dumps([{"password": password}])
        return {"meta": json.dumps({"ssn": ssn, "note": f"a\n{note}", "inner": inner, key: 1e400})}

    given = record("hunter2", 536228174, "jo@example.com", "al@example.com")
    expected = record(SECRET, 0, EMAIL, new_id("al@example.com"))
    assert scrubbed(given) == scrubbed(given, fields=["meta"]) == expected == scrubbed(expected)


@pytest.mark.parametrize("value", ['{"a":1.0,  "b": [ ]}', '{"a": ', '[["' * 5000, '[{"a":' * 5000])
def test_a_string_of_json_with_nothing_in_it_keeps_its_spelling(value):
    assert scrubbed({"meta": value}) == {"meta": value}


def test_a_shadowed_key_in_a_string_of_json_is_scrubbed():
    assert "jo@" not in scrubbed({"meta": '{"to": "jo@example.com", "to": ""}'})["meta"]


@pytest.mark.parametrize("output_format", ["jsonl.gz", "parquet"])
def test_parquet_input_leaks_through_neither_bytes_nor_names(tmp_path, output_format):
    note, image = "Café: jo@example.com", b"\x89PNG\r\n\x1a\n\0 jo@example.com \xff"
    encodings = ("cp1252", "utf-16")
    columns = {encoding: [note.encode(encoding)] for encoding in encodings}
    table = pyarrow.table({"text": ["Hello"], "image": [image], "to": [[{"al@example.com": 1}]], **columns})
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")
    stages = [pii(), exact_dedup()]  # so that the record is spilled too
    run(tmp_path / "in.parquet", tmp_path / "out", stages, output_format=output_format, workers=1)
    (doc,) = read(tmp_path / "out")
    assert doc.meta["to"] == [{new_id("al@example.com"): 1}]
    stored = {name: base64.b64decode(doc.meta[name].partition(",")[2]) for name in ("image", *encodings)}
    assert stored == {"image": image} | {name: f"Café: {EMAIL}".encode(name) for name in encodings}


def test_a_later_stage_scrubs_below_a_renamed_key(tmp_path):
    record = {"text": "Hello", "big": 2**70, "jo@example.com": {"ip": "8.8.4.4:53", "tel": "2125550142"}}
    stages = [pii(kinds=["email", "ip"]), pii(name="again")]
    run(write_shard(tmp_path / "in.jsonl", [record]), tmp_path / "out", stages, workers=1)
    (doc,) = read(tmp_path / "out")
    assert doc.meta[new_id("jo@example.com")] == {"ip": "|||IP_ADDRESS|||:53", "tel": PHONE}
    assert doc.meta["big"] == 2**70 and "jo@example.com" not in doc.meta


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("raw", b'{"password": "hunter2", "a": "\xe9"}', b'{"password": "|||SECRET|||", "a": "\xe9"}'),
        ("password", b"hunter\xe92", SECRET.encode()),
        ("raw", b"\xe9 jo@example.com\0\0", b"\xe9 |||EMAIL_ADDRESS|||\0\0"),
        ("raw", "jo@example.com ".encode("utf-16") + b"\x90", f"{EMAIL} \ufffd".encode("utf-16")),
        *(
            ("raw", "Köln: jo@example.com".encode(wide), f"Köln: {EMAIL}".encode(wide))
            for wide in ("utf-16-le", "utf-16-be", "utf-32", "utf-32-be")
        ),
        (
            "raw",
            b"\xe9\x01" + b" word" * 20 + b" jo@example.com",
            b"\xe9\x01" + b" word" * 20 + b" " + EMAIL.encode(),
        ),
        ("raw", b"word " * 20 + b"jo@example.com", b"word " * 20 + EMAIL.encode()),
    ],
)
def test_bytes_are_scrubbed_as_a_string_in_their_field_is(name, content, expected):
    assert scrubbed({name: content}) == {name: expected}
    head = "data:text/plain; charset=utf-8;base64,"
    for digits in (base64.b64encode(content).rstrip(b"="), base64.encodebytes(content)):
        assert scrubbed({name: head + digits.decode()}) == {name: head + base64.b64encode(expected).decode()}


def test_other_spellings_of_json():
    def spellings(password):
        inner = json.dumps({"password": password, "half": "\ud800"})
        return {"twice": json.dumps(inner), "mixed": f"[1, {inner}]"}

    assert scrubbed(spellings("hunter2")) == spellings(SECRET)
    assert "hunter2" not in scrubbed({"meta": '{"password": "hunter2", "a": "bare\nbreak"}'})["meta"]


def test_clean_scrubs_the_rows_of_a_data_frame():
    vector = np.zeros(3)
    row = {"text": "", "to": np.array(["a", "jo@example.com"]), "phone": np.int64(2125550142), "v": vector}
    (kept,) = clean([row], stages=[pii()])
    assert (kept["to"], kept["phone"]) == (["a", EMAIL], 0) and kept["v"] is vector
    assert row["to"][1] == "jo@example.com"


def test_a_key_is_renamed_beside_an_integer_of_any_size(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "Hello", "jo@example.com": ' + "1" * 5000 + "}")
    run(tmp_path / "in.jsonl", tmp_path / "out", [pii()], workers=1)
    assert next(read(tmp_path / "out")).meta[new_id("jo@example.com")] == "1" * 5000


@pytest.mark.parametrize("form", ["{'user': 'jo', 'db_password': '%s'}", '{"a": 1}\n{"password": "%s"}'])
def test_a_password_in_a_string_that_only_resembles_json_goes(form):
    assert scrubbed({"meta": form % "hunter 2"}) == {"meta": form % SECRET}
    assert scrubbed({"meta": form % "${PASSWORD}"}) == {"meta": form % "${PASSWORD}"}
    assert pii().scrub(form % "hunter 2") == form % "hunter 2"


def test_a_list_of_passwords_goes():
    meta = {"passwords": ["hunter2"], "keywords": ["hunter2"]}
    assert scrubbed(meta) == meta | {"passwords": [SECRET]}


@pytest.mark.parametrize(
    "value",
    [
        {"jo@example.com", "other"},
        frozenset(["jo@example.com"]),
        bytearray(b"jo@example.com"),
        deque(["jo@example.com", "other"]),
        {b"jo@example.com": 1},
        {b"jo@example.com": "jo@example.com"},
        np.array([{"jo@example.com": 1}]),
        np.array([["jo@example.com"], ["other"]]),
        {np.str_("jo@example.com"): np.str_("jo@example.com")},
        {"phone": Decimal(2125550142)},
    ],
    ids=repr,
)
@pytest.mark.parametrize("kind", [dict, Doc])
def test_values_that_only_python_has_are_scrubbed_too(value, kind):
    before = repr(value)
    item = {"text": "Hello", "value": value} if kind is dict else Doc("1", "", "Hello", {"value": value})
    (kept,) = clean([item], stages=[pii])
    assert "jo@" not in repr(kept) and "2125550142" not in repr(kept)
    assert ("other" in repr(kept)) == ("other" in before)
    assert repr(value) == before


def test_a_column_that_is_null_does_not_publish_the_names_in_its_type(tmp_path):
    votes = pyarrow.nulls(1, pyarrow.struct([("jo@example.com", pyarrow.int8())]))
    place = pyarrow.nulls(1, pyarrow.struct([("floor", pyarrow.int8())]))
    table = pyarrow.table({"text": ["Hello"], "votes": votes, "place": place})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    run(tmp_path / "a.parquet", tmp_path / "out", [pii], output_format="parquet", workers=1)
    schema = pyarrow.parquet.read_schema(tmp_path / "out/data/a.parquet")
    assert "jo@" not in str(schema) and schema.field("place").type == place.type
