"""Every refusal, with its cause, its fix, its JSON reason and its exit code."""

from __future__ import annotations


class Flag:
    """A flag of the verb that was refused."""

    def __init__(self, name: str, value: str = "") -> None:
        self.name, self.value = name, value

    def __str__(self) -> str:
        return f"--{self.name} {self.value}".rstrip()


class Command:
    """A verb to run. A flag that takes no value is given as True."""

    def __init__(self, verb: str, *operands: str, **flags: object) -> None:
        self.verb, self.operands = verb, operands
        self.flags = [Flag(name, "" if v is True else str(v)) for name, v in flags.items()]

    def __str__(self) -> str:
        return " ".join(["postbox", self.verb, *self.operands, *map(str, self.flags)])


class Fix(str):
    """A fix worded for the command line. Other front ends reword its Command and Flag `parts`.

    Plain text is never reworded. A front end that cannot express a part shows `otherwise` instead.
    """

    parts: tuple[str | Command | Flag, ...]
    otherwise: str

    def __new__(cls, *parts: str | Command | Flag, otherwise: str = "") -> Fix:
        fix = super().__new__(cls, "".join(map(str, parts)))
        fix.parts, fix.otherwise = parts, otherwise
        return fix


class PostboxError(Exception):
    """Base of the errors that postbox raises on purpose. JSON output has `reason` and `details`."""

    reason = "error"
    exit_code = 1

    def __init__(self, cause: str, fix: str = "", **details: object) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.details = details

    def __str__(self) -> str:
        stop = "" if self.cause.endswith("?") else "."
        return f"{self.cause}{stop} {self.fix}" if self.fix else self.cause


class ConfigError(PostboxError):
    """The settings cannot be read, or lead to no usable mailbox."""

    reason = "bad-config"


class MissingExtra(PostboxError):
    """The verb needs libraries that are not installed."""

    reason = "missing-extra"


class StorageError(PostboxError):
    """The disk refused: it is full, read-only or failing."""

    reason = "storage"


class GitError(PostboxError):
    """Git is missing, or could not do what was asked of it."""

    reason = "git"


class MalformedEnvelope(PostboxError):
    """A file is not an envelope."""

    reason = "malformed-envelope"


class WrongState(PostboxError):
    """The task's state does not allow this verb."""

    reason = "wrong-state"


class TaskChanged(WrongState):
    """The task is no longer at the revision that the caller read."""

    reason = "task-changed"


class NotSender(PostboxError):
    """The caller did not send the task, and so may not accept or reject its report."""

    reason = "not-sender"


class UsageError(PostboxError):
    """An argument is missing, unknown or out of bounds."""

    reason = "usage"
    exit_code = 2


class UnknownTarget(UsageError):
    """The target looks like a typo of a known address."""

    reason = "unknown-target"


class AmbiguousId(UsageError):
    """Several ids end with the given characters."""

    reason = "ambiguous-id"


class TooLarge(UsageError):
    """The text exceeds `max_envelope_bytes`."""

    reason = "too-large"


class NoRecipients(UsageError):
    """The message would reach nobody."""

    reason = "no-recipients"


class HopLimit(PostboxError):
    """Two agents have gone back and forth for too long."""

    reason = "hop-limit"


class NotClaimable(PostboxError):
    """Base of the reasons why a task cannot be taken."""

    reason = "not-claimable"
    exit_code = 3


class AlreadyClaimed(NotClaimable):
    """Another session holds the task, or it is finished."""

    reason = "already-claimed"


class Blocked(NotClaimable):
    """The task waits for another task, or for its time."""

    reason = "blocked"


class NotAddressed(NotClaimable):
    """The task is for someone else."""

    reason = "not-addressed"


class LockHeld(NotClaimable):
    """Another session holds the lock, or has reserved those paths."""

    reason = "lock-held"


class LeaseNotOwned(PostboxError):
    """This session does not hold the task, or the lock."""

    reason = "lease-not-owned"
    exit_code = 4


class LeaseExpired(LeaseNotOwned):
    """This session held the task until its lease lapsed and was swept."""

    reason = "lease-expired"


class UnsafeFileSystem(PostboxError):
    """Rename cannot be trusted as a lock here."""

    reason = "unsafe-file-system"
    exit_code = 5


class NoSuchTask(PostboxError):
    """No task has that id, or none is ready."""

    reason = "no-such-task"
    exit_code = 6


class WaitTimeout(PostboxError):
    """The wait timed out."""

    reason = "timeout"
    exit_code = 7


class Announced(str):
    """A warning about something that sessions also hear of as news."""

    __slots__ = ()
