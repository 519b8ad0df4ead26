import pytest

from postbox.desk import Desk


@pytest.fixture
def lead(open_box, mailbox):
    """The sender, on a mailbox that knows api and web."""
    Desk(mailbox).create()
    for name in ("api", "web"):
        open_box().register(name, session=f"{name}-1")
    return open_box("lead")


@pytest.fixture
def order(lead):
    """What each task of a plan waits for, in a dry run."""

    def of(text, **options):
        plan = lead.plan(text, **{"to": "api", "group": "g", **options})
        return {task.label: " ".join(task.after) for task in plan.tasks}

    return of
