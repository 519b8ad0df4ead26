"""A disk in memory that treats names as APFS does: python3 folding_disk.py FOLDER

It keeps a name as it was first written, and finds it in any case and any Unicode form. It prints a
line once it is mounted, and unmounts when its input closes. It needs Debian's python3-pyfuse3.
"""

import errno
import itertools
import os
import stat
import sys
import time
import unicodedata

import pyfuse3
import trio

_FOR_EVER_S = 1e6
_SETTABLE = ("mode", "uid", "gid", "atime", "mtime")


def folded(name):
    if len(name) > 255:
        raise pyfuse3.FUSEError(errno.ENAMETOOLONG)
    try:
        return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name.decode()).casefold())
    except UnicodeDecodeError:
        raise pyfuse3.FUSEError(errno.EILSEQ) from None  # APFS takes only UTF-8.


class Node:
    def __init__(self, number, mode, uid, gid):
        self.number, self.mode, self.uid, self.gid = number, mode, uid, gid
        self.atime = self.mtime = self.ctime = time.time_ns()
        self.links, self.data = 0, bytearray()
        self.entries = {}
        """For each folded name, the name as it was written and its node."""

    def touch(self):
        self.mtime = self.ctime = time.time_ns()

    def attributes(self):
        found = pyfuse3.EntryAttributes()
        found.st_ino, found.st_mode, found.st_nlink = self.number, self.mode, self.links
        found.st_uid, found.st_gid, found.st_size = self.uid, self.gid, len(self.data)
        if stat.S_ISDIR(self.mode):
            found.st_size = 32 * (2 + len(self.entries))  # As on APFS, it grows with the names.
        found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns = self.atime, self.mtime, self.ctime
        found.attr_timeout = _FOR_EVER_S
        # The kernel would remember a file under one spelling after its removal under another.
        # It keeps only one name for a directory, so there that cannot happen.
        found.entry_timeout = _FOR_EVER_S if stat.S_ISDIR(self.mode) else 0
        return found


class FoldingDisk(pyfuse3.Operations):
    """The kernel checks permissions and kinds of file, and keeps the locks. No node is freed."""

    def __init__(self):
        super().__init__()
        root = Node(pyfuse3.ROOT_INODE, stat.S_IFDIR | 0o1777, os.getuid(), os.getgid())
        root.links = 1
        self._nodes, self._listings = {root.number: root}, {}
        self._numbers = itertools.count(root.number + 1)

    async def lookup(self, parent, name, caller):
        return self._find(parent, name).attributes()

    async def getattr(self, number, caller):
        return self._nodes[number].attributes()

    async def setattr(self, number, wanted, fields, handle, caller):
        node = self._nodes[number]
        node.ctime = time.time_ns()
        if fields.update_size:
            node.data = node.data[: wanted.st_size].ljust(wanted.st_size, b"\0")
            node.touch()
        for field in _SETTABLE:
            if getattr(fields, f"update_{field}"):
                setattr(node, field, getattr(wanted, f"st_{field}" + "_ns" * ("time" in field)))
        return node.attributes()

    async def mknod(self, parent, name, mode, device, caller):
        return self._make(parent, name, mode, caller).attributes()

    async def mkdir(self, parent, name, mode, caller):
        return self._make(parent, name, stat.S_IFDIR | mode, caller).attributes()

    async def symlink(self, parent, name, target, caller):
        node = self._make(parent, name, stat.S_IFLNK | 0o777, caller)
        node.data += target
        return node.attributes()

    async def create(self, parent, name, mode, flags, caller):
        node = self._make(parent, name, mode, caller)
        return pyfuse3.FileInfo(fh=node.number), node.attributes()

    async def link(self, number, parent, name, caller):
        return self._add(parent, name, self._nodes[number]).attributes()

    async def readlink(self, number, caller):
        return bytes(self._nodes[number].data)

    async def unlink(self, parent, name, caller):
        if self._find(parent, name).entries:
            raise pyfuse3.FUSEError(errno.ENOTEMPTY)
        self._remove(parent, name)

    rmdir = unlink

    async def rename(self, parent, name, new_parent, new_name, flags, caller):
        if flags & pyfuse3.RENAME_EXCHANGE:
            raise pyfuse3.FUSEError(errno.EINVAL)
        if folded(new_name) in self._nodes[new_parent].entries:
            await self.unlink(new_parent, new_name, caller)
        self._add(new_parent, new_name, self._remove(parent, name))

    async def open(self, number, flags, caller):
        if flags & os.O_TRUNC:
            self._nodes[number].data.clear()
            self._nodes[number].touch()
        return pyfuse3.FileInfo(fh=number)

    async def read(self, number, start, size):
        return bytes(self._nodes[number].data[start : start + size])

    async def write(self, number, start, data):
        node = self._nodes[number]
        node.data += bytes(max(0, start - len(node.data)))
        node.data[start : start + len(data)] = data
        node.touch()
        return len(data)

    async def opendir(self, number, caller):
        self._listings[handle := next(self._numbers)] = self._nodes[number], []
        return handle

    async def readdir(self, handle, start, token):
        directory, keys = self._listings[handle]
        if not start:
            keys[:] = directory.entries
        for index in range(start, len(keys)):
            if entry := directory.entries.get(keys[index]):
                if not pyfuse3.readdir_reply(token, entry[0], entry[1].attributes(), index + 1):
                    return

    async def releasedir(self, handle):
        del self._listings[handle]

    async def release(self, number):
        pass

    def _find(self, parent, name):
        if entry := self._nodes[parent].entries.get(folded(name)):
            return entry[1]
        raise pyfuse3.FUSEError(errno.ENOENT)

    def _make(self, parent, name, mode, caller):
        node = Node(next(self._numbers), mode, caller.uid, caller.gid)
        self._nodes[node.number] = node
        return self._add(parent, name, node)

    def _add(self, parent, name, node):
        directory = self._nodes[parent]
        if folded(name) in directory.entries:
            raise pyfuse3.FUSEError(errno.EEXIST)
        directory.entries[folded(name)] = name, node
        directory.touch()
        node.links, node.ctime = node.links + 1, directory.ctime
        return node

    def _remove(self, parent, name):
        directory = self._nodes[parent]
        _, node = directory.entries.pop(folded(name))
        directory.touch()
        node.links, node.ctime = node.links - 1, directory.ctime
        return node


async def serve_until_input_closes():
    async with trio.open_nursery() as nursery:
        nursery.start_soon(pyfuse3.main)
        await trio.lowlevel.wait_readable(0)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    # Some tests act as a second user, which only root may allow.
    options = {*pyfuse3.default_options, *(["allow_other"] if os.geteuid() == 0 else [])}
    pyfuse3.init(FoldingDisk(), sys.argv[1], options)
    try:
        print("mounted", flush=True)
        trio.run(serve_until_input_closes)
    finally:
        pyfuse3.close()
