"""A disk that refuses any one call, and mailboxes that are really full or read-only."""

import errno
import itertools
import os

import pytest
from support.disks import InterruptedDisk
from support.parts import require
from support.shop import BUNDLED

from postbox import StorageError
from postbox.store.disk import Disk


class FailingDisk(Disk):
    """Its nth write, rename or sync fails."""

    def __init__(self, nth):
        self.left = nth

    def _count(self):
        self.left -= 1
        if self.left == -1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def create(self, path, data=b"", *, sync=False):
        super().create(path, data[:20])
        self._count()
        self.append(path, data[20:])

    def rename(self, source, destination):
        self._count()
        super().rename(source, destination)

    def sync_directory(self, path):
        self._count()


@pytest.mark.parametrize(
    "verb", ["send", "keyed send", "claim", "report", "accept", "reject", "move"]
)
def test_whichever_call_fails_the_answer_is_true(box, open_box, clock, mailbox, verb):
    for nth in itertools.count():
        task = box.send("web", f"task {nth}")
        if verb == "report":
            box.claim(task.id, ttl="1d")
        elif verb in ("accept", "reject", "move"):
            box.move(task.id, "review", force=True)
        disk, before = FailingDisk(nth), box.status().counts
        failing = open_box(_disk=disk, durability="full")
        try:
            if "send" in verb:
                failing.send(
                    "web", f"another {nth}", key=str(nth) if verb == "keyed send" else None
                )
            else:
                getattr(failing, verb)(
                    task.id, *{"reject": ["No"], "move": ["doing"]}.get(verb, ())
                )
            refused = False
        except StorageError as error:
            refused = "no room" in str(error)
            assert refused
        clock.advance("1m")

        assert (box.status().counts == before) == refused
        assert not os.listdir(mailbox / ".tmp") and not os.listdir(mailbox / ".moving")
        assert not box.inbox().quarantined
        if disk.left >= 0:
            break
    assert nth >= 3


@pytest.mark.parametrize(("directory", "done"), [(".tmp", 0), (".moving", 1)])
def test_a_listing_finishes_a_committed_move_and_spoils_no_other(
    box, open_box, mailbox, directory, done
):
    task, seen = box.send("web", "text"), []
    box.claim(task.id)

    def look():
        seen.append((box.status().counts["done"], len(os.listdir(mailbox / ".moving"))))

    open_box(_disk=InterruptedDisk(look, out_of=directory)).report(task.id, "fixed")

    assert seen == [(done, 1 - done)]
    assert box.show(task.id).outcome == "fixed"


def with_mount(shop, mount, script):
    """Run a script in folder web, with its own view of the mailbox."""
    unshare = [require("unshare"), "-rm" if os.geteuid() else "-m"]
    environment = {"BOX": str(shop.mailbox), "POSTBOX": str(BUNDLED)}
    return shop.execute([*unshare, "sh", "-c", f"{mount} && {script}"], "web", environment)


def test_a_full_disk_gives_one_line_and_no_half_written_task(shop):
    (shop.root / "web" / "long").write_text("x" * 500_000)
    script = '"$POSTBOX" send web --body-file long >/dev/null; echo $?; '
    script += 'find "$BOX"/ready "$BOX"/.tmp -type f'

    ran = with_mount(shop, 'mount -t tmpfs -o size=256k none "$BOX"', script)

    assert ran.out == "1\n"
    assert ran.err.count("\n") == 1 and "no room to write" in ran.err


def test_a_read_only_mailbox_lists_and_names_the_directory_to_allow(shop):
    task_id = shop.send("lead", "web", "text")
    mount = 'mount --bind "$BOX" "$BOX" && mount -o remount,ro,bind "$BOX"'

    listed = with_mount(shop, mount, '"$POSTBOX" inbox')
    assert (listed.code, listed.err) == (0, "") and task_id in listed.out
    for verb in ("send lead text", f"claim {task_id}", "claim --next"):
        ran = with_mount(shop, mount, f'"$POSTBOX" {verb}')
        assert str(shop.mailbox) in ran.refused(1)
        assert ran.json["reason"] == "storage"


def test_a_worker_says_that_its_mailbox_is_read_only(shop):
    shop.send("lead", "web", "text")
    mount = 'mount --bind "$BOX" "$BOX" && mount -o remount,ro,bind "$BOX"'

    ran = with_mount(shop, mount, '"$POSTBOX" work --once -- cat')

    assert ran.code == 1 and "Read-only file system" in ran.out


def test_a_worker_keeps_a_result_until_the_disk_has_room_for_it(shop):
    script = """
    "$POSTBOX" send web text >/dev/null
    "$POSTBOX" work --once -- sh -c 'cat /dev/zero > "$BOX"/filler; echo an hour of work' \\
        2>&1 >/dev/null | { grep -m1 "cannot save"; rm "$BOX"/filler; cat; }
    cat "$BOX"/done/* "$BOX"/runs/*/*.jsonl
    """

    ran = with_mount(shop, 'mount -t tmpfs -o size=256k none "$BOX"', script.strip())

    assert "no room to write" in ran.out and "an hour of work" in ran.out
    assert '"ending": "finished"' in ran.out
