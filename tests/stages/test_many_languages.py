"""Rules follow each document's language, in jobs, in the audit commands and in stages called alone."""

import json
import pickle
import sys
import unicodedata

import pytest

import shardrun
from fasttext_support import write_keyword_model
from shardrun import UsageError, compose, run
from shardrun.recipe.recipe import Recipe
from shardrun.stages import (
    build_filters,
    c4_quality,
    chinese_quality,
    fineweb_quality,
    gopher_quality,
    gopher_repetition,
    gopher_rules,
    lang_filter,
    repetition_filter,
)
from shardrun.stages.text.scripts import UNKNOWN, UNSPACED, is_unspaced, script_of, script_of_char
from support import assert_adds_up, cli, docs, kept_records, read_records, report, verdict, write_shard

for module in ("rjieba", "icu4py"):
    pytest.importorskip(module)

STAGES = (gopher_repetition, gopher_quality, c4_quality, fineweb_quality, gopher_rules, repetition_filter)
TEXTS = {
    "en": "The river rose in the night, and by morning the lower fields were under water. Farmers moved "
    "their cows to the hills before the road closed. Nobody in the village could remember a wetter spring. "
    "The council has promised to build a new wall along the bank. Work will begin when the ground is dry "
    "enough to carry the machines.",
    "de": "Der Fluss stieg über Nacht, und am Morgen standen die unteren Felder unter Wasser. Die Bauern "
    "trieben ihr Vieh auf die Hügel, bevor man die Straße sperrte. Niemand im Dorf konnte sich an einen "
    "nasseren Frühling erinnern. Der Gemeinderat hat eine neue Mauer am Ufer versprochen. Die Arbeiten "
    "beginnen, sobald der Boden trocken genug für schwere Maschinen ist.",
    "zh": "河水在夜里上涨，到了早晨，低处的田地已经全被淹没了。农民们赶在道路封闭之前，把牛群转移到了山上。"
    "村里没有人记得哪一年的春天比今年更潮湿。政府已经承诺沿着河岸修建一道新的堤坝。"
    "等到地面干燥得可以承受机器的重量，工程就会正式开始。",
    "th": "แม่น้ำเอ่อล้นขึ้นในตอนกลางคืน และเมื่อถึงเวลาเช้าทุ่งนาที่อยู่ต่ำก็จมอยู่ใต้น้ำ ชาวนาย้ายวัวของตนขึ้นไปบนเนินเขาก่อนที่ถนนจะถูกปิด "
    "ไม่มีใครในหมู่บ้านจำได้ว่าเคยมีปีไหนฝนตกมากกว่านี้ เทศบาลสัญญาว่าจะสร้างกำแพงใหม่ตามแนวฝั่ง "
    "งานจะเริ่มเมื่อพื้นดินแห้งพอที่จะรับน้ำหนักเครื่องจักรได้",
    "ta": "இரவில் ஆற்றின் நீர்மட்டம் உயர்ந்தது, காலையில் தாழ்வான வயல்கள் எல்லாம் நீரில் மூழ்கி இருந்தன. "
    "சாலை மூடப்படும் முன் விவசாயிகள் தங்கள் மாடுகளை மலைக்கு ஓட்டிச் சென்றனர். "
    "இதைவிட அதிக மழை பெய்த ஆண்டு கிராமத்தில் யாருக்கும் நினைவில் இல்லை. "
    "கரை ஓரம் புதிய சுவர் ஒன்றைக் கட்டித் தருவதாக ஊராட்சி மன்றம் உறுதி அளித்துள்ளது. "
    "இயந்திரங்களைத் தாங்கும் அளவுக்கு நிலம் காய்ந்த பிறகு அந்த வேலை தொடங்கும் என்று அவர்கள் கூறினர்.",
}


def kept_texts(out):
    return [record["text"] for record in kept_records(out)]


@pytest.fixture(scope="module")
def mixed(data, tmp_path_factory):
    files = sorted((data / "multilingual").iterdir())
    records = [record for file in files for record in read_records(file)[:60]]
    records += read_records(data / "labelled" / "language.jsonl.zst")[::12]
    texts = sorted([*TEXTS.values(), *(record["text"] for record in records)], key=len)
    numbered = [{"id": number, "text": text} for number, text in enumerate(texts)]
    return write_shard(tmp_path_factory.mktemp("mixed") / "mixed.jsonl", numbered)


