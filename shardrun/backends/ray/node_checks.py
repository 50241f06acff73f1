"""Checks that a node would write the same bytes as the coordinator's machine, in the same place."""

import contextlib
import importlib.metadata

from shardrun.api import UsageError
from shardrun.backends.ray.messages import Init
from shardrun.formats.readers.registry import open_reader
from shardrun.job import Job
from shardrun.output.fingerprint import fingerprint
from shardrun.output.folder import OutputFolder
from shardrun.output.records import Fingerprint

# The node actor checks shardrun's version, and Ray checks Python's and its own. The rest can't change output.
_MAY_DIFFER = {"shardrun", "python", "ray", "cloudpickle", "huggingface_hub", "multiprocess", "tqdm"}
_MAY_DIFFER |= {"boto3", "botocore", "google-auth", "requests"}


class UnusableNode(Exception):
    """A node can't run this job. The message continues "The node NAME ..."."""


def probe_path(folder: OutputFolder) -> str:
    return f"{folder.scratch}/probe"


def file_digests(recipe: Fingerprint) -> dict[str, str]:
    """The digest of each stage's lists and models."""
    return {stage.name: stage.files for stage in recipe.stages if stage.files}


def check_versions(init: Init) -> None:
    for name in sorted(init.versions.keys() - _MAY_DIFFER):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):  # the job may not need it
            here, wanted = importlib.metadata.version(name), init.versions[name]
            if here.partition("+")[0] != wanted.partition("+")[0]:  # as in 2.9+cpu
                raise UnusableNode(f"has {name} {here}, and not {wanted}")


def check_files(init: Init, job: Job) -> None:
    folder = OutputFolder(init.out)
    for shard in init.shards:
        stamp = open_reader(shard, job.settings).stamp()
        # A shard that has changed since the plan was made isn't sent.
        if stamp != shard.stamp:
            raise UnusableNode(
                f"has another file at {shard.path}" if stamp else f"can't see the input {shard.path}"
            )
    if folder.read(probe_path(folder)) != init.token.encode():
        raise UnusableNode(f"can't see the output folder {folder.root}")
    try:
        folder.write(probe_path(folder), init.token.encode(), durable=False)
    except OSError as error:
        raise UnusableNode(f"can't write in the output folder {folder.root} ({error})") from None
    try:
        # It prepares the stages, so a model is fetched once for all the workers here.
        digests = file_digests(fingerprint(tuple(named for named in job.chain if named.step), job.settings))
    except UsageError as error:
        raise UnusableNode(f"can't prepare the stages: {error}") from None
    for name, digest in digests.items():
        if init.files.get(name, digest) != digest:
            raise UnusableNode(f"has other content in {name}'s list or model files")
