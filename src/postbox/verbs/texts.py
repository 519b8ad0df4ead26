"""TEXT, whether it was an argument, a file or stdin."""

from __future__ import annotations

import os

from postbox.errors import Fix, Flag, UsageError
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.verbs.spec import Call


def text_of(call: Call, text: str | None, body_file: str | None) -> str:
    if text == "-":
        stdin = Flag("body-file", "-")
        fix = Fix("To read it from stdin, write ", stdin, otherwise="Write the text out.")
        raise UsageError('the text is only "-"', fix)
    if body_file is None:
        return text or ""
    if text is not None:
        cause = f'both --body-file and the text "{one_line(text, 40)}" were given'
        raise UsageError(cause, "Give one of the two.")
    name = "stdin" if body_file == "-" else one_line(body_file)
    limit = call.box.config.max_envelope_bytes
    try:
        source = 0 if body_file == "-" else os.path.join(call.cwd or "", body_file)
        with open(source, encoding="utf-8-sig", closefd=source != 0) as file:
            content = file.read(limit + 1)  # One more, for the library to refuse.
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}", "Check --body-file.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8", "Save it as UTF-8.") from None
    if not content.strip() and len(content) <= limit:
        raise UsageError(f"{name} is empty", "Nothing was changed; check --body-file.")
    return content


def files(call: Call, typed: list[str] | None) -> list[str]:
    return [os.path.join(call.cwd or "", os.path.expanduser(path)) for path in typed or ()]


def items(values: list[str] | None) -> list[str] | None:
    """A flag that may be repeated may also hold a list with commas."""
    if values is None:
        return None
    found = [item.strip() for value in values for item in value.split(",") if item.strip()]
    if not found:
        raise UsageError("a flag that takes a list was given an empty one", "Fill it or drop it.")
    return found
