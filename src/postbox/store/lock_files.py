"""Locks on disk. A directory cannot be renamed onto one that holds a file, so one taker wins.

`.locks/<name>/<token>.<expiry>.<holder>` is the lock. Releasing or breaking it unlinks that exact
name, which can never be the next holder's.
"""

from __future__ import annotations

import errno

from postbox.model.front_matter.reader import FrontMatterError, read_fields
from postbox.model.front_matter.writer import write_field
from postbox.model.location import is_token
from postbox.model.lock import FOREVER_MS, Lock
from postbox.model.names import address_key, file_key
from postbox.model.text import one_line
from postbox.store import commit, stamps
from postbox.store.layout import LOCKS, QUARANTINE, STAGING, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


_TEXTS = frozenset(("name", "address", "reach", "paths"))


class Damaged(Exception):
    """The lock's directory holds something other than one valid lock, so nobody can take it."""


def path_of(store: Store, name: str) -> str:
    return store.path(LOCKS, store.scoped(file_key(address_key(name))))


def read(store: Store, directory: str) -> Lock | None:
    """The lock in that directory, even if its lease has lapsed. Raises Damaged."""
    for _ in range(commit.ATTEMPTS):
        try:
            store.disk.require_directory(directory)
            names = store.disk.names(directory)
            if not names:
                return None
            if len(names) == 1:
                path = f"{directory}/{names[0]}"
                return _parse(path, store.disk.read(path, 1 << 20).decode())
        except FileNotFoundError:
            if not store.disk.exists(directory):
                return None
        except (OSError, ValueError, FrontMatterError) as error:
            if isinstance(error, PermissionError):
                raise
            break
    raise Damaged(directory)


def every(store: Store) -> Iterator[Lock]:
    for directory in _directories(store):
        try:
            if lock := read(store, directory):
                yield lock
        except Damaged:
            continue  # Reported by `doctor`, and to whoever tries to take the lock.


def damaged(store: Store) -> Iterator[str]:
    for directory in _directories(store):
        try:
            read(store, directory)
        except Damaged:
            yield directory


def take(store: Store, lock: Lock) -> bool:
    disk, token, directory = store.disk, store.disk.new_token(), path_of(store, lock.name)
    locks, staged = store.directory(LOCKS), store.path(STAGING, token)
    name = f"{token}.{lock.expires_ms}.{lock.holder}"
    fields = {
        "name": lock.name,
        "address": lock.address,
        "reach": lock._message_address,
        "paths": lock.paths,
    }
    text = "".join(write_field(*item) for item in {**fields, "ttl_ms": lock._ttl_ms}.items())
    try:
        disk.make_directory(staged)
        disk.create(f"{staged}/{name}", text.encode(), sync=store.durable)
        store.sync(staged)
        disk.rename(staged, directory)
    except OSError as error:
        commit.discard_directory(store, staged)
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOENT):
            raise
        return False
    store.sync(locks)
    lock._path = f"{directory}/{name}"
    stamps.touch(store, [stamps.LOCKS, stamps.of_session(lock.holder)])
    return True


def set_expiry(store: Store, lock: Lock, expires_ms: int) -> bool:
    """False if the file has gone: the lock was broken, or its holder's hook renewed it."""
    directory, _, name = lock._path.rpartition("/")
    path = f"{directory}/{name.partition('.')[0]}.{expires_ms}.{lock.holder}"
    try:
        store.disk.rename(lock._path, path)
    except FileNotFoundError:
        return False
    store.sync(directory)
    lock._path, lock.expires_ms = path, expires_ms
    return True


def remove(store: Store, lock: Lock) -> None:
    store.disk.unlink(lock._path)
    store.sync(lock._path.rpartition("/")[0])
    stamps.touch(store, [stamps.LOCKS])


def move_strays_aside(store: Store, directory: str) -> None:
    """Quarantine all but one valid lock file. The directory stays: it may have a new holder."""
    disk, aside = store.disk, f"{store.directory(QUARANTINE)}/.lock."
    try:
        disk.require_directory(directory)
    except NotADirectoryError:
        disk.rename(directory, aside + disk.new_token())
        return
    valid = []
    for path in (f"{directory}/{name}" for name in disk.names(directory)):
        try:
            valid.append((_parse(path, disk.read(path, 1 << 20).decode()).expires_ms, path))
        except FileNotFoundError:
            continue
        except (OSError, ValueError, FrontMatterError):
            disk.rename(path, aside + disk.new_token())
    for _, path in sorted(valid)[:-1]:
        disk.rename(path, aside + disk.new_token())


def _directories(store: Store) -> list[str]:
    return [store.path(LOCKS, store.scoped(name)) for name in store.own_names(LOCKS)]


def _parse(path: str, text: str) -> Lock:
    token, expiry, holder = path.rpartition("/")[2].split(".", 2)
    fields = read_fields(text, _TEXTS)[0]
    paths, ttl_ms = fields.get("paths") or [], fields.get("ttl_ms")
    if not (is_token(token) and len(expiry) < 15 and fields.get("name") and type(paths) is list):
        raise ValueError(path)
    name, address, reach = (
        one_line(str(fields.get(k) or holder), 4096) for k in ("name", "address", "reach")
    )
    lock = Lock(name, holder, address, int(expiry))
    lock.paths, lock._path, lock._message_address = [str(glob) for glob in paths], path, reach
    if lock.expires_ms == FOREVER_MS:
        lock._message_address = address
    lock._ttl_ms = ttl_ms if type(ttl_ms) is int else 0
    return lock
