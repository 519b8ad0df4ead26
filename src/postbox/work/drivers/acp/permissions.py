"""The fixed rule that answers an ACP agent's requests for permission. Nothing here does any I/O.

A tool call is given in the protocol's own JSON. What the rule cannot make out, it refuses.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from postbox.landing.protected import CLIENT_SETTINGS

# An edit of one of these could run a command later, or widen what the next run may do.
_PROTECTED_NAMES = CLIENT_SETTINGS | {".git", ".hg", ".jj", ".env", ".postbox.toml", ".postbox"}
# Each agent names its tools' arguments in its own way.
_PATH_ARGUMENT = re.compile(r"(?:path|file|filename|dir|directory|cwd|root)s?$", re.IGNORECASE)
_PLAIN_WORDS = re.compile(
    r"""(?:
        [\w@%+=:,./ \t-]                # A character that no shell acts on.
      | \\[^\n]                         # An escaped character.
      | '[^']*(?<!\\)'                  # Shells disagree about a backslash before the last quote.
      | "(?:[^"\\$`]|\\[^\n])*"         # Double quotes, with no substitution in them.
    )*""",
    re.VERBOSE,
)
_SHELL = re.compile(r"(?:/usr)?(?:/bin/)?(?:ba|z)?sh")


@dataclass(frozen=True)
class PermissionRule:
    folder: str
    mailbox: str
    commands: list[str]
    """The commands that may be run, each with any further arguments."""
    real_path: Callable[[str], str]
    check: str = ""
    """A line for a shell that may be run as it is, with nothing added."""

    def allows(self, call: dict[str, Any], *, title_is_command: bool = False) -> bool:
        """A title may be shortened, or written by the model, so it counts only if vouched for."""
        paths = paths_of(call)
        if not all(map(self._is_open, paths)):
            return False
        if call.get("kind") in ("read", "edit"):
            return bool(paths)
        if call.get("kind") != "execute" or _arguments_of(call).get("env"):
            return False
        command = command_of(call) or (call.get("title", "") if title_is_command else "")
        command = command.strip(" \t\n")
        if self.check and command == self.check:
            return True
        words = _words_of(command)
        return any(words[: len(start)] == start for start in map(shlex.split, self.commands))

    def _is_open(self, path: str) -> bool:
        if path.startswith("~") or "://" in path or not path.isprintable():
            return False  # The agent may expand it to another file than the one that is checked.
        whole = os.path.join(self.folder, path)
        # Some agents drop each `name/..` before they follow links, so both readings must pass.
        for real in map(self.real_path, (whole, os.path.normpath(whole))):
            names = _names_below(self.real_path(self.folder), real)
            if names is None or _names_below(self.real_path(self.mailbox), real) is not None:
                return False
            # A settings folder may itself be a link, so the path as it was given counts too.
            names += _names_below(self.folder, os.path.normpath(whole)) or ()
            if any(name.casefold() in _PROTECTED_NAMES for name in names):
                return False
        return True


def command_of(call: dict[str, Any]) -> str:
    """The shell command in a call's arguments, or ""."""
    command = _arguments_of(call).get("command")
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = list(map(str, command))
    is_wrapped = len(words) == 3 and _SHELL.fullmatch(words[0]) and words[1] in ("-c", "-lc")
    return words[2] if is_wrapped else shlex.join(words)


def paths_of(call: dict[str, Any]) -> list[str]:
    """Every path that a call names, wherever it does so."""
    diffs = [item for item in call.get("content", ()) if item.get("type") == "diff"]
    named = [item["path"] for item in (*call.get("locations", ()), *diffs)]
    return list(dict.fromkeys((*named, *_path_arguments(call.get("rawInput")))))


def _path_arguments(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _path_arguments(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _path_arguments(item, key)
    elif isinstance(value, str) and value and _PATH_ARGUMENT.search(key):
        yield value


def _arguments_of(call: dict[str, Any]) -> dict[str, Any]:
    arguments = call.get("rawInput")
    return arguments if isinstance(arguments, dict) else {}


def _words_of(command: str) -> list[str]:
    """Empty unless it is one simple command, with nothing in it for the shell to expand."""
    return shlex.split(command) if _PLAIN_WORDS.fullmatch(command) else []


def _names_below(folder: str, path: str) -> list[str] | None:
    """None if the path is outside the folder."""
    names = os.path.relpath(path, folder).split(os.sep)
    return None if names[0] == os.pardir else names
