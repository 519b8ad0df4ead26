"""Something that `doctor` finds wrong, with the command that fixes it."""

from dataclasses import dataclass
from shlex import quote

ERROR, WARNING, UNSAFE = "error", "warning", "unsafe"


@dataclass
class Problem:
    level: str
    problem: str
    fix: str


def edit(path: str) -> str:
    return f"${{EDITOR:-vi}} {quote(path)}"
