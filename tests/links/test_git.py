import re
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.machines import Machine, stop
from support.parts import require
from support.waiting import eventually

from postbox.desk import Desk


def git(repository, *words, stdin=None):
    command = [require("git"), f"--git-dir={repository}", *words]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()


@pytest.fixture
def remote(tmp_path):
    git(tmp_path / "mail.git", "init", "--bare", "--quiet")
    return tmp_path / "mail.git"


def linked(root, remote, *names):
    machines = [Machine(root, name) for name in names]
    for machine in machines:
        machine.link("git", remote)
    for machine in machines:
        machine.trust(*(other for other in machines if other is not machine))
    for machine in (*machines, *machines[:-1]):
        machine.sync()
    return machines


def quietly(machine):
    """Its mailbox, in a way that starts no sync of its own."""
    desk = Desk(machine.mailbox, identities=["product:lead"], durability="fast")
    desk.context.starts_due_work = False
    return desk


@pytest.fixture
def pair(tmp_path, remote):
    return linked(tmp_path, remote, "laptop", "cloud")


def test_a_round_trip_leaves_only_the_rosters_on_the_branches(remote, pair):
    laptop, cloud = pair
    task = laptop.send("lead", "web@cloud", "Fix the login page")
    laptop.sync()
    cloud.sync()
    assert cloud.ok("web", "claim", "--next").json["id"] == task
    cloud.ok("web", "report", task, "Fixed")
    for machine in (cloud, laptop, cloud, laptop):
        machine.sync()

    assert laptop.ok("lead", "wait", task).json["tasks"][0]["outcome_ref"] == "Fixed"
    for site in ("laptop", "cloud"):
        assert git(remote, "ls-tree", "-r", "--name-only", f"postbox/{site}") == "roster\n"
    assert "to/cloud/" in git(remote, "log", "--name-only", "postbox/laptop")


def test_three_sites_send_at_once_and_one_is_offline_for_a_while(tmp_path, remote):
    # The runner reaches the remote through a link that can be taken away.
    (cable := tmp_path / "cable.git").symlink_to(remote)
    machines = laptop, cloud, runner = [Machine(tmp_path, n) for n in ("laptop", "cloud", "runner")]
    for machine in machines:
        machine.link("git", cable if machine is runner else remote)
    for machine in machines:
        machine.trust(*(other for other in machines if other is not machine))
    for machine in (*machines, laptop, cloud):
        machine.sync()
    cable.unlink()

    def send(machine):
        targets = ",".join(f"web@{other.name}" for other in machines if other is not machine)
        ids = []
        for number in range(3):
            ids += machine.ok("lead", "send", targets, f"Task {number}").json["ids"]
            machine.run("lead", "link", "sync")
        return ids

    def work(machine, how_many):
        for _ in range(how_many):
            task = machine.ok("web", "claim", "--next", "--timeout", "2m").json["id"]
            machine.ok("web", "report", task, f"{task} by {machine.name}")

    watches = [machine.start("lead", "link", "sync", "--watch") for machine in machines[:2]]
    try:
        with ThreadPoolExecutor(3) as pool:
            sent = dict(zip(machines, pool.map(send, machines)))
            list(pool.map(work, (laptop, cloud), (3, 3)))
            status = runner.ok("lead", "status").json
            assert status["leaving"] == {"cloud": 3, "laptop": 3}
            assert re.search("git fetch failed.*last contact", status["services"][0]["text"])

            cable.symlink_to(remote)
            watches.append(runner.start("lead", "link", "sync", "--watch"))
            list(pool.map(work, machines, (3, 3, 6)))
        for machine, ids in sent.items():
            for task in machine.ok("lead", "wait", *ids, "--timeout", "2m").json["tasks"]:
                assert task["outcome_ref"] == f"{task['id']} by {task['target'].split('@')[1]}"
                assert [move["to"] for move in task["status_history"]] == ["claimed", "done"]
    finally:
        for watch in watches:
            stop(watch)
    for machine in machines:
        counts = machine.ok("lead", "status").json["counts"]
        assert {state: n for state, n in counts.items() if n} == {"done": 12}
        machine.ok("lead", "link", "verify")


