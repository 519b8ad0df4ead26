"""Which files arrived in `done/` and `messages/`, so that an index can skip listing them all.

Each line has the directory's version before and after one arrival, and the file's name. Where the
lines do not lead to the present version, someone changed the directory and wrote no line, and the
reader lists it. So a journal is only a hint, and no error here may fail a verb.
"""

from __future__ import annotations

from postbox.model.location import DONE, MESSAGES, location_named
from postbox.pulse import is_sealed
from postbox.store import stamps
from postbox.store.layout import CACHE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.store.layout import Store

_KEPT_FOR = (DONE, MESSAGES)
# About 20,000 lines. A longer journal is dropped, and each index then lists its directory once.
_MAX_BYTES = 2 << 20


def version_of(times: tuple[int, int]) -> str:
    """It takes the ctime too, since a restored backup puts back the mtime."""
    return f"{times[0]}.{times[1]}"


class JournalLine:
    """Create this just before the rename, and call `write` once the directory is sealed."""

    __slots__ = ("_before", "_directory", "_store")

    def __init__(self, store: Store, directory: str) -> None:
        self._store, self._directory, self._before = store, directory, ""
        if exists(store, directory):
            try:
                self._before = version_of(store.disk.times_of(store.path(directory)))
            except OSError:
                pass

    def write(self, name: str) -> None:
        if not self._before:
            return
        disk, path = self._store.disk, _path(self._store, self._directory)
        try:
            after = disk.times_of(self._store.path(self._directory))
            line = f"{self._before} {version_of(after)} {name}\n"
            # Unsealed, it has changed again, and perhaps by a writer that keeps no journal.
            if is_sealed(after[0]) and disk.append(path, line.encode()) > _MAX_BYTES:
                disk.unlink(path)
        except OSError:
            pass


def exists(store: Store, directory: str) -> bool:
    return directory in _KEPT_FOR and store.disk.exists(_path(store, directory))


def begin(store: Store, directory: str) -> None:
    """Writers add only to a journal that exists, and seal only where there are stamps."""
    if directory in _KEPT_FOR and stamps.make(store, stamps.EVERYONE):
        try:
            store.directory(CACHE)
            store.disk.append(_path(store, directory), b"")
        except OSError:
            pass


def length(store: Store, directory: str) -> int:
    try:
        return store.disk.extent_of(_path(store, directory))[1] if exists(store, directory) else 0
    except OSError:
        return 0


def arrivals(
    store: Store, directory: str, start: int, earlier: str, present: str
) -> tuple[list[str], int] | None:
    """The names that arrived between two versions, and the offset after them. None if unknown."""
    try:
        is_kept = exists(store, directory)
        data = store.disk.part(_path(store, directory), start, _MAX_BYTES) if is_kept else b""
        lines = [line.split(" ") for line in data.decode().split("\n")[:-1]]
        versions = {earlier, *(after for _, after, _ in lines)}
    except (OSError, ValueError):
        return None
    if present not in versions or any(before not in versions for before, _, _ in lines):
        return None
    names = list(dict.fromkeys(name for _, _, name in lines))
    # A mailbox may come with a cloned repository, so a name could be any path.
    if not all(location_named(directory, name) for name in names):
        return None
    return names, start + data.rfind(b"\n") + 1


def _path(store: Store, directory: str) -> str:
    return f"{store.root}/{CACHE}/{directory}.journal"
