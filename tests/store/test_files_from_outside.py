"""What people, editors and other tools leave in a mailbox."""

import os
import shutil
from pathlib import Path

import pytest

from postbox import ConfigError, MalformedEnvelope


@pytest.fixture
def task(box):
    return box.send("web", "Fix the login page\n\nIt loops.")


def edit(task, old, new):
    path = Path(task.path)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_an_envelope_reads_the_same_however_it_was_saved(box, task, mark, line_end):
    path = Path(task.path)
    path.write_bytes(mark + path.read_bytes().replace(b"\n", line_end))

    assert box.show(task.id).envelope == task.envelope
    box.claim(task.id)
    assert box.report(task.id, "fixed").body == task.body


def test_front_matter_may_be_one_json_object(box, task):
    header = '{"target": "product:web", "Subject": "Fix the footer", "mine": {"a": [1]}}'
    Path(task.path).write_text(f"---\n{header}\n---\n\nIt overlaps.\n")

    assert [listed.subject for listed in box.inbox().ready] == ["Fix the footer"]
    box.claim(task.id)
    box.report(task.id, "fixed")
    assert box.show(task.id).envelope.fields["mine"] == {"a": [1]}


def test_a_hand_edit_is_read_as_it_was_meant(box, task):
    edit(task, "status: ready", "Subject: Fix: login page\npriority: HIGH\nstatus: done\nmine: [1]")

    (listed,) = box.inbox().ready
    assert (listed.subject, listed.priority, listed.state) == ("Fix: login page", "high", "ready")
    box.claim(task.id)
    assert box.report(task.id).envelope.fields["mine"] == [1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("status: ready", "status: [ready", r"line \d+"),
        ("target: web", "target:", "no target"),
        ("status: ready", "due: 01/02/2030", "year first"),
        ("status: ready", "priority: urgent", "low, normal or high"),
        ("---", "", "does not begin"),
        ("id: 0", "id: 1", "not its file's name"),
        ("It loops.", "x" * 1_100_000, "max_envelope_bytes"),
    ],
    ids=["yaml", "target", "date", "priority", "opening", "id", "size"],
)
def test_a_malformed_envelope_is_moved_aside_whole_and_reported(
    box, task, mailbox, warnings, old, new, cause
):
    good = box.send("web", "another")
    edit(task, old, new)
    content = Path(task.path).read_bytes()

    inbox = box.inbox()

    assert [ready.id for ready in inbox.ready] == [good.id]
    assert [Path(path).read_bytes() for path in inbox.quarantined] == [content]
    assert len(warnings) == 1 and inbox.quarantined[0] in warnings[0]
    with pytest.raises(MalformedEnvelope, match=cause):
        box.claim(task.id[-8:])


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/etc/hosts", path)])
def test_a_pipe_a_folder_or_a_link_does_not_wedge_the_inbox(box, task, make):
    os.unlink(task.path)
    make(task.path)

    inbox = box.inbox()
    assert (inbox.ready, len(inbox.quarantined)) == ([], 1)


def test_a_note_dropped_into_ready_is_not_silently_ignored(box, task, mailbox, warnings):
    (mailbox / "ready" / "todo.md").write_text("Fix the footer")

    assert len(box.inbox().quarantined) == 1
    assert "postbox send --body-file" in warnings[0]


def test_litter_and_sync_copies_are_left_alone_and_are_no_tasks(box, task, mailbox, warnings):
    ready, name = mailbox / "ready", f"{task.id}.md"
    litter = [".DS_Store", f".{name}.swp", f"{name}~", f"._{name}", f"{task.id} 2.md"]
    litter.append(f"{task.id}.sync-conflict-20260101-120000.md")
    for stray in litter:
        shutil.copy(task.path, ready / stray)
    (ready / f".#{name}").symlink_to("nowhere")

    assert [listed.id for listed in box.inbox().ready] == [task.id]
    box.report(box.claim_next().task_id)
    assert box.claim_next() is None
    assert box.show(task.id[-8:]).state == "done"
    assert (len(os.listdir(ready)), warnings) == (len(litter) + 1, [])


def test_the_mailbox_may_be_a_link(box, task, mailbox, tmp_path):
    (tmp_path / "link").symlink_to(mailbox)
    linked = type(box)(tmp_path / "link")

    linked.report(linked.claim_next().task_id, "through the link")

    assert box.show(task.id).outcome == "through the link"


@pytest.mark.parametrize("name", ["done", ".tmp", ".processed", ".cache"])
def test_no_directory_inside_it_may_be_a_link(open_box, task, mailbox, tmp_path, name):
    (tmp_path / "elsewhere").mkdir()
    shutil.rmtree(mailbox / name, ignore_errors=True)
    (mailbox / name).symlink_to(tmp_path / "elsewhere")

    with pytest.raises(ConfigError, match="is a link"):
        open_box().claim(task.id)


def test_directories_that_git_dropped_are_made_again(box, task, mailbox):
    for name in ("claimed", "done", "dead", ".tmp", ".moving"):
        (mailbox / name).rmdir()

    box.claim(task.id)
    assert box.report(task.id, "fixed").path == str(mailbox / "done" / f"{task.id}.md")
    assert box.show(task.id).outcome == "fixed"


def test_a_newer_format_is_refused_with_the_way_to_upgrade(open_box, task, mailbox):
    (mailbox / ".format").write_text("2\n")

    with pytest.raises(ConfigError, match="plugin update"):
        open_box().send("web", "text")
