"""The calls in which macOS differs from Linux, as its sources and bug reports describe them."""

import errno
import fcntl
import os
import select
import sys

F_GETPATH, F_FULLFSYNC = 50, 51


class Mac:
    """Makes this process take itself for a Mac's. `calls` lists the syncs that were tried."""

    def __init__(self, monkeypatch):
        self.calls = []
        self.full_sync_error = 0
        self._fcntl, self._fsync, poll = fcntl.fcntl, os.fsync, select.poll
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(fcntl, "fcntl", self.fcntl)
        monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
        monkeypatch.setattr(os, "fsync", self.fsync)
        monkeypatch.setattr(select, "poll", lambda: _Poll(poll()))

    def fcntl(self, descriptor, command, argument=0):
        if command == F_GETPATH:
            path = self.spelling(os.readlink(f"/proc/self/fd/{descriptor}"))
            return os.fsencode(path).ljust(len(argument), b"\0")
        if command != F_FULLFSYNC:
            return self._fcntl(descriptor, command, argument)
        self.calls.append("full")
        if self.full_sync_error:
            raise OSError(self.full_sync_error, os.strerror(self.full_sync_error))
        return 0

    def fsync(self, descriptor):
        self.calls.append("fsync")
        self._fsync(descriptor)

    def spelling(self, path):
        """Each name as its directory lists it."""
        above, name = os.path.split(path)
        if not name:
            return path
        with os.scandir(above) as entries:
            for entry in entries:
                if os.path.samestat(entry.stat(follow_symlinks=False), os.lstat(path)):
                    return os.path.join(self.spelling(above), entry.name)
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))


class _Poll:
    """It watches nothing for which no event is named, and calls a device invalid."""

    def __init__(self, real):
        self._real, self._devices = real, []

    def register(self, descriptor, events):
        if os.isatty(descriptor):
            self._devices.append((descriptor, select.POLLNVAL))
        elif events:
            self._real.register(descriptor, events)

    def poll(self, timeout_ms):
        return self._devices or self._real.poll(timeout_ms)
