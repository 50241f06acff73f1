"""How a file's name tells its format."""

import os

from shardrun.api.compression import compression_suffix

# Files that are read only if a stage extracts their text.
MEDIA_TYPES = {
    ".pdf": "application/pdf",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".epub": "application/epub+zip",
}
SOURCE = "source"  # a format that no suffix tells: see plan/source_trees.py
LOOSE_FORMATS = ("files", SOURCE)  # each file is one document
PAGES = (".html", ".htm", ".xhtml")
SUFFIXES = {
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet",),
    "warc": (".warc", ".warc.wet", ".wet"),
    "arrow": (".arrow",),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "files": (*PAGES, ".txt", ".md", ".markdown", ".rst", ".tex", *MEDIA_TYPES),
}
# These stay in a key, since such a file often has the stem of another: report.pdf and report.docx.
_KEPT = (".csv", ".tsv", ".arrow", ".md", ".markdown", ".rst", ".tex", *MEDIA_TYPES)


def suffix_of(name: str) -> str:
    """A file's last suffix but for its compression, in lower case."""
    return os.path.splitext(name[: len(name) - len(compression_suffix(name))])[1].lower()


def split_name(name: str) -> tuple[str, str | None]:
    """A file's name without the format's suffixes, and its format if the name tells it."""
    compression = compression_suffix(name)
    stem = name[: len(name) - len(compression)]
    lowered = stem.lower()
    for format_name, suffixes in SUFFIXES.items():
        for suffix in suffixes:
            if lowered.endswith(suffix):
                if suffix in _KEPT:
                    return stem, format_name
                # Common Crawl gives a WARC file and its WET file one stem, and they need two keys.
                return stem[: -len(suffix)] + ".wet" * suffix.endswith(".wet"), format_name
    # "00.zst" and "part.0001.gz" are shards, but "notes.tar.gz" isn't.
    return stem, "jsonl" if compression and not os.path.splitext(stem)[1][1:].isalpha() else None
