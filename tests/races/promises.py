"""What must be true of a disk, given what the actors were told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from races.memory_disk import Inode, MemoryDisk
from races.verbs import (
    AND,
    BODY,
    EARLY,
    OWNER,
    ROOT,
    SAW,
    TARGET,
    TASK,
    Answer,
    Testimony,
    history_of,
    id_minted_by,
    mailbox,
    wording_of,
)

from postbox import LeaseNotOwned, MalformedEnvelope, Task, parse_envelope
from postbox.model.times import HOUR, read_time
from postbox.store import commit

_HOMES = tuple(
    f"{ROOT}/{name}/" for name in ("ready", "claimed", "review", "done", "dead", ".moving")
)
_MOVING = _HOMES[-1]
# `bad-config` is the answer while there is no mailbox yet.
_REFUSALS = {
    *("already-claimed", "lease-not-owned", "lease-expired"),
    *("wrong-state", "no-such-task", "bad-config", "not-addressed", "task-changed"),
}
_NOT_MOVES = ("send", "send-twin", "send-key", "send-review", "renew", "record-landing")
_LAPSED = "lease-expired"
_STEERED = ("cancelled", "superseded", "moved", "taken-over")
_VERDICTS = {"accept": "accepted", "accept-as-read": "accepted", "reject": "rejected"}


class Broken(Exception):
    """A promise was not kept."""


def _require(kept: object, problem: str) -> None:
    if not kept:
        raise Broken(problem)


def whole_files(inodes: Mapping[str, Inode]) -> frozenset[tuple[str, Inode]]:
    """The tasks' files. This much holds after every call, with no recovery."""
    files = {path: inode for path, inode in inodes.items() if path.startswith(_HOMES)}
    _require(len(set(map(_id_at, files))) == len(files), f"a task is in two places: {[*files]}")
    for path, inode in files.items():
        _require(_is_whole(inode.data), f"a task is not whole: {path}")
    return frozenset(files.items())


def evidence(inodes: Mapping[str, Inode]) -> frozenset[tuple[str, Inode]]:
    """All that a recovery can go by: the tasks' files, and what is staged for a move under way."""
    files = whole_files(inodes)
    tokens = [path.split(".")[3] for path, _ in files if path.startswith(_MOVING)]
    staged = [f"{ROOT}/.tmp/{token}" for token in tokens]
    return files | {(path, inodes[path]) for path in staged if path in inodes}


def settled(inodes: Mapping[str, Inode]) -> Mapping[str, Inode]:
    """The disk once a reader has set aside the outdated copies of the task."""
    disk = MemoryDisk(inodes)
    commit.settle(mailbox(disk, "settler", EARLY)._context.store, TASK)
    return disk.inodes


def recovered(inodes: Mapping[str, Inode]) -> dict[str, Task]:
    """The tasks after one recovery, each checked by itself."""
    disk, before = MemoryDisk(inodes), {_id_at(path) for path, _ in whole_files(inodes)}
    if not before:
        return {}
    # On a clock set back, every move is stale and no lease has lapsed: this sweep only recovers.
    box = mailbox(disk, "judge", EARLY - HOUR)
    box.sweep()
    _require(not disk.names(_MOVING[:-1]), "a recovery left a move unfinished")
    after = {_id_at(path) for path, _ in whole_files(disk.inodes)}
    _require(after == before, "a recovery lost a task")
    tasks = {task_id: box.show(task_id) for task_id in after}
    _require(sum("key" in t.envelope.fields for t in tasks.values()) < 2, "one key made two tasks")
    for task in tasks.values():
        _check_chain(task)
        is_kept = wording_of(task) == _wording_after(task.history)
        _require(is_kept, "the task does not say what the edits in its history made it say")
        if _change(task).get("landing"):  # It holds even if the worker died before it was told.
            _check_landing(task, _change(task)["revision"])
        workers = [r["by"] for r in task.history if r["to"] == "claimed" or _is_report(r)]
        # A task that waits in `doing` is still its last worker's to report.
        allowed = workers[-1:] if task.lane == "doing" else []
        for session in {*workers} - {*allowed}:
            try:
                box.report(task.id, "too late", session=session)
            except LeaseNotOwned:
                continue
            raise Broken(f"the former owner {session} could still report")
    return tasks


