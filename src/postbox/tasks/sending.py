"""Make a task and queue it."""

from __future__ import annotations

from postbox.errors import Command, Fix, UsageError
from postbox.model.envelope import Envelope, serialize_envelope
from postbox.model.history import was_edited, was_reassigned, was_reworded
from postbox.model.location import DEAD, DONE, READY, Location
from postbox.model.matching import is_glob
from postbox.model.names import address_key, check_name, short_id
from postbox.model.repeats import OWN_GROUP
from postbox.model.task import DEFAULT_MAX_ATTEMPTS, PRIORITIES, Task, untouched_fields
from postbox.model.text import one_line, stored
from postbox.model.times import clock_time, due_ms, iso, moment_ms
from postbox.tasks import moves, posting
from postbox.tasks.addressing import address_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, TypedDict

    from postbox.context.context import Context
    from postbox.model.times import Moment
    from postbox.store.attachments import Paths

    class SendOptions(TypedDict):
        """Everything that a send takes besides its target and text. `Mailbox.send` explains them.

        Every key is required, so mypy names each place that a new option has not yet reached.
        """

        subject: str | None
        type: str | None
        priority: str
        after: Iterable[str]
        not_before: Moment | None
        due: Moment | None
        supersedes: Iterable[str]
        key: str | None
        source: str | None
        session: str | None
        force: bool
        group: str | None
        attach: Paths
        dedupe: bool
        review: bool
else:
    SendOptions = dict  # The typing module is too slow to import for every send.

DEFAULT_OPTIONS: SendOptions = {
    "subject": None,
    "type": None,
    "priority": "normal",
    "after": (),
    "not_before": None,
    "due": None,
    "supersedes": (),
    "key": None,
    "source": None,
    "session": None,
    "force": False,
    "group": None,
    "attach": (),
    "dedupe": True,
    "review": False,
}
# For tasks that postbox sends for someone. The target is already checked; a key prevents repeats.
ON_BEHALF: SendOptions = {**DEFAULT_OPTIONS, "force": True, "dedupe": False}
MAX_LINKS = 1000
# A schedule leaves this many bytes free for the fields that only a send adds.
_SEND_FIELDS_BYTES = 512


def send(
    context: Context,
    target: str,
    body: str,
    options: SendOptions,
    extra: dict[str, Any] | None = None,
) -> Task:
    """`extra` holds envelope fields that no option sets. The empty ones are left out."""
    store, owner = context.store, context.owner(options["session"])
    store.open()
    began_ms = context.now_ms()
    blockers = linked(context, options["after"])
    replaced = linked(context, options["supersedes"], as_named=True)
    placed: dict[str, Any] = {"blocked_by": list(blockers), "supersedes": list(replaced)}
    if replaced:
        from postbox.tasks import replacing

        placed |= replacing.inherited(context, replaced, list(blockers))
        if options["group"] is not None:
            del placed["group"]
    given = {name: value for name, value in (placed | (extra or {})).items() if value}
    fields, key = first_fields(context, target, options, owner) | given, options["key"]

    is_open = _is_open if options["dedupe"] else None
    task = posting.post(context, READY, fields, body, options["attach"], is_open=is_open)
    if key and task.repeated and not _says_the_same(task, fields["target"], body):
        store.warn(
            f'the key "{key}" already stands for {short_id(task.id)}, which has another target '
            "or text; nothing new was sent"
        )
    warn_of_dead(context, blockers.values())
    if options["due"] is not None and not task.repeated:
        warn_if_overdue(context, task, began_ms)
    if not task.needs_review and any(old.needs_review for old in replaced.values()):
        store.warn(f"{short_id(task.id)} has no --review, unlike the task that it replaces")
    for old_id in task.envelope.fields.get("supersedes") or ():
        from postbox.tasks import replacing

        replacing.replace(context, old_id, task.id, owner)
    return task


def warn_of_dead(context: Context, blockers: Iterable[Task]) -> None:
    for short in (short_id(each.id) for each in blockers if each.state == DEAD):
        context.store.warn(f"{short} is dead, so this waits for its retry (postbox retry {short})")


def warn_if_overdue(context: Context, task: Task, began_ms: int) -> None:
    """`began_ms` is from before the due time was read, so that a short duration is never past."""
    if task.due_ms is not None and task.due_ms < began_ms:
        when = clock_time(task.due_ms, began_ms)
        context.store.warn(f"{short_id(task.id)} is overdue already: its due time, {when}, is past")


def first_fields(context: Context, target: str, options: SendOptions, owner: str) -> dict[str, Any]:
    """The fields of a new task that waits for no other, and replaces none."""
    fields = _common_fields(context, target, options, owner) | untouched_fields()
    if options["review"]:
        fields["review"] = True
    if options["key"] is not None:
        fields["key"] = check_name(options["key"], "a key")
    if options["group"] is not None:
        from postbox.tasks.groups import check_group

        fields["group"] = check_group(options["group"])
    # The limit is stored in the task, so that it applies whichever process sweeps.
    if context.config.max_attempts != DEFAULT_MAX_ATTEMPTS:
        fields["max_attempts"] = context.config.max_attempts
    return {**fields, "status_history": []}


