"""List a state's tasks without opening each file, through a cache that may be deleted.

The cache has a line per file: its name, its version, its summary and a closing dot. A line is used
only while the directory holds that name in that version, so a stale cache cannot hide a task.
"""

from __future__ import annotations

from postbox.model.location import CLAIMED, DONE, MESSAGES, Location, location_named
from postbox.model.names import ID_LENGTH
from postbox.model.summary import FIELDS, Summary, summarise, summary_of
from postbox.pulse import UNSETTLED, settled
from postbox.store import commit, copies, reading
from postbox.store.cache_file import CacheFile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.store.layout import Store

# With fewer files than this, reading them all is faster than maintaining a cache.
_WORTH_SAVING = 16
_BATCH = 1000
# Each needle (a substring to search for) costs a pass. With more, returning all lines is cheaper.
_MAX_NEEDLES = 64
# These grow large, and no verb depends on in-place edits there, so their mtimes are trusted.
_UNCHANGING = (DONE, MESSAGES)
_AFTER_NAME = ID_LENGTH + len(".md\t")


class OutOfTime(Exception):
    """The scan passed its deadline. What it had read is saved for the next one."""


def scan(
    store: Store, state: str, needles: list[str] | None = None, deadline: float | None = None
) -> Iterator[Summary]:
    """Yield summaries in no order. Lines that contain none of the `needles` may be skipped."""
    if state == CLAIMED:
        claims = _claims_by_id(store)
        held = (each for same in claims.values() for each in same if _holds(store, each, claims))
        yield from map(summary_of, reading.read_all(store, held))
        return
    try:
        changed_ns = settled(store.disk.time_of(store.path(state)), store.clock.now_ms())
    except FileNotFoundError:
        return
    trusted_ns = changed_ns if state in _UNCHANGING and changed_ns != UNSETTLED else None
    cache = CacheFile(store, state)
    if trusted_ns and needles is not None and cache.is_marked(trusted_ns):
        lines = _cached(cache, needles)
    else:
        lines = _reconciled(store, state, cache, trusted_ns, needles, deadline)
    for line in lines:
        yield Summary(Location(state, line[:ID_LENGTH]), line.split("\t")[2:])


def _cached(cache: CacheFile, needles: list[str]) -> Iterator[str]:
    seen = set()
    for page in cache.pages():
        for line in _lines_with(page, needles):
            if _is_whole(line) and (task_id := line[:ID_LENGTH]) not in seen:
                seen.add(task_id)
                yield line


def _reconciled(
    store: Store,
    state: str,
    cache: CacheFile,
    trusted_ns: int | None,
    needles: list[str] | None,
    deadline: float | None,
) -> Iterator[str]:
    """Yield the cached lines that are still valid, then new lines for the remaining files."""
    unread = _versions(store, state)
    files, lines, marks = len(unread), 0, 0
    for page in cache.pages():
        lines += page.count(b"\t.\n")
        marks += page.count(b"\n#\t")
        current = _take_current(page, unread)
        yield from current if needles is None else {*_lines_with(page, needles)} & {*current}
    stale = lines - (files - len(unread))
    if (stale and trusted_ns) or stale + marks > files + _WORTH_SAVING:
        listed = _versions(store, state)
        cache.replace(_joined(_take_current(page, listed)) for page in cache.pages())
        trusted_ns = None

    saving = len(unread) >= _WORTH_SAVING or bool(trusted_ns and files >= _WORTH_SAVING)
    # Only a cache that starts empty can be marked as complete.
    if saving and len(unread) == files:
        cache.begin()
    fresh: list[str] = []
    claims = _claims_by_id(store) if unread and state not in _UNCHANGING else None
    while unread:
        version = unread.pop()
        name = version.rpartition("\t")[0]
        if not (location := location_named(state, name)):
            reading.notice_stray(store, state, name)
        elif claims is not None and not _holds(store, location, claims):
            continue
        elif task := reading.read_listed(store, location):
            fresh.append("\t".join((version, *summarise(task), ".")))
            yield fresh[-1]
        else:
            trusted_ns = None
        late = deadline is not None and store.clock.elapsed() > deadline
        if late or len(fresh) == _BATCH:
            cache.add(fresh)
            fresh = []
        if late:
            raise OutOfTime
    if trusted_ns and (fresh or not cache.is_marked(trusted_ns)):
        fresh.append(cache.mark(trusted_ns))
    if saving and fresh:
        cache.add(fresh)


def _claims_by_id(store: Store) -> dict[str, list[Location]]:
    claims: dict[str, list[Location]] = {}
    for location in reading.claims(store):
        claims.setdefault(location.task_id, []).append(location)
    return claims


def _holds(store: Store, location: Location, claims: dict[str, list[Location]]) -> bool:
    """False for a file that a backup brought back, though its task has gone on since."""
    places = copies.places(store, location.task_id, claims.get(location.task_id, []))
    if not (places[1:] and (found := copies.read(store, places))[1:]):
        return True
    try:
        commit.settle(store, location.task_id)
    except OSError:
        pass  # A reader that may not write still leaves it out.
    return found[0][0].path == store.path_of(location)


def _versions(store: Store, state: str) -> set[str]:
    return set(store.disk.versions(store.path(state), edited=state not in _UNCHANGING))


def _take_current(page: bytes, unread: set[str]) -> list[str]:
    current = []
    for line in page.decode(errors="replace").split("\n"):
        version = line[: line.find("\t", _AFTER_NAME)]
        if version in unread and _is_whole(line):
            unread.remove(version)
            current.append(line)
    return current


def _is_whole(line: str) -> bool:
    return line.count("\t") == FIELDS + 2 and line[-1] == "."


def _joined(lines: list[str]) -> str:
    return "\n".join([*lines, ""])


def _lines_with(page: bytes, needles: list[str]) -> Iterator[str]:
    if len(needles) > _MAX_NEEDLES:
        yield from page.decode(errors="replace").split("\n")[:-1]
        return
    for needle in {needle.encode() for needle in needles}:
        end = 0
        while (at := page.find(needle, end)) >= 0 and (end := page.find(b"\n", at)) >= 0:
            yield page[page.rfind(b"\n", 0, at) + 1 : end].decode(errors="replace")
