"""The `status` verb, which prints once, in full or on one line, or keeps watching."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.verbs.spec import Call, Result
from postbox.verbs.status import status as read_status


def status(
    call: Call,
    *,
    group: str | None,
    session: str | None,
    watch: bool = False,
    notify: bool = False,
    markdown: bool = False,
    line: bool = False,
) -> Result:
    if line:
        if group is not None or watch or notify or markdown:
            fix = "Give it no group, and none of --watch, --notify and --markdown."
            raise UsageError("--line prints one line for this folder", fix)
        return _line(call, session)
    if not (watch or notify):
        return read_status(call, group=group, session=session, markdown=markdown)
    if markdown:
        raise UsageError("--markdown prints once", "Drop --watch and --notify.")
    if call.in_client:
        raise UsageError("a slash command cannot keep watching", "Run it in a terminal.")
    from postbox.cli import watching

    return watching.watch(call, group, session, notify=notify)


def _line(call: Call, session: str | None) -> Result:
    """With no other flag, `entry.py` answers without coming here."""
    from postbox.cli import status_line

    text = status_line.line(call.box, session)
    call.wants_json = call.asked_for_json  # It is mostly piped.
    return Result(lambda: {"line": text}, lambda: [text] if text else [])
