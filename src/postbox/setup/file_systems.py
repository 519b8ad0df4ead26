"""Which file system holds a path, and whether another machine can change it too."""

from __future__ import annotations

import os
import re
import subprocess

from postbox.config.find import ancestors

_REMOTE = re.compile(
    r"nfs\d?|cifs|smb.*|9p|v9fs|drvfs|afs|afpfs|webdav|davfs2?|ftp|ceph(-fuse)?|glusterfs|lustre"
    r"|vboxsf|vmhgfs.*|prl_fs|sshfs|rclone|s3fs|gcsfuse|goofys|mountpoint-s3|blobfuse2?|juicefs"
    r"|curlftpfs|gvfsd-fuse|kio-fuse|onedriver|google-drive-ocamlfuse|drivefs|dfsfuse.*|kbfs"
    r"|remote"
)
# How a container or a virtual machine sees a folder of its host. `flock` need not hold across it.
_SHARED = ("fakeowner", "virtiofs", "grpcfuse", "osxfs")
_SYNCED_NAMES = {
    "Dropbox": r"/Dropbox( \([^/]*\))?/|/Library/CloudStorage/Dropbox",
    "iCloud Drive": r"/Library/Mobile Documents/|/iCloud ?Drive/",
    "OneDrive": r"/OneDrive( - [^/]*)?/|/Library/CloudStorage/OneDrive",
    "Google Drive": r"/(Google ?Drive|My Drive)/|/Library/CloudStorage/GoogleDrive",
    "Nextcloud": r"/Nextcloud/",
    "a cloud drive": r"/Library/CloudStorage/",
}
# Not `.dropbox`: Dropbox keeps its own settings under that name in the home folder.
_SYNC_MARKERS = {".dropbox.cache": "Dropbox", ".stfolder": "Syncthing"}
_ICLOUD = "Library/Mobile Documents/com~apple~CloudDocs"


def kind_of(path: str, mounts: dict[str, str]) -> str:
    return next((mounts[f] for f in ancestors(os.path.realpath(path)) if f in mounts), "unknown")


def danger(path: str, mounts: dict[str, str]) -> str | None:
    """Say why the path is unsafe for a mailbox, such as "is synced by Dropbox", or return None."""
    kind = kind_of(path, mounts)
    if _REMOTE.fullmatch(kind.removeprefix("fuse.")):
        return f"is on a network file system ({kind})"
    if kind.removeprefix("fuse.") in _SHARED:
        return f"is in a folder that is shared with a virtual machine ({kind})"
    service = _syncing_service(os.path.realpath(path))
    return f"is synced by {service}" if service else None


def read_mounts() -> dict[str, str]:
    """Map each mount point to its file system type."""
    try:
        with open("/proc/self/mounts", "rb") as file:
            return parse_linux_mounts(os.fsdecode(file.read()))
    except OSError:
        pass
    try:
        listing = subprocess.run(["/sbin/mount"], capture_output=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return parse_macos_mounts(os.fsdecode(listing.stdout))


def parse_linux_mounts(text: str) -> dict[str, str]:
    rows = [row for line in text.split("\n") if len(row := line.split(" ")) > 2]
    return {re.sub(r"\\([0-7]{3})", lambda m: chr(int(m[1], 8)), row[1]): row[2] for row in rows}


def parse_macos_mounts(text: str) -> dict[str, str]:
    mounts = {}
    for source, point, kind in re.findall(r"^(.*?) on (/.*) \(([^,()]+)[^()]*\)$", text, re.M):
        # macFUSE hides the driver's name, but a remote source is spelled `host:path`.
        mounts[point] = "fuse.remote" if "fuse" in kind and ":" in source else kind
    return mounts


def _syncing_service(path: str) -> str | None:
    for service, pattern in _SYNCED_NAMES.items():
        if re.search(pattern, f"{path}/"):
            return service
    home = os.path.realpath(os.path.expanduser("~"))
    for folder in ancestors(path):
        for mark, service in _SYNC_MARKERS.items():
            if os.path.exists(os.path.join(folder, mark)):
                return service
        above, name = os.path.split(folder)
        if above == home and name in ("Desktop", "Documents"):
            if os.path.islink(os.path.join(home, _ICLOUD, name)):
                return "iCloud Drive"
    return None
