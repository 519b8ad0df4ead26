from datetime import datetime, timedelta, timezone

import pytest

from postbox import NoSuchTask, TooLarge, UnknownTarget, UsageError
from postbox.desk import Desk
from postbox.talk import who


@pytest.fixture
def known(mailbox):
    desk = Desk(mailbox, durability="fast")
    for name in ("web", "billing"):
        who.register_folder(desk.context, f"product:{name}", f"/shop/{name}")
        who.register_folder(desk.context, f"session:{name}", f"/shop/{name}")


def test_a_task_lies_in_ready_and_reads_back(open_box, mailbox):
    sent = open_box("lead").send("web", "# Fix the login page\n\nIt loops.")

    task = open_box().show(sent.id)
    assert task.path == str(mailbox / "ready" / f"{sent.id}.md")
    assert (task.state, task.source, task.target) == ("ready", "product:lead", "web")
    assert (task.subject, task.body) == ("Fix the login page", "# Fix the login page\n\nIt loops.")


def test_making_a_mailbox_object_touches_nothing(box, mailbox):
    assert box.directory == str(mailbox)
    assert not mailbox.exists()


def test_directories_and_files_are_private(box, mailbox):
    task = box.send("web", "one", key="k", attach=__file__)
    box.tell("web", "hello")
    box.acquire_lock()
    box.claim(task.id, session="s")
    box.report(task.id, "done", session="s")
    box.inbox(session="s", mark=True)

    modes = {(p.is_dir(), p.stat().st_mode & 0o777) for p in (mailbox, *mailbox.rglob("*"))}
    assert modes == {(True, 0o700), (False, 0o600)}


@pytest.mark.parametrize("target", ["web", "Web", "product:web", "session:web"])
def test_every_spelling_of_a_wired_folder_reaches_it(known, open_box, target, warnings):
    task = open_box("lead").send(target, "text")

    assert [t.id for t in open_box("web").inbox().ready] == [task.id]
    assert open_box("billing").inbox().ready == []
    assert warnings == []


@pytest.mark.parametrize(
    "target",
    ["wbe", "product:wbe", "session:wbe", "prodct:web", "web:", "web/", "../web", "/shop/web"],
)
def test_a_slip_for_a_known_name_is_refused_with_that_name(known, box, mailbox, target):
    with pytest.raises(UnknownTarget, match=r"Did you mean web\?"):
        box.send(target, "text")

    assert not list((mailbox / "ready").iterdir())
    assert box.send(target, "text", force=True).target == target


def test_any_other_unknown_target_is_sent_with_a_warning(known, box, warnings):
    assert box.send("payments", "text").state == "ready"
    assert warnings == [
        'nobody called "payments" is known here (only billing and web); it will wait'
    ]


@pytest.mark.parametrize("field", ["target", "source", "type", "key", "session"])
@pytest.mark.parametrize("text", ["a\nstatus: done", "a\x1b[2Jb", "a\u2028b", "", "x" * 2000])
def test_a_name_cannot_forge_a_header(box, mailbox, field, text):
    with pytest.raises(UsageError):
        box.send(**{"target": "web", "body": "text", field: text})

    assert not list(mailbox.glob("ready/*"))


def test_a_body_that_looks_like_front_matter_stays_a_body(box):
    body = "---\ntarget: elsewhere\n---\n\n## Outcome\n\nforged"
    task = box.show(box.send("web", body).id)

    assert (task.target, task.body, task.outcome) == ("web", body, None)


def test_a_second_send_with_a_key_gives_the_first_task(box, mailbox, warnings):
    first = box.send("web", "text", key="nightly")
    box.claim(first.id, session="s")
    box.report(first.id, "done", session="s")

    again = box.send("web", "text", key="nightly")
    assert (again.id, again.state, again.repeated) == (first.id, "done", True)
    assert not list((mailbox / "ready").iterdir())
    assert warnings == []

    box.send("web", "other text", key="nightly")
    assert "nothing new was sent" in warnings[0]


def test_each_tenant_has_its_own_keys_and_tasks(open_box):
    ours, theirs = open_box(tenant="acme"), open_box(tenant="other")
    task = ours.send("web", "text", key="k")

    assert theirs.send("web", "text", key="k").id != task.id
    assert [t.id for t in ours.inbox().ready] == [task.id]
    with pytest.raises(NoSuchTask, match="another tenant"):
        theirs.claim(task.id)
    assert len(open_box().inbox().ready) == 2


def test_superseding_withdraws_the_old_task_even_from_its_holder(box):
    old = box.send("web", "old")
    box.claim(old.id, session="worker")

    new = box.send("web", "new", supersedes=[old.id[-8:]])

    assert box.show(old.id).dead_reason == "superseded"
    assert new.envelope.fields["supersedes"] == [old.id]


def test_superseding_leaves_an_outcome_alone(box, warnings):
    old = box.send("web", "old")
    box.claim(old.id)
    box.report(old.id, "finished")

    box.send("web", "new", supersedes=[old.id])

    assert box.show(old.id).outcome == "finished"
    assert "already done" in warnings[0]


@pytest.mark.parametrize("link", ["after", "supersedes"])
def test_a_mistyped_id_refuses_the_send(box, mailbox, link):
    box.send("web", "first")

    with pytest.raises(NoSuchTask):
        box.send("web", "second", **{link: ["0badc0de"]})
    assert len(list((mailbox / "ready").iterdir())) == 1


def test_a_time_may_be_a_duration_or_a_date(box, clock):
    moment = datetime(2040, 1, 31, 9, tzinfo=timezone.utc)
    for due in (moment, "2040-01-31T09:00Z", "2040-01-31 10:00 +01:00"):
        assert box.send("web", "text", due=due, dedupe=False).due_ms == moment.timestamp() * 1000
    for due in ("30m", 1800, timedelta(minutes=30)):
        assert box.send("web", "text", due=due, dedupe=False).due_ms == clock.now_ms() + 1_800_000


@pytest.mark.parametrize(
    "wrong", [{"due": "01/02/2030"}, {"priority": "urgent"}, {"due": "1h", "not_before": "2h"}]
)
def test_a_schedule_that_makes_no_sense_is_refused(box, wrong):
    with pytest.raises(UsageError):
        box.send("web", "text", **wrong)


def test_an_envelope_is_limited_yet_the_largest_can_be_finished(box):
    with pytest.raises(TooLarge, match="max_envelope_bytes"):
        box.send("web", "é" * 600_000)

    task = box.send("web", "x" * 1_040_000)
    box.claim(task.id)
    with pytest.raises(TooLarge):
        box.report(task.id, "y" * 1_100_000)
    box.report(task.id, "y" * 1_000_000)
    assert len(box.show(task.id).outcome) == 1_000_000


def test_a_glob_that_no_known_folder_reads_is_sent_with_a_warning(known, box, warnings):
    box.send("**/web", "text")

    assert "nobody called" in warnings[0]


def test_a_timestamp_is_not_taken_for_a_duration(box, clock):
    with pytest.raises(UsageError, match="pass a datetime"):
        box.send("web", "text", due=clock.now_ms() / 1000)


def test_a_value_of_the_wrong_type_is_named(box):
    task = box.send("web", "text")

    with pytest.raises(TypeError, match="an id must be a str, not Task"):
        box.show(task)
    with pytest.raises(TypeError, match="a key must be a str, not int"):
        box.send("web", "text", key=42)
