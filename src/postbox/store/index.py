"""A line for each file of a directory, kept in a cache that may be deleted.

A line has the file's name, its version, some columns and a closing dot. It is used only while the
directory holds that name in that version, so a stale cache cannot hide a task.
"""

from __future__ import annotations

from postbox.model.location import DONE, MESSAGES, Location, location_named
from postbox.model.names import ID_LENGTH
from postbox.model.text import lines_with
from postbox.model.times import HOUR
from postbox.pulse import UNSETTLED, is_sealed, settled
from postbox.store import journal, reading
from postbox.store.cache_file import HEADER_BYTES, CacheFile, Mark
from postbox.store.layout import ARCHIVE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from postbox.store.bookmarks import Bookmark
    from postbox.store.layout import Store

# With fewer files than this, reading them all is faster than maintaining a cache.
_WORTH_SAVING = 16
# With fewer than this, a listing costs readers less than a journal costs writers.
_WORTH_A_JOURNAL = 200
_BATCH_CHARACTERS = 256 << 10
# Each needle (a substring to search for) costs a pass. With more, returning all lines is cheaper.
_MAX_NEEDLES = 64
# A journal misses a file whose writer died in the very moment of another's arrival.
_MAX_UNLISTED_MS = HOUR
# A reader may come between an arrival and its line in the journal, or lose a race to add it.
_TRIES, _PAUSE_S = 3, 0.001
_AFTER_NAME = ID_LENGTH + len(".md\t")


class OutOfTime(Exception):
    """The scan passed its deadline. What it had read is saved for the next one."""


