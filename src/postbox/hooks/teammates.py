"""The teams bridge: forward a Claude Code teammate's news to its inbox for as long as it lives."""

from __future__ import annotations

import copy
import shlex
import signal
import sys
from collections.abc import Callable

from postbox.desk import Desk
from postbox.hooks import replies
from postbox.hooks.background import HookContext, ignore_warning, is_quiet
from postbox.hooks.team_inbox import TeamInbox
from postbox.model.matching import ROLE
from postbox.model.names import display
from postbox.news.digest import HookRun
from postbox.tasks.active_pauses import ActivePauses

_HARNESS = "claude-code-teammate"


def forward(context: HookContext) -> None:
    """To postbox the teammate is a session of its own, named after the folder and itself."""
    spawned = context.hook.value("tool_response")
    if not (isinstance(spawned, dict) and spawned.get("status") == "teammate_spawned"):
        return
    box = Desk(context.config, on_warning=ignore_warning)
    name, team = spawned["name"], spawned["team_name"]
    address, session = f"{display(box.reader(None).address)}.{name}", f"{name}@{team}"
    signal.signal(
        signal.SIGTERM, lambda *_: sys.exit()
    )  # A quitting client sends its hooks SIGTERM.
    own = _desk_of(context, address)
    box.register(address, harness=_HARNESS, session=session)

    def is_paused() -> bool:
        return ActivePauses(box.context, session).keeps_everything()

    try:
        _relay(context, own, TeamInbox(team, name), address, session, is_paused)
    finally:
        HookRun(own.context, session).end(None)
        if own.is_away(address):
            own.unregister(address, session=session)


def _desk_of(context: HookContext, address: str) -> Desk:
    """A desk for the teammate's address only. News for the folder goes to the team's lead."""
    config = copy.copy(context.config)
    config.identities, config.target_match = [address], ROLE
    return Desk(config, on_warning=ignore_warning)


def _relay(
    context: HookContext,
    box: Desk,
    inbox: TeamInbox,
    address: str,
    session: str,
    is_paused: Callable[[], bool],
) -> None:
    how = f"To act as {address}, add --session {shlex.quote(session)} to each postbox command."
    while True:
        settings = context.fresh_pulse()
        settings.watch(inbox.members_path)
        if not inbox.has_reader():
            return
        if is_paused():
            # Mail would start a turn. The teammate keeps its claims, and hears all after the pause.
            pulse = HookRun(box.context, session).keep_alive()
            context.pause()
            while is_quiet(pulse) and is_quiet(settings) and is_paused():
                context.pause()
            continue
        digest = HookRun(box.context, session).prompt()
        if digest.notices:
            text = f"{replies.for_model(digest, address)}\n{how}"
            while not inbox.add(text, digest.notices[0]._brief):
                context.pause()
        context.pause()
        while is_quiet(digest.pulse) and is_quiet(settings):
            context.pause()
