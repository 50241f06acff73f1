"""The dataset card, README.md, whose header tells `datasets.load_dataset` and the Hub where the data is."""

import functools
import glob
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from shardrun.api import UsageError
from shardrun.api.doc import ANNOTATIONS_KEY
from shardrun.formats.placeholders import UNSET
from shardrun.formats.schema import MIXED, Kind, Schema
from shardrun.formats.writers.conform import job_schema
from shardrun.job import Settings
from shardrun.output.folder import OutputFolder
from shardrun.output.masking import Masker
from shardrun.output.records import Receipt
from shardrun.storage.checksum import checksum_of

DEFAULT_CONFIG = "default"
_SEAL = b"\n<!-- shardrun rewrites this card until someone edits it. Checksum: %b -->\n"
# Arrow's parser refuses NaN, which `datasets` takes out of a column of JSON.
_DTYPES = {None: "null", "int": "int64", "large": "int64", "float": "float64", MIXED: "json", "nan": "json"}

Configs = Mapping[str, Mapping[str, Sequence[str]]]  # by config and then by split, the files' globs


def write_card(folder: OutputFolder, header: str, body: str) -> bool:
    """Write README.md, unless the user wrote or edited the one that is there. Returns whether it did."""
    path = f"{folder.root}/README.md"
    old = folder.read(path)
    if is_ours := old is None or old == _sealed(old[: -len(_sealed(b""))]):
        folder.write(path, _sealed(f"{header}{body}".encode()))
    return is_ours


def _sealed(card: bytes) -> bytes:
    return card + _SEAL % checksum_of(card).encode()


def card_header(configs: Configs, checksums: Iterable[str], features: list[Any] | None = None) -> str:
    """The YAML front matter. With no `features`, `datasets` infers them from the first records.

    `datasets` keys its cache by the folder's last name and this header, and never looks at the files again.
    So the header has a digest of their `checksums`, or changed files would load as the old ones.
    """
    lines, digest = ["---", "configs:"], checksum_of(" ".join(sorted(checksums)))
    for name, splits in configs.items():
        lines += [f"- config_name: {_yaml(name)}", f"  description: Content {digest}", "  data_files:"]
        for split, paths in splits.items():
            lines += [f"  - split: {split}", "    path:", *(f"    - {_yaml(path)}" for path in paths)]
    if features:
        lines.append("dataset_info:")
        for name in configs:
            lines += [f"- config_name: {_yaml(name)}", "  features:"]
            lines += [f"  - {_yaml(feature)}" for feature in features]
    return "\n".join([*lines, "---", "", ""])


def _yaml(value: Any) -> str:
    """Write a value as one line of YAML. That is JSON, but for its escapes of characters past U+FFFF."""
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", text)


class DataFiles:
    """Notes where a job's files are, and their schemas, as its receipts go by."""

    def __init__(self) -> None:
        self._globs = defaultdict[str, set[str]](set)  # by the folder that --split-by made
        self._schemas: list[tuple[str, Schema | None]] = []
        self._checksums: list[str] = []

    def take(self, receipt: Receipt) -> Receipt:
        for output in receipt.outputs:
            folder, name = posixpath.split(f"data/{output.folder}{receipt.key}")
            stem = ".*" if name.startswith(".") else "*"
            self._globs[output.folder.rstrip("/")].add(f"{glob.escape(folder)}/{stem}{output.suffix}")
            self._schemas.append((receipt.key, output.schema))
            self._checksums.append(f"{output.folder}{receipt.key}:{output.checksum}")
        return receipt

    def header(self, settings: Settings) -> str:
        """The card's header, with a default config of every file and one for each value of --split-by.

        The header can't be masked, so it leaves out the folders whose names are personal.
        """
        # With no files named, `datasets` would take report.json for the data.
        every = sorted(set().union(*self._globs.values())) or [f"data/*.{settings.output_format}"]
        configs = {DEFAULT_CONFIG: {"train": _public(every, 1)}}
        for label in sorted(filter(None, self._globs)):
            if not _is_personal(label):
                name = f"_{label}" if label == DEFAULT_CONFIG else label
                configs[name] = {"train": _public(self._globs[label], 2)}
        schemas = [schema for _, schema in sorted(self._schemas, key=lambda item: item[0]) if schema]
        features = features_of(schemas, settings) if len(schemas) == len(self._schemas) else None
        return card_header(configs, self._checksums, features)


