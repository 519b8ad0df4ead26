"""Carry out a plan. A folder that fails is reported, and does not stop the rest."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from postbox.config.find import CONFIG_NAME
from postbox.errors import ConfigError
from postbox.model.matching import ROLE
from postbox.model.names import address_key
from postbox.runtime.packages import dump_toml
from postbox.setup import edits
from postbox.setup.clients import claude
from postbox.setup.wire.members import FAILED, NEW, MemberFolder, path_from
from postbox.setup.wire.plan import WirePlan
from postbox.talk import who


@dataclass
class SettingsChange:
    path: str
    added: list[str] = field(default_factory=list)
    error: str = ""


def wire_folders(plan: WirePlan, match: str = ROLE) -> None:
    if not plan.joining:
        return
    with plan.box.guard:
        plan.box.create(ignored_by_git=True)
        for member in plan.joining:
            if member.state == NEW:
                _write_config(plan, member, match)
        _register(plan)
        plan.box.remember_place()


def change_settings(
    plan: WirePlan, *, allow: bool, hooks: bool, save: bool
) -> list[SettingsChange]:
    folders = [*(member.folder for member in plan.joining), *plan.worktrees]
    changes = [SettingsChange(claude.settings_path(f)) for f in folders if allow or hooks]
    for change in changes:
        try:
            settings = claude.ClaudeSettings(change.path)
            wanted = {
                "permission": settings.allow_command(),
                "sandbox": allow and settings.allow_writing(plan.mailbox),
                "hooks": hooks and settings.add_hooks(),
            }
            if save and any(wanted.values()):
                settings.save()
            change.added = [part for part, missing in wanted.items() if missing]
        except ConfigError as error:
            change.error = str(error)
        except OSError as error:
            change.error = f"{change.path} cannot be written ({error.strerror})."
    return changes


def _write_config(plan: WirePlan, member: MemberFolder, match: str) -> None:
    values: dict[str, str | int | bool | list[str]] = {
        "handoff_dir": path_from(member.folder, plan.mailbox),
        "tenant_id": plan.box.config.tenant or "default",
        "target_match": match,
        "identities": member.addresses,
    }
    path = os.path.join(member.folder, CONFIG_NAME)
    try:
        edits.create(path, dump_toml(values).encode())
    except OSError as error:
        member.state, member.note = FAILED, f"{path} cannot be written ({error.strerror})"


def _register(plan: WirePlan) -> None:
    """Record each address's folder. If several folders share an address, the first keeps it."""
    earlier = {member.folder: member for member in plan.earlier}
    taken = {
        address_key(agent.address)
        for agent in plan.known
        if agent.folder in earlier and earlier[agent.folder].answers_to(agent.address)
    }
    for member in plan.joining:
        for address in member.addresses:
            if address_key(address) not in taken:
                who.register_folder(plan.box.context, address, member.folder)
                taken.add(address_key(address))
