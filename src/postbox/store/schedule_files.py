"""`schedules/<id>.<next>.md`: an unchanging envelope, whose name says when it is next sent."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES, Envelope, parse_envelope, serialize_envelope
from postbox.model.location import READY, Location
from postbox.model.names import is_id
from postbox.model.task import Task
from postbox.model.times import LAST_MS
from postbox.store import stamps
from postbox.store.layout import SCHEDULES, Store


class ScheduleFiles:
    def __init__(self, store: Store) -> None:
        self._store = store

    def times(self) -> dict[str, int]:
        """When each schedule is next due. If a schedule has two files, the later time wins."""
        names = (name.split(".") for name in self._store.disk.names(self._store.path(SCHEDULES)))
        found = [
            (int(parts[1]), parts[0])
            for parts in names
            if parts[2:] == ["md"] and is_id(parts[0]) and parts[1].isdecimal()
        ]
        return {schedule_id: at_ms for at_ms, schedule_id in sorted(found) if at_ms < LAST_MS}

    def read(self, schedule_id: str, at_ms: int) -> Task | None:
        """The task to send, or None if the schedule's file has gone. Raises MalformedEnvelope."""
        path = self._path(schedule_id, at_ms)
        try:
            envelope = parse_envelope(self._store.disk.read(path, MAX_FILE_BYTES))
        except FileNotFoundError:
            return None
        except (MalformedEnvelope, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error.cause
            raise MalformedEnvelope(f"{path}: {cause}", "Correct it, or remove it.") from None
        return Task(envelope, Location(READY, schedule_id), path)

    def add(self, envelope: Envelope, at_ms: int) -> str:
        name = f"{envelope.fields['id']}.{at_ms}.md"
        text = serialize_envelope(envelope)
        path = self._store.write_small_file(text, SCHEDULES, name, sync=True)
        stamps.touch(self._store, [stamps.EVERYONE])  # Each reader must plan to wake for it.
        return path

    def advance(self, schedule_id: str, at_ms: int, next_ms: int) -> None:
        """Not synced: if a crash undoes it, the occurrence's key prevents a second send."""
        old, new = self._path(schedule_id, at_ms), self._path(schedule_id, next_ms)
        try:
            self._store.disk.rename(old, new)
        except FileNotFoundError:
            pass  # Another process advanced it, or it was removed.

    def remove(self, schedule_id: str) -> None:
        while (at_ms := self.times().get(schedule_id)) is not None:
            self._store.disk.unlink(self._path(schedule_id, at_ms))
        self._store.sync(self._store.path(SCHEDULES))

    def _path(self, schedule_id: str, at_ms: int) -> str:
        return self._store.path(SCHEDULES, f"{schedule_id}.{at_ms}.md")
