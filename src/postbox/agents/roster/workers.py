"""A roster's `[workers.NAME]` tables, each of which is a `postbox work` in some folder.

Their keys are the flags in that verb's row, and `WorkOptions` checks their values.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from postbox.agents.roster.tables import Table
from postbox.config.caller import declares_addresses
from postbox.config.load import folder_config
from postbox.config.settings import Config, apply
from postbox.errors import ConfigError, MissingExtra, PostboxError
from postbox.model.names import check_name
from postbox.model.text import one_line
from postbox.verbs.table import VERBS
from postbox.verbs.texts import items
from postbox.work.options import WorkOptions

_FLAGS = {option.name: option for option in VERBS["work"].options if option.name != "print-unit"}
_FLAG_IN_TEXT = re.compile(rf"(?<![\w\"-])--({'|'.join(_FLAGS)})(?![\w-])")


@dataclass(frozen=True)
class WorkerSpec:
    """`keys` has the text of each flag that is set, by its key as the roster spells it."""

    roster_path: str
    name: str
    folder: str
    command: list[str]
    keys: dict[str, str]

    def options(self, *, once: bool = False) -> WorkOptions:
        """Raises ConfigError. Its detail `is_mistake` means that no machine would accept it."""
        if not os.path.isdir(self.folder):
            problem = f"names {one_line(self.folder)}, which is not a folder"
            raise self.refusal("folder", problem, "Make it, or give its path from the roster.")
        try:
            options = self._options(self.keys)
        except PostboxError as error:
            raise self._in_roster_terms(error) from None
        if once:
            options.once, options.until = True, None
        return options

    def config(self, mailbox: str, tenant: str | None) -> Config:
        """The folder's own settings, on the given mailbox and tenant. Raises ConfigError."""
        config = self._folder_config()
        config.directory, config.tenant = mailbox, tenant
        if not declares_addresses(config):
            # With no address it would take every task in the mailbox, whoever it is for.
            apply(config, "identities", self.keys.get("identities", self.name))
        return config

    def wiring_conflict(self, mailbox: str, tenant: str | None) -> str:
        """A warning if the folder's sessions use another mailbox or tenant, or else ""."""
        own = self._folder_config()
        if own.tenant in (None, tenant):
            return self.mailbox_conflict(mailbox)
        served = f"the tenant {tenant}" if tenant else "every tenant"
        return self.mailbox_conflict(mailbox) or self._conflict(f"the tenant {own.tenant}", served)

    def mailbox_conflict(self, mailbox: str) -> str:
        own = self._folder_config()
        if not own.path or os.path.realpath(own.directory) == os.path.realpath(mailbox):
            return ""
        return self._conflict(f"the mailbox {own.directory}", mailbox)

    def refusal(self, key: str, problem: str, fix: str, **details: object) -> ConfigError:
        location = f"workers.{self.name}.{key}".rstrip(".")
        return ConfigError(f"{self.roster_path}: {location} {problem}", fix, **details)

    def _conflict(self, wired_to: str, served: str) -> str:
        return (
            f"{self.folder} is wired to {wired_to}, but workers.{self.name} takes its tasks from "
            f"{served}, as the whole roster does"
        )

    def _folder_config(self) -> Config:
        try:
            return folder_config(os.path.realpath(self.folder))
        except ConfigError as error:
            raise self.refusal("folder", f"cannot be used: {error.cause}", error.fix) from None

    def _options(self, keys: dict[str, str]) -> WorkOptions:
        flags = {key.replace("_", "-"): text for key, text in keys.items()}
        identities = items([flags["identities"]]) if "identities" in flags else None
        for address in identities or ():
            check_name(address, "an address")
        return WorkOptions(self.command, flags, identities, "once" in flags, self.folder)

    def _in_roster_terms(self, error: PostboxError) -> ConfigError:
        key = self._key_at_fault(error)
        cause, fix = (
            _FLAG_IN_TEXT.sub(r"\1", text).replace("after --", "in command")
            for text in (error.cause, error.fix)
        )
        flag = key.replace("_", "-")
        if error.cause.startswith(f"--{flag} cannot"):
            return self.refusal(key, cause.removeprefix(f"{flag} "), fix, is_mistake=True)
        depends_on_machine = key in ("client", "command") or isinstance(error, MissingExtra)
        return self.refusal(key, f"cannot be used: {cause}", fix, is_mistake=not depends_on_machine)

    def _key_at_fault(self, error: PostboxError) -> str:
        """Not every error names its flag, so keys are left out until the error changes."""
        keys = dict(self.keys)
        while keys:
            key, _ = keys.popitem()
            try:
                self._options(keys)
            except PostboxError as other:
                if other.cause == error.cause:
                    continue
            return key
        return "command"


def parse_worker(name: str, table: Table, roster_path: str, roster_folder: str) -> WorkerSpec:
    """Check only the keys and their types, since the rest depends on the machine."""
    folder, command, keys = table.text("folder"), table.words("command") or [], {}
    for flag, option in _FLAGS.items():
        key = table.spelling(flag)
        if not option.value:
            text = "true" if table.switch(key, False) else None
        elif option.many:
            text = None if (words := table.words(key)) is None else ",".join(words)
        else:
            text = table.text_or_number(key)
        if text is not None:
            keys[key] = text
    table.finish()
    if not folder:
        table.refuse("folder", "is missing", 'Add its path from the roster, such as "../api".')
    if not (command or "client" in keys):
        table.refuse("", "needs a client or a command", 'Add client = "claude", for example.')
    if any("\0" in word for word in command):
        table.refuse("command", "holds a NUL character", "Remove it.")
    folder = os.path.normpath(os.path.join(roster_folder, os.path.expanduser(folder)))
    return WorkerSpec(roster_path, name, folder, command, keys)
