"""Pause and resume an address, or all of them. `active_pauses.py` has the rule for readers."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.context.reader import needles
from postbox.errors import Command, Fix, UnknownTarget, UsageError
from postbox.model.location import CLAIMED, READY
from postbox.model.matching import is_glob
from postbox.model.names import address_key, check_name, display
from postbox.model.sites import POOL, person_at, split
from postbox.model.text import listed
from postbox.store import agents, audit, pauses
from postbox.store.pauses import Pause
from postbox.store.services import Service
from postbox.store.sites import site_names

SERVICE = "pause"
_ALL = "all"


def pause(context: Context, target: str | None, now: bool, owner: str) -> tuple[Pause, bool]:
    """Returns the pause, and whether anything changed. A repeat keeps who paused, and when."""
    context.open()
    store, by = context.store, context.identities_of(owner)[0]
    address = _address(context, target, "pause")
    name = pauses.name_of(store.tenant, address)
    earlier = pauses.read(store, name)
    made = earlier or Pause(name, address, by, context.now_ms(), now)
    is_change = not earlier or (now and not earlier.now)
    if is_change:
        made.now = now
        pauses.write(store, made)
    pauses.announce(store)  # Also for a repeat: the first caller may have died before it.
    if is_change:
        audit.record(store, "pause", owner, by, name=display(address or _ALL), now=now)
    return made, is_change


def resume(context: Context, target: str | None, owner: str) -> list[Pause]:
    """Returns the pauses that it lifted. Without a target, that is every one."""
    context.open()
    store = context.store
    lifted = pauses.own(store)
    if (address := _address(context, target, "resume")) is not None:
        if lifted and lifted[0].target is None:
            cause = f"every address is paused, so {display(address)} cannot resume alone"
            then = " lifts every pause; then pause the addresses that must still wait."
            raise UsageError(cause, Fix("Nothing was changed. ", Command("resume"), then))
        lifted = [each for each in lifted if each.name == pauses.name_of(store.tenant, address)]
    pauses.remove(store, lifted)
    pauses.announce(store)
    for each in lifted:
        by = context.identities_of(owner)[0]
        audit.record(store, "resume", owner, by, name=display(each.target or _ALL))
    return lifted


def in_force(context: Context) -> list[Pause]:
    return pauses.own(context.store)


def is_paused(context: Context, target: str) -> bool:
    """Whether tasks for this target wait for a pause here. Another site's never do."""
    store = context.store
    wanted = {pauses.name_of(store.tenant, address) for address in (None, target)}
    return not wanted.isdisjoint(pauses.names(store)) and is_local(context, target)


def is_local(context: Context, target: str) -> bool:
    """Whether a pause here could hold this target's tasks."""
    return not (person_at(target) or site_names.of(context.store, target))


def status_lines(context: Context) -> list[Service]:
    """They are worked out on each call, so they need no worker and cannot outlast a pause."""
    found, lines = in_force(context), []
    for each in found:
        held = "No worker or woken session takes " + ("its tasks" if each.target else "a task")
        lifting = resume_command([found[0] if found[0].target is None else each])
        text = f"paused by {display(each.by)}. {held}. To go on: {lifting}"
        lines.append(Service(SERVICE, display(each.target or _ALL), False, text, each.at_ms))
    return lines


def in_words(causes: list[Pause]) -> str:
    """Who paused what, such as `lead paused api and web`."""
    if causes[0].target is None:
        return f"{display(causes[0].by)} paused every address"
    people = dict.fromkeys(display(each.by) for each in causes)
    return f"{listed([*people])} paused {listed([display(each.target) for each in causes])}"


def resume_command(causes: list[Pause]) -> str:
    """A command that lifts the first of these pauses."""
    import shlex

    target = causes[0].target
    return f"postbox resume {shlex.quote(display(target))}" if target else "postbox resume"


def _address(context: Context, target: str | None, verb: str) -> str | None:
    """The target's registered spelling, or None for every address."""
    from postbox.tasks import addressing, groups

    if target is None:
        return None
    store, target = context.store, check_name(target, "a target")
    if address := addressing.reading_address(store, target):
        return address
    if target.lower() == _ALL:
        return None
    if "," in target and not is_glob(target):
        raise UsageError(f'"{target}" names several targets', f"Run postbox {verb} for each.")
    _require_local(context, target, verb)
    if pauses.read(store, pauses.name_of(store.tenant, target)) or _has_tasks(context, target):
        return target  # Nobody is known by it, but it is in use, so it is no typo.
    if groups.members(context, target):
        fix = "Name the address that its tasks are for, or none to pause every address."
        raise UsageError(f'"{target}" is a group, and not an address', fix)
    # The warnings and the fix that a sender gets speak of a task.
    unheard = Context(context.config, store.disk, store.clock, lambda _: None)
    try:
        address = addressing.address_for(unheard, target, force=False)
    except UnknownTarget as error:
        error.fix = "Nothing was changed."
        raise
    if agents.known(store) and not addressing.reading_address(store, address):
        store.warn(f'nobody called "{display(address)}" is known here (see postbox who)')
    return address


def _require_local(context: Context, target: str, verb: str) -> None:
    if person_at(target):
        cause = f"{display(target)} is a person, who has no worker to {verb}"
        raise UsageError(cause, "postbox who lists the addresses.")
    site = site_names.of(context.store, target)
    if site and site != site_names.own(context.store):
        what, where = ("a pool", "each site") if site == POOL else ("on another site", site)
        cause = f"{display(target)} is {what}, and a pause holds only where it is made"
        command = Command(verb, display(split(target)[0]))
        raise UsageError(cause, Fix(f"Run this on {where}: ", command))


def _has_tasks(context: Context, target: str) -> bool:
    from postbox.tasks import listing

    key = address_key(target)
    found = (listing.summaries(context, state, needles([key])) for state in (READY, CLAIMED))
    return any(summary.target_key == key for summaries in found for summary in summaries)
