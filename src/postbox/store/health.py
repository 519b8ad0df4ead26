"""The checks that `doctor` runs inside a mailbox. Each problem comes with a command to fix it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from shlex import quote

from postbox.model.location import (
    CLAIMED,
    DEAD,
    DONE,
    MESSAGES,
    READY,
    REVIEW,
    STATES,
    Location,
    location_named,
)
from postbox.model.matching import is_glob
from postbox.model.names import ID_LENGTH, address_key, display, short_id
from postbox.model.problems import WARNING, Problem, edit
from postbox.model.sites import POOL, person_at
from postbox.model.text import count, listed
from postbox.store import (
    agents,
    catalog,
    clients,
    commit,
    lock_files,
    quarantine,
    reading,
    rename_proof,
)
from postbox.store.layout import (
    ATTACHMENTS,
    BRIDGE,
    KEYS,
    NAMES,
    REFUSED,
    SCHEDULES,
    STAGING,
    Store,
)
from postbox.store.sites import site_names

_PROGRESS = (READY, CLAIMED, REVIEW, DEAD, DONE)
_MERGED = (*STATES, MESSAGES, ATTACHMENTS, KEYS, REFUSED, SCHEDULES)


class Health:
    def __init__(self, store: Store) -> None:
        self._store = store

    def is_in_use(self) -> bool:
        """Whether any state directory exists. An empty directory is fine, and must stay empty."""
        return any(self._store.disk.exists(self._store.path(state)) for state in STATES)

    def rename_fault(self) -> str | None:
        return rename_proof.find_fault(self._store.disk, self._trial_directory())

    def sync_fault(self) -> str | None:
        """Sync a file and a directory as a send does. Returns the system's words if that fails."""
        disk, directory = self._store.disk, self._trial_directory()
        disk.create(path := f"{directory}/{disk.new_token()}")
        try:
            disk.append(path, b"\n", sync=True)
            disk.sync_directory(directory)
        except OSError as error:
            return error.strerror
        finally:
            disk.unlink(path)
        return None

    def closed_directories(self) -> list[str]:
        """The directories that this process cannot write to, because of mode, mount or sandbox."""
        disk, root = self._store.disk, self._store.root
        found = disk.subdirectories(root)
        inside = [f"{root}/{name}" for name in NAMES.keys() & found if found[name]]
        return [path for path in (root, *sorted(inside)) if not disk.may_change(path)]

    def repair_locks(self) -> list[str]:
        damaged = list(lock_files.damaged(self._store))
        for directory in damaged:
            lock_files.move_strays_aside(self._store, directory)
        return damaged

    def command_to_forget(self, addresses: Iterable[str]) -> str:
        return "rm " + " ".join(quote(agents.path_of(self._store, name)) for name in addresses)

    def command_to_merge_into(self, other: str) -> str:
        """Empty if there is no task or message here. It leaves this mailbox as it is."""
        store = self._store
        used = [name for name in _MERGED if store.disk.names(store.path(name))]
        pack = f"tar cf - -C {quote(store.root)} {' '.join(used)}"
        return f"{pack} | tar xf - -C {quote(other)}" if used else ""

    def problems(self, own: Iterable[str], *, has_links: bool = True) -> Iterator[Problem]:
        """`own` are the caller's addresses, which count as known."""
        yield from self._loose_permissions()
        yield from self._unfinished()
        yield from self._copies()
        for directory in lock_files.damaged(self._store):
            fix = f"postbox doctor --repair --dir {quote(self._store.root)}"
            yield Problem(WARNING, f"the lock {directory} is damaged, so nobody can take it", fix)
        # This runs first, as it may quarantine files in ready/.
        yield from self._unanswered(own, has_links and bool(site_names.known(self._store)))
        for file in quarantine.contents(self._store):
            back = quote(self._store.path(file.state if file.state in STATES else READY))
            fix = f"{edit(file.path)} && mv -n {quote(file.path)} {back}"
            fix = f"rm {quote(file.path)}" if file.state.startswith(BRIDGE) else fix
            fix = f"rm -r {quote(file.path)}" if file.state == quarantine.OUTDATED else fix
            why = "has" if file.state == quarantine.OUTDATED else "is in quarantine because"
            yield Problem(WARNING, f"{file.path} {why} {file.problem}", fix)

    def _trial_directory(self) -> str:
        staging = self._store.path(STAGING)
        return staging if self._store.disk.exists(staging) else self._store.root

    def _loose_permissions(self) -> Iterator[Problem]:
        root = self._store.root
        # Only the top directory matters: if it is private, so is everything in it.
        if (mode := self._store.disk.mode_of(root)) & 0o077:
            problem = f"other users can look into {root} (mode {mode:o})"
            yield Problem(WARNING, problem, f"chmod -R go-rwx {quote(os.path.realpath(root))}")

    def _unfinished(self) -> Iterator[Problem]:
        store = self._store
        entries, claims = commit.entries(store), reading.claims(store)
        now_ms, sweep = store.clock.now_ms(), f"postbox sweep --dir {quote(store.root)}"
        if stale := [e.source.task_id for e in entries if commit.is_stale(e, now_ms)]:
            problem = f"{count(len(stale), 'task')} stopped in mid-move, in .moving/: {_ids(stale)}"
            yield Problem(WARNING, problem, sweep)
        # A sweep would renew most claims of a session that still runs, and its hooks the rest.
        due = (location for location in claims if location.expires_ms <= now_ms)
        if lapsed := [each.task_id for each in due if not clients.is_running(store, each.session)]:
            yield Problem(WARNING, f"{count(len(lapsed), 'claim')} lapsed: {_ids(lapsed)}", sweep)

    def _copies(self) -> Iterator[Problem]:
        store, strays = self._store, []
        seen: set[str] = set()
        doubles: set[str] = set()
        for state in _PROGRESS:
            for name in store.disk.names(store.path(state)):
                if location := location_named(state, name):
                    (doubles if location.task_id in seen else seen).add(location.task_id)
                elif reading.is_copy(name):
                    strays.append((state, name))
        for task_id in doubles:
            commit.settle(store, task_id)  # What it sets aside is listed with the quarantine.
        for state, name in sorted(strays):
            path, task_id = store.path(state, name), name[:ID_LENGTH]
            problem, fix = f"{path} is a copy, such as sync tools leave", f"rm {quote(path)}"
            if task_id not in seen:
                original = store.path_of(Location(READY if state == CLAIMED else state, task_id))
                problem += ", and its original is gone"
                fix = f"mv -n {quote(path)} {quote(original)}"
            yield Problem(WARNING, problem, fix)

    def _unanswered(self, own: Iterable[str], hears_sites: bool) -> Iterator[Problem]:
        """Only a site that hears from the others can tell who is there."""
        records = (*agents.known(self._store), *site_names.everyone(self._store))
        known = [record.address for record in records]
        keys = set(map(address_key, (*known, *own)))
        waiting: dict[str, list[str]] = {}
        for task in catalog.scan(self._store, READY, None, None):
            # Any session answers to its own id, and with no known address anybody may take a task.
            by_glob = is_glob(task.target) and agents.any_reads_globs(self._store)
            open_to_some = not known or by_glob or task.target.startswith("session:")
            site = site_names.of(self._store, task.target)
            is_remote = site == POOL or (site and not hears_sites) or person_at(task.target)
            if not (open_to_some or is_remote or task.target_key in keys):
                waiting.setdefault(task.target, []).append(task.location.task_id)
        for target, ids in sorted(waiting.items()):
            problem = (
                f'nobody known answers to "{display(target)}", which has '
                f"{count(len(ids), 'task')} waiting; wire its folder, or withdraw {_ids(ids)}"
            )
            where = quote(self._store.root)
            cancels = (f"postbox cancel {short_id(task_id)} --dir {where}" for task_id in ids[:5])
            yield Problem(WARNING, problem, " && ".join(cancels))


def _ids(ids: list[str]) -> str:
    return listed([*map(short_id, ids[:5]), *(["others"] if ids[5:] else [])])
