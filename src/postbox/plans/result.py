"""What `Mailbox.plan` returns."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from postbox.model.task import Task

SEND, UPDATE, LEAVE = "send", "update", "leave"


class PlannedTask:
    """One task of a plan. `action` is `send`, `update` or `leave`, and `remark` may say more."""

    __slots__ = ("action", "after", "id", "label", "line", "remark", "state", "subject", "target")

    def __init__(self, label: str, line: int) -> None:
        self.label = label
        """Its item's label, or for an item with none, such as `line 7`."""
        self.line = line
        self.target = self.subject = self.remark = ""
        self.after: list[str] = []
        """The labels of the tasks that it waits for."""
        self.action = LEAVE
        self.id: str | None = None
        """None until it is sent."""
        self.state: str | None = None
        """None until it is sent, and after cleanup has deleted it."""

    def __repr__(self) -> str:
        return f"<PlannedTask {self.label} for {self.target}: {self.action}>"


class Plan:
    """What a plan has done, or in a dry run would do."""

    __slots__ = ("applied", "dropped", "group", "tasks")

    def __init__(self, group: str, tasks: list[PlannedTask], dropped: list[Task]) -> None:
        self.group = group
        self.tasks = tasks
        self.dropped = dropped
        """The unfinished tasks whose items are no longer in the plan. They are left as they are."""
        self.applied = False

    def __repr__(self) -> str:
        return f"<Plan {self.group}: {len(self.tasks)} tasks>"
