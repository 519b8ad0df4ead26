"""The bridge's own bare clone. It has no work tree and no index, and runs only git's plumbing.

The user's settings for signing, line endings, filters and hooks therefore have no effect, while
those for reaching a remote still apply.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from postbox.model.text import one_line
from postbox.sites.parcels.carrier import LinkDown
from postbox.store.sites.parcels import MAX_PARCEL_BYTES

TIMEOUT_S = 300
_READ_AT_ONCE = 32 << 20
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.askPass": "",
    "credential.interactive": "false",
    "push.gpgSign": "false",
    "push.followTags": "false",
    "push.recurseSubmodules": "no",
    "fetch.recurseSubmodules": "no",
    "fetch.pruneTags": "false",
    "gc.autoDetach": "false",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "30",
}
# A git hook that runs postbox has these set, for the user's own repository.
_OF_ANOTHER_REPOSITORY = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|GRAFT_FILE"
    "|DEFAULT_HASH|QUARANTINE_PATH|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))"
)
_NO_CAUSE = re.compile(r"(remote:)?[\s=@*-]*|(To|[Ww]arning:|hint:) .*")
_SECRETS = re.compile(r"(?<=//)[^/\s]*@|\?[^\s']+")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never"}


class Clone:
    """Only one process may use it at a time. It is a cache, and is recreated if damaged."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        inherited = {k: v for k, v in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(k)}
        self._environment = {**inherited, **_NO_PROMPTS, "GIT_DIR": directory, "LC_ALL": "C"}

    def prepare(self) -> None:
        intact_marker = f"{self._directory}/whole"
        if not os.path.exists(intact_marker):
            shutil.rmtree(self._directory, ignore_errors=True)
            os.makedirs(self._directory, 0o700)
            self.git("init", "--quiet", "--bare", "--template=")
            os.mkdir(intact_marker)
        # No other git runs here, so any lock is one that a killed git has left.
        for folder, folders, files in os.walk(self._directory):
            folders[:] = [name for name in folders if name != "objects"]
            for name in files:
                if name.endswith(".lock"):
                    os.unlink(f"{folder}/{name}")  # noqa: TID251

    def mark(self, name: str) -> None:
        os.makedirs(f"{self._directory}/marks/{name}", exist_ok=True)

    def is_marked(self, name: str) -> bool:
        return os.path.exists(f"{self._directory}/marks/{name}")

    def refs(self) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return dict(line.decode(errors="replace").split(" ") for line in lines)

    def point(self, refs: dict[str, str]) -> None:
        if refs:
            lines = "".join(f"update {ref} {commit}\n" for ref, commit in refs.items())
            self.git("update-ref", "--stdin", stdin=lines.encode())

    def files(self, commit: str | None, *paths: str) -> dict[str, str]:
        """Maps each file's path to its blob id."""
        listing = self.git("ls-tree", "-r", "-z", commit, "--", *paths) if commit else b""
        entries = (e.split(None, 3) for e in listing.decode(errors="replace").split("\0") if e)
        return {entry[3]: entry[2] for entry in entries if entry[1:2] == ["blob"] and entry[3:]}

    def read(self, blobs: list[str]) -> Iterator[bytes]:
        """Reads the blobs in batches. One too large for a parcel yields a line that says so."""
        sizes = self._cat("--batch-check=%(objectsize)", blobs).split() if blobs else []
        batch: list[tuple[str, int]] = []
        total = 0
        for blob, size in zip(blobs, map(int, sizes)):
            if size > MAX_PARCEL_BYTES:
                yield f"The blob {blob} has {size} bytes, too many for a parcel.\n".encode()
                continue
            if batch and total + size > _READ_AT_ONCE:
                yield from self._read(batch)
                batch, total = [], 0
            batch.append((blob, size))
            total += size
        yield from self._read(batch)

    def commit(
        self, ref: str, parent: str | None, site: str, files: dict[str, bytes], gone: list[str]
    ) -> str:
        message = f"Mail from {site}\n"
        head = f"reset {ref}\ncommit {ref}\nmark :1\ncommitter postbox <postbox@{site}> now\n"
        script = [f"{head}data {len(message)}\n{message}".encode()]
        script += [f"from {parent}\n".encode()] if parent else []
        script += [f"D {path}\n".encode() for path in gone if path.isprintable()]
        for path, data in files.items():
            script += [f"M 100644 inline {path}\ndata {len(data)}\n".encode(), data, b"\n"]
        options = ("--quiet", "--force", "--done", "--date-format=now")
        script.append(b"\nget-mark :1\ndone\n")
        return self.git("fast-import", *options, stdin=b"".join(script)).decode().strip()

    def tidy(self) -> None:
        with suppress(LinkDown):
            self.git("gc", "--auto", "--quiet")

    def git(self, *words: str, stdin: bytes = b"") -> bytes:
        settings = [part for pair in _SETTINGS.items() for part in ("-c", "=".join(pair))]
        pipe = subprocess.PIPE
        try:
            # A new session has no terminal, so ssh cannot prompt for anything.
            git = subprocess.Popen(
                ["git", *settings, *words],
                cwd=self._directory,
                env=self._environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise LinkDown("git is not installed", "Install it.") from None
        with git:
            try:
                out, err = git.communicate(stdin, TIMEOUT_S)
            except BaseException as error:
                os.killpg(git.pid, signal.SIGKILL)
                if isinstance(error, subprocess.TimeoutExpired):
                    raise LinkDown(f"git {words[0]} did not end within {TIMEOUT_S} s") from None
                raise
        if git.returncode:
            raise self._failure(words[0], err.decode(errors="replace"))
        return out

    def _failure(self, command: str, stderr: str) -> LinkDown:
        is_damaged = re.search("corrupt|bad object|is empty|not a git repository: ", stderr)
        if (is_damaged or command not in ("fetch", "push")) and command != "init":
            shutil.rmtree(f"{self._directory}/whole", ignore_errors=True)
        first = next((line for line in stderr.splitlines() if not _NO_CAUSE.fullmatch(line)), "")
        cause = _SECRETS.sub("", first.removeprefix("fatal: "))
        return LinkDown(f"git {command} failed: {one_line(cause).rstrip('.')}")

    def _cat(self, mode: str, blobs: list[str]) -> bytes:
        return self.git("cat-file", mode, stdin="\n".join([*blobs, ""]).encode())

    def _read(self, batch: list[tuple[str, int]]) -> Iterator[bytes]:
        out, end = self._cat("--batch", [blob for blob, _ in batch]) if batch else b"", -1
        for _, size in batch:
            start = out.index(b"\n", end + 1) + 1
            end = start + size
            yield out[start:end]


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