def test_the_users_git_settings_neither_prompt_nor_change_a_byte(tmp_path, pair):
    laptop, cloud = pair
    (asks := tmp_path / "hooks" / "pre-push").parent.mkdir()
    asks.write_text(f"#!/bin/sh\ntouch {tmp_path}/prompted\nexit 1\n")
    asks.chmod(0o755)
    (tmp_path / "attributes").write_text("* text eol=crlf filter=asks\n")
    for machine in pair:
        (machine.home / ".gitconfig").write_text(
            f"[commit]\ngpgsign = true\n[push]\ngpgsign = true\n[gpg]\nprogram = {asks}\n"
            f"[core]\nautocrlf = true\nattributesfile = {tmp_path}/attributes\n"
            f'[filter "asks"]\nclean = {asks}\nsmudge = {asks}\n[user]\nuseconfigonly = true\n'
        )
    with open(laptop.home / ".gitconfig", "a") as settings:
        settings.write(f"[core]\nhookspath = {asks.parent}\n")
    (laptop.root / "lead" / "data").write_bytes(b"one\r\ntwo\n\x00\xff")
    task = laptop.send("lead", "web@cloud", "Line one\nLine two é", "--attach", "data")
    laptop.sync()
    cloud.sync()

    assert cloud.ok("web", "show", task).json["body"] == "Line one\nLine two é"
    [attached] = cloud.mailbox.glob("attachments/*/data")
    assert attached.read_bytes() == b"one\r\ntwo\n\x00\xff"
    assert "2 parcels verified" in cloud.ok("lead", "link", "verify").out
    assert not (tmp_path / "prompted").exists()


def test_a_sync_from_a_git_hook_leaves_the_users_repository_alone(tmp_path, pair):
    laptop, cloud = pair
    git(theirs := tmp_path / "theirs.git", "init", "--bare", "--quiet")
    before = sorted(theirs.rglob("*"))
    inside = {"GIT_DIR": str(theirs), "GIT_OBJECT_DIRECTORY": f"{theirs}/objects"}
    laptop.ok("lead", "send", "web@cloud", "Hello", env=inside)
    laptop.ok("lead", "link", "sync", env=inside)
    cloud.sync()

    assert len(cloud.files("ready")) == 1
    assert sorted(theirs.rglob("*")) == before


def test_the_locks_that_a_killed_git_leaves_stop_nothing(pair):
    laptop, cloud = pair
    clone = laptop.private / "clones" / "git"
    for name in (
        "index",
        "HEAD",
        "packed-refs",
        "refs/next",
        "refs/fetched/cloud",
        "refs/taken/cloud",
    ):
        (clone / f"{name}.lock").touch()
    for machine, other in (pair[::-1], pair):
        machine.send("lead", f"web@{other.name}", "Hello")
        machine.sync()
    cloud.sync()

    assert len(laptop.files("ready")) == len(cloud.files("ready")) == 2


def test_a_sync_killed_at_each_call_of_git_is_mended_by_the_next(tmp_path, pair):
    laptop, cloud = pair
    fuse, wrapper = tmp_path / "fuse", cloud.home / "bin" / "git"
    # It kills only the sync that the test has started, once that many calls have been made.
    wrapper.write_text(
        f'#!/bin/sh\n[ -z "$CALLS" ] && exec {require("git")} "$@"\nexport LEFT=$CALLS CALLS=\n'
        f'{require("git")} "$@"; code=$?\necho >> {fuse}\n'
        f"[ $(wc -l < {fuse}) -ge $LEFT ] && kill -9 $PPID\nexit $code\n"
    )
    wrapper.chmod(0o755)
    sent, codes = [], []
    while 0 not in codes:
        sent.append(quietly(laptop).send("web@cloud", f"Out {len(codes)}").id)
        sent.append(quietly(cloud).send("web@laptop", f"Back {len(codes)}").id)
        laptop.sync()
        fuse.write_text("")
        codes.append(cloud.run("lead", "link", "sync", env={"CALLS": str(len(codes) + 1)}).code)
        cloud.sync()
    laptop.sync()

    assert codes.count(-9) > 8
    for machine in pair:
        assert [path.stem for path in machine.files("ready")] == sorted(sent)


