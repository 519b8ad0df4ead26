"""Converts the fields, notes and files of tasks and messages to and from parcel items."""

from __future__ import annotations

import base64
import hashlib

from postbox.config.settings import DEFAULT_MAX_BYTES
from postbox.errors import MalformedEnvelope
from postbox.model import fields as table
from postbox.model.envelope import MAX_ATTACHED_BYTES, SCHEMA_VERSION, Envelope, serialize_envelope
from postbox.model.location import MESSAGES, Location
from postbox.model.task import DEFAULT_TENANT, Task, field_text
from postbox.model.times import iso
from postbox.sites.items.item import ParcelItem
from postbox.store import commit, finding
from postbox.store.layout import ATTACHMENTS, Store
from postbox.store.sites import site_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any


# On a record or a note: the site that it came from. Those without it were made here.
VIA = "via"
# However a character is escaped or indented in an envelope, it takes no more.
_MAX_BYTES_PER_LETTER = 16
_READERS: dict[str, Callable[[ParcelItem, str], object]] = {
    table.TEXT: ParcelItem.text,
    table.LINE: ParcelItem.line,
    table.NAME: ParcelItem.line,
    table.ADDRESS: ParcelItem.address,
    table.SESSION: ParcelItem.session,
    table.COUNT: ParcelItem.number,
    table.FLAG: ParcelItem.flag,
    table.LIST: ParcelItem.lines,
}


def look_up(store: Store, item_id: str) -> Task | None:
    """A task or a message, whatever its tenant."""
    found = finding.find(store, item_id, Location(MESSAGES, item_id))
    return found.task if found else None


def fields_of(stored: Task, crossing: str) -> dict[str, Any]:
    """The fields that cross with a TASK, a ROUND or a MESSAGE, as a parcel holds them."""
    return {field.wire: _wire_value(stored, field) for field in _rows(crossing)}


def fields_from(item: ParcelItem, crossing: str) -> dict[str, Any]:
    """The same fields as they arrive, each checked by its type. One that is absent is empty."""
    return {field.name: _READERS[field.type](item, field.wire) for field in _rows(crossing)}


def _rows(crossing: str) -> list[table.Field]:
    return [f for f in table.FIELDS if crossing in f.traits and table.CUSTOM not in f.traits]


def _wire_value(stored: Task, field: table.Field) -> object:
    value, text = stored.envelope.fields.get(field.name), field_text(stored, field.name)
    if field.type == table.COUNT:
        return value if type(value) is int and value > 0 else 0
    if field.type == table.FLAG:
        return text.lower() in ("true", "yes", "y", "on", "1")
    if field.type == table.LIST:
        return [each for each in (value if type(value) is list else [value]) if type(each) is str]
    return text or None if field.type == table.ADDRESS else text


def heading_of(stored: Task, crossing: str) -> dict[str, Any]:
    own = {"id": stored.id, "tenant": stored.tenant, "created": field_text(stored, "created")}
    return {**fields_of(stored, crossing), **own, "body": stored.body}


def heading_from(store: Store, item: ParcelItem, crossing: str, kind: str) -> dict[str, Any]:
    """`created` uses this site's clock, since ages here depend on it. `sent` keeps the sender's."""
    return {
        "schema_version": SCHEMA_VERSION,
        "id": item.id,
        "event_type": f"handoff.{kind}.created",
        "type": kind,
        "tenant_id": DEFAULT_TENANT,
        "created": iso(store.clock.now_ms()),
        "sent": item.line("created"),
        "source_role": item.address("session") or item.session("source"),
        **{name: value for name, value in fields_from(item, crossing).items() if value},
    }


def local(store: Store, name: str) -> str:
    if not name.strip() or site_names.of(store, name):
        raise MalformedEnvelope("it is for nobody at this site, and a site passes nothing on")
    return name


def stored(store: Store, state: str, fields: dict[str, Any], body: str) -> Task:
    envelope, location = Envelope(fields, body), Location(state, fields["id"])
    # The sender has already applied its own size limit, so raise ours to fit.
    limit = min(store.max_bytes, DEFAULT_MAX_BYTES)
    may_be_large = _MAX_BYTES_PER_LETTER * (len(repr(fields)) + len(body)) > limit
    if may_be_large and (size := len(serialize_envelope(envelope).encode()) + 64) > limit:
        envelope = envelope.updated({"max_bytes": size})
    return Task(envelope, location, store.path_of(location))


def notes_of(notes: Iterable[dict[str, Any]]) -> list[dict[str, str]]:
    keys = ("at", "by", "address", "kind", "text")
    return [{key: str(note.get(key) or "") for key in keys} for note in notes]


def with_notes(store: Store, notes: list[dict[str, Any]], item: ParcelItem) -> list[dict[str, Any]]:
    """Returns `notes`, followed by the item's notes that are not among them yet."""
    known = {(str(n.get("sent")), str(n.get("text"))) for n in notes if n.get(VIA) == item.site}
    new = [
        {
            "at": iso(store.clock.now_ms()),
            "by": note.session("by"),
            "address": note.address("address"),
            "kind": note.line("kind"),
            "text": note.text("text"),
            VIA: item.site,
            "sent": note.line("at"),
        }
        for note in item.parts("notes")
        if (note.line("at"), note.text("text")) not in known
    ]
    return [*notes, *new]


def files_of(store: Store, paths: Iterable[str]) -> list[dict[str, str]]:
    files = []
    for path in paths:
        directory, _, name = path.rpartition("/")
        try:
            store.disk.require_directory(directory)
            data = base64.b64encode(store.disk.read(path, MAX_ATTACHED_BYTES)).decode()
        except OSError as error:
            store.warn(f"the attachment {path} is left behind ({error.strerror})")
        else:
            files.append({"token": directory.rpartition("/")[2], "name": name, "data": data})
    return files


def with_files(store: Store, names: Iterable[str], item: ParcelItem) -> list[str]:
    """Stores the item's files. A repeat puts the same bytes in the same place."""
    paths = dict.fromkeys(names)
    for file in item.parts("files"):
        name = file.line("name")
        if not name or name[0] == "." or "/" in name or len(name.encode()) > 255:
            raise MalformedEnvelope("the name of an attachment is not a plain file name")
        try:
            data = base64.b64decode(file.text("data"), validate=True)
        except ValueError:
            raise MalformedEnvelope(f"the attachment {name} is not base64") from None
        origin = f"{item.site} {item.id} {file.line('token')}".encode()
        token = "r" + hashlib.sha256(origin).hexdigest()[:16]
        if f"{token}/{name}" not in paths:
            directory = store.directory(ATTACHMENTS, token)
            staged = commit.stage(store, store.disk.new_token(), data)
            store.disk.rename(staged, f"{directory}/{name}")
            store.sync(directory)
            paths[f"{token}/{name}"] = None
    return list(paths)
