"""Resolve a message's targets (names, a topic, a role, `all` or `all@SITE`) to addresses."""

from __future__ import annotations

from postbox.context import site_trust
from postbox.errors import NoRecipients, UsageError
from postbox.locks import holding
from postbox.model.matching import is_glob
from postbox.model.message import ALL, POSTBOX, ROLE, TOPIC
from postbox.model.names import address_key, check_name
from postbox.model.sites import POOL, split
from postbox.model.text import listed, one_line
from postbox.store import agents, presence
from postbox.store.sites import site_names
from postbox.talk import topics
from postbox.tasks import leases
from postbox.tasks.addressing import address_for, reading_address

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.context.context import Context
    from postbox.context.reader import Reader
    from postbox.model.lock import Lock

MAX_NAMES = 100


def resolve(context: Context, sender: Reader, targets: list[str], *, force: bool) -> list[str]:
    """Return the recipients' address keys. A message that would reach nobody is refused."""
    if not 0 < len(targets) <= MAX_NAMES:
        raise UsageError(f"a message goes to 1 to {MAX_NAMES} names", "For more, use a topic.")
    keys: dict[str, None] = {}
    problems = []
    for target in targets:
        reached, problem = _message_address(
            context, sender, check_name(target, "a recipient"), force
        )
        keys.update(dict.fromkeys(reached))
        if not reached:
            problems.append(problem)
    if not keys:
        cause = f"it would reach nobody: {problems[0]}"
        raise NoRecipients(cause, "Nothing was sent.", recipients=[])
    for problem in problems:
        context.store.warn(problem)
    return list(keys)


def _message_address(
    context: Context, sender: Reader, target: str, force: bool
) -> tuple[list[str], str]:
    """Return the keys that one target reaches, and the explanation to show if there are none."""
    if target.lower() == ALL:
        keys = _others(context, sender, agents.keys(context.store))
        is_linked = not keys and site_names.known(context.store)
        hint = f" (for other sites, write {ALL}@SITE or {ALL}@{ALL})" if is_linked else ""
        return keys, f"no other agent is known here{hint}"
    if (parts := split(target))[0].lower() == ALL and parts[1] != POOL:
        return _everyone_at(context, sender, parts[1])
    if target[0] == TOPIC:
        listeners = topics.listeners(context.store, target)
        return _others(context, sender, listeners), f"nobody else has joined {target}"
    if target[0] == ROLE:
        lock = holding.current(context, target[1:])
        if lock and (lock.holder, lock.address) == (sender.owner, sender.address):
            return [], f"you hold the role {target[1:]} yourself"
        if lock and _holder_has_ended(context, lock):
            context.store.warn(f"the session that holds {target} has ended; it may never read this")
        return [
            address_key(lock._message_address)
        ] if lock else [], f"nobody holds the role {target[1:]}"
    if target.lower() == POSTBOX:
        return [], "postbox itself reads no messages"
    if not force and _is_unknown_session(context, target):
        return [], f"no open session is called {target} (see postbox who; --force sends anyway)"
    address = address_for(context, target, force=force)
    if is_glob(address) or "," in address or site_names.of(context.store, address) == POOL:
        raise UsageError(f'"{target}" is no name', "A message goes to names, a topic or a role.")
    return [address_key(address)], ""


def _everyone_at(context: Context, sender: Reader, site: str) -> tuple[list[str], str]:
    """The addresses that a site has published, so that even one of 0.7.0 gets only names."""
    store = context.store
    own, others = site_names.own(store), site_names.known(store)
    sites = [own, *others] if site == ALL and ALL not in (own, *others) else [site]
    keys = _others(context, sender, agents.keys(store)) if own in sites else []
    keys += [address_key(a.address) for each in sites for a in site_names.agents_at(store, each)]
    why = "" if site == own else site_trust.hindrance(store, site)
    if why and not keys:
        return [], why
    if why:
        store.warn(f"{why}, so this does not reach the sites there")
    if site in (own, *others, ALL):
        return keys, f"no other agent is known at {site if site in sites else 'any site'}"
    known = f"only {one_line(listed(others))}" if others else "see postbox link --help"
    return [], f'no site called "{site}" is known ({known})'


def _holder_has_ended(context: Context, lock: Lock) -> bool:
    held_by_session = lock._message_address != lock.address
    is_closed = held_by_session and not presence.address_key_of(context.store, lock.holder)
    return is_closed and lock.expires_ms <= context.now_ms() + leases.AFTER_SESSION_MS


def _is_unknown_session(context: Context, target: str) -> bool:
    """Unlike a folder, a session that does not exist now is unlikely to appear later."""
    is_local = target.lower().startswith("session:") and not site_names.of(context.store, target)
    return is_local and not reading_address(context.store, target)


def _others(context: Context, sender: Reader, keys: list[str]) -> list[str]:
    """Replace the sender's address in `keys` with the other sessions that are open there."""
    own = address_key(sender.address)
    if own not in keys:
        return keys
    beside = (s.id for s in presence.open_at(context.store, sender.address) if s.id != sender.owner)
    sessions = [address_key(f"session:{session}") for session in beside if "," not in session]
    return [*(key for key in keys if key != own), *sessions]