@pytest.mark.parametrize("recipe", ["web", "basic", "fineweb-2"])
def test_one_job_equals_the_separate_jobs(recipe, mixed, data, tmp_path):
    options = {"recipe": recipe, "set": ["lang_filter.model=langid"], "workers": 1, "examples": False}
    options |= {"profiles": data / "fineweb-2-configs.tar.gz"} if recipe == "fineweb-2" else {}
    funnel = run(mixed, tmp_path / "auto", language="auto", **options)
    together = kept_records(tmp_path / "auto")
    assert_adds_up(report(tmp_path / "auto"))
    assert sum(language.kept for language in funnel.by_language.values()) == len(together)
    for code in ("de", "zh", "ja", "hi", "th", "en"):
        alone = run(mixed, tmp_path / code, language=code, **options)
        assert kept_records(tmp_path / code) == [one for one in together if one["shardrun"]["lang"] == code]
        assert alone.by_language == {code: funnel.by_language[code]}
    assert len({record["shardrun"]["lang"] for record in together}) > 15


@pytest.mark.parametrize(
    "options",
    [
        ["--set", 'lang_filter.langs=["en", "de"]'],
        ["--language", "en,de"],
        ["--language", "de", "--set", 'lang_filter.langs=["en", "deu"]'],
    ],
)
def test_the_rules_follow_the_languages_that_lang_filter_keeps(options, tmp_path):
    cli("run", write_shard(tmp_path / "a.jsonl", TEXTS.values()), "-o", tmp_path / "out", *options)
    assert kept_texts(tmp_path / "out") == [TEXTS["en"], TEXTS["de"]]


def test_one_kept_language_sets_the_rules_unless_a_stage_names_its_own():
    sets = ["lang_filter.langs=de", "c4_quality.language=fr"]
    stages = {named.name: named.stage for named in Recipe.load("web").changed(sets).build()}
    assert (stages["gopher_quality"].min_alpha_words, stages["c4_quality"].language) == (0.65, "fr")


def test_another_spelling_of_english_changes_no_later_stage():
    chain, english = Recipe.load("web").changed(["lang_filter.langs=eng"]).build(), Recipe.load("web").build()
    assert repr(chain[2:]) == repr(english[2:])


def test_composed_stages_follow_the_language_but_the_basic_chain_stays_english():
    both = [TEXTS["en"], TEXTS["de"]]
    chain = compose(compose(lang_filter(langs=["en", "de"], model="langid")), gopher_quality)
    assert [doc.text for doc in chain(docs(*TEXTS.values()))] == both
    basic = build_filters({"langs": ["en", "de"], "lang_min_conf": 0})
    assert [doc.text for doc in basic(docs(*both))] == [TEXTS["en"]]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("code", TEXTS)
def test_a_stage_alone_keeps_prose_in_any_language(stage, code):
    auto = pickle.loads(pickle.dumps(stage(language="auto").ready()))
    assert [doc.meta["lang"] for doc in auto(docs(TEXTS[code]))] == [code]
    assert [doc.text for doc in stage(language=code)(docs(TEXTS[code]))] == [TEXTS[code]]


def test_clean_and_profile_follow_the_language_too(tmp_path):
    pytest.importorskip("pyarrow")
    texts = [TEXTS["en"], TEXTS["de"], f"{TEXTS['de']} {'1 ' * 40}"]
    options = {"recipe": "fineweb-heuristics", "language": "en,de", "skip": ["gopher_repetition"]}
    cleaned = shardrun.clean(texts, **options)
    assert list(cleaned) == texts[:2]
    assert cleaned.funnel.by_language["de"].dropped == {"gopher_quality.gopher_below_alpha_threshold": 1}
    shard = write_shard(tmp_path / "a.jsonl", texts)
    assert shardrun.profile(shard, tmp_path / "both", **options).would_keep.docs == 2
    assert shardrun.profile(shard, tmp_path / "english", recipe="fineweb-heuristics").would_keep.docs == 1


def test_the_web_recipe_keeps_prose_in_any_language(tmp_path):
    run(write_shard(tmp_path / "a.jsonl", [*TEXTS.values(), "12 34 56"]), tmp_path / "out", language="auto")
    assert kept_texts(tmp_path / "out") == list(TEXTS.values())


