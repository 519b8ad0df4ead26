"""The `status` verb, which prints once or keeps watching."""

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
) -> Result:
    if not (watch or notify):
        return read_status(call, group=group, session=session, markdown=markdown)
    if markdown:
        raise UsageError("--markdown prints once", "Drop --watch and --notify.")
    if call.in_client:
        raise UsageError("a slash command cannot keep watching", "Run it in a terminal.")
    from postbox.cli import watching

    return watching.watch(call, group, session, notify=notify)
