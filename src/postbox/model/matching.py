"""Match a task's target to a reader: by role, by a list of folders, or by a glob on the folder."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.names import address_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

ROLE, EXPLICIT_LIST, CWD_GLOB = MODES = ("role", "explicit-list", "cwd-glob")


class Audience:
    """The targets that one reader answers to. With no keys and no folder, every target."""

    __slots__ = ("folder", "keys")

    def __init__(self, identities: Iterable[str] | None, folder: str | None = None) -> None:
        self.keys = None if identities is None else frozenset(map(address_key, identities))
        self.folder = folder

    def accepts(self, target: str) -> bool:
        if self.keys is None or address_key(target) in self.keys:
            return True
        return self.folder is not None and glob_matches(target, self.folder)


def matches_target(
    target: str,
    *,
    mode: str = ROLE,
    identities: Iterable[str] = (),
    cwd: str | None = None,
    targets: Mapping[str, Iterable[str]] | None = None,
) -> bool:
    """Whether a task for `target` reaches a reader.

    `identities` count in every mode. `explicit-list` adds the addresses under which `targets`
    lists `cwd` or a folder above it, and `cwd-glob` reads the target as a glob on `cwd`.
    """
    if mode not in MODES:
        raise UsageError(f'"{mode}" is not a matching mode', f"Use one of {', '.join(MODES)}.")
    listed = listed_for(cwd, targets or {}) if mode == EXPLICIT_LIST and cwd else []
    names = [identities] if isinstance(identities, str) else identities
    return Audience([*names, *listed], cwd if mode == CWD_GLOB else None).accepts(target)


def listed_for(folder: str, targets: Mapping[str, Iterable[str]]) -> list[str]:
    """The addresses that list this folder, or else those that list its nearest listed ancestor."""
    while not (listed := [a for a, folders in targets.items() if folder in folders]):
        if "/" not in folder:
            break
        folder = folder.rpartition("/")[0]
    return listed


def is_glob(target: str) -> bool:
    return "/" in target or "*" in target or "?" in target


def glob_matches(glob: str, path: str) -> bool:
    """`**` crosses `/`; `*` and `?` do not. Avoids backtracking, because the glob is untrusted."""
    if not is_glob(glob):
        return glob == path
    reached, start = {0}, 0  # the lengths of `path` that the glob so far can match
    while reached and start < len(glob):
        char, end = glob[start], start + 1
        while char == "*" and glob[end : end + 1] == "*":
            end += 1
        if char != "*":
            reached = {
                at + 1
                for at in reached
                if at < len(path) and (path[at] != "/" if char == "?" else path[at] == char)
            }
        else:
            for at in range(min(reached), len(path)):
                if at in reached and (end - start > 1 or path[at] != "/"):
                    reached.add(at + 1)
        start = end
    return len(path) in reached
