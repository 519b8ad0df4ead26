"""The file behind an index. Failing to read or write it only costs time."""

from __future__ import annotations

from postbox.store.layout import CACHE, STAGING, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

HEADER_BYTES = len("#\tr0123456789abcdef\n")
_MAX_MARK, _FINGERPRINTED = 128, 1024


class Mark:
    """While it is the last line, the file has each name of that version of its directory, once."""

    __slots__ = ("journal_offset", "unlisted_since_ms", "version")

    def __init__(self, version: str, journal_offset: int, unlisted_since_ms: int = 0) -> None:
        self.version = version
        self.journal_offset = journal_offset
        self.unlisted_since_ms = unlisted_since_ms
        """When the journal was first taken in place of a listing, or 0."""


class CacheFile:
    """Append-only, and seen as it was when this was made, with this writer's own additions.

    The first line is this copy's token, so a mark or a bookmark is valid in no other copy.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._path = store, store.path(CACHE, name)
        self.copy, self.size, self._is_behind = "", 0, False
        try:
            self.copy = self._part(0, HEADER_BYTES)[2:-1]
            self.size = store.disk.extent_of(self._path)[1]
        except OSError:
            pass

    def pages(self, start: int = 0) -> Iterator[bytes] | None:
        """None if the file is gone, or another copy has taken its place."""
        if not self.size:
            return None
        pages = self._store.disk.pages(self._path, max(start, HEADER_BYTES), self.size)
        try:
            is_same = next(pages, b"") == f"#\t{self.copy}\n".encode()
        except OSError:
            return None
        return pages if is_same else None

    def mark(self) -> Mark | None:
        try:
            ending = self._part(max(0, self.size - _MAX_MARK), min(self.size, _MAX_MARK))
            sign, copy, version, offset, since_ms = ending.split("\n")[-2].split("\t")
            mark = Mark(version, int(offset), int(since_ms))
        except (OSError, ValueError, IndexError):
            return None
        return mark if (sign, copy, ending[-1]) == ("#", self.copy, "\n") else None

    def fingerprint(self, offset: int) -> str:
        """It differs if a power cut took lines from before `offset`, and others came instead."""
        import zlib

        if not 0 < offset <= self.size:
            raise ValueError(offset)
        before = self._part(max(0, offset - _FINGERPRINTED), min(offset, _FINGERPRINTED))
        return f"{self.copy}.{zlib.crc32(before.encode()):08x}"

    def add(self, lines: list[str], mark: Mark | None = None) -> None:
        """It adds nothing once another writer has, as that one may have added the same lines."""
        if mark:
            words = ("#", self.copy, mark.version, mark.journal_offset, mark.unlisted_since_ms)
            lines = [*lines, "\t".join(map(str, words))]
        # The leading newline ends any line that a killed writer left unfinished.
        data = "\n".join(("", *lines, "")).encode(errors="replace")
        try:
            is_added = not self._is_behind and self._store.disk.extend(self._path, self.size, data)
        except OSError:
            is_added = False
        if is_added:
            self.size += len(data)
        else:
            self._is_behind = True

    def replace(self, pages: Iterable[str]) -> bool:
        disk, token = self._store.disk, self._store.disk.new_token()
        staged = self._store.path(STAGING, token)
        try:
            self._store.directory(CACHE)
            size = disk.append(staged, f"#\t{token}\n".encode())
            for page in pages:
                size = disk.append(staged, page.encode())
            disk.rename(staged, self._path)
        except OSError:
            return False  # A sweep removes the staged file.
        self.copy, self.size, self._is_behind = token, size, False
        return True

    def _part(self, start: int, size: int) -> str:
        return self._store.disk.part(self._path, start, size).decode(errors="replace")


def discard(store: Store, *kinds: str) -> None:
    """Remove the caches that have one of these words in their name."""
    for name in store.disk.names(store.path(CACHE)):
        if not {*kinds}.isdisjoint(name.split(".")):
            store.disk.unlink(store.path(CACHE, name))