class Index:
    """`describe` gives a file's `columns`, none with a tab or a line break, or None to skip it.

    `kind` names the cache. Change it with the columns, so that two releases can share a mailbox.
    """

    def __init__(
        self,
        store: Store,
        directory: str,
        kind: str,
        columns: int,
        describe: Callable[[Location], list[str] | None],
    ) -> None:
        self._store, self._directory, self._describe = store, directory, describe
        self._path, self._state = store.path(directory), directory.rpartition("/")[2]
        self._name, self._tabs = f"{directory.replace('/', '-')}.{kind}", columns + 2
        # These grow large, and their files never change, so the directory's times are trusted.
        self._is_unchanging = directory in (DONE, MESSAGES) or directory.startswith(ARCHIVE)

    def lines(
        self,
        needles: list[str] | None = None,
        deadline: float | None = None,
        bookmark: Bookmark | None = None,
    ) -> Iterator[str]:
        """In no order. Lines that contain none of the `needles` may be skipped."""
        if not self._store.disk.exists(self._path):
            return iter(())
        cache = self._caught_up(deadline) if self._is_unchanging else None
        if bookmark and not cache and journal.exists(self._store, self._directory):
            for _ in self._listed([], deadline):
                pass  # To bring the cache up to date costs less than to ignore the bookmark.
            cache = self._caught_up(deadline)
        if cache and (pages := cache.pages(bookmark.resume(cache) if bookmark else 0)):
            return self._cached(pages, needles, bookmark)
        if bookmark:
            bookmark.forget()
        return self._listed(needles, deadline)

    def _caught_up(self, deadline: float | None) -> CacheFile | None:
        """The cache, if it matches the directory, or the journal says what it lacks."""
        store, now_ms = self._store, self._store.clock.now_ms()
        for attempt in range(_TRIES):
            cache = CacheFile(store, self._name)
            if not (mark := cache.mark()):
                return None
            since_ms = mark.unlisted_since_ms or now_ms
            if abs(now_ms - since_ms) > _MAX_UNLISTED_MS:
                return None
            version, start = self._directory_version(), mark.journal_offset
            if found := journal.arrivals(store, self._directory, start, mark.version, version):
                names, offset = found
                if not names or self._add(cache, names, Mark(version, offset, since_ms), deadline):
                    return cache
            elif not journal.exists(store, self._directory):
                return None
            store.clock.sleep(_PAUSE_S * attempt)
        return None

    def _add(self, cache: CacheFile, names: list[str], mark: Mark, deadline: float | None) -> bool:
        try:
            inodes = [self._store.disk.inode_of(f"{self._path}/{name}") for name in names]
        except OSError:
            return False
        versions = [f"{name}\t{inode}" for name, inode in zip(names, inodes)]
        for _ in self._read(versions[::-1], cache, mark, deadline):
            pass
        return (added := cache.mark()) is not None and added.journal_offset == mark.journal_offset

    def _cached(
        self, pages: Iterator[bytes], needles: list[str] | None, bookmark: Bookmark | None
    ) -> Iterator[str]:
        offset = max(bookmark.start if bookmark else 0, HEADER_BYTES)
        for page in pages:
            if bookmark:
                bookmark.reached, offset = offset, offset + len(page)
            yield from filter(self._is_whole, _selected(page, needles))

    def _listed(self, needles: list[str] | None, deadline: float | None) -> Iterator[str]:
        """Yield the cached lines that are still valid, then new lines for the remaining files."""
        store, cache, mark = self._store, CacheFile(self._store, self._name), self._present_mark()
        unread = self._versions()
        files, lines, marks = len(unread), 0, 0
        if self._is_unchanging and files >= _WORTH_A_JOURNAL:
            journal.begin(store, self._directory)
        for page in cache.pages() or ():
            if not page.endswith(b"\n"):
                page += b"\n"  # The next addition will end this line, so it counts already.
            lines += page.count(b"\t.\n")
            marks += page.count(b"\n#\t")
            current = self._take_current(page, unread)
            yield from current if needles is None else {*_selected(page, needles)} & {*current}
        stale = lines - (files - len(unread))
        is_saved = files >= _WORTH_SAVING and bool(len(unread) >= _WORTH_SAVING or mark or deadline)
        if (stale and mark) or stale + marks > files + _WORTH_SAVING:
            listed = self._versions() - unread
            kept = (
                "\n".join([*self._take_current(page, listed), ""]) for page in cache.pages() or ()
            )
            if not cache.replace(kept) or listed:
                mark = None
        elif is_saved and len(unread) == files:
            is_saved = cache.replace(())
        yield from self._read(
            sorted(unread, reverse=True), cache if is_saved else None, mark, deadline
        )

    def _read(
        self, unread: list[str], cache: CacheFile | None, mark: Mark | None, deadline: float | None
    ) -> Iterator[str]:
        """Yield a line for each version, from the last. Then add `mark`, if it still holds."""
        store, characters = self._store, 0
        fresh: list[str] = []
        while unread:
            version = unread.pop()
            name = version.rpartition("\t")[0]
            if not (location := location_named(self._state, name)):
                reading.notice_stray(store, self._directory, name)
            elif (columns := self._describe(location)) is not None:
                fresh.append("\t".join((version, *columns, ".")))
                characters += len(fresh[-1])
                yield fresh[-1]
            else:
                mark = None
            is_late = deadline is not None and store.clock.elapsed() > deadline
            if is_late or characters > _BATCH_CHARACTERS:
                if cache:
                    cache.add(fresh)
                fresh, characters = [], 0
            if is_late:
                raise OutOfTime
        # A listing may include a file that came after it began, which the journal would add again.
        if mark and not mark.unlisted_since_ms and not self._is_at(mark):
            mark = None
        if cache and (fresh or mark):
            cache.add(fresh, mark)

    def _present_mark(self) -> Mark | None:
        """None if the directory's files may change, or a change may leave its times as they are."""
        if not self._is_unchanging:
            return None
        offset = journal.length(self._store, self._directory)
        times = self._store.disk.times_of(self._path)
        is_settled = settled(times[1], self._store.clock.now_ms()) != UNSETTLED
        # A busy directory never settles, but a change unseals it or else adds to its journal.
        is_followed = is_sealed(times[0]) and journal.exists(self._store, self._directory)
        return Mark(journal.version_of(times), offset) if is_settled or is_followed else None

    def _is_at(self, mark: Mark) -> bool:
        version = self._directory_version()
        offset = journal.length(self._store, self._directory)
        return (version, offset) == (mark.version, mark.journal_offset)

    def _directory_version(self) -> str:
        return journal.version_of(self._store.disk.times_of(self._path))

    def _versions(self) -> set[str]:
        return set(self._store.disk.versions(self._path, edited=not self._is_unchanging))

    def _take_current(self, page: bytes, unread: set[str]) -> list[str]:
        current = []
        for line in page.decode(errors="replace").split("\n"):
            version = line[: line.find("\t", _AFTER_NAME)]
            if version in unread and self._is_whole(line):
                unread.remove(version)
                current.append(line)
        return current

    def _is_whole(self, line: str) -> bool:
        return line.count("\t") == self._tabs and line[-1] == "."


def _selected(page: bytes, needles: list[str] | None) -> list[str]:
    if needles is None or len(needles) > _MAX_NEEDLES:
        return page.decode(errors="replace").split("\n")[:-1]
    found = {
        line for needle in needles for line in lines_with(page, needle.encode(errors="replace"))
    }
    return [line.decode(errors="replace") for line in found]
