"""The library's errors and warnings, without the advice that only a shell could follow."""

from __future__ import annotations

import re

from postbox.board.boss import Data
from postbox.errors import Fix, Flag, PostboxError, TaskChanged

_COMMAND_IN_BRACKETS = re.compile(r" \((?:see )?postbox [^()]*\)")


def of_error(error: PostboxError) -> Data:
    """The page has a button for `force`, and can send `revision` if the person still wants to."""
    cause, fix = of_warning(error.cause), error.fix
    parts = fix.parts if isinstance(fix, Fix) else ()
    if isinstance(fix, Fix) and not all(isinstance(part, str) for part in parts):
        fix = fix.otherwise
    return {
        "ok": False,
        "reason": error.reason,
        "error": str(PostboxError(cause, fix)),
        "cause": cause,
        "forceable": any(isinstance(part, Flag) and part.name == "force" for part in parts),
        "line": error.details.get("line"),
        "revision": error.details.get("revision") if isinstance(error, TaskChanged) else None,
    }


def of_warning(text: str) -> str:
    return _COMMAND_IN_BRACKETS.sub("", text)
