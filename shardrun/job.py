"""A job, as the coordinator and every worker know it."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from shardrun.api import Positive
from shardrun.api.models.messages import Model
from shardrun.recipe.chain import NamedStage


def names_html(text_key: str) -> bool:
    return text_key.rpartition(".")[2].lower() == "html"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What shapes the output, besides the stages. It can't change when a job resumes."""

    text_key: str = "text"
    id_key: str = "id"
    max_line_mib: Positive = 64
    keep_fields: tuple[str, ...] = ()
    drop_fields: tuple[str, ...] = ()
    output_format: str = "jsonl.zst"
    split_by: str | None = None
    count_tokens: str | None = None
    sample: Positive | None = None
    profile: bool = False  # if so, the output is each document's measures, and nothing is dropped
    payload_types: tuple[str, ...] = ()  # follows from the stages: the media types they extract, but for HTML

    def of_output(self) -> "Settings":
        """The settings with which this job's output is read."""
        return Settings(
            "text" if names_html(self.text_key) else self.text_key, self.id_key, self.max_line_mib
        )


class SavedScores(NamedTuple):
    """The tables that held a stage's scores when the run began, each as its path and its number of rows."""

    digest: str  # of all that the scores depend on, but the text
    own: Sequence[tuple[str, int]]
    borrowed: Sequence[tuple[str, int]]  # from other jobs


@dataclass(frozen=True)
class Job:
    """The stages, the settings and the output folder."""

    chain: tuple[NamedStage, ...]
    settings: Settings
    out: str
    digest: str = ""  # of the fingerprint; receipts name their job by it
    strict: bool = False
    examples: bool = True
    versions: int = 0  # the number of this run's set of versions, in the job's record
    scores: Mapping[int, SavedScores] = field(default_factory=dict)  # by the stage's place

    @functools.cached_property
    def reads_keys(self) -> bool:
        """Whether the output may depend on the shards' keys, which are in `source_id` and in default ids."""
        names_ids = self.settings.profile or self.settings.split_by == "id"
        return names_ids or any(named.reads_keys() for named in self.chain)

    @property
    def private_patterns(self) -> list[Mapping[str, str]]:
        return [named.step.private_patterns() for named in self.chain if named.step]

    def models(self, surely_needed: bool = False) -> list[Model]:
        """The models that the stages want served. A stage that has saved scores may never need its own."""
        scored = {
            place for place, saved in self.scores.items() if surely_needed and (saved.own or saved.borrowed)
        }
        steps = (named.step for named in self.chain if named.place not in scored)
        return [model for step in steps if step for model in step.models()]

    @property
    def keeps_state(self) -> bool:
        """Whether some stage must see each shard whole, and start afresh on the next."""
        return any(named.keeps_state for named in self.chain)

    @property
    def barriers(self) -> tuple[int, ...]:
        """The places of the corpus-wide stages in the chain."""
        return tuple(place for place, named in enumerate(self.chain) if named.corpus_step)

    @property
    def segments(self) -> list[tuple[NamedStage, ...]]:
        """The stages of each segment. A corpus-wide stage signs at the end of one, and leads the next."""
        bounds = [0, *self.barriers, len(self.chain)]
        return [self.chain[start:end] for start, end in itertools.pairwise(bounds)]
