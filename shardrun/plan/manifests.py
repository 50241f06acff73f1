"""What the manifests among a job's inputs say of its other files: read through a source, or withheld."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from shardrun.api import UsageError
from shardrun.formats.readers.base import Shard
from shardrun.formats.readers.manifest import is_manifest, listed_parts, may_be_manifest, sources_of
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Settings
from shardrun.storage import Stamp, exists, identity_of, stamp_of, storage_for
from shardrun.storage.urls import path_and_parents
from shardrun.terminal import some


@dataclass
class Manifests:
    """The manifests' sources and parts. Files and folders are known here by their identities."""

    skipped: dict[str, str] = field(default_factory=dict)  # sources that are withheld, and why
    listed: dict[str, str] = field(default_factory=dict)  # each part of the other sources, and its source
    _withheld: set[str] = field(default_factory=set)

    def withholds(self, identity: str) -> bool:
        """Whether a file is a withheld source's part, or lies in a folder that is."""
        return bool(self._withheld) and not self._withheld.isdisjoint(path_and_parents(identity))

    def apply(self, files: Mapping[str, Shard]) -> list[Shard]:
        """Put the manifests' sources in place of the manifests, and of the files that they name."""
        paths = [shard.path for shard in files.values() if may_be_manifest(shard.path)]
        are_manifests = storage_for(paths[0]).map(is_manifest, paths) if paths else ()
        manifests = list(itertools.compress(paths, are_manifests))
        sources, doubts = [], []
        for manifest in manifests:
            for source_id, source in sources_of(manifest).items():
                shard = Shard(source_id, f"{manifest}#{source_id}", Stamp(0, ""), "manifest")
                parts = {identity_of(path): path for _, path in listed_parts(shard)[1]}
                where = f"In {manifest}, the source {source_id!r}"
                if source.is_withheld:
                    self.skipped[source_id] = f"{source.status.strip().lower()} in its manifest"
                    self._withheld.update(parts)
                    if (missing := [path for path in parts.values() if not exists(path)]) or not parts:
                        doubts.append(
                            f"{where} is withheld, but {some(missing) or 'its parts'} can't be found"
                        )
                elif stamp := open_reader(shard, Settings()).stamp():
                    self.listed |= dict.fromkeys(parts, source_id)
                    sources.append(shard._replace(stamp=stamp))
                else:
                    missing = [path for path in parts.values() if not stamp_of(path)]
                    raise UsageError(f"{where} lacks {some(missing)}.")

        if identity := next(filter(self.withholds, self.listed), None):
            raise UsageError(f"{identity} is a part of {self.listed[identity]!r}, and of a withheld source.")
        unlisted = [
            shard
            for identity, shard in files.items()
            if shard.path not in manifests and identity not in self.listed and not self.withholds(identity)
        ]
        if doubts and unlisted:
            raise UsageError(
                f"{doubts[0]}, and may be among the files that no source lists: "
                f"{some([shard.path for shard in unlisted])}. "
                "Correct the manifest, or give it as the only input."
            )
        return unlisted + sources
