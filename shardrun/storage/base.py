"""What the engine asks of a place that holds files. Paths are strings, with "/" between their parts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

from shardrun.api.files import Stamp as Stamp

Item = TypeVar("Item")
Result = TypeVar("Result")


class Storage(Protocol):
    def remember(self, folders: Iterable[str]) -> None:
        """List folders in which no other process writes until `refresh`, to save requests about them."""

    def refresh(self, path: str) -> None:
        """Forget what is known of a path, and of the files below it."""

    def identity(self, path: str) -> str:
        """The same for every path that leads to this file."""

    def is_folder(self, path: str) -> bool: ...

    def stamp(self, path: str) -> Stamp | None:
        """None if there is no such file."""

    def walk(
        self, folder: str, deep: bool = True, hidden: bool = False
    ) -> Iterator[tuple[str, Stamp | None]]:
        """Each file below a folder, by relative path. Hidden folders are entered only with `hidden`.

        The stamp is None for what can't be read as a file, such as a broken link.
        Without `deep`, only the files directly in the folder.
        """

    def glob(self, folder: str, pattern: str) -> Iterator[tuple[str, Stamp | None]]:
        """Like `walk` with `hidden`, for the files and folders that match a relative pattern."""

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The built-in `map`, for a function that uses this storage. Calls overlap if requests are slow."""

    def open(self, path: str) -> BinaryIO: ...

    def prefetched(self, path: str) -> AbstractContextManager[None]:
        """Download a small file now. Within the block, `open` and `stamp` need no request for it."""

    def workspace(self, scratch: str) -> Path:
        """A private folder on this machine from which files can be published beside `scratch`."""

    def expected_stamp(self, draft: Path) -> Stamp:
        """The stamp that `publish` is likely to return."""

    def publish(self, draft: Path, path: str) -> Stamp:
        """Move a finished file of the workspace to `path`, where it appears whole or not at all."""

    def move(self, path: str, new_path: str) -> Stamp: ...

    def remove(self, path: str, up_to: str = "") -> None:
        """Remove a file if it is there, and the folders below `up_to` that this leaves empty."""

    def remove_tree(self, folder: str) -> None:
        """Remove all below a folder, with its old versions: scratch holds text that mustn't outlive a job."""

    def lock(self, path: str) -> AbstractContextManager[None]:
        """Hold a lock that ends with this process. Raises BlockingIOError if another holds it."""

    def is_locked(self, path: str) -> bool: ...
