"""Read the arguments that verbs share: TEXT (inline, from a file or stdin), paths, lists, ports."""

from __future__ import annotations

import os

from postbox.errors import Fix, Flag, UsageError
from postbox.model.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.verbs.spec import Call

# A worker sets this to its agent's folder. The agent may run some verbs without asking, so they
# must not read for it what its client would not let it read.
CONFINED_TO = "POSTBOX_FOLDER"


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
    limit = call.box.config.max_envelope_bytes
    content = read_text(call, body_file, limit, "Check --body-file.")
    if not content.strip() and len(content) <= limit:
        name = "stdin" if body_file == "-" else one_line(body_file)
        raise UsageError(f"{name} is empty", "Nothing was changed; check --body-file.")
    return content


def read_text(call: Call, typed: str, limit: int, fix: str, *, as_saved: bool = False) -> str:
    """A file or, for -, stdin. `as_saved` keeps its line ends and any byte-order mark."""
    name = "stdin" if typed == "-" else one_line(typed)
    encoding, newline = ("utf-8", "") if as_saved else ("utf-8-sig", None)
    try:
        source = 0 if typed == "-" else _path(call, typed)
        with open(source, encoding=encoding, newline=newline, closefd=source != 0) as file:
            return file.read(limit + 1)  # Over the limit, so that the library can refuse it.
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}", fix) from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8", "Save it as UTF-8.") from None


def files(call: Call, typed: list[str] | None) -> list[str]:
    return [_path(call, os.path.expanduser(path)) for path in typed or ()]


def _path(call: Call, typed: str) -> str:
    path, folder = os.path.join(call.cwd or "", typed), os.environ.get(CONFINED_TO)
    if folder and not os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), "")):
        raise UsageError(
            f"{one_line(typed)} is outside this run's folder", f"Use a file in {folder}"
        )
    return path


def port_number(typed: str) -> int:
    if not (typed.isdecimal() and len(typed) <= 5 and int(typed) <= 65535):
        cause = f'"{one_line(typed, 40)}" is not a port'
        raise UsageError(cause, "Give a number up to 65535, or 0 for any free one.")
    return int(typed)


def items(values: list[str] | None) -> list[str] | None:
    """Flatten a repeatable flag's values, each of which may be a comma-separated list."""
    if values is None:
        return None
    found = [item.strip() for value in values for item in value.split(",") if item.strip()]
    if not found:
        raise UsageError("a flag that takes a list was given an empty one", "Fill it or drop it.")
    return found
