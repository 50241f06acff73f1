"""The fineweb-2 recipe, and its files of limits."""

import functools
import http.server
import shutil
import threading

import pytest

from shardrun import UsageError, run
from shardrun.recipe.recipe import Recipe
from shardrun.stages import fineweb_quality, gopher_quality, gopher_repetition, lang_filter, symbol_lines
from shardrun.stages.language import fineweb_2_files
from shardrun.stages.language.language_codes import parse_language
from shardrun.stages.language.profiles import Profiles
from shardrun.stages.text.tokenizers import analyzer_for
from support import cli, docs, kept_records, read_records, report, verdict, write_shard

yaml = pytest.importorskip("yaml")
for module in ("rjieba", "icu4py", "ftfy"):
    pytest.importorskip(module)

LIMITS = {
    "language_score": 0.5,
    "dup_line_frac": 0.3,
    "top_n_grams": [[2, 0.2], [3, 0.18], [4, 0]],
    "dup_n_grams": [[n, 0.15] for n in range(5, 11)],
    "line_punct_thr": -1,
    "new_line_ratio": 0.2,
    "min_avg_word_length": 0,
    "max_avg_word_length": 12,
    "max_non_alpha_words_ratio": 0.7,
    "stopwords": ["der", "die", "no", "für"],
}
GERMAN = (
    "Der Fluss stieg über Nacht, und am Morgen standen die unteren Felder unter Wasser. Die Bauern trieben "
    "ihr Vieh auf die Hügel, bevor man die Straße sperrte. Niemand im Dorf konnte sich an einen nasseren "
    "Frühling erinnern. Der Gemeinderat hat eine neue Mauer am Ufer versprochen. Die Arbeiten beginnen, "
    "sobald der Boden trocken genug für schwere Maschinen ist."
)
SERBIAN = {
    "Cyrl": "Река је током ноћи порасла, па су ујутру нижа поља била под водом и људи су отишли у брда.",
    "Latn": "Reka je tokom noći porasla, pa su ujutru niža polja bila pod vodom i ljudi su otišli u brda.",
}


def write_files(folder, **changes_by_language):
    (folder / "configs").mkdir(parents=True, exist_ok=True)
    for language, changes in changes_by_language.items():
        (folder / "configs" / f"{language}.yml").write_text(yaml.safe_dump(LIMITS | changes))
    return folder


@pytest.fixture
def files(tmp_path):
    return write_files(tmp_path / "files", deu_Latn={})


@pytest.mark.parametrize("form", ["clone", "configs", "gztar", "zip"])
def test_limits_come_from_a_folder_or_an_archive_and_zero_means_off(files, form):
    path = {"clone": files, "configs": files / "configs"}.get(form) or shutil.make_archive(files, form, files)
    quality = gopher_quality(language="de", profiles=path)
    assert (quality.min_mean_word_len, quality.max_mean_word_len, quality.min_alpha_words) == (None, 12, 0.7)
    assert quality.stopwords == ("der", "die", "no", "für")
    repetition = gopher_repetition(language="deu_Latn", profiles=path)
    assert (repetition.max_top_3_gram, repetition.max_top_4_gram) == (0.18, None)
    assert fineweb_quality(language="deu", profiles=path).min_line_punct_ratio is None


def test_the_recipe_s_steps(files, tmp_path):
    edited = f"{GERMAN}\n| |\nSchreib an anna.berg@gmx.de, das CafÃ© ist offen."
    shard = write_shard(tmp_path / "a.jsonl", [edited, edited + " Ja.", "Zu kurz, und der Rest fehlt."])
    options = "--recipe", "fineweb-2", "--profiles", files, "--set", "lang_filter.model=langid"
    cli("run", shard, "-o", tmp_path / "out", *options)
    (kept,) = kept_records(tmp_path / "out")
    assert kept["text"] == f"{GERMAN}\nSchreib an |||EMAIL_ADDRESS|||, das Café ist offen."
    assert (kept["shardrun"]["lang"], kept["shardrun"]["cluster_size"]) == ("de", 2)
    on = {
        stage["name"]: [name for name, rule in stage["rules"].items() if rule.get("on", True)]
        for stage in report(tmp_path / "out")["stages"]
    }
    assert list(on)[:5] == [
        "lang_filter",
        "minhash_dedup",
        "gopher_repetition",
        "fineweb_quality",
        "gopher_quality",
    ]
    assert [rule for rule in on["gopher_repetition"] if "gram" not in rule] == ["empty", "dup_line_frac"]
    assert on["fineweb_quality"] == ["empty", "line_punct_ratio", "char_dup_ratio", "list_ratio"]

    write_files(files, deu_Latn={"new_line_ratio": 0.3})
    assert "files" in cli("run", shard, "-o", tmp_path / "out", *options, status=2).stderr


