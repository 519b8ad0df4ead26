"""What an agent reads fits in what its client shows, and says how to get the rest."""

import re
import shlex

import pytest

from postbox import Mailbox

LIMIT = 30_000


@pytest.fixture
def library(shop):
    def as_folder(name):
        return Mailbox(shop.mailbox, identities=[f"product:{name}"], durability="fast")

    return as_folder


@pytest.fixture
def full_inbox(shop, library):
    """For api: 150 each of messages, waiting tasks and outcomes. Returns the outcomes' ids."""
    lead, api, web, ids = library("lead"), library("api"), library("web"), []
    for number in range(150):
        words = f"{number} {'word ' * 100}"
        lead.tell("api", f"Message {words}")
        lead.send("api", f"Task {words}")
        ids.append(api.send("web", f"Sent {words}").id)
    for task_id in reversed(ids):
        web.report(web.claim(task_id).task_id, "word " * 100)
    lead.send("api", "Urgent", priority="high")
    return ids


def test_an_inbox_has_the_newest_of_each_kind_and_its_json_has_all(shop, full_inbox):
    text = shop.ok("api", "inbox").out
    rows = {label: re.findall(f"^{label} .*", text, re.M) for label in ("MSG", "READY", "DONE")}

    assert 20_000 < len(text) < LIMIT and all(len(each) > 10 for each in rows.values())
    assert "Message 149 " in rows["MSG"][0] and "Urgent" in rows["READY"][0]
    assert any(full_inbox[0] in row for row in rows["DONE"][:3])  # It was reported last.
    assert f"{150 - len(rows['DONE'])} done. Add --json for all." in text
    whole = shop.ok("api", "inbox", "--json").json
    assert [len(whole[name]) for name in ("messages", "ready", "done")] == [150, 151, 150]


def test_what_an_inbox_leaves_out_is_not_marked_as_seen(shop, full_inbox):
    shown = []
    while "inbox empty" not in (
        text := shop.ok("api", "inbox", "--mark-processed", "--session", "s").out
    ):
        shown += re.findall(r"^(?:MSG|READY|DONE) +(\S+)", text, re.M)

    assert len(shown) == len(set(shown)) == 451


def test_a_claim_has_its_whole_text_and_the_newest_of_the_rest(shop, library):
    lead, api = library("lead"), library("api")
    blockers = [lead.send("api", f"Blocker {number}").id for number in range(5)]
    for task_id in blockers:
        api.report(api.claim(task_id).task_id, "line\n" * 20_000)
    body = "x" * 50_000
    task_id = lead.send("api", body, after=blockers).id
    for number in range(300):
        lead.note(task_id, f"Addition {number} {'word ' * 40}")

    text = shop.terminal("api", "claim", task_id)

    assert body in text and len(text) - len(body) < LIMIT
    assert text.index("Addition 299 ") < text.index("Addition 298 ") and "After " in text
    command = re.search(r"For all: postbox (.*?),", text)[1]
    whole = shop.ok("api", *shlex.split(command)).json
    assert len(whole["notes"]) == 300 and len(whole["blockers"][0]["outcome_ref"]) == 99_999


def test_hundreds_of_stray_files_do_not_flood_an_inbox(shop, full_inbox):
    for number in range(300):
        (shop.mailbox / "ready" / f"{'note ' * 35}{number}.md").write_text("Not a task")

    ran = shop.ok("api", "inbox")

    assert len(ran.out + ran.err) < LIMIT and " quarantined. Add --json" in ran.out