def check_answers(tasks: Mapping[str, Task], testimonies: Iterable[Testimony]) -> None:
    testimonies = list(testimonies)
    for task in tasks.values():
        _check_renewals(task, [testimony.name for testimony in testimonies])
    records = [record for task in tasks.values() for record in task.history]
    # A lapse is recorded under the holder's address, whoever sweeps.
    stored = Counter(r["address"] for r in records if r.get("reason") != _LAPSED)
    made: list[Answer] = []
    for name, answers, finished in testimonies:
        for answer in answers:
            _check_answer(tasks, name, answer)
        own = [a for a in answers if not (a.refusal or a.repeated or a.verb in _NOT_MOVES)]
        unacknowledged = stored[name] - sum(answer.verb != "sweep" for answer in own)
        _require(unacknowledged >= 0, f"an acknowledged move of {name} is not in the history")
        _require(unacknowledged <= (not finished), f"a refused move of {name} is in the history")
        made += own
    locations = {(answer.task_id, len(answer.history)) for answer in made}
    _require(len(locations) == len(made), "one move was acknowledged to two actors")


def _check_renewals(task: Task, actors: list[str]) -> None:
    """Only an actor in doubt lapses a claim made `while_open`, and only a sure one extends it."""
    late = [name for name in actors if name.startswith("late-")]
    sure = [name for name in late if name.startswith("late-sure-")]
    for claim, ending in zip(task.history, task.history[1:]):
        if claim.get("while_open") and ending.get("reason") == _LAPSED:
            _require(late != sure, "a claim lapsed though its client was known to run")
    if task.holder and task.expires_ms != read_time(task.history[-1]["lease_exp"]):
        by_owner = any("renew" in name or "late-reclaim" in name for name in actors)
        # A renewal goes by the file's name, which the session's next claim can have too.
        names = [(r["by"], r["lease_exp"]) for r in task.history if r.get("while_open")]
        by_sweep = sure and (task.holder, task.history[-1]["lease_exp"]) in names
        _require(by_owner or by_sweep, "a sweep extended a claim that was to expire")


def _check_answer(tasks: Mapping[str, Task], name: str, answer: Answer) -> None:
    if answer.refusal == "storage" and answer.verb.startswith("send"):
        # A late sweep may clear what a sender staged, who can then only say so.
        _require(id_minted_by(name) not in tasks, f"the refused task of {name} was queued")
        return
    if answer.refusal == "blocked":
        # Nothing else here gives a task a start time.
        reasons = [record.get("reason") for task in tasks.values() for record in task.history]
        _require("taken-over" in reasons, f"{name} was held back with no take-over under way")
        return
    if answer.refusal and answer.verb == "record-landing":
        recorders = [_change(task).get("summary") for task in tasks.values()]
        _require(name not in recorders, f"the refused landing of {name} is recorded")
    if answer.refusal:
        _require(answer.refusal in _REFUSALS, f"{name} met an error: {answer.refusal}")
        return
    task, length = tasks.get(answer.task_id), len(answer.history)
    _require(task, f"the task acknowledged to {name} is lost")
    kept = history_of(task)[:length] == answer.history
    _require(kept, f"an acknowledged move of {name} is not in the history")
    is_whole = answer.wording == _wording_after(task.history[:length])
    _require(is_whole, f"the task given to {name} is not wholly the old one or the new")
    if answer.verb.startswith("report"):
        # _check_chain holds the stored outcome to the latest report.
        reports = [r for r in task.history[:length] if _is_report(r)]
        stored = reports and reports[-1]["outcome_ref"] == name
        _require(stored, f"the outcome acknowledged to {name} is not the one stored")
    if answer.verb == "record-landing":
        is_kept = _change(task).get("summary") == name
        _require(is_kept, f"the landing acknowledged to {name} is not recorded")
        _check_landing(task, length)
    if answer.verb in _VERDICTS:
        last = task.history[length - 1]
        given = (last["from"], last.get("reason"), last["by"])
        _require(given == ("review", _VERDICTS[answer.verb], name), f"{name} judged no report")
    if answer.expires_ms and not answer.verb.startswith("send"):
        # A renewal goes by the file's name, which the session's next claim can have too.
        last = len(task.history) if answer.verb == "renew" or answer.repeated else length
        holder = task.history[length - 1]["by"]
        claims = [
            i
            for i, record in enumerate(task.history[:last])
            if i >= length - 1 and (record["to"], record["by"]) == ("claimed", holder)
        ]
        lasted = any(_lasts_until(task, i, answer.expires_ms) for i in claims)
        _require(lasted, f"the lease acknowledged to {name} was cut short")


