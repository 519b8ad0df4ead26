"""The file behind a catalog. Failing to read or write it only costs time."""

from __future__ import annotations

from postbox.store.layout import CACHE, STAGING, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator


# Raise this when the line format changes, so that two releases can share a mailbox.
_LINE_FORMAT = 7
_HEADER = len("#\tr0123456789abcdef\n")


class CacheFile:
    """Append-only. The first line is this copy's token, so a mark is valid in no other copy."""

    def __init__(self, store: Store, state: str) -> None:
        self._store = store
        self._path = store.path(CACHE, f"{state}.{_LINE_FORMAT}")
        self._copy = self._part(0, _HEADER)[2:-1]

    def pages(self) -> Iterator[bytes]:
        try:
            yield from self._store.disk.pages(self._path)
        except OSError:
            return

    def mark(self, time_ns: int) -> str:
        """While this line is last, it says that the cache matches the directory at that mtime."""
        return f"#\t{self._copy}\t{time_ns}"

    def is_marked(self, time_ns: int) -> bool:
        ending = f"\n{self.mark(time_ns)}\n"
        return bool(self._copy) and self._part(-len(ending), len(ending)) == ending

    def begin(self) -> None:
        if not self._copy.startswith("r"):
            self.replace(())

    def add(self, lines: list[str]) -> None:
        try:
            # The leading newline ends any line that a killed writer left unfinished.
            self._store.disk.append(self._path, "\n".join(("", *lines, "")).encode())
        except OSError:
            pass

    def replace(self, pages: Iterable[str]) -> None:
        disk, token = self._store.disk, self._store.disk.new_token()
        staged = self._store.path(STAGING, token)
        try:
            self._store.directory(CACHE)
            disk.create(staged, f"#\t{token}\n".encode())
            for page in pages:
                disk.append(staged, page.encode())
            disk.rename(staged, self._path)
        except OSError:
            return  # A sweep removes the staged file.
        self._copy = token

    def _part(self, start: int, size: int) -> str:
        try:
            return self._store.disk.part(self._path, start, size).decode(errors="replace")
        except OSError:
            return ""
