"""Keep the beginning and the end of a stream of any length, in bounded memory."""

from __future__ import annotations

from postbox.model.text import without_colours

_TAIL_BYTES = 2000


class Excerpt:
    """Holds all of up to `max_bytes`. Of more, it holds that many from each end."""

    def __init__(self, max_bytes: int = _TAIL_BYTES) -> None:
        self._max_bytes, self._head, self._tail = max_bytes, bytearray(), bytearray()
        self.total_bytes = 0

    @property
    def is_whole(self) -> bool:
        return self.total_bytes <= self._max_bytes

    def add(self, data: bytes) -> None:
        self.total_bytes += len(data)
        self._head += data[: self._max_bytes - len(self._head)]
        self._tail += data
        del self._tail[: -self._max_bytes]

    def head(self, max_bytes: int) -> str:
        return _text(self._head[:max_bytes])

    def tail(self, max_bytes: int = _TAIL_BYTES) -> str:
        return _text(self._tail[-max_bytes:])

    def text(self) -> str:
        """All of it, or else its end."""
        return _text(self._tail)


def _text(data: bytearray) -> str:
    return without_colours(data.decode(errors="replace")).strip()
