"""Finds the user's own Python code, as opposed to shardrun's, Python's and installed libraries'."""

import contextlib
import dis
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


class SourceFile(NamedTuple):
    path: Path
    text: str


def is_library(module: str | None) -> bool:
    """Whether a module's name is shardrun's, the standard library's or a loaded, installed library's."""
    top = (module or "").partition(".")[0]
    if top == "shardrun" or top in sys.stdlib_module_names:
        return True
    return top != "__main__" and _file_of(sys.modules.get(module or "")).startswith(_LIBRARY_FOLDERS)


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of some code, and of the functions and classes nested in it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def imports(code: CodeType) -> Iterator[str]:
    return (step.argval for step in instructions(code) if step.opname == "IMPORT_NAME")


def user_roots(module: str) -> list[Path]:
    """The file of a user's top-level module, or the folders of the package that holds `module`."""
    try:
        spec = importlib.util.find_spec(top := module.partition(".")[0])
    except (ImportError, ValueError):
        return []
    if not spec or top == "shardrun":
        return []
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    return [Path(place) for place in places if not str(place).startswith(_LIBRARY_FOLDERS)]


def python_files(root: Path) -> list[Path]:
    return sorted(root.rglob("*.py")) if root.is_dir() else [root]


def portable_file(module: Any) -> Path | None:
    """The source file of a loaded module, if it is the user's and can be sent to another machine."""
    file, name = _file_of(module), str(getattr(module, "__dict__", {}).get("__name__"))
    is_users = name.partition(".")[0] != "shardrun" and not file.startswith(_LIBRARY_FOLDERS)
    return Path(file) if is_users and file.endswith(".py") and "/site-packages/" not in file else None


def portable_sources(modules: Iterable[str]) -> dict[str, SourceFile]:
    """Read the user's modules among these, the rest of their packages, and all that those import."""
    sources: dict[str, SourceFile] = {}
    waiting, seen = list(modules), {""}
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        for name, path in _portable_files(module):
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                if name not in sources:
                    sources[name] = SourceFile(path, importlib.util.decode_source(path.read_bytes()))
                    if name != "__main__":  # a script is sent for tracebacks, and is never run again
                        waiting.extend(imports(compile(sources[name].text, path, "exec")))
    return sources


def _portable_files(module: str) -> Iterator[tuple[str, Path]]:
    if file := portable_file(sys.modules.get(module)):
        yield module, file
    for root in user_roots(module):
        # A package with compiled code must be installed on every machine.
        if "site-packages" not in root.parts and root.suffix != ".so" and not any(root.rglob("*.so")):
            for path in python_files(root):
                parts = [part.removesuffix(".py") for part in path.relative_to(root).parts]
                yield ".".join([module.partition(".")[0], *parts]).removesuffix(".__init__"), path


def _file_of(module: Any) -> str:
    # Not getattr, which would make a lazy module load.
    return str(getattr(module, "__dict__", {}).get("__file__") or "")
