"""The full path of each hook. It never fails a prompt, and says each problem once."""

from __future__ import annotations

import os

from postbox.config.find import CONFIG_NAME
from postbox.config.load import load_config
from postbox.desk import Desk
from postbox.errors import Announced, PostboxError
from postbox.hooks import clients, dedupe, replies, state_files
from postbox.hooks.hook_input import PULSE_OF
from postbox.model.text import one_line
from postbox.pulse import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.hooks.hook_input import HookInput
    from postbox.news.digest import Digest, HookRun

_NOT_TYPED = "<task-notification>"


def handle(firing: HookInput) -> None:
    if firing.event not in PULSE_OF and firing.event != "SessionEnd":
        return
    problems: list[str] = []
    box, digest, address = None, None, ""
    if _ends_idleness(firing):
        state_files.forget(firing, state_files.WATCHER)
    try:
        box = Desk(load_config(firing.folder), on_warning=problems.append)
        box.hold_back_receipts()
        with box.guard:
            clients.share_session(firing)
            digest = _digest(firing, box.visit(firing.session, clients.harness()))
            address = box.address_of(firing.session)
            problems += _reset_breaker(firing, box) + _watchers_fault(firing)
        if digest:
            for folder in (box.config.folder, box.config.cwd):
                digest.pulse.watch(os.path.join(folder, CONFIG_NAME))
            if PULSE_OF[firing.event] in ("prompt", "tool"):
                # Whenever a watcher stands, these take the full path, to send it away.
                digest.pulse.times[firing.note_path(state_files.WATCHER)] = ABSENT
            state_files.write(firing, PULSE_OF[firing.event], digest.pulse.to_bytes())
    except PostboxError as error:
        problems.append(str(error))
    except Exception as error:  # A fault of ours must reach someone, but not on every prompt.
        problems.append(f"the hook failed ({type(error).__name__}: {error}); run postbox doctor")
    _reply(firing, digest, address, problems)
    if box and digest:
        box.confirm_receipts()


def _ends_idleness(firing: HookInput) -> bool:
    if firing.event == "PostToolUse":  # A background agent works on while its session is idle.
        return not firing.value("agent_id")
    return firing.event in ("UserPromptSubmit", "SessionEnd")


def _reset_breaker(firing: HookInput, box: Desk) -> list[str]:
    """Gives what the person should hear of it. A wake-up is a prompt too, but not theirs."""
    if firing.event not in ("UserPromptSubmit", "SessionEnd"):
        return []
    if not firing.read_note(state_files.WAKE_UPS) or firing.text("prompt").startswith(_NOT_TYPED):
        return []
    from postbox.hooks.breaker import Breaker

    breaker = Breaker(firing, box)
    breaker.reset()
    return [f"waking had paused, as {why}; it is on again"] if (why := breaker.complaint) else []


def _watchers_fault(firing: HookInput) -> list[str]:
    fault = (
        state_files.take(firing, state_files.FAULT) if firing.event == "UserPromptSubmit" else None
    )
    return [os.fsdecode(fault)] if fault else []


def _digest(firing: HookInput, visit: HookRun) -> Digest | None:
    if firing.event == "UserPromptSubmit":
        return visit.prompt()
    if firing.event == "PostToolUse":
        # A subagent shares the session, and what it is told never reaches its parent.
        return visit.tool_use(tell=not firing.value("agent_id"))
    if firing.event == "PreToolUse":
        return visit.edit(clients.edited_paths(firing), firing.text("cwd") or firing.folder)
    if firing.event == "Stop":
        # The client counts a wake-up as a Stop hook's block, though nobody was reminded yet.
        was_woken = state_files.take(firing, state_files.RUNG) is not None
        return visit.stop(tell=was_woken or not firing.value("stop_hook_active"))
    state_files.forget_pulses(firing)
    if firing.event == "SessionStart":
        state_files.prune(firing)
        state_files.tell_shell(firing)
        return visit.start(clients.process() if firing.text("source") == "clear" else None)
    visit.end(clients.process() if firing.text("reason") == "clear" else None)
    return None


def _reply(firing: HookInput, digest: Digest | None, address: str, problems: list[str]) -> None:
    if firing.event == "Stop":
        if digest and digest.notices:
            replies.remind(digest, address)
        return
    if digest:
        digest.notices = dedupe.unsaid(firing, digest.notices)
    person, model = [], []
    if digest and digest.notices:
        person.append(replies.for_person(digest))
        model.append(replies.for_model(digest, address))
    if firing.event != "SessionEnd" and (problem := _unsaid(firing, problems)):
        person.append(problem)
        model.append(problem)
    if person:
        replies.tell(firing, "\n".join(person), "\n".join(model))


def _unsaid(firing: HookInput, problems: list[str]) -> str:
    first = next((p for p in problems if not isinstance(p, Announced)), None)
    if first is None:
        if PULSE_OF[firing.event] == "prompt":
            state_files.forget(firing, state_files.PROBLEM)
        return ""
    line = f"postbox: {one_line(first, 600)}"
    if firing.read_note(state_files.PROBLEM) == line.encode() or not dedupe.is_first(firing, line):
        return ""
    state_files.write(firing, state_files.PROBLEM, line.encode())
    return line