def test_a_recipe_names_its_profiles_relative_to_itself(files, tmp_path):
    (tmp_path / "r.toml").write_text('profiles = "files"\n[[stage]]\nuse = "gopher_quality"\nlanguage = "de"')
    assert Recipe.load(tmp_path / "r.toml").build()[0].stage.min_alpha_words == 0.7
    with pytest.raises(UsageError, match="reads --profiles"):
        Recipe.load("code").changed(profiles=files)


def test_each_language_has_its_own_least_confidence(tmp_path):
    files = write_files(tmp_path, deu_Latn={"language_score": 0.99}, fra_Latn={"language_score": 0.01})
    stage = lang_filter(model="stopwords", langs="off", profiles=files)
    doubtful = "de la que en le"
    assert (verdict(stage, GERMAN + doubtful), verdict(stage, doubtful)) == ("low_confidence", None)
    assert verdict(stage.with_options(profiles=None), doubtful) == "low_confidence"
    assert verdict(stage.with_options(min_conf=0.1), GERMAN) is None


def test_the_text_shows_its_script_if_the_model_names_none(tmp_path):
    files = write_files(tmp_path, srp_Cyrl={"stopwords": ["је", "су"]}, srp_Latn={"stopwords": ["xx", "yy"]})
    for language in ("sr", "auto"):
        stage = gopher_quality(language=language, profiles=files, min_words=5)
        assert verdict(stage, SERBIAN["Cyrl"], lang="sr") is None
        assert verdict(stage, SERBIAN["Latn"], lang="sr") == "gopher_enough_stop_words"
        assert verdict(stage, SERBIAN["Cyrl"], lang="sr", lang_script="Latn") == "gopher_enough_stop_words"
    kept = {
        script: [doc.text for doc in lang_filter(language=f"srp_{script}", min_conf=0)(docs(SERBIAN["Cyrl"]))]
        for script in SERBIAN
    }
    assert kept == {"Cyrl": [SERBIAN["Cyrl"]], "Latn": []}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("language_score: [", "deu_Latn.yml.*line \\d"),
        ("language_score: 1", "missing required field"),
        ("", "object"),
    ],
)
def test_a_bad_file_is_refused_before_any_document_is_read(files, tmp_path, content, message):
    (files / "configs" / "deu_Latn.yml").write_text(content)
    shard = write_shard(tmp_path / "a.jsonl", ["x"])
    for stage in (gopher_quality, lang_filter):
        with pytest.raises(UsageError, match=message):
            run(shard, tmp_path / "out", [stage(language="auto", profiles=files)])


def test_what_holds_no_profiles_is_refused(files, tmp_path):
    archive = tmp_path / "cut.tar.gz"
    archive.write_bytes((tmp_path / shutil.make_archive(files, "gztar", files)).read_bytes()[:-120])
    for path, message in (
        (tmp_path / "no", "don't exist"),
        (tmp_path, "no file of"),
        (archive, "tar or zip"),
    ):
        with pytest.raises(UsageError, match=message):
            gopher_quality(profiles=path)


