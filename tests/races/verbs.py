"""What an actor can do, and the answers that it gets."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import NamedTuple

from postbox import Claim, Config, Mailbox, PostboxError, Task
from postbox.model import lifecycle
from postbox.model.times import HOUR
from postbox.store import commit
from postbox.tasks import changes, finishing, moves, taking_over

ROOT, TARGET, BODY, KEY = "/box", "web", "Fix the login page", "the-key"
# An actor whose role has this prefix can prove that the owner's client runs. The rest are in doubt.
SURE = "sure:"
OWNER, SAW, AND = "owner", "saw ", "\nand "
COMMIT, PARENT = "c" * 40, "b" * 40
# To a late actor an early one's leases and staged files are old. Either finds the other's moves
# stale: one deadline has passed, and the other lies too far ahead.
EARLY = 1_900_000_000_000
LATE = EARLY + 2 * HOUR


def id_minted_by(name: str) -> str:
    name = name.replace("send-review", "send-key")  # Either makes the task that is fought over.
    return f"01ba60d3-3800-7000-8000-{zlib.crc32(name.encode()):012x}"


# The task that everyone fights over: the first keyed send's, before or in the race.
TASK = id_minted_by("send-key.0")


def _recover(box: Mailbox, _: str) -> None:
    """Also of live moves, as any verb does once it has waited a second."""
    for entry in commit.entries(box._context.store):
        commit.recover(box._context.store, entry)


def _take_over(box: Mailbox, me: str) -> Task:
    """One move. A whole take-over of a claim is this verb twice."""
    return taking_over.make_next_move(box._context, TASK, box._reader(me), box._ttl_ms(None), True)


def _claim_while_open(box: Mailbox, _: str) -> Claim:
    box._context.claims_while_open = True
    return box.claim(TASK, session=OWNER)


def _hand_to_person(box: Mailbox, me: str) -> Task:
    return finishing.hand_to_person(box._context, TASK, OWNER, me, "denied")


def _supersede(box: Mailbox, me: str) -> Task:
    """The move that follows the send of a replacement."""
    context = box._context
    return moves.change(context, TASK, lambda old: lifecycle.supersede(old, context.actor(me), me))


def _record_landing(box: Mailbox, me: str) -> Task:
    fields = {"onto": "night", "landing": [f"{COMMIT} {PARENT}"], "summary": me}
    return changes.record(box._context, TASK, OWNER, fields)


def _report_change(stage: str) -> Callable[[Mailbox, str], Task]:
    """A change that has not landed is reported for review."""
    fields = {"onto": "night", "stage": stage, "commit": COMMIT, "landing": None}
    review = stage != "landed"
    return lambda box, me: changes.report(box._context, TASK, OWNER, me, fields, {}, review=review)


def _accept_as_read(box: Mailbox, me: str) -> Task:
    """Its text says how long a history it saw."""
    task = box.show(TASK)
    text = f"{SAW}{len(task.history)}"
    return box.accept(TASK, text, force=True, revision=task.revision, session=me)


def _edit_as_read(box: Mailbox, me: str) -> Task:
    """As a person's editor does, it adds to the text that it read."""
    task = box.show(TASK)
    return box.edit(TASK, f"{task.body}{AND}{me}", subject=me, revision=task.revision, session=me)


def _drag(lane: str) -> Callable[[Mailbox, str], Task]:
    return lambda box, me: box.move(TASK, lane, force=True, session=me)


