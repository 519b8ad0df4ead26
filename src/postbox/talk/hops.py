"""Stop two agents that keep answering each other, whatever their text and threads."""

from __future__ import annotations

from postbox.model.message import ALL, TOPIC
from postbox.model.names import address_key, file_key
from postbox.model.times import MINUTE
from postbox.store import presence
from postbox.store.layout import HOPS, Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.reader import Reader

MAX_HOPS = 20
# The count restarts after an exchange has been quiet for this long.
QUIET_MS = 10 * MINUTE


def exchanges(store: Store, sender: Reader, target: str, recipients: list[str]) -> list[Exchange]:
    """Return one exchange per recipient. A topic, or `all`, has one that all its writers share."""
    if any(name[:1] == TOPIC or name == ALL for name in target.split(",")):
        return [Exchange(store, sender, recipients, target)]
    return [Exchange(store, sender, [recipient]) for recipient in recipients]


class Exchange:
    """Counts hops. A hop is a message from the previous speaker but one, as in A, B, A."""

    def __init__(self, store: Store, sender: Reader, others: list[str], channel: str = "") -> None:
        own, other = address_key(sender.address), others[0]
        if other.startswith("session:"):  # Its answers will come from its address.
            other = presence.address_key_of(store, other.partition(":")[2]) or other
        pair = [address_key(channel)] if channel else sorted((own, other))
        self.others = others
        self._store, self._speaker = store, f"{own} {sender.owner}" if own == other else own
        self._name = store.scoped(file_key(",".join(pair)))
        fields = store.read_record(HOPS, self._name)
        at, hops = fields.get("at", ""), fields.get("hops", "")
        recent = at.isdecimal() and 0 <= store.clock.now_ms() - int(at[:15]) < QUIET_MS
        self._fields = fields if recent and hops.isdecimal() else {}

    @property
    def hops(self) -> int:
        """The count, including the message that is about to be sent."""
        hops, last = int(self._fields.get("hops", "0")[:9]), self._fields.get("last")
        if last == self._speaker:
            return hops
        return hops + 1 if self._fields.get("before") in (None, self._speaker) else 1

    @property
    def is_over(self) -> bool:
        """True past the limit, and for both sides once either has been refused."""
        speakers = (self._fields.get("last"), self._fields.get("before"))
        return self.hops > MAX_HOPS or ("told" in self._fields and self._speaker in speakers)

    def record(self, *, afresh: bool) -> None:
        last, before = self._fields.get("last"), self._fields.get("before")
        fields = {"hops": 1 if afresh else self.hops, "at": self._store.clock.now_ms()}
        before = before if last == self._speaker else last
        self._write({**fields, "last": self._speaker, "before": before})

    def is_first_refusal(self) -> bool:
        first = not self._fields.get("told")
        if first:
            self._write({**self._fields, "told": 1})
        return first

    def _write(self, fields: dict[str, object]) -> None:
        try:
            self._store.write_record(fields, HOPS, self._name)
        except OSError:
            pass  # The message is sent; one hop goes uncounted.
