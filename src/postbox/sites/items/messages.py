"""Messages between sites, and their acknowledgements. Read receipts are not sent."""

from __future__ import annotations

from postbox.context.reader import Reader
from postbox.errors import MalformedEnvelope
from postbox.model import fields as table
from postbox.model.location import MESSAGES
from postbox.model.matching import Audience
from postbox.model.message import ALL, recipients
from postbox.model.names import address_key, is_id
from postbox.model.sites import qualified, split
from postbox.model.task import Task, field_text
from postbox.sites.items import payload
from postbox.sites.items.item import MESSAGE, ParcelItem
from postbox.store import stamps
from postbox.store.receipts import Receipts
from postbox.store.sites import site_names
from postbox.talk.hops import exchanges

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from postbox.store.layout import Store

_THREAD = [field.name for field in table.FIELDS if table.THREAD in field.traits]


def sites_of(store: Store, message: Task) -> set[str]:
    return {site for key in recipients(message) if (site := site_names.of(store, key))}


def item_for(store: Store, message: Task, site: str) -> dict[str, Any]:
    is_to_all = message.target in (qualified(ALL, site), qualified(ALL, ALL))
    return {
        "kind": MESSAGE,
        **payload.heading_of(message, table.MESSAGE),
        **{key: field_text(message, key) for key in _THREAD},
        "recipients": [split(key)[0] for key in recipients(message) if split(key)[1] == site],
        **({"to_all": True} if is_to_all else {}),
        "files": payload.files_of(store, message.attachments),
    }


def new(store: Store, item: ParcelItem, may_answer: Callable[[str], bool]) -> Task:
    """Builds the local message. It joins a thread only if `may_answer` allows its parents."""
    keys = ",".join(item.lines("recipients")).split(",")
    names = ",".join(address_key(payload.local(store, key.strip())) for key in keys)
    fields = payload.heading_from(store, item, table.MESSAGE, "message")
    fields |= {"target": ALL if item.flag("to_all") else names, "recipients": names}
    thread = {key: parent for key in _THREAD if (parent := item.line(key))}
    if "thread" in thread and all(
        is_id(parent) and may_answer(parent) for parent in thread.values()
    ):
        fields |= thread
    if files := payload.with_files(store, [], item):
        fields["attachments"] = files
    return payload.stored(store, MESSAGES, fields, item.text("body"))


def count_hop(store: Store, message: Task) -> None:
    """Applies the hop limit across sites, so that two agents cannot reply for ever."""
    session = field_text(message, "source_session")
    sender = Reader(Audience(()), [message.source or session], session, session)
    # Even a broadcast counts for each recipient, as it does at its sender's site.
    for exchange in exchanges(store, sender, "", recipients(message)):
        exchange.record(afresh=False)


def acknowledgers(store: Store, message: Task) -> list[str]:
    return [k for k in recipients(message) if message.id in Receipts.acknowledged_by(store, k)]


def take_acknowledgements(store: Store, message: Task, item: ParcelItem) -> None:
    keys = {qualified(name, item.site) for name in item.lines("by")}
    if message.state != MESSAGES or not keys.issubset(recipients(message)):
        raise MalformedEnvelope("it acknowledges what was not sent to that address")
    for key in keys:
        Receipts.acknowledged_by(store, key).write(message.id)
    stamps.touch(store, [stamps.ACKS])
