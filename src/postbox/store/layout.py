"""One mailbox directory: the table of every name in it, and the `Store` that opens it."""

from __future__ import annotations

import os

from postbox.errors import ConfigError
from postbox.model.front_matter.reader import FrontMatterError, read_fields
from postbox.model.front_matter.writer import write_field
from postbox.model.location import (
    CLAIMED,
    DEAD,
    DONE,
    MESSAGES,
    READY,
    REVIEW,
    Location,
    PendingMove,
)
from postbox.model.names import file_key
from postbox.model.task import DEFAULT_TENANT
from postbox.model.text import is_one_line, unix_lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from postbox.store.clock import Clock
    from postbox.store.disk import Disk

FORMAT_VERSION = 1

# Durability classes. They decide when a name is created, and what is lost if it is deleted.
_CORE = "core"  # The tasks themselves. Made and synced before the first write.
_RECORD = "record"  # The only copy of someone's work, or of a promise. Synced when it is made.
_INFO = "info"  # Known addresses, receipts and logs. A power cut may lose the newest.
_HINT = "hint"  # A cache or a hint, which may be deleted at any time.
_FILE = "file"  # The only kind that is not a directory. Written once.

NAMES: dict[str, tuple[str, str]] = {}
"""Every name at the top of a mailbox, with the module that owns it and its durability."""


def _row(name: str, owner: str, durability: str) -> str:
    NAMES[name] = owner, durability
    return name


_row(READY, "postbox.store.commit", _CORE)
_row(CLAIMED, "postbox.store.commit", _CORE)
_row(REVIEW, "postbox.store.commit", _CORE)
_row(DONE, "postbox.store.commit", _CORE)
_row(DEAD, "postbox.store.commit", _CORE)
STAGING = _row(".tmp", "postbox.store.commit", _CORE)
MOVING = _row(".moving", "postbox.store.commit", _CORE)
KEYS = _row(".keys", "postbox.store.commit", _RECORD)
QUARANTINE = _row("quarantine", "postbox.store.quarantine", _RECORD)
REFUSED = _row("refused", "postbox.store.refused", _RECORD)
ARCHIVE = _row("archive", "postbox.store.archive", _RECORD)
_row(MESSAGES, "postbox.store.commit", _RECORD)
ATTACHMENTS = _row("attachments", "postbox.store.attachments", _RECORD)
LOCKS = _row(".locks", "postbox.store.lock_files", _RECORD)
BRIDGE = _row(".bridge", "postbox.store.sites.site_names", _RECORD)
SCHEDULES = _row("schedules", "postbox.store.schedule_files", _RECORD)
MEMORY = _row("memory", "postbox.store.memory", _RECORD)
SPENDING = _row(".spending", "postbox.store.runs", _RECORD)
PLANS = _row(".plans", "postbox.store.plans", _RECORD)
PAUSES = _row(".pauses", "postbox.store.pauses", _RECORD)
RUNS = _row("runs", "postbox.store.runs", _INFO)
OPEN_RUNS = _row(".running", "postbox.store.runs", _INFO)
DAILY_RUNS = _row(".daily-runs", "postbox.store.runs", _INFO)
PROCESSED = _row(".processed", "postbox.store.receipts", _INFO)
DELIVERED = _row(".delivered", "postbox.store.receipts", _INFO)
READ = _row(".read", "postbox.store.receipts", _INFO)
ACKED = _row(".acked", "postbox.store.receipts", _INFO)
ASKED = _row(".asked", "postbox.store.receipts", _INFO)
AGENTS = _row(".agents", "postbox.store.agents", _INFO)
SESSIONS = _row(".sessions", "postbox.store.sessions", _INFO)
OPEN = _row(".open", "postbox.store.presence", _INFO)
CLIENTS = _row(".clients", "postbox.store.clients", _INFO)
TOPICS = _row(".topics", "postbox.store.topics", _INFO)
AUDIT = _row("audit", "postbox.store.audit", _INFO)
SERVICES = _row(".services", "postbox.store.services", _INFO)
HOPS = _row(".hops", "postbox.talk.hops", _INFO)
WOKEN = _row(".woken", "postbox.store.wake_turns", _INFO)
MIGRATED = _row(".migrated", "postbox.store.imports", _INFO)
STAMPS = _row(".stamps", "postbox.store.stamps", _HINT)
CACHE = _row(".cache", "postbox.store.cache_file", _HINT)
REPEATS = _row(".repeats", "postbox.store.repeats", _HINT)
TURNS = _row(".turns", "postbox.store.turns", _HINT)
FORMAT = _row(".format", "postbox.store.layout", _FILE)
GITIGNORE = _row(".gitignore", "postbox.store.layout", _FILE)
MAILBOX_ID = _row(".id", "postbox.store.mailbox_id", _FILE)
VACANCIES = "vacancies"  # A directory in BRIDGE.

