"""Where every run starts. It loads as little as the run needs."""

from __future__ import annotations

import os
import sys


def main() -> None:
    if os.name != "posix":
        sys.exit("postbox: native Windows is not supported. Use WSL, on its own disk.")
    words = sys.argv[1:]
    if len(words) == 2 and words[0] == "due-work":
        from postbox.due import run_detached

        os._exit(run_detached(words[1]))
    if words in (["status", "--line"], ["hook", "StatusLine"]):
        os._exit(_status_line(for_client=words[0] == "hook"))
    code = _hook("".join(words[1:2])) if words[:1] == ["hook"] else _command(words)
    # Output is already flushed, and interpreter shutdown would add a tenth to the run time.
    os._exit(code)


def _hook(event: str) -> int:
    from postbox.hooks import fast

    hook = fast.receive(event)
    if hook.event == "UserPromptExpansion":
        from postbox.cli.slash import answer as handle
    elif fast.is_idle(hook):
        return 0
    elif hook.event in ("Wake", "Teammate"):
        from postbox.hooks.background import run

        return run(hook)
    else:
        from postbox.hooks.events import handle
    _use_utf8_output()
    handle(hook)
    return 0


def _status_line(*, for_client: bool) -> int:
    from postbox.cli.saved_line import SavedLine, show

    try:
        saved = SavedLine(for_client=for_client)
    except OSError:
        return 0  # The folder was deleted, so it is not wired.
    if (text := saved.read()) is None:
        from postbox.hooks.fast import takes_part

        # A shell's prompt asks in every folder, and must leave no file for those not wired.
        if not (for_client or takes_part(os.path.realpath(saved.caller.folder))):
            return 0
        from postbox.cli.status_line import refresh

        text = refresh(saved)
    return show(text)


def _command(words: list[str]) -> int:
    import gc

    gc.set_threshold(50_000)  # Most runs end before a collection could be of any use.
    from postbox.cli.main import run

    _use_utf8_output()
    return run(words)


def _use_utf8_output() -> None:
    for name in ("stdout", "stderr"):
        if stream := getattr(sys, name):
            stream.reconfigure(encoding="utf-8", errors="replace")
        else:  # It was closed by whoever started us.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8", errors="replace"))  # noqa: SIM115
