"""Print results and errors. Control characters are made harmless before they reach a terminal."""

from __future__ import annotations

import sys

from postbox.model.text import one_line, printable
from postbox.runtime.packages import dump_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from postbox.errors import PostboxError


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        sys.stdout.write(printable(line) + "\n")


def print_json(data: dict[str, Any]) -> None:
    encode: Callable[[object], str] = dump_json
    write = sys.stdout.write
    if sys.stdout.isatty():
        import json

        encode = json.dumps  # It escapes every character that could drive a terminal.
    for index, (key, value) in enumerate(data.items()):
        write(f"{', ' if index else '{'}{encode(key)}: ")
        if hasattr(value, "__next__"):
            write("[")
            for position, item in enumerate(value):
                write(f"{', ' if position else ''}{encode(item)}")
            write("]")
        else:
            write(encode(value))
    write("}\n")


def print_warning(text: str) -> None:
    try:
        sys.stderr.write(f"postbox: {one_line(text, 2000)}\n")
    except OSError:
        pass  # A warning that cannot be printed must not stop the verb.


def print_error(error: PostboxError, *, as_json: bool) -> None:
    print_warning(str(error))
    if as_json:
        print_json({"ok": False, "reason": error.reason, **error.details, "error": str(error)})
