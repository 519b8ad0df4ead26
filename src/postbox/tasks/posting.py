"""What sending a task and sending a message share: common fields, size limits and the write."""

from __future__ import annotations

from postbox.config.settings import DEFAULT_MAX_BYTES
from postbox.errors import TooLarge
from postbox.model.envelope import SCHEMA_VERSION, Envelope, serialize_envelope
from postbox.model.location import Location
from postbox.model.names import check_name, key_hash
from postbox.model.task import Task
from postbox.model.text import require_text, stored
from postbox.model.times import iso
from postbox.runtime.packages import new_id
from postbox.store import commit
from postbox.store.sites import outbound
from postbox.tasks import moves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from postbox.context.context import Context
    from postbox.store.attachments import Paths


def heading(context: Context, kind: str, source: str, owner: str) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "schema_version": SCHEMA_VERSION,
        "id": new_id(),
        "event_type": f"handoff.{kind}.created",
        "type": kind,
        "tenant_id": context.store.tenant,
        "created": iso(context.now_ms()),
        "source_role": source,
        "source_session": owner,
    }
    # The limit is stored in the envelope, so that every reader applies the sender's limit.
    if context.config.max_envelope_bytes > DEFAULT_MAX_BYTES:
        fields["max_bytes"] = context.config.max_envelope_bytes
    return fields


def subject_field(subject: str | None) -> dict[str, Any]:
    if subject is None:
        return {}
    line = " ".join(require_text(subject, "a subject").split())
    return {"subject": check_name(line, "a subject", 4096)}


def post(
    context: Context,
    state: str,
    fields: dict[str, Any],
    body: str,
    attach: Paths,
    *,
    is_open: Callable[[Task], bool] | None = None,
) -> Task:
    """If this repeats a recent send for which `is_open` is true, return that one instead."""
    text = accepted_text(context, body)
    if not attach:
        return _write(context, state, fields, text, is_open)
    from postbox.store import attachments

    files = attachments.copy_in(context.store, attach)
    try:
        sent = _write(context, state, {**fields, "attachments": files}, text, None)
    except TooLarge:
        attachments.discard(context.store, files)
        raise
    if sent.repeated:
        attachments.discard(context.store, files)
    return sent


def accepted_text(context: Context, text: str) -> str:
    # A character is at least one byte, so oversized text can be refused before it is encoded.
    check_size(context, len(require_text(text, "a body, an outcome or a note")))
    text = stored(text)
    check_size(context, len(text.encode()))
    return text


def _write(
    context: Context,
    state: str,
    fields: dict[str, Any],
    text: str,
    is_open: Callable[[Task], bool] | None,
) -> Task:
    store, location = context.store, Location(state, fields["id"])
    task = Task(Envelope(fields, text), location, store.path_of(location))
    data = serialize_envelope(task.envelope).encode()
    check_size(context, len(data))
    outbound.mark_if_remote(store, task)
    if key := fields.get("key"):
        first_id = commit.send_once(store, task, data, key_hash(task.tenant, key))
        if first_id != task.id:
            task = moves.locate(context, first_id).task
            task.repeated = True
            # The first sender may have died before publishing the task.
            outbound.mark_if_remote(store, task)
        return task
    if not (is_open and context.config.dedupe):
        commit.send(store, task, data)
        return task
    from postbox.store import repeats

    def is_repeated(earlier: Task) -> bool:
        age_ms = context.now_ms() - earlier.created_ms
        return age_ms < context.config.dedupe_window_ms and is_open(earlier)

    try:
        return repeats.send(store, task, data, is_repeated)
    except commit.Moved:
        # Retry under a new id, so that no id is in two places if the first try was published.
        return _write(context, state, {**fields, "id": new_id()}, text, None)


def check_size(context: Context, size: int) -> None:
    limit = context.config.max_envelope_bytes
    if size > limit:
        raise TooLarge(
            f"the text does not fit in an envelope of {limit} bytes",
            "Attach it as a file, or raise max_envelope_bytes in .postbox.toml.",
        )
