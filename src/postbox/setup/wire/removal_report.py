"""wire --remove"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from postbox.model.names import display
from postbox.model.text import listed, one_line
from postbox.setup.wire import unwiring
from postbox.setup.wire.members import FAILED
from postbox.setup.wire.plan import Choice
from postbox.verbs.spec import Result
from postbox.verbs.views import near_home


def unwire(choice: Choice, mailbox: str | None, *, apply: bool) -> Result:
    leavers = [unwiring.unwire(folder, mailbox, save=apply) for folder in unwiring.chosen(choice)]
    gone = [leaver for leaver in leavers if leaver.state == unwiring.REMOVED]
    ok = all(leaver.state != FAILED for leaver in leavers)

    def data() -> dict[str, Any]:
        return {
            "ok": ok,
            "applied": apply,
            "dryRun": not apply,
            "folders": [
                {"path": f.folder, "status": f.state, "identities": f.addresses, "note": f.note}
                for f in leavers
            ],
            "settings": [{"path": path} for leaver in leavers for path in leaver.settings],
        }

    def lines() -> Iterator[str]:
        verb = "Took" if apply else "Would take"
        for left in dict.fromkeys(leaver.mailbox for leaver in gone):
            names = listed([display(f.addresses[0]) for f in gone if f.mailbox == left])
            yield f"{verb} {names} off {near_home(left)}, which keeps its tasks and mail."
        for leaver in leavers:
            for path in leaver.settings:
                yield f"{verb} postbox's entries out of {near_home(path)}."
            if leaver.note:
                yield one_line(leaver.note, 2000) + " It is still wired." * (leaver.state == FAILED)
        if not ok:
            yield "Not all of it can be done. Mend what is named above, and run this again."
        elif not gone:
            yield "There is nothing to remove."
        elif not apply:
            yield "This was a dry run. Add --apply to do it."

    return Result(data, lines, exit_code=0 if ok else 1)
