"""List the summaries of a state's tasks, without opening each file."""

from __future__ import annotations

from postbox.model.location import CLAIMED, DONE, MESSAGES, Location
from postbox.model.names import ID_LENGTH
from postbox.model.summary import FIELDS, Summary, summarise, summary_of
from postbox.store import commit, copies, reading
from postbox.store.index import Index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.store.bookmarks import Bookmark
    from postbox.store.layout import Store

_KIND = "summaries.8"


def scan(
    store: Store,
    state: str,
    needles: list[str] | None = None,
    deadline: float | None = None,
    bookmark: Bookmark | None = None,
) -> Iterator[Summary]:
    """Summaries in no order. The arguments are those of `Index.lines`."""
    files = _Files(store)
    if state == CLAIMED:
        held = (each for same in files.claims().values() for each in same if files.holds(each))
        return map(summary_of, reading.read_all(store, held))
    lines = Index(store, state, _KIND, FIELDS, files.describe).lines(needles, deadline, bookmark)
    return (Summary(Location(state, line[:ID_LENGTH]), line.split("\t")[2:]) for line in lines)


class _Files:
    """Reads the files that one scan finds new, and settles those that have a second copy."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._claims: dict[str, list[Location]] | None = None

    def claims(self) -> dict[str, list[Location]]:
        if self._claims is None:
            self._claims = {}
            for location in reading.claims(self._store):
                self._claims.setdefault(location.task_id, []).append(location)
        return self._claims

    def describe(self, location: Location) -> list[str] | None:
        is_current = location.state in (DONE, MESSAGES) or self.holds(location)
        task = reading.read_listed(self._store, location) if is_current else None
        return summarise(task) if task else None

    def holds(self, location: Location) -> bool:
        """False for a file that a backup brought back, though its task has gone on since."""
        store, task_id = self._store, location.task_id
        places = copies.places(store, task_id, self.claims().get(task_id, []))
        if not (places[1:] and (found := copies.read(store, places))[1:]):
            return True
        try:
            commit.settle(store, task_id)
        except OSError:
            pass  # A reader that may not write still leaves it out.
        return found[0][0].path == store.path_of(location)
