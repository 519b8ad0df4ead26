"""What tasks and messages carry either way: a heading, notes and files."""

from __future__ import annotations

import base64
import hashlib

from postbox.config.settings import DEFAULT_MAX_BYTES
from postbox.errors import MalformedEnvelope
from postbox.model.envelope import SCHEMA_VERSION, Envelope, serialize_envelope
from postbox.model.location import MESSAGES, Location
from postbox.model.task import DEFAULT_TENANT, Task
from postbox.model.times import iso
from postbox.store import commit, finding
from postbox.store.attachments import MAX_BYTES
from postbox.store.layout import ATTACHMENTS
from postbox.store.sites import site_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from postbox.sites.items.item import ParcelItem
    from postbox.store.layout import Store

# On a record or a note: the site that it came from. Those without it were made here.
VIA = "via"


def look_up(store: Store, item_id: str) -> Task | None:
    """A task or a message, whatever its tenant."""
    found = finding.find(store, item_id, Location(MESSAGES, item_id))
    return found.task if found else None


def heading_of(stored: Task) -> dict[str, Any]:
    return {
        "id": stored.id,
        "tenant": stored.tenant,
        "created": stored._text("created"),
        "source": stored.source,
        "session": stored._text("source_session"),
        "subject": stored._text("subject"),
        "body": stored.body,
    }


def heading_from(store: Store, item: ParcelItem, kind: str) -> dict[str, Any]:
    """`created` is by this site's clock, on which all that is fresh or old here depends."""
    fields = {
        "schema_version": SCHEMA_VERSION,
        "id": item.id,
        "event_type": f"handoff.{kind}.created",
        "type": kind,
        "tenant_id": item.line("tenant") or DEFAULT_TENANT,
        "created": iso(store.clock.now_ms()),
        "sent": item.line("created"),
        "source_role": item.address("source") or item.address("session") or item.session("source"),
        "source_session": item.session("session"),
    }
    return {**fields, "subject": item.line("subject")} if item.line("subject") else fields


def local(store: Store, name: str) -> str:
    if not name.strip() or site_names.of(store, name):
        raise MalformedEnvelope("it is for nobody at this site, and a site passes nothing on")
    return name


def stored(store: Store, state: str, fields: dict[str, Any], body: str) -> Task:
    envelope, location = Envelope(fields, body), Location(state, fields["id"])
    # The limit is the sender's, who has applied it.
    size = len(serialize_envelope(envelope).encode()) + 64
    if size > min(store.max_bytes, DEFAULT_MAX_BYTES):
        envelope = envelope.updated({"max_bytes": size})
    return Task(envelope, location, store.path_of(location))


def notes_of(notes: Iterable[dict[str, Any]]) -> list[dict[str, str]]:
    keys = ("at", "by", "address", "kind", "text")
    return [{key: str(note.get(key) or "") for key in keys} for note in notes]


def with_notes(store: Store, notes: list[dict[str, Any]], item: ParcelItem) -> list[dict[str, Any]]:
    """These, then those of the item's that are new."""
    had = {(str(n.get("sent")), str(n.get("text"))) for n in notes if n.get(VIA) == item.site}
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
        if (note.line("at"), note.text("text")) not in had
    ]
    return [*notes, *new]


def files_of(store: Store, paths: Iterable[str]) -> list[dict[str, str]]:
    files = []
    for path in paths:
        directory, _, name = path.rpartition("/")
        try:
            store.disk.require_directory(directory)
            data = base64.b64encode(store.disk.read(path, MAX_BYTES)).decode()
        except OSError as error:
            store.warn(f"the attachment {path} is left behind ({error.strerror})")
        else:
            files.append({"token": directory.rpartition("/")[2], "name": name, "data": data})
    return files


def with_files(store: Store, names: Iterable[str], item: ParcelItem) -> list[str]:
    """Stores the item's files. A repeat puts the same bytes in the same place."""
    every = dict.fromkeys(names)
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
        if f"{token}/{name}" not in every:
            directory = store.directory(ATTACHMENTS, token)
            store.disk.rename(
                commit.stage(store, store.disk.new_token(), data), f"{directory}/{name}"
            )
            store.sync(directory)
            every[f"{token}/{name}"] = None
    return list(every)