def test_a_damaged_clone_is_made_anew(pair):
    laptop, cloud = pair
    for path in (laptop.private / "clones" / "git" / "objects").glob("??/*"):
        path.chmod(0o600)
        path.write_bytes(b"")
    quietly(laptop).send("web@cloud", "Hello")
    laptop.run("lead", "link", "sync")
    laptop.sync()
    cloud.sync()

    assert len(cloud.files("ready")) == 1


def test_a_rejected_push_is_tried_again(remote, pair):
    laptop, cloud = pair
    hook = remote / "hooks" / "pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\nrm "$0"\nexit 1\n')
    hook.chmod(0o755)
    quietly(laptop).send("web@cloud", "Hello")
    laptop.sync()
    cloud.sync()

    assert not hook.exists() and len(cloud.files("ready")) == 1


def test_mail_altered_on_the_remote_is_set_aside_and_then_put_right(remote, pair):
    laptop, cloud = pair
    task = quietly(laptop).send("web@cloud", "Pay 10").id
    laptop.sync()
    path = git(remote, "ls-tree", "-r", "--name-only", "postbox/laptop", "to").strip()
    forged = git(remote, "show", f"postbox/laptop:{path}").replace("Pay 10", "Pay 99")
    branch = "refs/heads/postbox/laptop"
    script = f"commit {branch}\ncommitter x <x> 0 +0000\ndata 0\nfrom {branch}^0\n"
    script += f"M 100644 inline {path}\ndata {len(forged)}\n{forged}\n"
    git(remote, "fast-import", "--quiet", stdin=script.encode())

    assert cloud.run("lead", "link", "sync").code == 1
    assert not cloud.files("ready")
    assert "altered" in cloud.run("lead", "link", "verify").out
    laptop.sync()
    cloud.sync()
    assert quietly(cloud).show(task).body == "Pay 10"


def test_a_remote_that_lost_everything_is_filled_again(remote, pair):
    laptop, cloud = pair
    quietly(laptop).send("web@cloud", "Hello")
    laptop.sync()
    git(remote, "update-ref", "-d", "refs/heads/postbox/laptop")
    laptop.sync()
    cloud.sync()

    assert len(cloud.files("ready")) == 1
    assert "roster" in git(remote, "ls-tree", "postbox/laptop")


def test_a_second_mailbox_of_one_name_writes_nothing(tmp_path, remote, pair):
    before = git(remote, "rev-parse", "postbox/laptop")
    twin = Machine(tmp_path / "other", "laptop")
    twin.link("git", remote)

    assert "called laptop too" in twin.run("lead", "link", "sync").out
    assert git(remote, "rev-parse", "postbox/laptop") == before
    twin.ok("lead", "link", "remove", "git")
    twin.link("git", remote, "--site", "desk")
    twin.sync()


def test_a_send_and_a_session_start_each_sync_in_the_background(remote, pair):
    laptop, cloud = pair
    laptop.send("lead", "web@cloud", "Hello")
    eventually(lambda: "to/cloud" in git(remote, "ls-tree", "-r", "postbox/laptop"))

    cloud.hook("web", "SessionStart", "session", source="startup")
    eventually(lambda: cloud.files("ready"))
    assert "from lead@laptop" in cloud.prompt("web", "session").model


def test_background_syncs_take_over_from_a_watch_that_was_killed(remote, pair):
    laptop, _ = pair

    def has_left(task):
        return task in git(remote, "log", "-p", "postbox/laptop")

    watch = laptop.start("lead", "link", "sync", "--watch")
    try:
        first = quietly(laptop).send("web@cloud", "While it watches").id
        eventually(lambda: has_left(first))
    finally:
        stop(watch)
    second = laptop.send("lead", "web@cloud", "After it was killed")
    laptop.hook("web", "SessionStart", "session", source="startup")
    eventually(lambda: has_left(second))


