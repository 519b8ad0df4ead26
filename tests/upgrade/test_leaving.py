"""What the release put on a machine is found and removed by this tree."""

from support.leaving import OWN_FILES, contents, left, write


def test_removing_everything_restores_every_file(machine):
    write(machine, OWN_FILES)
    remote = machine.root.parent / "remote.git"
    assert machine.execute(["git", "init", "--bare", remote], ".").code == 0
    before = contents(machine)
    machine.wire("--allow", "--with-hooks", "--wake")
    machine.ok("lead", "setup", "--claude", "--codex", "--gemini", "--project")
    machine.ok("lead", "setup", "--completion", "bash")
    machine.ok("lead", "link", "add", "git", remote, "--site", "laptop")
    machine.ok("lead", "link", "sync")
    task = machine.send("lead", "api", "Add GET /health")
    with machine.serving("lead", "board", "--json", "--port", "0") as board:
        assert "url" in board.stdout.readline()
    with machine.no_background_work():
        machine.upgrade()

    done = machine.ok(machine.home, "setup", "--remove-all", "--apply", "--json").json

    assert contents(machine) == before
    assert left(done) == [str(machine.mailbox)]
    assert machine.ok(".", "show", task).json["state"] == "ready"