# Every text is the actor's name, so that the stored one shows whose it is.
VERBS: dict[str, Callable[[Mailbox, str], object]] = {
    "send-key": lambda box, me: box.send(TARGET, BODY, key=KEY, session=me),
    "send-review": lambda box, me: box.send(TARGET, BODY, key=KEY, session=me, review=True),
    "send": lambda box, me: box.send(TARGET, BODY, session=me, dedupe=False),
    "send-twin": lambda box, me: box.send(TARGET, BODY, session=me),
    "claim": lambda box, me: box.claim(TASK, session=me),
    "claim-next": lambda box, me: box.claim_next(session=me),
    "report-own": lambda box, me: box.report(TASK, me, session=me),
    "release-own": lambda box, me: box.release(TASK, me, session=me),
    "reclaim": lambda box, me: box.claim(TASK, session=OWNER),
    "renew": lambda box, me: box.renew(TASK, session=OWNER, ttl="90m"),
    "report": lambda box, me: box.report(TASK, me, session=OWNER),
    "fail": lambda box, me: box.fail(TASK, me, session=OWNER),
    "fail-retry": lambda box, me: box.fail(TASK, me, session=OWNER, retry=True),
    "release": lambda box, me: box.release(TASK, me, session=OWNER),
    "cancel": lambda box, me: box.cancel(TASK, me, session=me),
    "retry": lambda box, me: box.retry(TASK, session=me),
    "edit": lambda box, me: box.edit(TASK, f"{BODY}{AND}{me}", subject=me, session=me),
    "edit-as-read": _edit_as_read,
    "edit-priority": lambda box, me: box.edit(TASK, priority="high", session=me),
    "accept": lambda box, me: box.accept(TASK, me, force=True, session=me),
    "accept-as-read": _accept_as_read,
    "reject": lambda box, me: box.reject(TASK, me, force=True, session=me),
    **{f"drag-{lane}": _drag(lane) for lane in ("todo", "doing", "review", "done")},
    "reassign": lambda box, me: box.move(TASK, to="api", session=me),
    "take-over": _take_over,
    "hand-to-person": _hand_to_person,
    "supersede": _supersede,
    "record-landing": _record_landing,
    "report-change": _report_change("finished"),
    "report-landed": _report_change("landed"),
    "sweep": lambda box, me: box.sweep(),
    "recover": _recover,
    "settle": lambda box, me: commit.settle(box._context.store, TASK),
    "reclaim-while-open": _claim_while_open,
}


class Answer(NamedTuple):
    """A refusal, or a task as it was acknowledged."""

    verb: str
    refusal: str = ""
    task_id: str = ""
    history: tuple = ()
    repeated: bool = False
    expires_ms: int | None = None
    wording: tuple = ()


class Testimony(NamedTuple):
    """What an actor has been told. One that has not finished may as well have crashed."""

    name: str
    answers: tuple[Answer, ...]
    finished: bool


def history_of(task: Task) -> tuple:
    return tuple(tuple(record.items()) for record in task.history)


def wording_of(task: Task) -> tuple:
    """What it asks for, in the parts that an edit changes."""
    return task.body, task.envelope.fields.get("subject"), task.priority


def ask(box: Mailbox, verb: str, name: str) -> list[Answer]:
    try:
        given = VERBS[verb](box, name)
    except PostboxError as error:
        return [Answer(verb, error.reason)]
    except _Warned as warning:
        return [Answer(verb, f"the warning {warning}")]
    if isinstance(given, Claim):
        given = given.task
    tasks = [given] if isinstance(given, Task) else given or []
    return [
        Answer(verb, "", t.id, history_of(t), t.repeated, t.expires_ms, wording_of(t))
        for t in tasks
    ]


class StoppedClock:
    """The time of day stands still, and all patience has run out whenever it is asked about."""

    def __init__(self, now_ms: int) -> None:
        self._now_ms = now_ms
        self._elapsed = 0.0

    def now_ms(self) -> int:
        return self._now_ms

    def elapsed(self) -> float:
        self._elapsed += 60
        return self._elapsed

    def sleep(self, seconds: float) -> None:
        pass


def mailbox(disk: object, name: str, now_ms: int) -> Mailbox:
    """Its address is the actor's name, which every record that it writes will carry."""
    config = Config(ROOT, "/")
    config.identities = [name] if name.startswith("drag") else [name, TARGET]
    return Mailbox(config, on_warning=_warned, _disk=disk, _clock=StoppedClock(now_ms))


class _Warned(Exception):
    """Nothing on this disk deserves a warning."""


def _warned(warning: str) -> None:
    raise _Warned(warning)