def test_a_remote_that_hangs_delays_no_hook(tmp_path):
    machine = Machine(tmp_path, "laptop")
    ssh = machine.home / "bin" / "ssh"
    ssh.write_text(
        f"#!/bin/sh\ntouch {tmp_path}/called\nwhile [ -e {tmp_path}/called ]; do sleep 0.1; done\n"
    )
    ssh.chmod(0o755)
    machine.link("git", "localhost:mail.git")
    try:
        machine.hook("web", "SessionStart", "session", source="startup")
        eventually((tmp_path / "called").exists)
        machine.send("lead", "web", "Local work goes on")
        assert "Local work goes on" in machine.prompt("web", "session").model
    finally:
        ssh.write_text("#!/bin/sh\nexit 1\n")
        (tmp_path / "called").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "git", "x", "--name", "b", "--site", "my laptop"], "cannot be the name of a site"),
        (["add", "git", "x", "--name", "b", "--site", "other"], "is the site lab.local already"),
        (["add", "git", "--name", "b", "--", "--upload-pack=x"], "not a git remote"),
        (["add", "git", "http://me:se/cret@127.0.0.1:1/m", "--name", "b"], "write / as %2F"),
        (["add", "git", "../../../mail.git/", "--name", "b"], "leads there already"),
        (["verify", "--trust", "cloud"], "Write --trust SITE=KEY"),
        (["verify", "--trust", "cloud=abc"], "is not a site's key"),
        (["list", "--watch"], "--watch is for link sync"),
    ],
)
def test_a_slip_gets_one_line(tmp_path, remote, words, cause):
    machine = Machine(tmp_path, "lab.local")
    machine.link("git", remote)
    assert cause in machine.run("lead", "link", *words).refused(2)


@pytest.mark.parametrize("url", ["me:secret@127.0.0.1:{}/m.git", "127.0.0.1:{}/m.git?token=secret"])
def test_a_password_in_the_url_is_never_shown(tmp_path, url):
    machine = Machine(tmp_path, "laptop")
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        machine.link("git", "http://" + url.format(unanswered.getsockname()[1]))
        said = [machine.run("lead", *words) for words in (["link", "sync"], ["status"])]

    assert said[0].code == 1 and "no contact yet" in said[1].out
    assert not any("secret" in ran.out + ran.err for ran in said)


def test_a_remote_that_wants_a_password_asks_nobody(tmp_path):
    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="mail"')
            self.end_headers()

    machine, asks = Machine(tmp_path, "laptop"), tmp_path / "asks"
    asks.write_text(f"#!/bin/sh\ntouch {tmp_path}/prompted\n")
    asks.chmod(0o755)
    with HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        machine.link("git", f"http://127.0.0.1:{server.server_port}/mail.git")
        env = {"GIT_ASKPASS": str(asks), "SSH_ASKPASS": str(asks)}
        ran = machine.run("lead", "link", "sync", env=env)
        server.shutdown()

    assert ran.code == 1 and "git fetch failed" in ran.out
    assert not (tmp_path / "prompted").exists()


def test_a_link_that_is_named_for_its_kind_is_called_so_once(remote, pair):
    laptop, _ = pair

    assert f"git, {remote}: " in laptop.terminal("lead", "link", "list")
    assert "git git" not in laptop.terminal("lead", "link", "list")
    assert re.search(r"(?m)^git, .* ago: ", laptop.terminal("lead", "status"))


def test_a_removed_link_leaves_no_clone_and_no_sites(pair):
    laptop, _ = pair
    laptop.ok("lead", "link", "remove", "git")

    assert "@cloud" not in laptop.ok("lead", "who").out
    assert laptop.ok("lead", "status").json["services"] == []
    assert not list((laptop.private / "clones").iterdir())


def test_a_mailbox_that_begins_anew_hears_the_others_again(pair):
    laptop, cloud = pair
    shutil.rmtree(laptop.mailbox)
    laptop.mailbox.mkdir()
    laptop.sync()
    quietly(laptop).send("web@cloud", "Still there?")
    laptop.sync()
    cloud.sync()

    assert len(cloud.files("ready")) == 1


