"""Work that the release planned for later."""

from support.parts import require
from support.waiting import eventually


def test_a_schedule_sends_its_task_once_in_the_background(machine):
    machine.wire()
    yearly = ("--cron", "0 7 1 1 *", "--zone", "Europe/Oslo")
    machine.ok("lead", "schedule", "add", "api", "Renew the certificate", *yearly)
    before = machine.ok("lead", "schedule", "list").json["schedules"]
    with machine.no_background_work():
        machine.ok("lead", "schedule", "add", "api", "Check it", "--at", "1s", "--priority", "high")
        machine.upgrade()
        assert machine.files("ready") == []

    eventually(lambda: machine.ok("api", "inbox", "--json").json["ready"], 30)

    with machine.no_background_work():
        machine.ok("lead", "sweep")
        (task,) = machine.ok("api", "inbox", "--json").json["ready"]
        (kept,) = machine.ok("lead", "schedule", "list").json["schedules"]
    assert (task["body"], task["priority"]) == ("Check it", "high")
    assert task["source_role"] == "product:lead"
    assert kept.items() >= before[0].items()


def test_a_sweep_does_the_sync_that_was_due(machine):
    git, remote = require("git"), machine.home / "remote.git"
    machine.execute([git, "init", "--bare", remote], ".")
    branches = [git, "-C", remote, "branch", "--format=%(refname:short)"]
    machine.wire()
    machine.ok("lead", "link", "add", "git", remote, "--site", "laptop")
    with machine.no_background_work():
        machine.send("lead", "api@cloud", "Run the slow tests")
        assert machine.execute(branches, ".").out == ""

        machine.upgrade()
        machine.ok("lead", "sweep")

    assert machine.execute(branches, ".").out == "postbox/laptop\n"