def test_the_publisher_s_files_are_fetched_once(files, tmp_path, monkeypatch):
    shutil.make_archive(tmp_path / "commit", "gztar", tmp_path, "files")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("SHARDRUN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shard = write_shard(tmp_path / "a.jsonl", [GERMAN])
    options = {"recipe": "fineweb-2", "language": "de", "set": ["lang_filter.model=langid"], "workers": 1}
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        folder = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(fineweb_2_files, "URL", f"{folder}/missing.tar.gz")
        chain = Recipe.load("fineweb-2").changed(language="de").build()  # which fetches nothing
        with pytest.raises(UsageError, match=r"Can't download.*--profiles PATH"):
            run(shard, tmp_path / "out", **options)
        monkeypatch.setattr(fineweb_2_files, "URL", f"{folder}/commit.tar.gz")
        assert run(shard, tmp_path / "out", **options).kept.docs == 1
        server.shutdown()
    quality = next(named.stage for named in chain if named.name == "gopher_quality")
    assert verdict(quality, GERMAN) is None
    assert verdict(quality, GERMAN.replace(" die ", " ").replace(" der ", " ")) == "gopher_enough_stop_words"


def test_every_published_file_loads_under_its_own_name(data, tmp_path):
    shutil.unpack_archive(data / "fineweb-2-configs.tar.gz", tmp_path, filter="data")
    paths = sorted((tmp_path / "configs").iterdir())
    profiles = Profiles(str(data / "fineweb-2-configs.tar.gz"), {})
    assert len({parse_language(path.stem) for path in paths}) == len(paths) == 1929
    for path in paths:
        published = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        profile = profiles.find(path.stem)
        assert profile.limits["min_conf"] == published["language_score"]
        assert profile.limits["max_top_2_gram"] == (published["top_n_grams"][0][1] or None)
        if profile.tokenizer == "general" and path.stem != "kor_Hang":
            assert list(profile.stop_words) == published["stopwords"]
    for tag, label in (("zh", "cmn_Hani"), ("zh-Hant", "cmn_Hani"), ("ja", "jpn_Jpan"), ("nb", "nob_Latn")):
        assert profiles.find(tag) == profiles.find(label)
    assert "있습니다" in profiles.find("kor_Hang").stop_words  # the file's are particles, never words here


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens"),
    [
        ("spacy-de", "Am 3. Mai: E-Mail, z.B. 1/2.", "Am 3. Mai : E-Mail , z.B. 1 / 2."),
        ("spacy-es", "El físico-químico, etc. ¿Sí?", "El físico-químico , etc. ¿ Sí ?"),
        (
            "spacy-fr",
            "L'ex-roi boit-il bleu-vert ?",
            "L' ex-roi boit -il bleu - vert ?",
        ),
        ("spacy-ru", "В 2020 г. кто-то, 5-й.", "В 2020 г. кто - то , 5-й ."),
        ("spacy-zh", "我们在北京，见a/b。", "我们 在 北京 ， 见 a / b 。"),
        ("spacy-ja", "東京で勉強している。", "東京 で 勉強 し て いる 。"),
    ],
)
def test_the_tokens_are_spacy_s(tokenizer, text, tokens):
    stage = gopher_quality(language="de", languages={"de": {"tokenizer": tokenizer}}).ready()
    assert list(stage.analyze(next(docs(text))).tokens) == tokens.split()


@pytest.mark.heavy
@pytest.mark.parametrize("code", ["de", "es", "fr", "ru"])
def test_on_web_text_there_are_as_many_tokens_as_spacy_finds(code, data):
    tokenize = pytest.importorskip("spacy").blank(code).tokenizer
    analyze = analyzer_for(f"spacy-{code}", "")
    texts = [record["text"] for record in read_records(data / "multilingual" / f"{code}.jsonl.zst")]
    theirs = [sum(not token.is_space for token in tokenize(text)) for text in texts]
    ours = [len(analyze(doc).tokens) for doc in docs(*texts)]
    assert sum(abs(one - other) for one, other in zip(ours, theirs, strict=True)) < 0.003 * sum(theirs)


@pytest.mark.parametrize(
    ("text", "left"),
    [("a\n|\n | | \r\n\n| b |\n|", "a\n\n| b |"), ("|---|\n \n", "|---|\n \n"), ("|", "")],
)
def test_lines_of_bars_alone_are_removed(text, left):
    assert [doc.text for doc in symbol_lines(docs(text))] == [left]