@pytest.mark.parametrize(
    ("meta", "rule"),
    [
        ({"lang": "en"}, "gopher_enough_stop_words"),
        ({"language": "fra", "language_script": "Latn"}, "gopher_enough_stop_words"),
        ({"metadata": {"language": "eng_Latn"}}, "gopher_enough_stop_words"),
        ({"lang": "hin_Latn"}, None),  # Hindi's stop words are in Devanagari
        ({"lang": "hi"}, "gopher_enough_stop_words"),
        ({"lang": "English"}, None),  # no code, so the model is asked
        ({"lang": ["en"], "language": 3}, None),
    ],
)
def test_a_record_s_own_label_is_believed(meta, rule):
    assert verdict(gopher_quality(language="auto"), TEXTS["de"], **meta) == rule


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("tha_Thai", "ฉัน ชอบ กิน ข้าว"),
        ("lao_Laoo", "ຂ້ອຍ ມັກ ເຈົ້າ"),
        ("khm_Khmr", "ខ្ញុំ ទៅ ផ្សារ"),
        ("mya_Mymr", "ကျောင်း သို့ သွား သည်"),
    ],
)
def test_scripts_without_spaces_get_word_boundaries(language, words):
    analyze = gopher_quality(language=language).ready().analyze
    for separator in ("", "\u200b"):
        assert list(analyze(next(docs(words.replace(" ", separator)))).tokens) == words.split()


def test_a_letter_is_unspaced_if_its_script_is():
    letters = (char for char in map(chr, range(0x10000)) if unicodedata.category(char) == "Lo")
    scripts = {char: script for char in letters if (script := script_of_char(char)) != UNKNOWN}
    assert set(scripts.values()) >= UNSPACED - {"Jpan"}
    assert [char for char, script in scripts.items() if is_unspaced(char) != (script in UNSPACED)] == []


def test_every_script_without_spaces_has_a_segmenter():
    assert all(
        gopher_quality(language=f"qaa_{script}").ready().analyze.segment for script in UNSPACED - {"Kana"}
    )
    assert gopher_rules(language="bod_Tibt").ready().segmented("བོད་ཀྱི་སྐད་ཡིག").split() == [
        "བོད",
        "ཀྱི",
        "སྐད",
        "ཡིག",
    ]


@pytest.mark.parametrize(
    ("text", "script"),
    [
        (TEXTS["de"] * 9, "Latn"),
        (TEXTS["ta"], "Taml"),
        (TEXTS["en"] + TEXTS["th"], "Thai"),
        (TEXTS["zh"], "Hani"),
        ("今日は天気がいい", "Jpan"),
        (TEXTS["en"] + " Москва", "Latn"),
        ("", "Latn"),
    ],
)
def test_a_text_s_script(text, script):
    assert script_of(text) == script


def test_a_language_without_a_profile_still_loses_junk():
    stage = gopher_quality(language="th")
    assert verdict(stage, TEXTS["th"][:60]) == "gopher_short_doc"
    assert verdict(stage, "ราคา 1200 3400 " * 40) == "gopher_below_alpha_threshold"
    assert verdict(gopher_repetition(language="th"), TEXTS["th"] * 4) == "duplicated_5_n_grams"


def test_chinese_quality_judges_only_the_chinese_among_several_languages():
    texts = TEXTS["de"], TEXTS["zh"], f"{TEXTS['zh']}\n{TEXTS['zh']}"
    assert [doc.text for doc in chinese_quality(language="auto")(docs(*texts))] == [texts[0], texts[2]]


def own_recipe(folder, profile):
    stages = '[[stage]]\nuse = "lang_filter"\n[[stage]]\nuse = "gopher_quality"\n'
    (folder / "r.toml").write_text(f'language = "auto"\n{profile}\n{stages}', encoding="utf-8")
    return folder / "r.toml"


def test_a_recipe_s_own_profiles_serve_its_job_explain_and_whatif(tmp_path):
    profiles = '[languages.tam]\nstop_words = "மற்றும் ஒரு இந்த"\n[languages.de]\nmin_words = 500'
    shard = write_shard(tmp_path / "a.jsonl", [{"id": code, "text": text} for code, text in TEXTS.items()])
    out = tmp_path / "out"
    funnel = run(shard, out, recipe=own_recipe(tmp_path, profiles))
    assert {code: row.dropped for code, row in funnel.by_language.items() if row.dropped} == {
        "de": {"gopher_quality.gopher_short_doc": 1},
        "ta": {"gopher_quality.gopher_enough_stop_words": 1},
    }
    explained = json.loads(cli("explain", out, "--id", "de", "--format", "json").stdout)
    rules = {rule["rule"]: rule for rule in explained["stages"][1]["rules"]}
    assert (explained["rule"], rules["gopher_short_doc"]["min"]) == ("gopher_short_doc", 500)
    assert rules["gopher_below_alpha_threshold"]["min"] == 0.65
    for change in ("--without=gopher_quality.gopher_short_doc", "--set=gopher_quality.min_words=50"):
        assert json.loads(cli("whatif", out, change, "--format", "json").stdout)["kept_after"] == 4


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("[languages.eu]\nstopwords = 'eta da'", "Did you mean 'stop_words'"),
        ("[languages.eu]\nmin_alpha_words = 2", "languages.eu.min_alpha_words can't be 2"),
        ("[languages.eu]\ntokenizer = 'ICU4C'", "languages.eu.tokenizer can't be"),
        ("[languages.eu]\nstop_words = 'eta'", "would drop everything.*eu_Latn"),
        ("[languages.basque]\nmin_words = 5", "ISO 639 code"),
        ("languages = 3", "can't be 3"),
    ],
)
def test_a_bad_profile_is_refused_before_any_document_is_read(tmp_path, profile, message):
    with pytest.raises(UsageError, match=message):
        run(write_shard(tmp_path / "a.jsonl", ["x"]), tmp_path / "out", recipe=own_recipe(tmp_path, profile))
    assert not (tmp_path / "out").exists()


