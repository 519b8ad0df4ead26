"""Path reservations. Only `*`, `**` and `?` are wildcards, so `app/[id]/page.tsx` is literal."""

from __future__ import annotations

import os

from postbox.errors import UsageError
from postbox.model.lock import Lock, globs_overlap
from postbox.model.names import check_name
from postbox.runtime import macos

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


MAX_PATHS = 100


def absolute(typed: str | Iterable[str], cwd: str) -> list[str]:
    """Turn typed paths into absolute globs. A directory covers everything under it."""
    names = [typed] if isinstance(typed, str) else list(typed)
    if len(names) > MAX_PATHS:
        raise UsageError(f"a lock reserves at most {MAX_PATHS} paths", "Use a glob.")
    return sorted({_glob(check_name(name, "a path", 512), cwd) for name in names})


def overlapping(locks: Iterable[Lock], globs: list[str]) -> list[Lock]:
    """Return the locks that reserve any path that these globs cover."""
    return [k for k in locks if any(_overlap(a, b) for a in globs for b in k.paths)]


def covering(locks: Iterable[Lock], path: str, cwd: str) -> list[Lock]:
    return overlapping(locks, [_real(path, cwd)])


def are_among(reserved: list[str], globs: list[str]) -> bool:
    """Ignores a trailing `/**`: a folder may have been made or removed since it was reserved."""
    named = {macos.path_key(glob).removesuffix("/**") for glob in globs}
    held = {macos.path_key(glob).removesuffix("/**") for glob in reserved}
    return bool(held) and held <= named


def are_same(reserved: list[str], globs: list[str]) -> bool:
    return set(map(macos.path_key, reserved)) == set(map(macos.path_key, globs))


def _overlap(one: str, other: str) -> bool:
    """The disk is asked only if the answer depends on it."""
    if globs_overlap(one, other):
        return True
    if not globs_overlap(macos.folded(one), macos.folded(other)):
        return False
    return globs_overlap(macos.path_key(one), macos.path_key(other))


def _glob(typed: str, cwd: str) -> str:
    path = _real(typed, cwd)
    return os.path.join(path, "**") if typed.endswith("/") or os.path.isdir(path) else path


def _real(path: str, cwd: str) -> str:
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))
