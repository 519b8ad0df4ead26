"""What may harm a mailbox because of where it lies: a shared disk, a synced folder, or git."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator
from shlex import quote

from postbox.config.find import ancestors, common_directory, git_directory
from postbox.config.private import Private
from postbox.errors import GitError
from postbox.model.problems import UNSAFE, WARNING, Problem
from postbox.runtime import git
from postbox.setup import file_systems

_TIMEOUT_S = 20


def sharing_problems(mailbox: str, mounts: dict[str, str]) -> Iterator[Problem]:
    if danger := file_systems.danger(mailbox, mounts):
        problem = f"{mailbox} {danger}, where two machines could claim the same task"
        yield Problem(UNSAFE, problem, move_command(mailbox, mounts))


def move_command(root: str, mounts: dict[str, str]) -> str:
    """Return a command that moves the mailbox. It leaves a symlink, so settings stay valid."""
    home = os.path.expanduser("~/.local/share/postbox")
    if file_systems.danger(home, mounts):
        home = f"/var/tmp/postbox-{os.getuid()}"
    real = os.path.realpath(root)
    new = quote(f"{home}/{os.path.basename(real)}-{zlib.crc32(os.fsencode(real)):08x}")
    old, start = quote(real), f"mkdir -p {quote(home)}"
    if not os.path.exists(real):
        return f"{start} && mkdir -m 700 {new} && ln -s {new} {old}"
    steps = f"{start} && mv {old} {new} && ln -s {new} {old}"
    if not os.path.isdir(Private(real).directory):
        return steps
    return f"{steps} && postbox wire --moved-from {old} --mailbox {old} --apply"


def git_problems(mailbox: str) -> Iterator[Problem]:
    mailbox = os.path.realpath(mailbox)
    above, name = os.path.split(mailbox)
    if not (top := _checkout_around(mailbox)):
        return
    if _git_lists(above, name):
        problem = f"git tracks files in {mailbox}, so a checkout can bring finished tasks back"
        yield Problem(WARNING, problem, f"git -C {quote(above)} rm -rqf --cached -- {quote(name)}")
    if _git_lists(above, name, "--others", "--exclude-standard"):
        fix = f"echo '*' >> {quote(os.path.join(mailbox, '.gitignore'))}"
        fix = _exclude_command(top, mailbox) if git_directory(mailbox) else fix
        yield Problem(WARNING, f"git does not ignore {mailbox}", fix)
    yield from cleaning_problems(mailbox)


def cleaning_problems(mailbox: str) -> Iterator[Problem]:
    """`git clean` skips a repository of its own, but git then reads no .gitignore in it."""
    mailbox = os.path.realpath(mailbox)
    if (top := _checkout_around(mailbox)) and not git_directory(mailbox):
        problem = f"git clean -fdx in {top} would delete {mailbox}, with every task"
        fix = f"{_exclude_command(top, mailbox)} && git init -q {quote(mailbox)}"
        yield Problem(WARNING, problem, fix)


def _checkout_around(mailbox: str) -> str:
    return next(filter(git_directory, ancestors(os.path.dirname(mailbox))), "")


def _exclude_command(top: str, mailbox: str) -> str:
    info = os.path.join(common_directory(git_directory(top) or ""), "info")
    pattern = "/" + re.sub(r"[][*?\\]", r"\\\g<0>", os.path.relpath(mailbox, top)) + "/"
    line = f"printf '\\n%s\\n' {quote(pattern)} >> {quote(f'{info}/exclude')}"
    return line if os.path.isdir(info) else f"mkdir {quote(info)} && {line}"


def _git_lists(folder: str, name: str, *flags: str) -> bool:
    words = ["--literal-pathspecs", "ls-files", "--error-unmatch", *flags, "--", name]
    try:
        return git.run(words, folder, timeout_s=_TIMEOUT_S).code == 0
    except GitError:
        return False
