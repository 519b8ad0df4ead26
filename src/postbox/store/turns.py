"""Take turns at a change that spans several tasks. A turn ends when its process does."""

from __future__ import annotations

import errno
import fcntl
import os
from contextlib import contextmanager

from postbox.store.layout import TURNS, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_PATIENCE_S, _POLL_S = 30, 0.01


@contextmanager
def turn(store: Store, name: str) -> Iterator[None]:
    path, started = f"{store.directory(TURNS)}/{name}", store.clock.elapsed()
    descriptor = store.disk.open_lock(path)
    try:
        while not _take(descriptor):
            if store.clock.elapsed() - started > _PATIENCE_S:
                raise OSError(errno.EBUSY, f"another postbox has held it for {_PATIENCE_S} s", path)
            store.clock.sleep(_POLL_S)
        yield
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
