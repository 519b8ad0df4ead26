"""The table in `layout.py` is true of real mailboxes."""

import os
import shutil
from importlib.util import find_spec

import pytest

from postbox import LeaseNotOwned, WaitTimeout
from postbox.desk import Desk
from postbox.news.digest import HookRun
from postbox.runtime.client_process import ClientProcess
from postbox.sites.items.site_store import SiteStore
from postbox.store.layout import NAMES
from postbox.talk import who
from postbox.tasks.budgets import Budget
from postbox.tasks.runs import RunRecorder


@pytest.fixture
def well_used(mailbox, open_box, clock, tmp_path):
    lead, web = open_box("lead"), open_box("web")
    web.register("web", session="w")
    web.join("builds")
    (attachment := tmp_path / "trace.txt").write_text("It loops.")
    task = lead.send("web", "Fix the login page", key="login", attach=attachment)
    web.claim(task.id, session="w")
    with pytest.raises(LeaseNotOwned):
        web.report(task.id, "Not mine", session="other")
    web.report(task.id, "Fixed", session="w")
    lead.inbox(session="l")
    message = lead.tell("web", "Thanks", session="l")
    web.inbox(session="w")
    web.ack(message.id, session="w")
    web.reply(message.id, "Any time", session="w")
    question = web.tell("lead", "What next?", session="w")
    with pytest.raises(WaitTimeout):
        web.wait_for_answer(question.id, timeout=0, session="w")
    web.acquire_lock("deploy", session="w")
    clock.advance("400d")
    lead.cleanup()
    lead.send("web", "Fix the logout page")
    (mailbox / "ready" / "broken.md").write_text("no front matter")
    web.inbox(session="w")
    desk = Desk(mailbox, identities=["product:web"], durability="fast", _clock=clock)
    who.open_session(desk.context, "w", ["product:web"], "codex")
    HookRun(desk.context, "w", "codex", ClientProcess.find(os.getpid(), "", "")).dialog()
    desk.record_service("webhook", "ci", "all posted", ok=True)
    with Budget(desk.context, ["web"], 20, None).reserving("w", 1) as share:
        RunRecorder(desk.context, task.id, "w", share).close("finished", "")
    SiteStore(desk.context).name_site("laptop")
    return mailbox


def test_a_well_used_mailbox_holds_no_name_that_the_table_lacks(well_used):
    found = set(os.listdir(well_used))

    assert found - NAMES.keys() == set()
    assert len(found) > len(NAMES) * 3 // 4


def test_deleting_every_hint_loses_no_task(well_used, open_box):
    before = [task.id for task in open_box("web").inbox().ready]

    for name, (_, durability) in NAMES.items():
        if durability == "hint":
            shutil.rmtree(well_used / name, ignore_errors=True)

    assert [task.id for task in open_box("web").inbox().ready] == before != []


def test_every_owner_is_a_module():
    assert [owner for owner, _ in NAMES.values() if not find_spec(owner)] == []