def draft(context: Context, target: str, body: str, options: SendOptions) -> Task:
    """Validate and build a task that a schedule will send later. Nothing is written."""
    context.open()
    owner = context.owner(options["session"])
    fields = _common_fields(context, target, {**options, "type": "schedule"}, owner)
    envelope = Envelope(fields, posting.accepted_text(context, body))
    posting.check_size(context, len(serialize_envelope(envelope).encode()) + _SEND_FIELDS_BYTES)
    return Task(envelope, Location(READY, fields["id"]), "")


def _common_fields(
    context: Context, target: str, options: SendOptions, owner: str
) -> dict[str, Any]:
    source, kind = options["source"], options["type"]
    source = context.identities_of(owner)[0] if source is None else check_name(source, "a source")
    kind = "brief" if kind is None else check_name(kind, "a type")
    return {
        **posting.heading(context, kind, source, owner),
        "target": task_address(context, target, force=options["force"]),
        **posting.subject_field(options["subject"]),
        **_timing(options["priority"], options["not_before"], options["due"], context.now_ms()),
    }


def fan_out(
    context: Context, targets: Iterable[str], options: SendOptions
) -> list[tuple[str, SendOptions]]:
    """Pair each target with its options. All are checked first, so a typo sends nothing."""
    typed = split_targets(targets) if isinstance(targets, str) else list(targets)
    if not 0 < len(typed) <= MAX_LINKS:
        raise UsageError(f"a send goes to 1 to {MAX_LINKS} targets", "Send it in parts.")
    context.store.open()
    addresses = (task_address(context, name, force=options["force"]) for name in typed)
    distinct = {address_key(address): address for address in addresses}
    blockers = list(linked(context, options["after"] or ()))
    shared: SendOptions = {**options, "force": True, "after": blockers}
    if shared["group"] is None:
        replaced = linked(context, options["supersedes"], as_named=True).values()
        inherited = next((old.group for old in replaced if old.group), None)
        shared["group"] = inherited or OWN_GROUP + context.store.disk.new_token()[-6:]
    key = options["key"]
    return [(to, {**shared, "key": key and f"{key} {name}"}) for name, to in distinct.items()]


def names_several(typed: str) -> bool:
    """Commas separate targets, except in a glob such as `/a/{x,y}/*`."""
    return "," in typed and not is_glob(typed)


def split_targets(typed: str) -> list[str]:
    names = typed.split(",") if names_several(typed) else [typed]
    return [name.strip() for name in names if name.strip()]


def require_content(body: str, options: SendOptions) -> None:
    """A type alone is enough, because scripts for the Node postbox send such signals."""
    if not (body.strip() or options["subject"] or options["type"]):
        send = Command("send", "TARGET", '"TEXT"')
        raise UsageError("the task has no text", Fix("Say what to do: ", send))


def task_address(context: Context, target: str, *, force: bool) -> str:
    target = check_name(target, "a target")
    if (target[0] in "#@" or target.lower() == "all") and not force:
        cause = f"a task has one owner, so it cannot go to {target}"
        raise UsageError(cause, Fix("Name each target, or use ", Command("tell"), "."))
    return address_for(context, target, force=force)


def _is_open(earlier: Task) -> bool:
    return earlier.state not in (DONE, DEAD) and not (
        was_reassigned(earlier) or was_edited(earlier)
    )


def _says_the_same(earlier: Task, target: str, body: str) -> bool:
    has_same_text = earlier.body == stored(body) or was_reworded(earlier)
    return has_same_text and (earlier.target == target or was_reassigned(earlier))


def linked(context: Context, ids: Iterable[str], *, as_named: bool = False) -> dict[str, Task]:
    """Look up tasks by id or by group name. A group stands for its current members.

    A task that was replaced stands for its replacement, unless `as_named` is set.
    """
    typed = [ids] if isinstance(ids, str) else list(ids)
    if not typed:
        return {}
    from postbox.tasks import groups

    whole: list[str] = []
    for name in typed:
        is_id = not isinstance(name, str) or groups.looks_like_an_id(name) or not name.strip()
        whole += (not is_id and groups.members(context, name)) or [moves.resolve(context, name)]
        if len(whole) > MAX_LINKS:
            raise UsageError(f"a task can name at most {MAX_LINKS} others", "Send it in stages.")
    tasks = (moves.locate(context, task_id).task for task_id in whole)
    return {t.id: t for t in (tasks if as_named else (groups.current(context, t) for t in tasks))}


def priority_field(priority: str) -> dict[str, str]:
    if priority == "normal":
        return {}
    if (level := priority.strip().lower()) not in PRIORITIES:
        cause = f'"{one_line(priority, 40)}" is not a priority'
        raise UsageError(cause, "Use low, normal or high.")
    return {"priority": level}


def _timing(
    priority: str, not_before: Moment | None, due: Moment | None, now_ms: int
) -> dict[str, str]:
    fields = priority_field(priority)
    if not_before is not None:
        fields["not_before"] = iso(moment_ms(not_before, now_ms))
    if due is not None:
        fields["due"] = iso(due_ms(due, now_ms))
        if fields["due"] < fields.get("not_before", ""):
            raise UsageError("the task would be due before it may start", "Give a later due time.")
    return fields
