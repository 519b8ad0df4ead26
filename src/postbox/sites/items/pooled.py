"""Tracks the tasks that this site has drawn from a pool, and gives back unclaimed ones."""

from __future__ import annotations

from postbox.errors import MalformedEnvelope
from postbox.model.change import is_landing
from postbox.model.history import records
from postbox.model.location import DONE, READY, Location
from postbox.model.message import POSTBOX
from postbox.model.sites import POOL, qualified
from postbox.model.summary import summary_of
from postbox.model.task import Task, field_text
from postbox.sites.items import copies, home, payload
from postbox.store import reading
from postbox.store.layout import BRIDGE, VACANCIES, Store
from postbox.store.sites import free_slots, outbound
from postbox.tasks import moves
from postbox.tasks.delivery import Deliveries
from postbox.tasks.obstacles import Obstacles
from postbox.tasks.sweeping import sweep_in_passing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.context.context import Context
    from postbox.model.lifecycle import Move

WAITING, BUSY, ENDED, ABSENT = "waiting", "busy", "ended", "absent"


class Pooled:
    """An offer is `<task id>.<round>`. Moves through `callers` leave marks; `context`'s do not."""

    def __init__(self, context: Context, callers: Store) -> None:
        self._context, self._store, self._callers = context, context.store, callers
        self._waiting: dict[str, tuple[int, int]] = {}
        """The mtime and size of each waiting offer's file, so that it is read only once."""

    def invite_workers(self) -> None:
        self._store.directory(BRIDGE, VACANCIES)

    def dismiss_workers(self) -> None:
        free_slots.close(self._store)

    def free_slots(self) -> list[tuple[int, str, list[str]]]:
        return free_slots.posted(self._store)

    def standings(self, offers: Iterable[str]) -> dict[str, str]:
        """Returns each offer's state, which is `ENDED` only once its progress is in the outbox."""
        leases = {location.task_id: location.expires_ms for location in reading.claims(self._store)}
        found, waiting, self._waiting = {}, self._waiting, {}
        for offer in offers:
            task_id, _, round_ = offer.partition(".")
            if leases.get(task_id, float("inf")) <= self._context.now_ms():
                sweep_in_passing(self._callers)  # Its worker died; no other may be left to sweep.
            if task_id in leases:
                found[offer] = BUSY
            elif self._extent(DONE, task_id):
                found[offer] = ENDED
            else:
                extent = self._extent(READY, task_id)
                is_unchanged = extent and extent == waiting.get(offer)
                found[offer] = WAITING if is_unchanged else self._standing(task_id, int(round_))
                if extent and found[offer] == WAITING:
                    self._waiting[offer] = extent
        unpacked = outbound.marks(self._store) if ENDED in found.values() else {}
        return {
            offer: BUSY if standing == ENDED and offer.partition(".")[0] in unpacked else standing
            for offer, standing in found.items()
        }

    def give_back(self, offer: str) -> bool:
        """Returns the task to the pool. False if someone has claimed it, or it is landing."""
        task_id, moved = offer.partition(".")[0], False

        def plan(task: Task) -> Move | None:
            nonlocal moved
            if not (moved := task.state == READY and not is_landing(task)):
                return None
            if field_text(task, "home"):
                return copies.given_back(self._store, task)
            return home.retargeted(task, qualified(task.target, POOL), self._context.now_ms())

        task = moves.change(self._context, task_id, plan)
        if moved:
            if task.state != READY:
                Deliveries(self._store).record(summary_of(task))
            outbound.mark(self._store, task_id)
        return moved

    def _extent(self, state: str, task_id: str) -> tuple[int, int] | None:
        try:
            return self._store.disk.extent_of(self._store.path_of(Location(state, task_id)))
        except FileNotFoundError:
            return None

    def _standing(self, task_id: str, round_: int) -> str:
        try:
            task = payload.look_up(self._store, task_id)
        except MalformedEnvelope:
            return ABSENT
        if not task or copies.was_given_back(task):
            return ABSENT
        if task.state not in home.OPEN or not _is_drawn(task, round_):
            return ENDED
        if is_landing(task):  # Another site would land the task a second time.
            return BUSY
        is_free = task.state == READY and not Obstacles(self._store).before(task)
        return WAITING if is_free else BUSY


def _is_drawn(task: Task, round_: int) -> bool:
    """Whether the task is here because of that offer, and has not been reassigned since."""
    if field_text(task, "home"):
        return task.envelope.fields.get("home_round") == round_
    later = [record for record in records(task)[round_:] if record.text("target")]
    return len(later) == 1 and later[0].session == POSTBOX