_ALWAYS = [name for name, (_, durability) in NAMES.items() if durability == _CORE]
_DURABLE = [name for name, (_, durability) in NAMES.items() if durability == _RECORD]
_DIRECTORIES = [name for name, (_, durability) in NAMES.items() if durability != _FILE]
_SMALL_FILE = 1 << 16


class Store:
    def __init__(
        self,
        root: str,
        disk: Disk,
        clock: Clock,
        warn: Callable[[str], None],
        *,
        durable: bool,
        max_bytes: int,
        lease_ms: int,
        tenant: str | None,
    ) -> None:
        self.root = root
        self.disk = disk
        self.clock = clock
        self.warn = warn
        self.durable = durable
        self.max_bytes = max_bytes
        self.lease_ms = lease_ms
        self.tenant = tenant or DEFAULT_TENANT
        self._scope = "" if self.tenant == DEFAULT_TENANT else f"@{file_key(self.tenant, 48)[:48]}"
        self.has_audit = False
        self.is_bridge = False
        """True if this store's changes come from another site, and so need not be sent to one."""
        self.key_cache: tuple[int, list[str]] = (0, [])
        """The mtime of `.agents/` when it was last listed, and the address keys found in it."""
        self.unconfirmed: dict[tuple[str, str], list[str]] | None = None
        """Set by a front end: the receipts to write once its output has been delivered."""
        self.on_made: Callable[[], None] = lambda: None
        """Called once this has made a mailbox from nothing."""
        self._unsynced: dict[str, None] | None = None
        self._opened = False
        self._complete = False

    def path(self, *names: str) -> str:
        return "/".join((self.root, *names))

    def path_of(self, location: Location) -> str:
        return f"{self.root}/{location.state}/{location.name}"

    def path_of_pending(self, entry: PendingMove) -> str:
        return f"{self.root}/{MOVING}/{entry.name}"

    def scoped(self, name: str) -> str:
        """Each tenant has its own agents, topics and locks."""
        return name + self._scope

    def own_names(self, directory: str) -> list[str]:
        """This tenant's names in a directory of `scoped` names, without the tenant's suffix."""
        names = [name for name in self.disk.names(self.path(directory)) if "." not in name]
        if not self._scope:
            return [name for name in names if "@" not in name]
        return [name.removesuffix(self._scope) for name in names if name.endswith(self._scope)]

    def open(self) -> bool:
        """Check the mailbox before its first use, changing nothing. False if it is not there."""
        if self._opened:
            self._refuse_if_left_behind()
            return True
        try:
            self._complete = not self._missing()
        except FileNotFoundError:
            return False
        self._opened = True
        return True

    def _refuse_if_left_behind(self) -> None:
        """A process that outlives a rename of its project must not make another mailbox."""
        if self._opened and not self.disk.exists(os.path.dirname(self.root)):
            raise ConfigError(
                f"the folder of the mailbox {self.root} was moved or deleted meanwhile",
                "Start this again from where the folder is now.",
            )

    def prepare(self) -> None:
        """Call before writing. Git drops empty directories, and the Node tool creates only some."""
        if not self._complete:
            self.create_missing()

    def create_missing(self) -> None:
        if not self.disk.exists(self.root):
            self._refuse_if_left_behind()
            self._make_directory(self.root)
        missing = self._missing()
        is_new = FORMAT in missing and not self.disk.names(self.root)
        for name in missing:
            if name != FORMAT:
                self.disk.make_directory(self.path(name))
        if FORMAT in missing:
            if not self.disk.exists(self.path(GITIGNORE)):
                self.place_file(self.path(GITIGNORE), b"*\n", sync=False)
            self.place_file(self.path(FORMAT), b"%d\n" % FORMAT_VERSION, sync=self.durable)
        if missing:
            self.sync(self.root)
        self._opened = self._complete = True
        if is_new:
            self.on_made()

    def directory(self, *names: str) -> str:
        """The path of a directory that is about to be written in, made if need be."""
        self.prepare()
        path = self.root
        for name in names:
            parent, path = path, f"{path}/{name}"
            try:
                self.disk.require_directory(path)
            except FileNotFoundError:
                self.disk.make_directory(path)
                if names[0] in _DURABLE:
                    self.sync(parent)
        return path

    def sync(self, directory: str) -> None:
        if self._unsynced is not None:
            self._unsynced[directory] = None
        elif self.durable:
            self.disk.sync_directory(directory)

    def sharing_syncs(self) -> SharedSyncs:
        return SharedSyncs(self)

    def read_small_file(self, *names: str) -> str | None:
        """Read a small metadata file. Returns None if it is missing."""
        path = self.path(*names)
        try:
            # Most are absent, and asking is much cheaper than failing.
            data = self.disk.read(path, _SMALL_FILE) if self.disk.exists(path) else None
        except FileNotFoundError:
            return None
        return None if data is None else data.decode(errors="replace").removeprefix("\ufeff")

    def write_small_file(self, text: str, *names: str, sync: bool = False) -> str:
        """Write a small metadata file atomically. Returns its path."""
        directory = self.directory(*names[:-1])
        path = f"{directory}/{names[-1]}"
        self.place_file(path, text.encode(errors="replace"), sync=sync and self.durable)
        if sync:
            self.sync(directory)
        return path

    def read_record(self, *names: str) -> dict[str, str]:
        """Read a file of one-line fields. Empty if it is missing or malformed."""
        text = self.read_small_file(*names)
        try:
            fields = read_fields(unix_lines(text))[0] if text else {}
        except FrontMatterError:
            return {}
        return {k: str(v) for k, v in fields.items() if v is not None and is_one_line(str(v))}

    def write_record(self, fields: Mapping[str, object], *names: str) -> None:
        self.write_small_file("".join(write_field(k, v) for k, v in fields.items() if v), *names)

    def place_file(self, path: str, data: bytes, *, sync: bool) -> None:
        """Write a file atomically. The caller creates its directory, and syncs that."""
        staged = self.path(STAGING, self.disk.new_token())
        try:
            self.disk.create(staged, data, sync=sync)
            self.disk.rename(staged, path)
        except OSError:
            self.disk.unlink(staged)
            raise

    def _make_directory(self, path: str) -> None:
        parent = os.path.dirname(path)
        if not self.disk.exists(parent):
            self._make_directory(parent)
        self.disk.make_directory(path)
        self.sync(parent)

    def _missing(self) -> list[str]:
        present = self.disk.subdirectories(self.root)
        for name in _DIRECTORIES:
            # A mailbox may come with a cloned repository, and a link would lead writes out of it.
            if present.get(name) is False:
                raise ConfigError(
                    f"{self.path(name)} is a link or a file, where postbox needs a directory",
                    "Move it away; only the mailbox itself may be a link.",
                )
        if FORMAT in present:
            self._check_format()
        return [name for name in (*_ALWAYS, FORMAT) if name not in present]

    def _check_format(self) -> None:
        version = (self.read_small_file(FORMAT) or "").strip() or "1"
        if not version.isdecimal() or len(version) > 9:
            fix = "Delete it, and postbox will recreate it."
            raise ConfigError(f"{self.path(FORMAT)} should hold a number", fix)
        if int(version) > FORMAT_VERSION:
            raise ConfigError(
                f"the mailbox {self.root} has format {version}, newer than this postbox reads",
                "Upgrade: claude plugin update postbox@postbox, or uv tool upgrade claude-postbox",
            )


class SharedSyncs:
    """A block whose directory syncs are made when it ends, once each. Blocks may nest.

    Nothing done inside may be acknowledged, or be relied on to reach the disk in order, before
    then. The store must belong to one thread.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._is_outermost = store, store._unsynced is None

    def __enter__(self) -> None:
        if self._is_outermost:
            self._store._unsynced = {}

    def __exit__(self, *error: object) -> None:
        if self._is_outermost:
            directories, self._store._unsynced = self._store._unsynced, None
            for directory in directories or ():
                self._store.sync(directory)
