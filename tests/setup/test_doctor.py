import os
import shutil
import stat

import pytest
from support.parts import require
from support.shop import BUNDLED, Shop


@pytest.fixture
def task(wired):
    wired.send("lead", "api", "Fix the login page")
    return wired.files("ready")[0]


def test_a_sound_mailbox_passes_and_is_left_as_it_was(wired, task, snapshot):
    before = snapshot()
    report = wired.ok("api", "doctor").json
    assert (report["ok"], report["dir"], report["problems"]) == (True, str(wired.mailbox), [])
    assert "atomic" in report["note"]
    assert snapshot() == before
    assert "No problems." in wired.terminal("api", "doctor")


def test_an_empty_directory_passes_and_stays_empty(site):
    assert site.ok(".", "doctor", "--dir", "web").json["problems"] == []
    assert not os.listdir(site.root / "web")


def test_an_unwired_folder_is_told_so_and_gets_no_mailbox(site, mend):
    site.ok("api", "doctor")
    assert not os.listdir(site.root / "api")
    mend("api", "is not wired")


def test_a_missing_mailbox_is_an_error_that_names_its_origin(wired, mend):
    ran = wired.run("api", "doctor", env={"POSTBOX_DIR": "nowhere"})
    assert ran.code == 1 and "POSTBOX_DIR" in ran.json["problems"][0]["problem"]
    assert not (wired.root / "api/nowhere").exists()
    shutil.rmtree(wired.mailbox)
    mend("api", "there is no mailbox", code=1)


def test_broken_settings_do_not_stop_the_report(wired, task):
    (wired.root / "api/.postbox.toml").write_text("lease_ttl = 0")
    assert wired.run("api", "doctor").code == 1
    ran = wired.run("api", "doctor", "--dir", wired.mailbox)
    assert ran.code == 1 and "atomic" in ran.json["note"]
    assert "lease_ttl" in ran.json["problems"][0]["problem"]


def test_a_newer_format_is_an_error_with_the_way_to_upgrade(wired):
    (wired.mailbox / ".format").write_text("2\n")
    ran = wired.run("api", "doctor")
    assert ran.code == 1 and "plugin update" in ran.json["problems"][0]["fix"]


def test_an_unwritable_mailbox_is_an_error(wired):
    (wired.mailbox / "claimed").chmod(stat.S_IRUSR | stat.S_IXUSR)
    # Root may write anywhere, until it gives up that power.
    powerless = [] if os.getuid() else [require("setpriv"), "--bounding-set=-dac_override"]

    ran = wired.execute([*powerless, BUNDLED, "doctor"], "api")

    assert ran.code == 1 and "claimed" in ran.json["problems"][0]["problem"]
    wired.execute(["sh", "-c", ran.json["problems"][0]["fix"]], "api")
    assert wired.execute([*powerless, BUNDLED, "doctor"], "api").code == 0


def test_a_synced_mailbox_is_unsafe_until_it_is_moved(wired, task, mend):
    (wired.root / ".stfolder").mkdir()
    mend("api", "Syncthing", code=5)
    wired.ok("api", "claim", task.stem)


@pytest.mark.parametrize("ending", [" 2.md", ".sync-conflict-20260101-120000.md"])
@pytest.mark.parametrize("leave", [shutil.copy, shutil.move])
def test_a_sync_tools_copy_is_named_and_the_task_survives(wired, task, mend, ending, leave):
    leave(task, task.with_name(task.stem + ending))
    mend("api", task.stem + ending)
    assert wired.files("ready") == [task]


def test_a_task_in_two_places_keeps_the_further_one(wired, task, mend):
    data = task.read_bytes()
    wired.ok("api", "claim", task.stem)
    wired.ok("api", "report", task.stem, "Fixed")
    task.write_bytes(data)
    mend("api", "earlier copies")
    assert wired.files("done") and not wired.files("ready")


def test_an_interrupted_move_is_named(wired, task, mend):
    task.rename(wired.mailbox / ".moving" / f"{task.stem}.1.r{'0' * 16}.ready.dead")
    mend("api", "in mid-move")
    assert task.exists()


def test_a_lapsed_claim_is_named(wired, task, mend):
    wired.ok("api", "claim", task.stem, "--ttl", "1ms")
    mend("api", "1 claim lapsed")


def test_a_malformed_task_is_named_with_the_way_back(wired, task, mend):
    good = wired.home / "good.md"
    shutil.copy(task, good)
    task.write_text("no front matter")
    wired.environment["EDITOR"] = f"cp {good}"
    mend("api", "is in quarantine")
    assert task.exists()


def test_loose_permissions_are_named(wired, mend):
    wired.mailbox.chmod(0o755)
    mend("api", "other users")


def test_a_mailbox_that_git_tracks_or_would_is_named(wired, task, git, mend):
    git(".", "init")
    git(".", "add", "--force", ".")
    mend("api", "git tracks")
    (wired.root / ".git/info/exclude").unlink()
    mend("api", "git does not ignore")
    (wired.root / ".git/info/exclude").unlink()
    (wired.mailbox / ".gitignore").unlink()
    shutil.rmtree(wired.mailbox / ".git")
    mend("api", "git does not ignore")


def test_a_task_for_nobody_is_named(wired, mend):
    wired.send("lead", "billing", "Send the invoices")
    wired.folder("tools", 'target_match = "cwd-glob"')
    wired.send("lead", "**/tools", "A glob may match any folder")
    mend("lead", 'nobody known answers to "billing"')
    assert len(wired.files("ready")) == 1


def test_a_folder_that_left_the_mailbox_is_named(wired, mend):
    shutil.rmtree(wired.root / "web")
    mend("lead", "nobody reads what is sent to web")
    (wired.root / "api/.postbox.toml").unlink()
    mend("lead", "has no .postbox.toml")
    (wired.root / "api/.postbox.toml").write_text('handoff_dir = "other"')
    mend("lead", "another mailbox")


def test_a_missing_python_is_named(wired):
    python = os.path.realpath(wired.home / "bin/python3")
    ran = wired.execute([python, "-I", "-S", BUNDLED, "doctor"], "api", {"PATH": "/nowhere"})
    assert ran.code == 0 and "python3" in ran.json["problems"][0]["problem"]


def test_a_fix_is_quoted_for_the_shell(tmp_path):
    shop = Shop(tmp_path.resolve() / "Zoë's $(Projects)")
    shop.ok(".", "init")
    shop.mailbox.chmod(0o755)
    (problem,) = shop.ok(".", "doctor").json["problems"]
    assert shop.execute(["/bin/sh", "-c", problem["fix"]], ".").code == 0
    assert shop.mailbox.stat().st_mode & 0o077 == 0
