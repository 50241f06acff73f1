"""The files under OUT/.shardrun. A change to them must leave earlier releases' folders readable."""

import posixpath
from typing import Any

from msgspec import Struct, field

from shardrun.formats.readers.base import Rejected, Shard
from shardrun.formats.schema import Schema
from shardrun.job import Settings
from shardrun.output.tally import Tally
from shardrun.storage import Stamp
from shardrun.storage.checksum import checksum_of, file_checksum
from shardrun.terminal import plural, some

FORMAT = 2
NOTES, BINARY, VERSION_CONTROL = "README or licence", "binary", "version control"
_EXPECTED_UNREAD = {NOTES, BINARY, VERSION_CONTROL}  # the kinds of unread file that --strict allows


class OutputFile(Struct):
    """One of a shard's output files, at data/<folder><shard key><suffix>."""

    folder: str
    suffix: str
    stamp: Stamp
    checksum: str
    schema: Schema | None = None  # 0.1.0 recorded none

    def is_intact(self, path: str, stamp: Stamp | None) -> bool:
        """Whether the file, which has this stamp now, is as written. If only its time differs, hash it."""
        if stamp is None or stamp.size != self.stamp.size:
            return False
        return stamp == self.stamp or file_checksum(path) == self.checksum


class InputFile(Struct, array_like=True):
    """One of the loose files that make up a shard."""

    stamp: Stamp | None = None
    checksum: str = ""


class Lineage(Struct, frozen=True):
    """How a shard has fared at the barriers that it has passed. With its input, that fixes its output."""

    seed: str  # stands for the job and the input, and outlasts a renaming
    verdicts: tuple[str, ...] = ()  # for each barrier, their digest; empty if the shard had no copies

    def past(self, verdicts: str) -> "Lineage":
        return Lineage(self.seed, (*self.verdicts, verdicts))

    def name(self, passed: int) -> str:
        """For what is made of the shard once it has passed this many barriers."""
        return checksum_of(" ".join([self.seed, *self.verdicts[:passed]]))


class Receipt(Struct, omit_defaults=True):
    """A shard is done when its receipt and the files that it names are all there."""

    key: str
    job: str  # the fingerprint's digest
    input_path: str
    input_format: str
    input_stamp: Stamp
    input_checksum: str
    outputs: list[OutputFile]
    ledger_checksum: str | None  # None if nothing was dropped or rejected
    tally: Tally
    first_rejected: list[Rejected] = []
    only_lines: list[int] | None = None
    damaged: bool = False  # found by `verify`
    outdated: bool = False  # the shard is to be redone, and its output stays until then
    files: dict[str, InputFile] = {}  # by name, if the shard is a folder's loose files
    versions: int = 0  # the number of the job's set of versions that it was made with
    lineage: Lineage | None = field(default=None, name="route")  # if the job has barriers; 0.1.0's name

    @property
    def shard(self) -> Shard:
        """The input, as it was."""
        only_lines = None if self.only_lines is None else frozenset(self.only_lines)
        files = tuple((name, file.stamp) for name, file in self.files.items() if file.stamp)
        return Shard(self.key, self.input_path, self.input_stamp, self.input_format, only_lines, files)


class RuleRecord(Struct):
    about: str
    measure: str = ""
    on: bool = True
    min: float | None = None
    max: float | None = None
    scale: tuple[float, ...] = ()  # empty for a flag
    by_language: bool = False  # if so, it has no one limit


class StageRecord(Struct):
    """A stage's declaration, kept so that a report needs nothing but the folder."""

    name: str
    about: str
    options: dict[str, Any]
    rules: dict[str, RuleRecord]
    edits: dict[str, tuple[str, str]] = {}  # what each is, and its unit
    labels: dict[str, str] = {}
    private: dict[str, str] = {}  # regular expressions, by name, for what no report may show
    fixed_labels: dict[str, dict[str, int]] = {}


class StageFingerprint(Struct, omit_defaults=True):
    name: str
    version: str = ""  # of a built-in stage
    code: str = ""  # the digest of a user's
    files: str = ""  # the digest of its lists and models
    options: dict[str, Any] = {}


class Fingerprint(Struct):
    """All that shapes the output. Defaults are left out, so that a later release can add options."""

    stages: list[StageFingerprint]
    settings: dict[str, Any]


class JobRecord(Struct):
    format: int
    recipe: str
    tables: list[dict[str, Any]]  # the recipe's [[stage]] tables; `use` is empty for a Python object
    stages: list[StageRecord]
    settings: Settings
    fingerprint: Fingerprint
    digest: str  # by which receipts name the job
    versions: dict[str, str]  # of Python and the libraries, in the first run
    examples: bool = True
    later_versions: list[dict[str, str]] = []

    @property
    def version_sets(self) -> list[dict[str, str]]:
        return [self.versions, *self.later_versions]


class Failure(Struct):
    path: str
    message: str
    traceback: str = ""


class UnreadFiles(Struct):
    """The files of one kind that lay among the inputs, and weren't read."""

    count: int = 0
    names: list[str] = []  # the first few


class PlanRecord(Struct):
    """The latest run's shards."""

    keys: list[str] = []
    failures: dict[str, Failure] = {}
    skipped: dict[str, str] = {}  # sources left out on purpose, and why
    layout: str | None = None  # a shard is done only once its files have this one; None until it is known
    unread: dict[str, UnreadFiles] = {}  # by kind
    incomplete_jobs: list[str] = []  # output folders among the inputs
    stray_files: list[str] = []  # in data/, with no receipt and no input
    # The rest is for a job with barriers, in which one shard may change the output of all.
    due: dict[str, Lineage | None] = {}  # a shard is done only by this lineage; None until that is known
    settled: str = ""  # stands for the corpus on which a run last finished, if nothing has changed since
    frozen: list[str] = []  # the shards that had no input then
    tally: Tally = field(default_factory=Tally)  # what was counted over the corpus, and not for any shard


def input_warnings(unread: dict[str, UnreadFiles], incomplete_jobs: list[str]) -> list[str]:
    """A sentence on each way in which the inputs may hold less than the user thinks."""
    kinds = sorted(unread.keys() - _EXPECTED_UNREAD, key=lambda kind: (-unread[kind].count, kind))
    counts = [
        f"{unread[kind].count:,} {kind} ({some(unread[kind].names, 2, unread[kind].count)})" for kind in kinds
    ]
    total = plural(sum(unread[kind].count for kind in kinds), "file")
    warnings = [f"The inputs hold {total} that shardrun didn't read: {some(counts, 8)}."] if kinds else []
    return warnings + [
        f"The input {posixpath.basename(job)} is the output of an incomplete job." for job in incomplete_jobs
    ]
