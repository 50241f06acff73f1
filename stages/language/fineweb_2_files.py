"""FineWeb-2's file of limits and stop words for each language, such as configs/deu_Latn.yml."""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec

from shardrun.api import Share, UsageError, require
from shardrun.api.fetch import download
from shardrun.api.files import Stamp

from ..text.scripts import HAN, JAPANESE, UNSPACED
from ..text.tokenizers import TokenizerName
from .language_codes import Language, parse_language

PUBLISHER = "huggingface/fineweb-2"
URL = f"https://github.com/{PUBLISHER}/archive/d0defb24f193bb9a5a11b8b14524a03c4858e1b6.tar.gz"

_FOLDER = "configs"
_NAME = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}\.ya?ml")
_MOST_BYTES = 1 << 16  # of one file; the largest has under 4 KiB

# The limits were measured on datatrove's words. Each tokenizer serves the languages and scripts whose words
# it comes nearest to, and the others keep their usual one.
_SERVED: dict[TokenizerName, str] = {
    "spacy-de": "de da hu nn no sv",
    "spacy-es": "es ast el fi nl pt ro",
    "spacy-fr": "fr ca it",
    "spacy-ru": "ru bg cs fa sk uk",
    "spacy-zh": HAN,
    "spacy-ja": JAPANESE,
}
_TOKENIZERS = {key: name for name, keys in _SERVED.items() for key in keys.split()}
_DICTIONARY_LANGUAGES = ("th", "lo", "km", "my")


class _Found(NamedTuple):
    """A file in the folder or the archive, not yet parsed."""

    name: str
    content: Path | bytes  # a folder's file is read when it is needed


class _File(msgspec.Struct):
    """A language's file, under FineWeb-2's own keys."""

    language_score: Share
    dup_line_frac: float
    top_n_grams: list[tuple[int, float]]
    dup_n_grams: list[tuple[int, float]]
    line_punct_thr: float
    new_line_ratio: float
    min_avg_word_length: float
    max_avg_word_length: float
    max_non_alpha_words_ratio: float  # in spite of its name, the least share of tokens with a letter
    stopwords: tuple[str, ...]

    def limits(self) -> dict[str, float | None]:
        """The limits by option, apart from those on single words. 0 and -1 mean off."""
        top, repeated = dict(self.top_n_grams), dict(self.dup_n_grams)
        return {
            "min_conf": self.language_score,
            "max_dup_line_frac": self.dup_line_frac or None,
            **{f"max_top_{n}_gram": top.get(n) or None for n in range(2, 5)},
            **{f"max_duplicated_{n}_n_grams": repeated.get(n) or None for n in range(5, 11)},
            "min_line_punct_ratio": self.line_punct_thr if self.line_punct_thr > 0 else None,
        }

    def word_limits(self) -> dict[str, float | None]:
        return {
            "max_list_ratio": self.new_line_ratio,
            "min_mean_word_len": self.min_avg_word_length or None,
            "max_mean_word_len": self.max_avg_word_length or None,
            "min_alpha_words": self.max_non_alpha_words_ratio or None,
        }


_BLANK = _File(0, 0, [], [], 0, 0, 0, 0, 0, ())


