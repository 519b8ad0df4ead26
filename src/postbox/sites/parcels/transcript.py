"""Turns mail parcels into entries that a person can read. Nothing in them is acted on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from postbox.errors import MalformedEnvelope
from postbox.model.sites import qualified
from postbox.model.text import listed
from postbox.sites.items.item import ACK, PROGRESS, WITHDRAWAL, ParcelItem
from postbox.sites.parcels import wire
from postbox.sites.parcels.identity import Identity
from postbox.sites.parcels.outbox import tenant_tag

UNREADABLE = "unreadable"
_EMPTY = {"kind": UNREADABLE, "id": "", "from": "", "to": "", "subject": "", "text": ""}


def entries(identity: Identity, data: bytes, tenant: str | None) -> list[dict[str, Any]]:
    """One for each item. It is `verified` if its key is, or once was, trusted for its sender."""
    try:
        parcel = wire.unseal(data)
        if tenant and not parcel.name.endswith(tenant_tag(tenant)):
            return []
        is_former = identity.keyring.former.get(parcel.key) == parcel.sender
        verified = is_former or identity.key_of(parcel.sender) == parcel.key
        items = ParcelItem(parcel.content(), parcel.sender).parts("items")
        return [{**_entry(item, parcel.to), "verified": verified} for item in items]
    except MalformedEnvelope as error:
        return [{**_EMPTY, "text": error.cause, "files": [], "verified": False}]


def _entry(item: ParcelItem, to: str) -> dict[str, Any]:
    names = item.lines("recipients") or [*filter(None, [item.line("target")])]
    return {
        "kind": item.line("kind"),
        "id": item.line("id"),
        "from": item.address("source") or item.site,
        "to": ", ".join(qualified(name, to) for name in names) or to,
        "subject": item.line("subject") or item.part("about").line("subject"),
        "text": "\n".join(filter(None, _texts(item))),
        "files": [file.line("name") for file in item.parts("files")],
    }


def _texts(item: ParcelItem) -> Iterator[str]:
    kind = item.line("kind")
    yield item.text("body")
    if kind == ACK:
        yield f"acknowledged by {listed(item.lines('by'))}"
    for move in item.parts("records") if kind == PROGRESS else ():
        said = move.text("outcome_ref") or move.text("note") or move.line("reason")
        yield f"{move.line('to')} by {move.line('address') or move.line('by')}" + (
            said and f": {said}"
        )
    if kind == WITHDRAWAL:
        yield item.part("move").text("note") or item.part("move").line("reason")
    for note in item.parts("notes"):
        yield f"note: {note.text('text')}"
