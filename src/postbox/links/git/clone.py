"""The bridge's own bare clone. It has no work tree and no index, and runs only git's plumbing.

The user's settings for signing, line endings, filters and hooks therefore have no effect, while
those for reaching a remote still apply.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress

from postbox.errors import GitError
from postbox.model.text import one_line
from postbox.runtime.git import GitOutput
from postbox.runtime.git import run as run_git
from postbox.sites.parcels.carrier import LinkDown
from postbox.store.sites.parcels import MAX_PARCEL_BYTES

_READ_AT_ONCE = 32 << 20
# This leaves room for the advice in the line that `status` shows.
_MAX_CAUSE_LENGTH = 270
_SETTINGS = {
    "push.gpgSign": "false",
    "push.followTags": "false",
    "push.recurseSubmodules": "no",
    "fetch.recurseSubmodules": "no",
    "fetch.pruneTags": "false",
    "gc.autoDetach": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "30",
}


class Clone:
    """Only one process may use it at a time. It is a cache, and is recreated if damaged."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def prepare(self) -> None:
        intact_marker = f"{self._directory}/whole"
        if not os.path.exists(intact_marker):
            shutil.rmtree(self._directory, ignore_errors=True)
            os.makedirs(self._directory, 0o700)
            self.git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
            os.mkdir(intact_marker)
        # No other git runs here, so any lock is one that a killed git has left.
        for folder, folders, files in os.walk(self._directory):
            folders[:] = [name for name in folders if name != "objects"]
            for name in files:
                if name.endswith(".lock"):
                    os.unlink(f"{folder}/{name}")  # noqa: TID251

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
        try:
            output = run_git(
                words,
                self._directory,
                stdin=stdin,
                settings=_SETTINGS,
                variables={"GIT_DIR": self._directory},
            )
        except GitError as error:
            raise LinkDown(error.cause, error.fix) from None
        if output.code:
            raise self._failure(output)
        return output.stdout

    def _failure(self, output: GitOutput) -> LinkDown:
        command = output.command
        is_damaged = re.search("corrupt|bad object|is empty|not a git repository: ", output.stderr)
        # An earlier release may have made the clone with another hash, so that too makes it anew.
        is_other_hash = re.search(
            "mismatched algorithms|repository's hash algorithm", output.stderr
        )
        if (is_damaged or is_other_hash or command not in ("fetch", "push")) and command != "init":
            shutil.rmtree(f"{self._directory}/whole", ignore_errors=True)
        # A host gives its reason in lines of its own, and seldom in the first.
        causes = output.causes()
        said = [line.removeprefix("remote:") for line in causes if line.startswith("remote:")]
        cause = one_line(" ".join(said or causes[:1]), _MAX_CAUSE_LENGTH)
        fix = "The remote must be made with --object-format=sha1." if is_other_hash else ""
        return LinkDown(f"git {command} failed: {cause.rstrip('.')}", fix)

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