def test_only_a_job_that_may_need_a_segmenter_asks_for_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    assert not gopher_quality(language="en,de").prepare()
    with pytest.raises(UsageError, match="'multilingual' extra"):
        gopher_quality(language="auto").prepare()


LABELLING = ["lang_filter.drop=false", "lang_filter.langs=off", 'lang_filter.off=["other_language"]']


@pytest.mark.parametrize("setting", LABELLING)
def test_letting_any_language_through_needs_no_extra(setting, monkeypatch):
    def kept(recipe, **options):
        texts = [TEXTS["en"], TEXTS["de"], TEXTS["zh"]]
        return list(shardrun.clean(texts, recipe=recipe, set=[setting], **options))

    assert kept("web") == [TEXTS["en"], TEXTS["de"], TEXTS["zh"]]
    assert kept("basic") == [TEXTS["en"]]
    assert kept("basic", language="zh") == [TEXTS["zh"]]
    monkeypatch.setitem(sys.modules, "rjieba", None)
    assert kept("web") == kept("basic") == [TEXTS["en"]]


def test_a_script_that_the_model_names_counts_in_a_job_for_one_language(tmp_path):
    model = write_keyword_model(tmp_path / "model.bin", {"hin_Latn": "Fluss", "hin_Deva": "नदी"})
    for language in ("hi", "auto"):
        chain = compose(lang_filter(language=language, model=model, min_conf=0), gopher_quality)
        assert [doc.meta["lang_script"] for doc in chain(docs(TEXTS["de"]))] == ["Latn"]


def test_vowel_points_give_the_same_label_whichever_languages_are_kept():
    quoting = f"{TEXTS['en'][:90]} הַיֶּלֶד הָלַךְ אֶל הַנָּמֵל בַּבֹּקֶר"
    yiddish = "אַ ייִנגל איז געגאַנגען צום האַפֿן אין דער פֿרי, און דערנאָך איז ער געפֿאָרן מיט זײַנע פֿרײַנד אין שטאָט."
    for text in (quoting, yiddish):
        (doc,) = lang_filter(language="auto", min_conf=0)(docs(text))
        alone = lang_filter(language=doc.meta["lang"], model="langid", min_conf=0)
        assert list(alone(docs(text))) == [doc]


def test_the_reports_point_out_a_language_that_loses_nearly_everything(tmp_path):
    shard = write_shard(tmp_path / "a.jsonl", [TEXTS["en"]] * 30 + [TEXTS["de"]] * 25 + [TEXTS["zh"]] * 22)
    options = "--language", "en,de", "--set", "gopher_quality.language=en"
    table = cli("run", shard, "-o", tmp_path / "out", *options).stdout
    rule = "gopher_quality.gopher_enough_stop_words"
    assert report(tmp_path / "out")["by_language"] == {
        "en": {"docs": 30, "kept": 30, "dropped": {}},
        "de": {"docs": 25, "kept": 0, "dropped": {rule: 25}},
    }
    assert ["de", rule, "25", "25", "0", "-"] in [line.split() for line in table.splitlines()]
    warning = f"Nearly everything was dropped in de (0 of 25 kept; most to {rule})"
    page = (tmp_path / "out" / "report.html").read_text()
    assert warning in table
    assert warning in page
    assert "Keep rate by language" in page
    listed = cli("report", tmp_path / "out", "--all-rules").stdout.splitlines()
    assert "by language" in next(line for line in listed if "too_few_sentences" in line)
