"""Handle a hook that the fast path could not skip. It never fails a prompt or repeats a problem."""

from __future__ import annotations

import os

from postbox.config.find import CONFIG_NAME
from postbox.config.load import load_config
from postbox.desk import Desk
from postbox.errors import Announced, PostboxError
from postbox.hooks import clients, dedupe, replies, state_files
from postbox.hooks.commands import is_typed_command
from postbox.hooks.hook_input import PULSE_OF, HookInput
from postbox.model.text import one_line
from postbox.news.digest import MAX_CHARACTERS, Digest, HookRun
from postbox.pulse import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.hooks.replies import Tell

_NOT_TYPED = "<task-notification>"
# These hooks show nothing, and are never skipped in a wired folder.
_SILENT = ("SessionEnd", "PermissionRequest")
_AFTER_TOOL = ("PostToolUse", "PostToolUseFailure")


def handle(hook: HookInput) -> None:
    # A slash command's own hook calls `respond`, once it knows that a turn will follow.
    if not is_typed_command(hook):
        respond(hook, replies.tell)


def respond(hook: HookInput, tell: Tell, room: int = MAX_CHARACTERS) -> None:
    if hook.event not in (*PULSE_OF, *_SILENT):
        return
    problems: list[str] = []
    box, digest, address = None, None, ""
    if _ends_idleness(hook):
        state_files.forget(hook, state_files.WATCHER)
    try:
        box = Desk(load_config(hook.folder), on_warning=problems.append)
        box.hold_back_receipts()
        with box.guard:
            clients.share_session(hook)
            process = clients.interactive_process()
            run = HookRun(box.context, hook.session, clients.harness(), process)
            digest = _digest(hook, run, room)
            address = box.reader(hook.session).address
            problems += _reset_breaker(hook, box) + _background_error(hook)
        if digest:
            for folder in (box.config.folder, box.config.cwd):
                digest.pulse.watch(os.path.join(folder, CONFIG_NAME))
            if PULSE_OF[hook.event] in ("prompt", "tool"):
                # While a watcher's file exists, these events skip the fast path, to stop it.
                digest.pulse.times[hook.state_path(state_files.WATCHER)] = ABSENT
            state_files.save_pulse(hook, digest.pulse, digest.activity_file)
    except PostboxError as error:
        problems.append(str(error))
    except Exception as error:  # Our own bug must be reported, but not on every prompt.
        problems.append(f"the hook failed ({type(error).__name__}: {error}); run postbox doctor")
    _reply(hook, tell, digest, address, problems)
    if box and digest:
        box.confirm_receipts()


def _ends_idleness(hook: HookInput) -> bool:
    if hook.event in _AFTER_TOOL:  # A background agent works on while its session is idle.
        return not hook.value("agent_id")
    return hook.event in ("UserPromptSubmit", "SessionEnd")


def _reset_breaker(hook: HookInput, box: Desk) -> list[str]:
    """Returns what to tell the person. A wake-up also arrives as a prompt, but resets nothing."""
    if hook.event not in ("UserPromptSubmit", "SessionEnd"):
        return []
    if not hook.read_state(state_files.WAKE_UPS) or hook.text("prompt").startswith(_NOT_TYPED):
        return []
    from postbox.hooks.breaker import Breaker

    breaker = Breaker(hook, box)
    breaker.reset()
    return [f"waking had paused, as {why}; it is on again"] if (why := breaker.complaint) else []


def _background_error(hook: HookInput) -> list[str]:
    fault = state_files.take(hook, state_files.FAULT) if hook.event == "UserPromptSubmit" else None
    return [os.fsdecode(fault)] if fault else []


def _digest(hook: HookInput, run: HookRun, room: int) -> Digest | None:
    if hook.event == "UserPromptSubmit":
        return run.prompt(room)
    if hook.event in _AFTER_TOOL:
        # A subagent shares the session, but its parent would never see what it is told.
        return run.tool_use(tell=not hook.value("agent_id"))
    if hook.event == "PreToolUse":
        return run.edit(clients.edited_paths(hook), hook.text("cwd") or hook.folder)
    if hook.event == "Stop":
        # After a wake-up the client sets stop_hook_active, though no reminder has been given yet.
        was_woken = state_files.take(hook, state_files.WOKEN_FOR) is not None
        return run.stop(tell=was_woken or not hook.value("stop_hook_active"))
    if hook.event == "PermissionRequest":
        run.dialog()
        return None
    state_files.forget_pulses(hook)
    if hook.event == "SessionStart":
        state_files.prune(hook)
        state_files.tell_shell(hook)
        source = hook.text("source")
        cleared = clients.process() if source == "clear" else None
        return run.start(cleared, in_mid_turn=source == "compact")
    run.end(clients.process() if hook.text("reason") == "clear" else None)
    return None


def _reply(
    hook: HookInput, tell: Tell, digest: Digest | None, address: str, problems: list[str]
) -> None:
    if hook.event == "Stop":
        if digest and digest.notices:
            replies.remind(digest, address)
        return
    if digest:
        digest.notices = dedupe.without_duplicates(hook, digest.notices)
    person, model = [], []
    if digest and digest.notices:
        person.append(replies.for_person(digest))
        model.append(replies.for_model(digest, address))
    if hook.event not in _SILENT and (problem := _new_problem(hook, problems)):
        person.append(problem)
        model.append(problem)
    tell(hook, "\n".join(person), "\n".join(model))


def _new_problem(hook: HookInput, problems: list[str]) -> str:
    first = next((p for p in problems if not isinstance(p, Announced)), None)
    if first is None:
        if PULSE_OF[hook.event] == "prompt":
            state_files.forget(hook, state_files.PROBLEM)
        return ""
    line = f"postbox: {one_line(first, 600)}"
    if hook.read_state(state_files.PROBLEM) == line.encode() or not dedupe.is_first(hook, line):
        return ""
    state_files.write(hook, state_files.PROBLEM, line.encode())
    return line
