import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import pytest

from shardrun.recipe.code_digest import code_digest
from shardrun.recipe.user_code import portable_sources

FILES = {
    "my_module.py": "import json\n\ndef later():\n    import my_package.inner\n",
    "my_package/__init__.py": "",
    "my_package/inner.py": "import my_namespace.part, numpy, shardrun\n",
    "my_package/deep/er.py": "import my_compiled\n",
    "my_namespace/part.py": "LIMIT = 1\n",
    "my_compiled/__init__.py": "",
    "my_compiled/kernel.so": "",
    "my_unused.py": "",
}


@pytest.fixture(autouse=True)
def users_files(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)


def test_the_sources_to_send_follow_imports_and_leave_libraries_out():
    assert sorted(portable_sources(["my_module", "json", "missing"])) == [
        "my_module",
        "my_namespace.part",
        "my_package",
        "my_package.deep.er",
        "my_package.inner",
    ]


def test_digests_are_those_that_the_first_release_recorded():
    names = ("my_module", "my_package.inner", "my_namespace.part", "json", "shardrun.api")
    assert [code_digest(ModuleType(name))[:12] for name in names] == [
        "018d267190a6",
        "f1213589d474",
        "81dc44b960aa",
        "0ece05d21435",
        "ea8201d60adc",
    ]


def test_a_package_may_give_its_folders_as_paths(tmp_path, monkeypatch):
    package = ModuleType("my_package")
    package.__spec__ = ModuleSpec("my_package", None)
    package.__spec__.submodule_search_locations = [tmp_path / "my_package"]
    monkeypatch.setitem(sys.modules, "my_package", package)
    assert "my_package.inner" in portable_sources(["my_package"])