@functools.lru_cache(4096)
def _is_personal(name: str) -> bool:
    return Masker().text(plain := unquote(name)) != plain


def _public(globs: Iterable[str], fixed: int) -> list[str]:
    """The globs, with a wildcard for every folder past the first `fixed` if any has a personal name.

    All of them get wildcards, since `datasets` would load a file twice that two globs match.
    """
    paths = [pattern.split("/") for pattern in globs]
    if any(_is_personal(name) for path in paths for name in path[fixed:-1]):
        for path in paths:  # `datasets` skips names that start so, unless the glob does too
            path[fixed:-1] = [re.sub(r"(?s)^(\.|__|).*", r"\1*", name) for name in path[fixed:-1]]
    return sorted({"/".join(path) for path in paths})


def _as_json_if_personal(feature: dict[str, Any]) -> dict[str, Any]:
    return {"name": feature["name"], "dtype": "json"} if any(map(_is_personal, _names(feature))) else feature


def _names(features: Any) -> Iterator[str]:
    if isinstance(features, dict):
        yield features.get("name", "")
    if isinstance(features, dict | list):
        for inner in features.values() if isinstance(features, dict) else features:
            yield from _names(inner)


def features_of(schemas: list[Schema], settings: Settings) -> list[Any] | None:
    """The columns and their types. None if they aren't known, or can't be stated without a personal name."""
    features = _features(schemas, settings)
    return None if any(map(_is_personal, _names(features))) else features


def _features(schemas: list[Schema], settings: Settings) -> list[Any] | None:
    try:
        schema = job_schema(schemas, settings)
    except UsageError:  # too many columns, or no pyarrow here
        return None
    if settings.output_format == "parquet":
        return _parquet_features(schema)
    if not isinstance(schema.fields, dict):
        return None
    fields = dict(schema.fields)
    if schema.layout:
        fields[ANNOTATIONS_KEY] = schema.annotations | {UNSET: "string"}
    features = [{"name": name, **_feature(kind)} for name, kind in fields.items()]
    return list(map(_as_json_if_personal, features))


def _feature(kind: Kind) -> dict[str, Any]:
    if isinstance(kind, list):
        return {"list": _feature(kind[0])}
    if isinstance(kind, dict) and kind:
        return {"struct": [{"name": name, **_feature(inner)} for name, inner in kind.items()]}
    return {"dtype": "json" if isinstance(kind, dict) else _DTYPES.get(kind, kind)}


def _parquet_features(schema: Schema) -> list[Any] | None:
    """The features of Parquet files with a type that `datasets` can't infer, such as a UUID. Else None."""
    from shardrun.formats.arrow_values import pa, unwrapped
    from shardrun.formats.writers.parquet import arrow_schema

    def feature(type_: Any) -> dict[str, Any]:
        type_ = unwrapped(type_)
        if pa.types.is_struct(type_):
            return {"struct": [{"name": field.name, **feature(field.type)} for field in type_]}
        if pa.types.is_map(type_):  # it has no such type, and gives a list of pairs
            return {"dtype": "json"}
        if hasattr(type_, "value_field"):
            return {"list": feature(type_.value_type)}
        if pa.types.is_decimal(type_) and type_.bit_width < 128:
            type_ = pa.decimal128(type_.precision, type_.scale)
        name = re.sub(r"^fixed_size_|(?<=binary)\[\d+]|(?<=date\d\d)\[.*", "", str(type_))
        return {"dtype": {"halffloat": "float16", "float": "float32", "double": "float64"}.get(name, name)}

    columns = pa.struct(arrow_schema(schema))
    return feature(columns)["struct"] if re.search("extension<|map<|decimal(32|64)", str(columns)) else None
