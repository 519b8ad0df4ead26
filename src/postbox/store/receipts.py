"""Receipts record who has been shown what: one empty file per item, per session or address."""

from __future__ import annotations

from postbox.model.names import file_key
from postbox.runtime import cancelling
from postbox.store.layout import ACKED, ASKED, DELIVERED, PROCESSED, READ, Store


class Receipts:
    def __init__(self, store: Store, directory: str, owner: str) -> None:
        self._store = store
        self._names = (directory, owner)
        self._directory = store.path(directory, owner)
        self._made = False

    @classmethod
    def of_session(cls, store: Store, session: str) -> Receipts:
        return cls(store, PROCESSED, session)

    @classmethod
    def of_every_session(cls, store: Store) -> list[Receipts]:
        return [cls.of_session(store, name) for name in store.disk.names(store.path(PROCESSED))]

    @classmethod
    def of_address(cls, store: Store, key: str) -> Receipts:
        return cls(store, DELIVERED, file_key(key))

    @classmethod
    def read_by(cls, store: Store, key: str) -> Receipts:
        return cls(store, READ, file_key(key))

    @classmethod
    def acknowledged_by(cls, store: Store, key: str) -> Receipts:
        return cls(store, ACKED, file_key(key))

    @classmethod
    def of_questions(cls, store: Store) -> Receipts:
        """The messages whose senders have waited for an answer."""
        return cls(store, ASKED, file_key(store.tenant))

    @property
    def directory(self) -> str:
        return self._directory

    def markers(self) -> list[str]:
        return self._store.disk.names(self._directory)

    def write(self, marker: str) -> bool:
        """Like `take`, but a failed write raises. For a receipt that was explicitly requested."""
        try:
            self._store.disk.create(f"{self._store.directory(*self._names)}/{marker}")
        except FileExistsError:
            return False
        return True

    def __contains__(self, marker: str) -> bool:
        return self._store.disk.exists(f"{self._directory}/{marker}")

    def drop(self, marker: str) -> None:
        self._store.disk.unlink(f"{self._store.directory(*self._names)}/{marker}")

    def discard(self, marker: str) -> None:
        """Like `drop`, for a caller whose work is done whether or not it can write."""
        try:
            if marker in self:
                self.drop(marker)
        except OSError:
            pass

    def add(self, marker: str) -> None:
        """Write the receipt now, or at `confirm` if the store is holding receipts back."""
        if self._store.unconfirmed is None:
            self.take(marker)
        else:
            self._store.unconfirmed.setdefault(self._names, []).append(marker)

    def take(self, marker: str) -> bool:
        """Returns False if the receipt exists, so only one of two racing hooks shows the item."""
        try:
            if not self._made:
                self._store.directory(*self._names)
                self._made = True
            self._store.disk.create(f"{self._directory}/{marker}")
            cancelling.undo_if_cancelled(lambda: self.drop(marker))
        except FileExistsError:
            return False
        except OSError:
            self._made = False  # Without a receipt it is shown again, which beats hiding it.
        return True


def confirm(store: Store) -> list[str]:
    """Write the held-back receipts once the output is delivered. Returns the new ones' paths."""
    made: list[str] = []
    while store.unconfirmed:
        names, markers = store.unconfirmed.popitem()
        receipts = Receipts(store, *names)
        made += [store.path(*names, marker) for marker in markers if receipts.take(marker)]
    return made


def withdraw(store: Store, made: list[str]) -> None:
    """Undo `confirm`, when the output turns out not to have reached its reader."""
    for path in made:
        store.disk.unlink(path)