class FineWeb2Files:
    """The files in a folder or an archive, or at their publisher. With no `source` there are none."""

    def __init__(self, source: str | None) -> None:
        self._source = source
        self.limits = _BLANK.limits() | _BLANK.word_limits() if source else {}

    @functools.cached_property
    def local_path(self) -> Path | None:
        """The folder or the archive. The publisher's is fetched here, and not before."""
        if self._source == PUBLISHER:
            return download(URL, None, "Download it elsewhere, and give its path with --profiles PATH.")
        return Path(self._source).expanduser() if self._source else None

    @functools.cached_property
    def _files(self) -> dict[str, dict[str, _Found]]:
        return _listed(self.local_path) if self.local_path else {}

    def paths(self) -> list[Path]:
        """The archive, or each file of the folder."""
        contents = (file.content for scripts in self._files.values() for file in scripts.values())
        in_folder = [content for content in contents if isinstance(content, Path)]
        return in_folder or ([self.local_path] if self.local_path else [])

    def codes(self) -> Iterable[str]:
        return self._files.keys()

    def scripts(self, code: str) -> Iterable[str]:
        return self._files.get(code, {}).keys()

    def table(self, language: Language) -> Mapping[str, Any]:
        """A language's file as a layer of its profile. It is empty if there is no such file."""
        code, script = language.code, language.script or ""
        if (found := self._files.get(code, {}).get(script)) is None:
            return {}
        yaml = require("yaml", "multilingual")
        name, content = found
        try:
            content = content if isinstance(content, bytes) else content.read_bytes()
            file = msgspec.json.decode(_as_json(content), type=_File, strict=False)
        except (OSError, yaml.YAMLError, msgspec.ValidationError) as error:
            cause = " ".join(str(error).split())
            raise UsageError(f"Can't read {name} in {self._source}: {cause}") from None
        table: dict[str, Any] = {**file.limits(), "sentence_marks": "", "marks_sentences": True}
        if tokenizer := _TOKENIZERS.get(script) or _TOKENIZERS.get(code):
            table["tokenizer"] = tokenizer
        elif script == "Hang" or (script in UNSPACED and code not in _DICTIONARY_LANGUAGES):
            return table  # datatrove's words are other units here, such as Korean's morphemes
        return table | file.word_limits() | {"stop_words": file.stopwords}


@functools.lru_cache(maxsize=4096)
def _as_json(content: bytes) -> bytes:
    """A file as JSON, which is quick to read again, and far smaller to keep than its objects."""
    yaml = require("yaml", "multilingual")
    # This loader leaves every value a string, so that a stop word such as "no" stays one.
    return msgspec.json.encode(yaml.load(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))


def _listed(path: Path) -> dict[str, dict[str, _Found]]:
    if not path.exists():
        raise UsageError(
            f"The profiles {path} don't exist. Give a folder or an archive of FineWeb-2's files."
        )
    path = path / _FOLDER if (path / _FOLDER).is_dir() else path
    return _by_language(path.absolute(), Stamp.of(path.stat()))


@functools.lru_cache(maxsize=4)  # the stamp is in the key, so that a changed source is read again
def _by_language(path: Path, stamp: Stamp) -> dict[str, dict[str, _Found]]:
    """Each file's path or content, by code and script."""
    named: dict[PurePosixPath, Path | bytes]
    if path.is_dir():
        named = {PurePosixPath(file.name): file for file in path.iterdir() if _NAME.fullmatch(file.name)}
    else:
        named = _unpacked(path)
    files: dict[str, dict[str, _Found]] = {}
    for name in sorted([name for name in named if name.parent.name == _FOLDER] or named):
        code, script = parse_language(name.stem)
        files.setdefault(code, {})[script or ""] = _Found(name.name, named[name])
    if not files:
        raise UsageError(f"The profiles {path} hold no file of FineWeb-2's, such as {_FOLDER}/deu_Latn.yml.")
    return files


def _unpacked(path: Path) -> dict[PurePosixPath, Path | bytes]:
    import tarfile
    import zipfile
    import zlib

    def is_wanted(name: str, size: int) -> bool:
        if (wanted := bool(_NAME.fullmatch(name.rpartition("/")[2]))) and size > _MOST_BYTES:
            raise OSError(f"{name!r} has over {_MOST_BYTES:,} bytes")
        return wanted

    def members() -> Iterator[tuple[str, bytes]]:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                wanted = (one for one in archive.infolist() if is_wanted(one.filename, one.file_size))
                yield from ((one.filename, archive.read(one)) for one in wanted)
            return
        with tarfile.open(path) as tar:
            for one in tar:
                if one.isfile() and is_wanted(one.name, one.size) and (file := tar.extractfile(one)):
                    yield one.name, file.read()

    try:
        return {PurePosixPath(name): content for name, content in members()}
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise UsageError(f"Can't read the profiles {path} as a tar or zip archive: {cause}.") from None
