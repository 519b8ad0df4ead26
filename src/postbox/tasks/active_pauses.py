"""Decide what the pauses in force keep from one reader. Claims, workers and waking all ask here."""

from __future__ import annotations

from postbox.model.names import address_key
from postbox.store import pauses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.model.matching import Audience
    from postbox.store.pauses import Pause


class ActivePauses:
    """The pauses as they were when this was made. It is false if there are none.

    A pause keeps its address's tasks from everyone. From a reader who acts as that address it keeps
    all tasks, or a folder would go on working under its other identities.
    """

    __slots__ = ("_audience", "_own", "_store", "names")

    def __init__(self, context: Context, owner: str, audience: Audience | None = None) -> None:
        """Without `audience`, the reader takes what its session and its folder answer to."""
        self._store, self.names = context.store, pauses.names(context.store)
        self._audience = audience
        self._own: list[str | None] = [None]
        if self.names:
            self._audience = audience = audience or context.audience(owner)
            session = f"session:{owner}"
            # A reader that was given identities acts only as those, in whatever folder it runs.
            if audience.keys is None or address_key(session) in audience.keys:
                self._own += [context.identities_of(owner)[0], context.address, session]

    def __bool__(self) -> bool:
        return bool(self.names)

    def keeps(self, tenant: str, target: str | None) -> bool:
        """Whether a task or a message for this target must wait."""
        return bool(self.names and self._covering(tenant, target))

    def keeps_everything(self) -> bool:
        """Whether nothing of the reader's own tenant can reach it."""
        tenant, audience = self._store.tenant, self._audience
        if self.keeps(tenant, None):
            return True
        keys = audience.keys if audience and not audience.folder else None
        return bool(keys) and all(self.keeps(tenant, key) for key in keys or ())

    def recalling(self, tenant: str, target: str) -> Pause | None:
        """The pause, if any, for which a run of a task for this target must stop."""
        found = (pauses.read(self._store, name) for name in self._covering(tenant, target))
        return next((pause for pause in found if pause and pause.now), None)

    def causes(self) -> list[Pause]:
        """The pauses that keep something from this reader. That of every address comes first."""
        audience, own = self._audience, self._covering(self._store.tenant, None)
        return [
            pause
            for pause in pauses.own(self._store, self.names)
            if pause.name in own or (audience and audience.accepts(pause.target or ""))
        ]

    def _covering(self, tenant: str, target: str | None) -> list[str]:
        wanted = (pauses.name_of(tenant, address) for address in (*self._own, target))
        return [name for name in wanted if name in self.names]
