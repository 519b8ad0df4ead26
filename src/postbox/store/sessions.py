"""A session's owner id and registered name. `/clear` changes its id, but it keeps its claims."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.names import check_session, file_key
from postbox.store.layout import SESSIONS, Store


def owner(store: Store, session: str) -> str:
    """The id that the session had first, which is the one in its claims' names."""
    first = store.read_small_file(SESSIONS, file_key(session))
    try:
        return check_session(first) if first else session
    except UsageError:
        return session


def record_handover(store: Store, client: str, session: str) -> None:
    """`/clear` ends one id and starts the next in two hook calls, linked only by `client`."""
    store.write_small_file(owner(store, session), SESSIONS, _handover(client))


def succeed(store: Store, client: str, session: str) -> None:
    if first := store.read_small_file(SESSIONS, _handover(client)):
        store.write_small_file(first, SESSIONS, file_key(session))
        store.disk.unlink(store.path(SESSIONS, _handover(client)))


def name_of(store: Store, session: str) -> str | None:
    """The name that the session registered."""
    return store.read_record(SESSIONS, _naming(store, session)).get("address")


def set_name(store: Store, session: str, address: str | None) -> None:
    if address:
        store.write_record({"address": address}, SESSIONS, _naming(store, session))
    else:
        store.disk.unlink(store.path(SESSIONS, _naming(store, session)))


def _naming(store: Store, session: str) -> str:
    return store.scoped(f"n.{file_key(session)}")


def _handover(client: str) -> str:
    return f"cleared.{file_key(client)}"
