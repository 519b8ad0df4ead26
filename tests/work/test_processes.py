"""No process of a run goes on where it should not."""

import ctypes
import json
import os
import shutil
import signal
import struct
import subprocess

import pytest
from support.processes import is_running
from support.waiting import eventually

from postbox.runtime import process_tree
from postbox.runtime.process_table import MacProcesses

# One child stays in the group without the environment. The other leaves the group and its parent.
LEAVE_CHILDREN = """
env -i sleep 300 & echo $! > pids.new
python3 -c 'import subprocess as s; print(s.Popen(["sleep", "300"], start_new_session=True).pid)' >> pids.new
"""  # noqa: E501
HANG = f"{LEAVE_CHILDREN}echo $$ >> pids.new; mv pids.new pids; wait"
COUNT_RIVALS = "for pid in $(cat pids); do ps -o stat= -p $pid; done | grep -vc Z; true"
FREEZES_AFTER_ITS_CLAIM = """
from postbox.work.job import CommandJob
do = CommandJob.do
def late(job):
    signal.raise_signal(signal.SIGSTOP)
    return do(job)
CommandJob.do = late
"""


def children_of(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid), "-f", "sweep"], capture_output=True)
    return [int(child) for child in listed.stdout.split()]


def test_leftovers_of_a_good_run_are_ended_if_that_was_asked_for(shop, written):
    task = shop.send("lead", "api", "Try the server")
    script = f"{LEAVE_CHILDREN}mv pids.new pids; echo fixed"

    shop.ok("api", "work", "--once", "--leftovers", "end", "--", "sh", "-c", script)

    assert shop.ok("lead", "show", task).json["outcome_ref"] == "fixed"
    assert [is_running(pid) for pid in written("pids").split()] == [False, False]


def test_a_plain_commands_leftover_lives_on_and_can_still_print(shop, written):
    shop.send("lead", "api", "Start the server")
    server = "until [ -e go ]; do sleep 0.05; done; seq 100000 && echo > survived"

    shop.ok("api", "work", "--once", "--", "sh", "-c", f"({server}) &")
    (shop.root / "api" / "go").touch()

    assert written("survived")


def test_a_run_ends_with_its_killed_worker(shop, start, written):
    task = shop.send("lead", "api", "Hangs")
    worker = start(HANG)
    pids = written("pids").split()

    worker.process.kill()

    eventually(lambda: not any(map(is_running, pids)), 30)
    [run] = shop.ok("lead", "show", task).json["runs"]
    assert (run["ending"], run["why"]) == ("interrupted", "its worker died")


@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_next_worker_ends_the_earlier_run_before_it_starts(shop, start, written, signum):
    task = shop.send("lead", "api", "Hangs")
    first = start(HANG, "--ttl", "2s")
    pids = written("pids").split()
    [watchdog] = children_of(first.process.pid)
    os.kill(watchdog, signal.SIGKILL)
    first.process.send_signal(signum)
    assert all(map(is_running, pids))

    try:
        start(COUNT_RIVALS).until("reported")
    finally:
        first.process.send_signal(signal.SIGCONT)

    assert shop.ok("lead", "show", task).json["outcome_ref"] == "0"


def test_a_worker_that_wakes_after_its_lease_leaves_the_next_run_alone(shop, start, written):
    shop.send("lead", "api", "Long")
    first = start("true", "--ttl", "1s", patch=FREEZES_AFTER_ITS_CLAIM)
    os.waitpid(first.process.pid, os.WUNTRACED)
    try:
        second = start("echo $$ > pid; until [ -e go ]; do sleep 0.05; done")
        pid = written("pid").strip()
    finally:
        first.process.send_signal(signal.SIGCONT)

    first.until("lost")

    assert is_running(pid)
    (shop.root / "api" / "go").touch()
    second.until("reported")


def test_a_record_cannot_have_an_unrelated_process_killed(shop):
    task = shop.send("lead", "api", "Anything")
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as bystander:
        name = "1.r0123456789abcdef"
        (shop.mailbox / "runs" / task).mkdir(parents=True)
        record = {"process": "gone", "pid": bystander.pid, "pid_started": "another boot/1"}
        record["mailbox"] = f"{shop.mailbox.stat().st_dev}:{shop.mailbox.stat().st_ino}"
        (shop.mailbox / "runs" / task / f"{name}.jsonl").write_text(json.dumps(record))
        (shop.mailbox / ".running").mkdir()
        (shop.mailbox / ".running" / f"{task}.{name}").touch()

        shop.ok("api", "sweep")

        survived = bystander.poll() is None
        bystander.kill()
    assert survived and not os.listdir(shop.mailbox / ".running")


