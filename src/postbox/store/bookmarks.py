"""How far one question has been answered in an index, so that its next scan starts there."""

from __future__ import annotations

import zlib

from postbox.store.layout import CACHE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.store.cache_file import CacheFile
    from postbox.store.layout import Store

# To read this much again costs less than to write a file.
_WORTH_SAVING = 32 << 10


class Bookmark:
    """`question` must name all that decides which lines matter. A scan may ignore the bookmark."""

    def __init__(self, store: Store, *question: object) -> None:
        self._store, self._question = store, repr(question)
        self._name = f"bookmark.{zlib.crc32(self._question.encode()):08x}"
        self.answer = ""
        """What was saved with it, if the scan left out the lines before it."""
        self.start = self.reached = 0
        self._cache: CacheFile | None = None
        self._end = 0

    def resume(self, cache: CacheFile) -> int:
        """The offset at which to start. The scan keeps `reached` at the page that it is in."""
        self._cache, self._end = cache, cache.size
        try:
            text = cache.size >= _WORTH_SAVING and self._store.read_small_file(CACHE, self._name)
            question, fingerprint, offset, answer, _ = (text or "").split("\n")
            if question == self._question and fingerprint == cache.fingerprint(int(offset)):
                self.start, self.answer = int(offset), answer
        except (OSError, ValueError):
            pass
        return self.start

    def forget(self) -> None:
        self.start, self.answer, self._end = 0, "", 0

    def hold(self) -> None:
        """The line that the scan has just yielded must be read again next time."""
        self._end = min(self._end, self.reached)

    def save(self, answer: str = "") -> None:
        """Call it once the scan has ended. `answer` is one line."""
        if self._cache and self._end - self.start >= _WORTH_SAVING:
            try:
                fingerprint = self._cache.fingerprint(self._end)
                lines = (self._question, fingerprint, str(self._end), answer, "")
                self._store.write_small_file("\n".join(lines), CACHE, self._name)
            except OSError:
                pass