def _lasts_until(task: Task, claim: int, expires_ms: int) -> bool:
    """Unless someone chose to end it."""
    if claim + 1 == len(task.history):
        return task.expires_ms >= expires_ms
    ending = task.history[claim + 1]
    return ending.get("reason") != _LAPSED or read_time(ending["at"]) >= expires_ms


def _check_landing(task: Task, revision: int) -> None:
    """`revision` is how long the history was when the landing was recorded."""
    last = task.history[revision - 1]
    _require((last["to"], last["by"]) == ("claimed", OWNER), "a former holder recorded a landing")
    for record in task.history[revision:]:
        _require(record.get("reason") not in _STEERED, f"a landing task was {record.get('reason')}")
        _require(record["to"] != "dead", "a landing task died")


def _check_chain(task: Task) -> None:
    state, holder, reporter, target = "ready", None, None, TARGET
    is_approved = False
    for index, record in enumerate(task.history):
        _require(record["from"] == state != "done", "the history is not one chain")
        if holder and record.get("reason") not in _STEERED:
            _require(record["by"] == holder, f"{record['by']} ended the claim of {holder}")
        if record.get("note", "").startswith(SAW):
            _require(record["note"] == f"{SAW}{index}", "a verdict fell on a report it never saw")
        if record.get("reason") == "edited":
            _require(state == record["to"] == "ready", "a task was edited while it did not wait")
        if _is_report(record):
            reporter = record["address"]
            skipped = task.needs_review and record["to"] == "done" and not is_approved
            _require(not skipped, "a report skipped its review")
        elif record.get("reason") == "accepted" and _change(task):
            _require(record["to"] == "ready", "an accepted change was done before it had landed")
            reporter, is_approved = None, True
        elif record.get("reason") != "accepted":
            reporter = None
        state, target = record["to"], record.get("target", target)
        holder = record["by"] if state == "claimed" else None
    agrees = (task.state, task.envelope.fields["status"], task.holder) == (state, state, holder)
    _require(agrees, f"a task lies in {task.state}/, but its last record says {state}")
    _require(task.target == target, "the target is not the last one that was given")
    _require(task.envelope.fields["outcome_ref"] == reporter, "the outcome is not the reporter's")


def _wording_after(history: list[dict]) -> tuple:
    """An editor's name says what its edit was."""
    body, subject, priority = BODY, None, "normal"
    for name in (record["by"] for record in history if record.get("reason") == "edited"):
        if name.startswith("edit-priority"):
            priority = "high"
        else:
            body = f"{body if name.startswith('edit-as-read') else BODY}{AND}{name}"
            subject = name
    return body, subject, priority


def _change(task: Task) -> dict:
    """As it is stored, since the queue's own reading of it is under test."""
    return task.envelope.fields.get("change") or {}


def _is_report(record: dict) -> bool:
    return record["to"] in ("review", "done") and "reason" not in record


def _id_at(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


@lru_cache(maxsize=4096)
def _is_whole(data: bytes) -> bool:
    try:
        return parse_envelope(data).body.startswith(BODY)
    except MalformedEnvelope:
        return False
