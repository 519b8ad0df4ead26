"""The base class of Mailbox, which holds its settings and the caller's identity."""

from __future__ import annotations

import os

from postbox.config import settings
from postbox.config.load import working_directory
from postbox.config.settings import Config
from postbox.context.context import Context
from postbox.context.guard import Guard
from postbox.model.times import duration_ms, lease_ms
from postbox.store.clock import Clock
from postbox.store.disk import Disk
from postbox.tasks import moves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from postbox.context.reader import Reader
    from postbox.model.times import Duration


class Base:
    def __init__(
        self,
        where: Config | str | os.PathLike[str],
        *,
        tenant: str | None = None,
        identities: Iterable[str] | None = None,
        lease_ttl: Duration | None = None,
        max_attempts: int | None = None,
        durability: str | None = None,
        dedupe: bool | None = None,
        on_warning: Callable[[str], None] | None = None,
        _disk: Disk | None = None,
        _clock: Clock | None = None,
    ) -> None:
        """`where` is the result of `load_config`, or the mailbox's directory.

        The keywords override the settings. Warnings go to the `postbox` logger by default.
        """
        config = Config("", "")
        if isinstance(where, Config):
            vars(config).update(vars(where))
        else:
            config.cwd = working_directory()
            config.directory = os.path.abspath(os.path.expanduser(where))
        if identities is not None and not isinstance(identities, str):
            identities = list(identities)
        for key, value in (
            ("tenant_id", tenant),
            ("identities", identities),
            ("max_attempts", max_attempts),
            ("durability", durability),
            ("dedupe", dedupe),
        ):
            if value is not None:
                settings.apply(config, key, value)
        if lease_ttl is not None:
            config.lease_ms = lease_ms(lease_ttl)
        self._context = Context(config, _disk or Disk(), _clock or Clock(), on_warning or _log)
        self._guard = Guard(config.directory, self._context.start_due_work)

    def __repr__(self) -> str:
        return f"<Mailbox {self.directory} as {self.address}>"

    @property
    def directory(self) -> str:
        return self._context.store.root

    @property
    def address(self) -> str:
        """The address that this caller sends from."""
        return self._context.address

    def _reader(self, session: str | None, source: str | None = None) -> Reader:
        from postbox.context.reader import Reader

        return Reader.of(self._context, session, source)

    def _identify(self, task_id: str, session: str | None) -> tuple[str, str]:
        return moves.resolve(self._context, task_id), self._context.owner(session)

    def _ttl_ms(self, ttl: Duration | None) -> int:
        return self._context.config.lease_ms if ttl is None else lease_ms(ttl)


def optional_ms(duration: Duration | None) -> int | None:
    return None if duration is None else duration_ms(duration)


def optional_lease_ms(ttl: Duration | None) -> int | None:
    return None if ttl is None else lease_ms(ttl)


def _log(warning: str) -> None:
    import logging

    logging.getLogger("postbox").warning("%s", warning)
