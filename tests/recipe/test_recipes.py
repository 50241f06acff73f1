import pytest

from shardrun import UsageError, run
from shardrun.recipe.catalog import builtin_recipes, builtin_stages
from shardrun.recipe.recipe import Recipe
from shardrun.stages import c4_bad_words, lang_filter
from support import cli, kept_records, recipe_file, report, write_shard


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[stage]]\nuse = "gopher_qualty"', "Did you mean 'gopher_quality'"),
        ('[[stage]]\nuse = "length_filter"\nmin_char = 3', "Did you mean 'min_chars'"),
        ('[[stage]]\nuse = "length_filter"\nmin_chars = "3"', "can't be '3'"),
        ('[[stage]]\nuse = "length_filter"\n[[stage]]\nuse = "length_filter"', "its own name"),
        ('[stage]\nuse = "length_filter"', "double brackets"),
        ('[[stages]]\nuse = "length_filter"', "outside any stage"),
        ("[[stage]]\nmin_chars = 3", "needs a line such as"),
        ('[[stage]]\nuse = "missing.py:f"', "no Python file"),
        ('[[stage]]\nuse = "mine.py:kep"', "Did you mean 'keep'"),
        ('[[stage]]\nuse = "mine.py:keep"\nwrd = "a"', "Did you mean 'word'"),
        ('[[stage]]\nuse = "broken.py:f"', "line 2: ZeroDivisionError"),
        ("[[stage]\n", "line 1"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, text, message):
    (tmp_path / "mine.py").write_text("def keep(docs, word=''):\n    return docs")
    (tmp_path / "broken.py").write_text("a = 1\nb = a / 0")
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        run(write_shard(tmp_path / "a.jsonl", ["x"]), tmp_path / "out", recipe=tmp_path / "r.toml")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sets": ["length_filtr.min_chars=1"]}, "Did you mean 'length_filter'"),
        ({"sets": ["min_chars=1"]}, "STAGE.OPTION=VALUE"),
        ({"skip": ["lenght_filter"]}, "Did you mean 'length_filter'"),
    ],
)
def test_bad_changes_are_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        Recipe.load("basic").changed(**changes)


def test_set_takes_toml_values_and_bare_strings():
    sets = ["lang_filter.langs=['de', 'fr']", "lang_filter.model=langid", "length_filter.max_chars=off"]
    stages = {named.name: named.stage for named in Recipe.load("basic").changed(sets).build()}
    assert (stages["lang_filter"].langs, stages["lang_filter"].model) == (("de", "fr"), "langid")
    assert stages["length_filter"].max_chars is None


def test_a_users_stages_are_found_beside_the_recipe_whatever_their_file_is_called(tmp_path):
    folder = tmp_path / "recipes"
    folder.mkdir()
    (folder / "stages.py").write_text(
        "from shardrun.stages import length_filter\n"
        "short = length_filter(1, 8)\n"
        "def mentions(docs, word):\n    return (doc for doc in docs if word in doc.text)\n"
    )
    text = '[[stage]]\nuse = "stages.py:mentions"\nword = "dog"\n[[stage]]\nuse = "stages.py:short"\n'
    (folder / "r.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    write_shard(tmp_path / "a.jsonl", ["a cat", "a dog", "a very long cat"])
    cli(
        "run",
        "a.jsonl",
        "-o",
        "out",
        "--recipe",
        "recipes/r.toml",
        "--set",
        "mentions.word=cat",
        cwd=tmp_path,
    )
    assert kept_records(tmp_path / "out") == [{"text": "a cat"}]
    assert [stage["name"] for stage in report(tmp_path / "out")["stages"]] == ["mentions", "short"]


def test_a_recipe_with_no_stages_copies_the_input(tmp_path):
    run(write_shard(tmp_path / "a.jsonl", ["", " x "]), tmp_path / "out", recipe=recipe_file(tmp_path))
    assert kept_records(tmp_path / "out") == [{"text": ""}, {"text": " x "}]


@pytest.mark.parametrize("name", builtin_recipes())
def test_a_printed_recipe_is_the_builtin_one(tmp_path, name):
    (tmp_path / "copy.toml").write_text(cli("recipes", name).stdout)
    copy, builtin = Recipe.load(tmp_path / "copy.toml"), Recipe.load(name)
    assert list(map(repr, copy.build())) == list(map(repr, builtin.build()))


@pytest.mark.parametrize("name", builtin_recipes())
def test_building_a_recipe_opens_no_socket(name, tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDRUN_CACHE", str(tmp_path))
    for function in ("socket.socket.connect", "socket.getaddrinfo"):
        monkeypatch.setattr(function, lambda *args, **options: pytest.fail(f"{name} used the network"))
    for language in (None, "zh"):
        assert Recipe.load(name).changed(language=language).build()


def test_every_stage_is_listed_and_described():
    listed = cli("stages").stdout
    for name, stage in builtin_stages().items():
        assert name in listed
        assert stage.__doc__
        assert all(rule.about for rule in stage.rules)
    assert "words < min_words (50)" in cli("stages", "gopher_quality").stdout


def test_all_that_a_recipe_lacks_is_named_at_once(tmp_path):
    stages = [c4_bad_words("no-list.txt"), lang_filter(model="no-model.bin")]
    with pytest.raises(UsageError, match=r"(?s)no-list\.txt.*no-model\.bin"):
        run(write_shard(tmp_path / "a.jsonl", ["x"]), tmp_path / "out", stages)
