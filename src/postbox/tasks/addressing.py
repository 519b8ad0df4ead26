"""Resolve a target to an address, and catch targets that nobody would read."""

from __future__ import annotations

from postbox.context.context import Context
from postbox.errors import Command, Fix, Flag, NotAddressed, UnknownTarget, UsageError
from postbox.model.lanes import BOSS
from postbox.model.matching import is_glob
from postbox.model.names import address_key, check_name, display, nearest, short_id
from postbox.model.sites import MAIL, POOL, person_at, qualified, split
from postbox.model.task import Task, field_text
from postbox.model.text import listed
from postbox.store import agents, presence
from postbox.store.agents import AddressRecord
from postbox.store.layout import BRIDGE, VACANCIES, Store
from postbox.store.sites import site_names
from postbox.tasks.introductions import introduce_neighbours

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_MAX_NAMED = 12


def address_for(context: Context, target: str, *, force: bool) -> str:
    """Return the target's registered spelling: `Web` is `product:web` if that folder is wired."""
    store, target = context.store, check_name(target, "a target")
    if "," in target and not is_glob(target):
        raise UsageError(f'"{target}" names several targets', "Send one task to each.")
    if address := reading_address(store, target):
        return address
    if address_key(target) == BOSS:  # The person can read at the board without being registered.
        return BOSS if target.lower() == BOSS else target
    if person := person_at(target):
        if not (force or _has_mail_link(store)):
            store.warn("this mailbox has no mail link (see postbox link add); it will wait")
        return MAIL + person
    if site := site_names.of(store, target):
        return _at_site(context, target.rpartition("@")[0], site, force)
    if force or not (known := agents.known(store)):
        return target
    if not context.neighbours_introduced:
        introduce_neighbours(context)
        if address := reading_address(store, target):
            return address
        known = agents.known(store)
    # If only another site has this name, the sender most likely meant that site.
    there = [agent for agent in site_names.everyone(store) if _local_name(agent) == _name(target)]
    return _unknown(store, target, target, there or known, "here")


class KnownAddresses:
    """The names that a plan may use: read once, since it asks about each of its items."""

    def __init__(self, context: Context) -> None:
        self._store = store = context.store
        if store.open():
            introduce_neighbours(context)
        here, elsewhere = agents.known(store), site_names.everyone(store)
        pooled = elsewhere + here if store.disk.exists(store.path(BRIDGE, VACANCIES)) else []
        self._by_key = {address_key(agent.address): agent.address for agent in (*elsewhere, *here)}
        site = site_names.own(store)
        own = {qualified(address_key(agent.address), site): agent.address for agent in here if site}
        pools = (qualified(split(agent.address)[0], POOL) for agent in pooled)
        self._by_name = {_local_name(agent): agent.address for agent in (*elsewhere, *here)}
        self._aliases = own | {address_key(pool): pool for pool in pools}
        self._likely: dict[str, str] = {}
        self.is_empty = not self._by_key.keys() - map(address_key, context.identities)
        """True if the mailbox knows nobody but the caller."""

    def look_up(self, name: str) -> str:
        """The address as it is registered. Empty if it is unknown."""
        key = address_key(name)
        if address := self._by_key.get(key) or self._aliases.get(key):
            return address
        if person := person_at(name):
            return MAIL + person
        is_special = key.startswith("session:") or is_glob(name)
        return (is_special and reading_address(self._store, name)) or ""

    def likely(self, name: str) -> str:
        """The address that an unknown name is probably a typo of, if any."""
        if name not in self._likely:
            meant = _likely_name(name, list(self._by_name))
            self._likely[name] = self._by_name[meant] if meant else ""
        return self._likely[name]

    def in_words(self) -> str:
        names = (name for key, name in self._by_key.items() if not key.startswith("session:"))
        return _some_names(names, "or")


def require_here(store: Store, task: Task) -> None:
    """Refuse to work on a task that is addressed to another site."""
    if site_names.of(store, task.target):
        short = short_id(task.id)
        cause = f"{short} is for {display(task.target)}, on another site"
        fix = Fix("To bring it back: ", Command("move", short, to="NAME"))
        raise NotAddressed(cause, fix, id=task.id)


def refuse_forwarding(store: Store, task: Task, target: str | None) -> None:
    """Refuse to reassign a task that came from one site to another site."""
    if target and (home := field_text(task, "home")) and site_names.of(store, target):
        cause = f"{short_id(task.id)} came from {home}, and only that site can send it elsewhere"
        raise UsageError(cause, "Reply to its sender, or send a task of your own.")