def test_a_copy_of_the_mailbox_leaves_the_originals_run_alone(shop, start, written):
    shop.send("lead", "api", "Long")
    worker = start("echo $$ > pid; until [ -e go ]; do sleep 0.05; done")
    pid = written("pid").strip()
    shutil.copytree(shop.mailbox, shop.root / "copy")

    shop.ok("api", "sweep", "--dir", shop.root / "copy")

    assert is_running(pid)
    (shop.root / "api" / "go").touch()
    worker.until("reported")


def test_a_worker_needs_no_ps(shop, written):
    shop.send("lead", "api", "Hangs")
    for program in ("sh", "sleep", "env", "mv"):
        (shop.home / "bin" / program).symlink_to(shutil.which(program))
    words = ("work", "--once", "--timeout", "3s", "--", "sh", "-c", HANG)

    assert "stopped after" in shop.run("api", *words, env={"PATH": str(shop.home / "bin")}).out

    assert not any(map(is_running, written("pids").split()))


def test_a_shell_is_signalled_before_its_child_so_that_it_cannot_go_on(monkeypatch):
    library, signalled = FakeLibrary({5: (2, 9, 7, b""), 7: (2, 1, 7, b""), 9: (2, 7, 7, b"")}), []
    tables = iter([library])
    monkeypatch.setattr(
        process_tree, "processes", lambda: MacProcesses(next(tables, FakeLibrary({})))
    )
    monkeypatch.setattr(process_tree, "_signal", lambda pid, signum: signalled.append(pid))

    process_tree.end("token", 7)

    assert signalled[:3] == [7, 9, 5]


def test_the_group_is_ended_even_where_no_process_can_be_listed(monkeypatch):
    monkeypatch.setattr(process_tree, "processes", lambda: MacProcesses(FakeLibrary({})))
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as command:
        assert process_tree.end("token", command.pid, lambda seconds: command.wait(5))

    assert command.returncode == -signal.SIGTERM


def test_a_macs_row_tells_a_stopped_process_from_a_zombie():
    table = MacProcesses(FakeLibrary({5: (4, 1, 5, b""), 6: (5, 1, 6, b"")}))

    row = table.row(5)

    assert (row.is_stopped, row.terminal, row.started) == (True, 0x10000003, "[1700, 42]")
    assert table.row(6) is None


class FakeLibrary:
    """Answers as macOS documents it. Each process is its status, parent, group and environment."""

    def __init__(self, processes):
        self._processes = processes

    def proc_listallpids(self, buffer, size):
        buffer[: len(self._processes)] = list(self._processes)
        return len(self._processes)

    def proc_pidinfo(self, pid, flavor, argument, buffer, size):
        if pid not in self._processes or (flavor, size) != (3, 136):
            return 0
        status, parent, group, _ = self._processes[pid]
        ids, names = (0, status, 0, pid, parent, *[501] * 6, 0), (b"sleep", b"sleep")
        buffer.raw = struct.pack(
            "=12I16s32s5IiQQ", *ids, *names, 3, group, 0, 0x10000003, 0, 0, 1700, 42
        )
        return size

    def sysctl(self, name, length, buffer, size, new, new_size):
        if list(name[:2]) != [1, 49] or name[2] not in self._processes:
            return -1
        data = self._processes[name[2]][3]
        ctypes.memmove(buffer, data, len(data))
        size.contents.value = len(data)
        return 0


def test_macos_is_asked_through_its_library():
    table = MacProcesses(FakeLibrary({70: (2, 1, 60, b"sleep\0A=1\0"), 71: (5, 70, 60, b"")}))

    row = table.row(70)

    assert table.pids() == [70, 71]
    assert (row.parent, row.group) == (1, 60) and "1700" in row.started
    assert table.row(71) is None and table.row(72) is None
    assert (table.environment(70), table.environment(72)) == (b"sleep\0A=1\0", b"")


def test_the_machine_is_kept_awake_while_a_run_is_under_way(shop, written):
    keeper = shop.home / "bin" / "caffeinate"
    keeper.write_text(f'#!/bin/sh\necho $$ "$1" > {shop.root}/api/awake; shift; exec "$@"\n')
    keeper.chmod(0o755)
    shop.send("lead", "api", "Long")
    script = "until [ -s awake ]; do sleep 0.05; done; kill -0 $(cut -d' ' -f1 awake)"

    shop.ok("api", "work", "--once", "--timeout", "1m", "--", "sh", "-c", script)

    pid, flag = written("awake").split()
    assert flag == "-i" and not is_running(pid)
