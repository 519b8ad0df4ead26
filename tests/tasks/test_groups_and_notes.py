import pytest

from postbox import Blocked, LeaseNotOwned, NoSuchTask, UsageError, parse_envelope
from postbox.pulse import Pulse
from postbox.store.disk import Disk


def test_one_send_to_several_makes_one_task_each_in_one_group(box):
    tasks = box.send_each(["api", "web", "API"], "Upgrade")
    box.send("api", "Not in it")

    assert [task.id for task in box.group(tasks[0].group)] == [task.id for task in tasks]
    assert box.status(tasks[0].group).counts == {
        "ready": 2,
        "claimed": 0,
        "review": 0,
        "done": 0,
        "dead": 0,
    }
    assert [t.id for t in box.send_each(["api", "web"], "Upgrade")] == [t.id for t in tasks]


def test_a_key_makes_one_task_per_target_once(box):
    first, again = (box.send_each("api,web", "Upgrade", key="k", dedupe=False) for _ in range(2))

    assert [task.id for task in first] == [task.id for task in again] and first[0].id != first[1].id


def test_a_task_can_wait_for_a_whole_group(box):
    members = [box.send(target, "Upgrade", group="Release") for target in ("api", "web")]
    last = box.send("lead", "Tag it", after=["release"])

    for member in members:
        with pytest.raises(Blocked):
            box.claim(last.id)
        box.report(box.claim(member.id).task_id, member.target)

    assert [blocker.outcome for blocker in box.claim(last.id).blockers] == ["api", "web"]


def test_an_unknown_group_is_never_taken_for_a_finished_one(box):
    box.send("api", "text", group="release")

    for use in (box.group, box.status, lambda name: box.send("web", "text", after=[name])):
        with pytest.raises(NoSuchTask):
            use("relaese")
    with pytest.raises(UsageError):
        box.send("api", "text", group="7c1e9a04")


@pytest.mark.parametrize(
    ("kinds", "resume"),
    [
        ([], "process"),
        (["intent"], "replay"),
        (["intent", None], "replay"),
        (["intent", "outcome"], "finalize"),
        (["outcome", "intent"], "replay"),
    ],
)
def test_the_next_holder_sees_the_notes_and_is_told_how_to_go_on(box, clock, kinds, resume):
    task = box.send("api", "Migrate")
    box.note(task.id, "Use the staging database", session="sender")
    expires_ms = box.claim(task.id, session="first", ttl="1m").expires_ms
    for number, kind in enumerate(kinds):
        assert (
            box.note(task.id, f"step {number}", kind=kind, session="first").expires_ms == expires_ms
        )
    clock.advance("2m")

    taken = box.claim(task.id, session="second").task

    assert (taken.resume, len(taken.notes)) == (resume, len(kinds) + 1)
    assert box.report(task.id, session="second").resume == "skip"


def test_only_the_holder_adds_to_a_claimed_task_and_a_repeat_adds_nothing(box):
    task = box.claim(box.send("api", "Migrate").id, session="holder").task

    with pytest.raises(LeaseNotOwned, match="Your text is kept"):
        box.note(task.id, "Me too", session="other")
    box.note(task.id, "Half done", session="holder")

    assert len(box.note(task.id, "Half done", session="holder").notes) == 1


def test_a_glob_with_a_comma_is_one_target(box):
    assert [task.target for task in box.send_each("/a/{x,y}/*", "Upgrade")] == ["/a/{x,y}/*"]


def test_the_library_may_send_a_task_with_no_text(box):
    assert box.send("api").body == ""


def test_a_note_parses_few_of_the_earlier_ones_and_keeps_them_all(lead, web, monkeypatch):
    task_id = lead.send("web", "Fix it\n\nnotes:\n  - at: the body").id
    texts = ["Plain", "Two\n\nparagraphs", "  - at: x\n    kind: outcome\nrev: y", "---\n'\""] * 10
    for text in texts[:8]:
        lead.note(task_id, text)
    web.claim(task_id)
    parsed = []
    monkeypatch.setattr(
        "postbox.store.reading.parse_envelope",
        lambda data: parsed.append(envelope := parse_envelope(data)) or envelope,
    )

    for number, text in enumerate(texts[8:], 9):
        noted = web.note(task_id, text, kind="outcome" if number % 3 else "progress")
        assert noted.resume == ("finalize" if number % 3 else "replay")

    assert max(len(envelope.fields["notes"]) for envelope in parsed) <= 2
    assert [note["text"] for note in noted.notes] == [text.lstrip("\n") for text in texts]
    assert noted.envelope == lead.show(task_id).envelope
    assert web.note(task_id, texts[-1], kind="outcome").repeated


def test_a_wait_for_a_large_group_does_not_look_at_every_task_at_every_move(
    open_box, lead, web, monkeypatch
):
    ids = [lead.send("web", f"Part {number}", group="night").id for number in range(200)]
    web.cancel(ids[0])

    def one_move_for_each_poll(context, timeout_ms):
        for task_id in ids[1:]:
            web.report(web.claim(task_id).task_id, "Done")
            yield Pulse(context.now_ms())

    class CountingDisk(Disk):
        calls = 0

        def exists(self, path):
            self.calls += 1
            return super().exists(path)

    monkeypatch.setattr("postbox.tasks.waiting.polls", one_move_for_each_poll)
    counting = CountingDisk()

    assert len(open_box("lead", _disk=counting).wait(group="night")) == 200
    assert counting.calls < 200 * 60
