"""A run's output, kept in numbered parts of 1 MiB.

Past the limit, parts are deleted from the middle. So the disk that a run takes is bounded while it
runs, nothing is ever rewritten, and a reader that follows the output only needs one offset.
"""

from __future__ import annotations

from postbox.model.envelope import MAX_ATTACHED_BYTES
from postbox.store import runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from postbox.model.run import Run
    from postbox.store.layout import Store

# What a person reads, and the standard output exactly as it was printed.
LOG, STDOUT = "log", "stdout"
_PART_BYTES = 1 << 20
# Output that fits in an attachment is kept whole. Of more, this many parts stay at each end.
_MAX_WHOLE_PARTS, _KEPT_PARTS = MAX_ATTACHED_BYTES // _PART_BYTES, 12


class RunOutput:
    """One stream of one run. An instance either writes or reads, and remembers how far it is."""

    def __init__(self, store: Store, run: Run, stream: str) -> None:
        self._store, self._run, self._stream = store, run, stream
        self._offset, self._next_to_delete = 0, _KEPT_PARTS

    def write(self, data: bytes) -> None:
        while data:
            part, used = divmod(self._offset, _PART_BYTES)
            piece, data = data[: _PART_BYTES - used], data[_PART_BYTES - used :]
            length = self._store.disk.append(self._path(part), piece)
            self._offset = part * _PART_BYTES + length
            while part >= _MAX_WHOLE_PARTS and self._next_to_delete <= part - _KEPT_PARTS:
                self._store.disk.unlink(self._path(self._next_to_delete))
                self._next_to_delete += 1

    def read(self) -> Iterator[bytes]:
        """Yield what was written since the last call, with a line in place of what was cut."""
        for part in self._parts():
            start = part * _PART_BYTES
            if self._offset >= start + _PART_BYTES:
                continue
            skipped = max(0, self._offset - start)
            try:
                data = self._store.disk.part(self._path(part), skipped, _PART_BYTES - skipped)
            except FileNotFoundError:
                continue
            if start > self._offset:
                yield b"\n[postbox cut %d bytes from the middle]\n" % (start - self._offset)
            self._offset = start + skipped + len(data)
            yield data

    def size(self) -> int:
        """How much was ever written, including what was cut."""
        for part in self._parts()[-1:]:
            return part * _PART_BYTES + self._store.disk.extent_of(self._path(part))[1]
        return 0

    @property
    def offset(self) -> int:
        """Where the next read begins."""
        return self._offset

    def seek(self, offset: int) -> None:
        self._offset = offset

    def last_written_ms(self) -> int:
        times = (self._store.disk.time_of(self._path(part)) for part in self._parts()[-1:])
        return next(times, 0) // 1_000_000

    def _parts(self) -> list[int]:
        prefix = f"{self._run.name}.{self._stream}."
        names = runs.file_names(self._store, self._run.task_id)
        numbers = (name[len(prefix) :] for name in names if name.startswith(prefix))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def _path(self, part: int) -> str:
        return runs.path_of(self._store, self._run, f".{self._stream}.{part}")
