"""End an exchange in which two agents only answer each other, whatever its words and threads."""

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
# An exchange that rests for this long starts afresh.
QUIET_MS = 10 * MINUTE


def exchanges(store: Store, sender: Reader, target: str, recipients: list[str]) -> list[Exchange]:
    """One with each recipient; but all who write to a topic, or to all, meet in one."""
    if any(name[:1] == TOPIC or name == ALL for name in target.split(",")):
        return [Exchange(store, sender, recipients, target)]
    return [Exchange(store, sender, [recipient]) for recipient in recipients]


class Exchange:
    """A hop is a message from whoever spoke before the last speaker."""

    def __init__(self, store: Store, sender: Reader, others: list[str], location: str = "") -> None:
        own, other = address_key(sender.address), others[0]
        if other.startswith("session:"):  # Its answers will come from its address.
            other = presence.address_key_of(store, other.partition(":")[2]) or other
        pair = [address_key(location)] if location else sorted((own, other))
        self.others = others
        self._store, self._speaker = store, f"{own} {sender.owner}" if own == other else own
        self._name = store.scoped(file_key(",".join(pair)))
        fields = store.read_record(HOPS, self._name)
        at, hops = fields.get("at", ""), fields.get("hops", "")
        recent = at.isdecimal() and 0 <= store.clock.now_ms() - int(at[:15]) < QUIET_MS
        self._fields = fields if recent and hops.isdecimal() else {}

    @property
    def hops(self) -> int:
        """With the message that is about to be sent."""
        hops, last = int(self._fields.get("hops", "0")[:9]), self._fields.get("last")
        if last == self._speaker:
            return hops
        return hops + 1 if self._fields.get("before") in (None, self._speaker) else 1

    @property
    def is_over(self) -> bool:
        """For both sides, once either has been refused."""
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
