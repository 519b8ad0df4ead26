"""Take folders off their mailbox. The mailbox and its contents are kept."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from postbox.config import caller, find
from postbox.config.load import folder_config
from postbox.config.private import Private
from postbox.config.settings import Config
from postbox.desk import Desk
from postbox.errors import PostboxError
from postbox.runtime import macos
from postbox.runtime.packages import load_toml
from postbox.setup import edits, hook_entries
from postbox.setup.clients import claude
from postbox.setup.wire import choosing, members, status_setting, taking_along, waking, worktrees
from postbox.setup.wire.members import FAILED, SKIPPED
from postbox.setup.wire.plan import Choice
from postbox.talk import who

REMOVED = "removed"
_WRITTEN_BY_WIRE = {"handoff_dir", "tenant_id", "target_match", "identities"}


@dataclass
class Removal:
    folder: str
    state: str = REMOVED
    addresses: list[str] = field(default_factory=list)
    mailbox: str = ""
    settings: list[str] = field(default_factory=list)
    """The settings files that had entries of postbox's."""
    note: str = ""


def chosen(choice: Choice) -> list[str]:
    """Unlike wiring, this includes the caller's own folder only if no other is given."""
    folders = [choosing.resolve(choice.cwd, path) for path in choice.named]
    if choice.parent:
        found = [*map(macos.real_path, choosing.children(choice.parent, "")), choice.parent]
        folders += filter(_has_config, found)
    elif not folders:
        folders.append(os.path.dirname(find.find_config(choice.cwd) or f"{choice.cwd}/"))
    folders = [folder for folder in folders if folder not in choice.excluded]
    return list(dict.fromkeys(map(_wired_as, folders)))


def unwire(folder: str, mailbox: str | None, *, save: bool) -> Removal:
    """The folder's .postbox.toml is removed last, so that a failed run can be repeated."""
    if not _has_config(folder):
        return Removal(folder, SKIPPED, note=f"{folder} is not wired.")
    removal = Removal(folder)
    try:
        config = folder_config(folder)
        if mailbox and not members.is_same(config.directory, mailbox):
            return Removal(folder, SKIPPED, note=f"{folder} is on {config.directory}.")
        removal.mailbox, removal.addresses = config.directory, caller.identities(config)
        for there in (folder, *worktrees.counterparts(folder)):
            if _clear_settings(path := claude.settings_path(there), config.directory, save):
                removal.settings.append(path)
        for line in status_setting.change([folder], adds=False, save=save):
            if line.error:
                removal.state, removal.note = FAILED, line.error
                return removal
            if line.changed:
                removal.settings.append(line.path)
        waking.change(config.directory, [folder], "no-wake", save=save)
        if save:
            _forget_addresses(config)
        removal.note = _remove_config(os.path.join(folder, find.CONFIG_NAME), save)
    except PostboxError as error:
        removal.state, removal.note = FAILED, str(error)
    except OSError as error:
        removal.state = FAILED
        removal.note = f"{error.filename} cannot be changed ({error.strerror})."
    return removal


def _has_config(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, find.CONFIG_NAME))


def _wired_as(folder: str) -> str:
    """Return a worktree's main checkout, unless the worktree has settings of its own."""
    main = find.in_main_checkout(folder)
    own, theirs = (os.path.join(there, find.CONFIG_NAME) for there in (folder, main))
    return folder if main == folder or edits.read(own) not in (None, edits.read(theirs)) else main


def _clear_settings(path: str, mailbox: str, save: bool) -> bool:
    settings = edits.JsonFile(path)
    before = settings.text()
    asked = [(claude.ASKED, rule) for rule in claude.EXCEPTIONS]
    writable = (claude.WRITABLE, os.path.realpath(mailbox))
    for keys, item in ((claude.ALLOWED, claude.PERMISSION), *asked, writable):
        if isinstance(items := settings.get(*keys), list) and item in items:
            items.remove(item)
            settings.prune(keys)
    for event in list(settings.get("hooks") or ()):
        groups = settings.container(("hooks", event), list)
        if any(hook_entries.ours(groups)):
            hook_entries.remove(groups, lambda _: True)
            settings.prune(("hooks", event))
    if settings.text() == before:
        return False
    if save and settings.text().strip() == "{}" and not os.path.islink(path):
        edits.remove(path)
        edits.remove_if_empty(os.path.dirname(path))
    elif save:
        settings.save()
    return True


def _forget_addresses(config: Config) -> None:
    """Unregister the folder's addresses. A shared one passes to another folder that has it."""
    box = Desk(config)
    box.context.starts_due_work = False  # That would write private settings again.
    with box.guard:
        known = box.agents() if box.exists() else []
        folders = {agent.folder for agent in known} - {"", config.folder}
        others = [members.examine(folder, box.directory) for folder in sorted(folders)]
        for address in (agent.address for agent in known if agent.folder == config.folder):
            successors = [m for m in others if m.state == members.WIRED and m.answers_to(address)]
            if successors:
                who.register_folder(box.context, address, successors[0].folder)
            else:
                who.forget_folder(box.context, address)
        private = Private(box.directory)
        if not (who.wired_folders(box.context) or private.has_settings()):
            taking_along.forget(private)


def _remove_config(path: str, save: bool) -> str:
    """Remove .postbox.toml. If the user added to it, keep a copy and return a line saying so."""
    text, note = edits.read(path) or "", ""
    if "#" in text or set(load_toml(text.removeprefix("\ufeff"))) - _WRITTEN_BY_WIRE:
        copies = (f"{path}.removed{n or ''}" for n in range(1 << 16))
        copy = next(name for name in copies if not os.path.lexists(name))
        verb = "is" if save else "would be"
        note = f"{path} has settings or comments of your own; the copy {verb} {copy}."
        if save:
            edits.create(copy, text.encode())
    if save:
        edits.remove(path)
    return note
