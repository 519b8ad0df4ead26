"""The teams bridge: for as long as a native teammate lives, pass its postbox mail to its inbox."""

from __future__ import annotations

import copy
import shlex
import signal
import sys

from postbox.desk import Desk
from postbox.hooks import replies
from postbox.hooks.background import HookContext, is_quiet, unheard
from postbox.hooks.team_inbox import TeamInbox
from postbox.model.matching import ROLE
from postbox.model.names import display
from postbox.news.digest import HookRun

_HARNESS = "claude-code-teammate"


def forward(post: HookContext) -> None:
    """To postbox the teammate is a session of its own, named after the folder and itself."""
    spawned = post.hook.value("tool_response")
    if not (isinstance(spawned, dict) and spawned.get("status") == "teammate_spawned"):
        return
    box = Desk(post.config, on_warning=unheard)
    name, team = spawned["name"], spawned["team_name"]
    address, session = f"{display(box.reader(None).address)}.{name}", f"{name}@{team}"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # How a client that quits ends its hooks.
    own = _desk_of(post, address)
    box.register(address, harness=_HARNESS, session=session)
    try:
        _carry(post, own, TeamInbox(team, name), address, session)
    finally:
        HookRun(own.context, session).end(None)
        if own.is_away(address):
            own.unregister(address, session=session)


def _desk_of(post: HookContext, address: str) -> Desk:
    """The folder's own mail is for the session that leads the team."""
    config = copy.copy(post.config)
    config.identities, config.target_match = [address], ROLE
    return Desk(config, on_warning=unheard)


def _carry(post: HookContext, box: Desk, inbox: TeamInbox, address: str, session: str) -> None:
    how = f"To act as {address}, add --session {shlex.quote(session)} to each postbox command."
    while True:
        surroundings = post.fresh_pulse()
        surroundings.watch(inbox.roster_path)
        if not inbox.has_reader():
            return
        digest = HookRun(box.context, session).prompt()
        if digest.notices:
            text = f"{replies.for_model(digest, address)}\n{how}"
            while not inbox.add(text, digest.notices[0]._brief):
                post.pause()
        post.pause()
        while is_quiet(digest.pulse) and is_quiet(surroundings):
            post.pause()
