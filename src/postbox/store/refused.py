"""The text of a report that was not taken. It is someone's work, so it is kept."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.envelope import MAX_FILE_BYTES, Envelope, parse_envelope, serialize_envelope
from postbox.model.task import Task
from postbox.model.times import iso
from postbox.store.layout import REFUSED, Store


def keep(store: Store, task: Task, session: str, verb: str, text: str) -> str:
    """Save the text and return its path. The same text from the same session is saved once."""
    return keep_for(store, task.id, task.target, session, verb, text)


def keep_for(store: Store, task_id: str, target: str, session: str, verb: str, text: str) -> str:
    """Like `keep`, for a task that may be gone. `task_id` may be only the end of an id."""
    for path, kept in read(store, task_id).items():
        if (kept.fields.get("by"), kept.body) == (session, text):
            return path
    now_ms = store.clock.now_ms()
    fields = {"id": task_id, "target": target, "at": iso(now_ms), "by": session, "verb": verb}
    name = f"{now_ms}.{store.disk.new_token()}.md"
    content = serialize_envelope(Envelope(fields, text))
    return store.write_small_file(content, REFUSED, task_id, name, sync=True)


def read(store: Store, task_id: str) -> dict[str, Envelope]:
    kept = {}
    for name in sorted(store.disk.names(store.path(REFUSED, task_id))):
        path = store.path(REFUSED, task_id, name)
        try:
            kept[path] = parse_envelope(store.disk.read(path, MAX_FILE_BYTES))
        except (MalformedEnvelope, OSError):
            continue  # Probably an editor's temporary file.
    return kept