def test_a_site_installed_anew_gets_its_open_tasks_once_its_key_is_trusted(tmp_path, remote, pair):
    laptop, cloud = pair
    task = quietly(laptop).send("web@cloud", "Taken by the old one").id
    for machine in (laptop, cloud, laptop):
        machine.sync()
    cloud = Machine(tmp_path / "anew", "cloud")
    cloud.link("git", remote)
    cloud.trust(laptop)
    assert "the branch postbox/cloud" in cloud.run("lead", "link", "sync").out
    git(remote, "update-ref", "-d", "refs/heads/postbox/cloud")
    back = quietly(cloud).send("web@laptop", "From the new one", force=True).id
    cloud.sync()
    assert laptop.run("lead", "link", "sync").code == 1
    shutil.rmtree(laptop.mailbox / "quarantine")  # As status advises.

    laptop.trust(cloud)  # It verifies, too, what the old key had signed.
    laptop.sync()
    cloud.sync()

    for machine in (laptop, cloud):
        assert [path.stem for path in machine.files("ready")] == [task, back]


def test_a_moved_mailbox_says_so_and_goes_on_with_its_old_settings(tmp_path, pair):
    laptop, cloud = pair
    moved = ("--dir", laptop.mailbox.rename(tmp_path / "moved"))
    laptop.ok("lead", "send", "web@cloud", "Hello", *moved)

    assert "was moved here" in laptop.run("lead", "link", "sync", *moved).refused(1)
    lost = laptop.ok("lead", "status", *moved).json["services"][0]
    assert not lost["ok"]
    laptop.ok("lead", *lost["text"].rpartition(": postbox ")[2].split())
    laptop.ok("lead", "link", "sync", *moved)
    cloud.sync()
    assert len(cloud.files("ready")) == 1


def test_a_site_that_lost_its_key_keeps_its_name_and_its_waiting_mail(remote, pair):
    laptop, cloud = pair
    quietly(laptop).send("web@cloud", "Signed with the old key")
    laptop.sync()
    shutil.rmtree(laptop.private)
    git(remote, "update-ref", "-d", "refs/heads/postbox/laptop")

    renamed = laptop.run("lead", "link", "add", "git", remote, "--site", "other")
    assert "the site laptop already" in renamed.refused(2)
    laptop.key = laptop.ok("lead", "link", "add", "git", remote).json["key"]
    cloud.trust(laptop)
    laptop.trust(cloud)
    laptop.sync()
    cloud.sync()
    assert len(cloud.files("ready")) == 1


def test_the_cause_is_shown_and_not_the_warning_before_it(tmp_path):
    machine = Machine(tmp_path, "laptop")
    ssh = machine.home / "bin" / "ssh"
    ssh.write_text("#!/bin/sh\necho 'Warning: Added a host.\nPermission denied' >&2\nexit 255\n")
    ssh.chmod(0o755)
    machine.link("git", "localhost:mail.git")

    assert "Permission denied" in machine.run("lead", "link", "sync").out


def test_the_name_of_a_remote_is_not_taken_for_a_path_in_silence(tmp_path):
    machine = Machine(tmp_path, "laptop")
    machine.link("git", "origin")
    ran = machine.run("lead", "link", "sync")
    assert ran.code == 1 and "lead/origin' does not appear to be a git repository" in ran.out


def test_the_projects_own_branches_are_left_alone(tmp_path, remote):
    for branch in ("main", "postbox/setup"):
        script = f"commit refs/heads/{branch}\ncommitter x <x> 0 +0000\ndata 0\n"
        git(remote, "fast-import", "--quiet", stdin=f"{script}M 644 inline a\ndata 0\n".encode())
    before = git(remote, "rev-parse", "main", "postbox/setup")
    laptop, cloud = linked(tmp_path, remote, "laptop", "cloud")
    quietly(laptop).send("web@cloud", "Hello")
    laptop.sync()
    cloud.sync()
    (namesake := Machine(tmp_path, "setup")).link("git", remote)

    assert "someone's own work" in namesake.run("lead", "link", "sync").out
    assert len(cloud.files("ready")) == 1
    assert git(remote, "rev-parse", "main", "postbox/setup") == before
