"""Find, read and save a roster and its knowledge."""

from __future__ import annotations

import os
import re

from postbox.agents.roster import schema
from postbox.config.private import Private
from postbox.errors import ConfigError, UsageError
from postbox.model.text import is_one_line, one_line, unix_lines
from postbox.runtime import files

NAME, KNOWLEDGE = "agents.toml", "knowledge"
MAX_FILE_BYTES = 4 << 20
_KNOWLEDGE_NAME = re.compile(r"(?:[^./][^/]{0,63}/)?[^./][^/]{0,99}\.md", re.IGNORECASE)


def own_roster(mailbox: str) -> str:
    """The default roster is private: a roster runs commands, so a cloned one is not trusted."""
    return f"{Private(mailbox).directory}/{NAME}"


def read_text(path: str) -> str:
    """Raises ConfigError."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            raise ConfigError(f"{path} is not a file", "Check the path.")
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        _check_size(path, data)
        return unix_lines(data.decode("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror})", "Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8", "Save it as UTF-8.") from None


def load(path: str) -> schema.Roster:
    return schema.parse(read_text(path), path)


def save(path: str, text: str) -> schema.Roster:
    """An invalid roster raises ConfigError, and the old file is kept."""
    roster = schema.parse(unix_lines(text), path)
    _write(path, text)
    return roster


def knowledge_names(roster_path: str, agents: list[str]) -> list[str]:
    """List the shared files as `NAME.md`, then these agents' own as `AGENT/NAME.md`."""
    root = f"{schema.folder_of(roster_path)}/{KNOWLEDGE}"
    shared = _entries(root)
    own = [f"{e}/{name}" for e in shared if e.lower() in agents for name in _entries(f"{root}/{e}")]
    return [name for name in (*shared, *own) if _KNOWLEDGE_NAME.fullmatch(name)]


def read_knowledge(roster_path: str, name: str) -> str:
    return read_text(_knowledge_path(roster_path, name))


def save_knowledge(roster_path: str, name: str, text: str) -> None:
    _write(_knowledge_path(roster_path, name), text)


def delete_knowledge(roster_path: str, name: str) -> None:
    files.remove(_knowledge_path(roster_path, name))


def _knowledge_path(roster_path: str, name: str) -> str:
    if not (_KNOWLEDGE_NAME.fullmatch(name) and is_one_line(name)):
        cause = f'"{one_line(name, 60)}" cannot be a knowledge file'
        raise UsageError(cause, "Write NAME.md, or AGENT/NAME.md.")
    return f"{schema.folder_of(roster_path)}/{KNOWLEDGE}/{name}"


def _entries(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def _check_size(path: str, data: bytes) -> None:
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB", "Make it shorter.")


def _write(path: str, text: str) -> None:
    """Write atomically. If `path` is a symlink, its target is replaced."""
    path, data = os.path.realpath(path), unix_lines(text).encode(errors="replace")
    _check_size(path, data)
    files.replace(path, data, sync=True, keep_mode=True)