def _at_site(context: Context, name: str, site: str, force: bool) -> str:
    store, target = context.store, qualified(name, site)
    if site == site_names.own(store):
        return address_for(context, name, force=force)
    if is_glob(name) or name[0] in "#@" or name.lower() == "all":
        raise UsageError(f'"{target}" is no name', "Another site is reached only as NAME@SITE.")
    if site == POOL:
        return target if force else _in_pool(store, name)
    known = site_names.agents_at(store, site)
    for agent in known:
        if address_key(agent.address) == address_key(target):
            return agent.address
    if force:
        return target
    from postbox.context.site_trust import hindrance

    if why := hindrance(store, site):
        store.warn(f"{why}; it will wait, and leave with the first sync after that changes")
        return target
    if not site_names.is_reached(store, site, store.tenant):
        if meant := nearest(site, [site_names.own(store), *set(site_names.known(store)) - {site}]):
            raise _typo_error(f'no site is called "{site}"', qualified(name, meant))
        if "." in site and _has_mail_link(store):
            raise _typo_error(f'no site is called "{site}"', MAIL + target)
        store.warn(f'no site called "{site}" is known yet (see postbox link verify); it will wait')
        return target
    if not known or address_key(name) == BOSS:
        return target
    return _unknown(store, target, name, known, f"at {site}")


def _in_pool(store: Store, name: str) -> str:
    target = qualified(name, POOL)
    if not store.disk.exists(store.path(BRIDGE, VACANCIES)):
        store.warn("only a NATS link has a pool (see postbox link add); it will wait")
        return target
    everyone = [*agents.known(store), *site_names.everyone(store)]
    names = {split(agent.address)[0] for agent in everyone}
    if not names or address_key(name) in map(address_key, names):
        return target
    known = [agents.AddressRecord(qualified(each, POOL), "") for each in sorted(names)]
    return _unknown(store, target, name, known, "at any site")


def _has_mail_link(store: Store) -> bool:
    from postbox.config.links import read_links

    return any(link.kind == "mail" for link in read_links(store.root).values())


def _unknown(store: Store, target: str, name: str, known: list[AddressRecord], where: str) -> str:
    # Later entries win, so a folder is suggested by its plain name.
    known.sort(key=lambda agent: ":" not in address_key(agent.address))
    by_name = {_local_name(agent): agent.address for agent in known}
    if meant := _likely_name(name, list(by_name)):
        raise _typo_error(f'nobody is called "{target}"', by_name[meant])
    names = _some_names(by_name.values(), "and")
    store.warn(f'nobody called "{name}" is known {where} (only {names}); it will wait')
    return target


def _some_names(addresses: Iterable[str], joint: str) -> str:
    names = sorted(map(display, addresses))
    names[_MAX_NAMED:] = ["others"] if names[_MAX_NAMED:] else []
    return listed(names, joint)


def _typo_error(cause: str, meant: str) -> UnknownTarget:
    fix = Fix("Nothing was sent; ", Flag("force"), " sends it anyway.")
    return UnknownTarget(f"{cause}. Did you mean {display(meant)}?", fix, suggestion=meant)


def reading_address(store: Store, target: str) -> str | None:
    if agent := agents.look_up(store, target):
        return agent.address
    if target.lower().startswith("session:"):
        return _open_session(store, target.partition(":")[2])
    # A working directory is absolute, so no glob such as `web/` can match one.
    return target if target[0] in "/*?" and agents.any_reads_globs(store) else None


def _open_session(store: Store, ending: str) -> str | None:
    """Find an open session by the end of its id, which is what `who` prints."""
    found = {s.id for s in presence.open_anywhere(store) if ending and s.id.endswith(ending)}
    if ending in found or (len(found) == 1 and len(ending) >= 4):
        return f"session:{ending if ending in found else found.pop()}"
    return None


def _likely_name(target: str, names: list[str]) -> str | None:
    if "*" in target or "?" in target:
        return None
    # A shell completes `web` to `../web/`, and an unquoted `my app` arrives as `my`.
    typed = _name(target.rstrip("/:.").rpartition("/")[2])
    return nearest(typed, names) or next((n for n in names if n.startswith(f"{typed} ")), None)


def _name(address: str) -> str:
    """Drop the prefix, such as `product:`, which would make any two addresses look alike."""
    return address_key(address).rpartition(":")[2]


def _local_name(agent: AddressRecord) -> str:
    """The agent's name without its prefix and its `@site`."""
    return _name(split(agent.address)[0])
