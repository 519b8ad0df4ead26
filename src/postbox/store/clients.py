"""The client process of each interactive session, and what its hooks last said that it does."""

from __future__ import annotations

from postbox.model.names import file_key
from postbox.runtime.client_process import ClientProcess
from postbox.store.layout import CLIENTS, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Each is an empty file whose mtime says when that hook last ran, so that a shell can set it.
PROMPT, TOOL, DIALOG, STOP = MARKS = ("prompt", "tool", "dialog", "stop")
_LOGGED = "logged"
# A session that is resumed in a second window may still be open in the first.
_EARLIER = "earlier"


def record(store: Store, session: str, process: ClientProcess) -> bool:
    """Returns False if that was the record already."""
    known = read(store, session)
    if is_new := not known or known.fields() != process.fields():
        if known and not known.is_same_as(process) and known.row():
            store.write_record(known.fields(), CLIENTS, f"{file_key(session)}.{_EARLIER}")
        store.write_record(process.fields(), CLIENTS, file_key(session))
    return is_new


def read(store: Store, session: str) -> ClientProcess | None:
    return read_named(store, file_key(session))


def is_running(store: Store, session: str) -> bool:
    """False in doubt."""
    process = read(store, session)
    return bool(process and process.row())


def forget(store: Store, session: str, process: ClientProcess) -> None:
    """A session that was resumed in another process keeps the record of that one."""
    _forget_named(store, file_key(session), process)


def forget_others(store: Store, session: str, process: ClientProcess) -> None:
    """A client shows one session at a time, and may have left the last without a word."""
    names = () if process.is_shared else store.disk.names(store.path(CLIENTS))
    for name in {name.partition(".")[0] for name in names} - {file_key(session)}:
        _forget_named(store, name, process)


def _forget_named(store: Store, name: str, process: ClientProcess) -> None:
    for each in (name, f"{name}.{_EARLIER}"):
        if (known := _read_file(store, each)) and known.is_same_as(process):
            store.disk.unlink(store.path(CLIENTS, each))
            for suffix in () if read_named(store, name) else (*MARKS, _LOGGED):
                store.disk.unlink(store.path(CLIENTS, f"{name}.{suffix}"))


def unused_paths(store: Store) -> Iterator[str]:
    """The files of the sessions that cannot be proved to run."""
    for name in store.disk.names(store.path(CLIENTS)):
        process = read_named(store, name.partition(".")[0])
        if not (process and process.row()):
            yield store.path(CLIENTS, name)


def mark(store: Store, session: str, name: str) -> None:
    path = mark_path(store, session, name)
    store.disk.append(path, b"")
    store.disk.set_time(path, store.clock.now_ms() * 1_000_000)


def mark_path(store: Store, session: str, name: str) -> str:
    return store.path(CLIENTS, f"{file_key(session)}.{name}")


def marked_ms(store: Store, session: str, name: str) -> int:
    """0 if that hook has never run."""
    try:
        return store.disk.time_of(mark_path(store, session, name)) // 1_000_000
    except FileNotFoundError:
        return 0


def last_logged(store: Store, session: str) -> str | None:
    """The session's state as the audit log last gave it."""
    return store.read_small_file(CLIENTS, f"{file_key(session)}.{_LOGGED}")


def set_logged(store: Store, session: str, state: str) -> None:
    store.write_small_file(state, CLIENTS, f"{file_key(session)}.{_LOGGED}")


def read_named(store: Store, name: str) -> ClientProcess | None:
    """`name` is a session's file key. Of two processes, it gives the later one while that runs."""
    later, earlier = _read_file(store, name), _read_file(store, f"{name}.{_EARLIER}")
    return earlier if earlier and earlier.row() and not (later and later.row()) else later


def _read_file(store: Store, name: str) -> ClientProcess | None:
    try:
        fields = store.read_record(CLIENTS, name)
    except OSError:
        return None  # A record that cannot be read proves nothing, and must not stop a sweep.
    return ClientProcess(fields) if fields else None
