"""`wire --moved-from`: mend what still names the old path of a mailbox or of a wired folder."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from shlex import join
from typing import Any

from postbox.config.find import CONFIG_NAME, ancestors
from postbox.config.links import read_links, write_links
from postbox.config.load import folder_config
from postbox.config.private import Private
from postbox.config.wake_permission import KINDS, WakePermission
from postbox.context.place import Place
from postbox.desk import Desk
from postbox.errors import ConfigError, UsageError
from postbox.links.due_job import PART
from postbox.model.text import listed, one_line, with_tilde
from postbox.repository import leftovers, worktrees
from postbox.setup import clients, edits
from postbox.setup.clients import claude
from postbox.setup.install.ledger import SetupLedger
from postbox.setup.toml_text import TomlText
from postbox.setup.wire import choosing, members, taking_along
from postbox.talk import who
from postbox.verbs.spec import Result


class Relocation:
    """What was at `old` is now the wired `folder`, or else the mailbox. It can be run again."""

    def __init__(self, box: Desk, old: str, folder: str | None, *, apply: bool) -> None:
        self._box, self._apply, self._is_folder = box, apply, folder is not None
        self._mailbox = Private(box.directory).mailbox
        self._old, self._new = old, folder or self._mailbox
        self._old_mailbox = self._mailbox if folder else old
        self._changes: list[str] = []
        self._advice: list[str] = []

    def run(self) -> Result:
        if not choosing.is_mailbox(self._mailbox):
            fix = "Name it with --mailbox, at its new path."
            raise ConfigError(f"there is no mailbox at {self._box.directory}", fix)
        self._check_folder() if self._is_folder else self._check_mailbox()
        known = {each: self._now_at(each) for each in self._folders}
        if not self._is_folder:
            self._take_settings()
        for former, folder in known.items():
            self._mend_config(former, folder)
            self._mend_sandbox(folder)
        self._mend_links()
        self._mend_waking()
        moved = {former: folder for former, folder in known.items() if former != folder}
        self._changes += (f"the addresses of {folder}" for folder in moved.values())
        if self._apply:
            self._box.move_folders(moved)
        if not self._is_folder:
            self._look_for_strays()
            self._clear_worktrees()
            self._look_at_clients()
            # This comes last, so that `status` names the command until all of it is done.
            if self._apply:
                Place(self._box.context).remember(afresh=True)
                taking_along.forget(Private.of_real_path(self._old))
        return Result(self._data, self._lines)

    def _check_mailbox(self) -> None:
        if self._old == self._mailbox or Place(self._box.context).is_still_at(self._old):
            fix = "Nothing was changed. A copy gets no settings; for a move, remove the original."
            raise UsageError(f"{self._old} is still there", fix)
        has_settings = os.path.isdir(Private.of_real_path(self._old).directory)
        if not (has_settings or any(self._now_at(each) != each for each in self._folders)):
            fix = "Give the path that the mailbox itself had, such as ~/shop/_briefs."
            raise UsageError(f"nothing is kept for a mailbox at {self._old}", fix)

    def _check_folder(self) -> None:
        if self._old not in self._folders:
            cause = f"{self._box.directory} knows no folder {self._old}"
            raise UsageError(cause, "postbox who --json lists those that it knows.")
        if os.path.exists(self._old):
            raise UsageError(f"{self._old} is still there", "Wire a copy as a folder of its own.")
        if not os.path.lexists(os.path.join(self._new, CONFIG_NAME)):
            raise UsageError(f"{self._new} has no {CONFIG_NAME}", "Name the folder that was moved.")

    def _now_at(self, path: str) -> str:
        """Where a path leads now. A folder above has moved too, if the names below it agree."""
        is_there = os.path.exists(path) and os.path.realpath(path) == path
        return path if is_there and not self._has_project_moved else self._counterpart(path)

    @cached_property
    def _folders(self) -> list[str]:
        """The wired folders, by the paths that they had before the move."""
        return who.wired_folders(self._box.context)

    @cached_property
    def _has_project_moved(self) -> bool:
        """If so, what lies at the old paths now is something else, such as a clone."""
        moved = ((each, self._counterpart(each)) for each in self._folders)
        return any(
            old != new and members.examine(new, self._mailbox).state == members.WIRED
            for old, new in moved
        )

    def _counterpart(self, path: str) -> str:
        for old, new in zip(ancestors(self._old), ancestors(self._new)):
            there = os.path.normpath(os.path.join(new, os.path.relpath(path, old)))
            if old in ancestors(path) and os.path.exists(there):
                return there
            if os.path.basename(old) != os.path.basename(new):
                break
        return path

    def _take_settings(self) -> None:
        is_replaced = Place(self._box.context).is_replaced
        taken, left = taking_along.take(self._old, self._mailbox, is_replaced, save=self._apply)
        if taken:
            self._changes.append(f"the private settings ({listed(taken)})")
        self._advice += (f"{path} stays behind, as this mailbox has its own." for path in left)

    def _mend_config(self, former: str, folder: str) -> None:
        """A folder is rewired only if its settings named this mailbox before the move."""
        path = os.path.join(folder, CONFIG_NAME)
        if members.examine(folder, self._mailbox).state != members.ELSEWHERE:
            return
        named = folder_config(folder).directory
        as_it_was = os.path.normpath(os.path.join(former, os.path.relpath(named, folder)))
        if self._old_mailbox not in map(os.path.realpath, (named, as_it_was)):
            return
        text = TomlText(path, edits.read(path) or "")
        changed = text.with_setting("handoff_dir", members.path_from(folder, self._box.directory))
        self._changes.append(path)
        if self._apply:
            edits.replace(path, edits.encoded(changed))

    def _look_for_strays(self) -> None:
        """A folder that still named the old path may have sent to a new mailbox there."""
        was_in_use = any(change.endswith(CONFIG_NAME) for change in self._changes)
        if not was_in_use or os.path.realpath(self._old) == self._mailbox:
            return
        if command := Desk(self._old).health().command_to_merge_into(self._mailbox):
            self._advice.append(
                f"Since the move, work was sent to a new mailbox at {self._old}, which no folder "
                f"will read. To bring that here: {command}"
            )

    def _mend_sandbox(self, folder: str) -> None:
        try:
            settings = claude.ClaudeSettings(claude.settings_path(folder))
            writable = settings.container(claude.WRITABLE, list)
        except ConfigError:
            return  # `doctor` names settings that cannot be read.
        if self._old in writable:
            writable.remove(self._old)
            settings.allow_writing(self._mailbox)
            self._changes.append(settings.path)
            if self._apply:
                settings.save()

    def _mend_links(self) -> None:
        """A git remote, a certificate or a file of credentials may lie in the project."""
        if not self._apply or not (links := read_links(self._mailbox)):
            return

        def mended(value: Any) -> Any:
            return self._now_at(value) if isinstance(value, str) and value[:1] == "/" else value

        for link in links.values():
            link.url = mended(link.url)
            link.settings = {key: mended(value) for key, value in link.settings.items()}
        write_links(self._mailbox, links)
        for name in links:
            self._box.agenda.plan((PART, name), self._box.now_ms())
        self._box.context.start_due_work()

    def _mend_waking(self) -> None:
        permission = WakePermission(self._mailbox)
        lost = {k: [f for f in permission.folders(k) if self._now_at(f) != f] for k in KINDS}
        for kind, folders in lost.items():
            moved = [*dict.fromkeys(map(self._now_at, folders))]
            if not self._is_folder:
                permission.grant(kind, moved, save=self._apply)
            elif moved:
                # A folder has no id, so a clone with the same settings could pass for this one.
                command = join(["postbox", "wire", *moved, f"--{kind}", "--apply"])
                self._advice.append(f"To turn --{kind} on again: {command}")
        if permission.withdraw([f for kind in KINDS for f in lost[kind]], save=self._apply):
            self._changes.append("the permission to wake sessions")

    def _clear_worktrees(self) -> None:
        """Workers make new ones. A task's work goes on from its branch."""
        for path, state in worktrees.of_mailbox(self._old).items():
            if state.task:
                self._advice.append(f"No worker uses {path} again. Remove it when you like.")
            elif self._apply:
                leftovers.remove(path, state)

    def _look_at_clients(self) -> None:
        for owner, entries in SetupLedger().owners.items():
            parts = (part for entry in entries.values() for part in entry.parts)
            if any(part.label == clients.SANDBOX and part.value == self._old for part in parts):
                self._advice.append(f"To open a sandbox to the new path: postbox setup --{owner}")

    def _data(self) -> dict[str, Any]:
        outcome = {"ok": True, "applied": self._apply, "dryRun": not self._apply}
        paths = {"mailbox": self._box.directory, "movedFrom": self._old}
        return {**outcome, **paths, "changes": self._changes, "advice": self._advice}

    def _lines(self) -> Iterator[str]:
        yield f"{with_tilde(self._new)} was moved from {with_tilde(self._old)}."
        for change in self._changes:
            yield f"{'Updated' if self._apply else 'Would update'} {one_line(change, 2000)}."
        yield from (one_line(advice, 2000) for advice in self._advice)
        again = "Start again whatever ran at the old path: sessions, workers and the board."
        yield again if self._apply else "This was a dry run. Add --apply to do it."
