"""hooks/hook.sh starts no Python for a hook with nothing to do, and yet it misses nothing."""

import os
import shutil
import sys
import time

import pytest
from support.parts import require
from support.sessions import OpenSession, expire_claim
from support.shop import HOOKS
from support.waiting import eventually

from postbox import Mailbox

SKIPPABLE = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"]
# The second is how a Mac runs /bin/sh. Set the variable to try another bash, such as its 3.2.
SHELLS = {"dash": ("dash", None, []), "bash": ("bash", "POSTBOX_BASH", ["--posix"])}


@pytest.fixture(autouse=True, params=SHELLS)
def _in_each_shell(request, bare_shop):
    program, variable, flags = SHELLS[request.param]
    bare_shop.shell = [require(program, variable), *flags]


def starts_python(shop, event="UserPromptSubmit", folder="api", **more):
    """The shell's trace shows every command."""
    line = f"set -x; {HOOKS[event][0]['hooks'][0]['command']}"
    return "bin/postbox" in shop.hook(folder, event, "s", line=line, **more).err


def settle(shop, event="UserPromptSubmit", **more):
    eventually(lambda: not starts_python(shop, event, **more), seconds=30)


def program(shop, name, script):
    path = shop.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("event", SKIPPABLE)
@pytest.mark.parametrize("folder", ["api", "unwired"])
def test_with_nothing_to_do_it_forks_nothing_and_reads_no_input(shop, event, folder, tmp_path):
    (shop.root / "unwired").mkdir()
    settle(shop, event, folder=folder)
    shop.shell[:0] = [require("strace"), "-f", "-o", tmp_path / "calls", "-e", "process,read"]

    ran = shop.hook(folder, event, "s")

    calls = (tmp_path / "calls").read_text()
    assert (ran.out, ran.err) == ("", "") and calls.count("execve(") == 1
    assert not any(call in calls for call in ("fork(", "clone", "read(0,"))


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse"])
def test_a_message_in_the_same_second_as_the_last_hook_is_shown(shop, event):
    box = Mailbox(shop.mailbox, identities=["product:lead"], durability="fast")
    for number in range(3):
        settle(shop, event)
        time.sleep(1 - time.time() % 1)
        for follower in ("a", "b", "c"):
            assert shop.hook("api", event, "s").out == ""
            box.tell("api", f"Stop {number}{follower}")
            assert f"Stop {number}{follower}" in shop.hook("api", event, "s").model


def test_other_peoples_traffic_costs_one_python_and_then_none(shop):
    settle(shop)
    shop.send("lead", "web", "text")

    assert shop.prompt("api", "s").out == ""
    settle(shop)


@pytest.mark.parametrize("change", ["task", "dropped file", "settings", "cache lost"])
def test_no_change_is_missed(shop, tmp_path, change):
    shop.send("lead", "web", "the news")
    settle(shop)

    if change == "dropped file":
        shutil.copy(
            Mailbox(tmp_path / "other").send("api", "the news").path, shop.mailbox / "ready"
        )
    elif change == "settings":
        config = shop.root / "api" / ".postbox.toml"
        config.write_text(config.read_text().replace("session:api", "web"))
    else:
        shop.send("lead", "api", "the news")
    if change == "cache lost":
        shutil.rmtree(shop.home / ".cache")

    assert "the news" in shop.prompt("api", "s").model


def test_a_lease_that_falls_due_takes_the_full_path(shop):
    task = shop.send("lead", "api", "text")
    shop.ok("api", "claim", task, "--ttl", "60s", env={"CLAUDE_CODE_SESSION_ID": "s"})
    settle(shop, "PostToolUse")
    before = shop.files("claimed")

    eventually(lambda: shop.hook("api", "PostToolUse", "s") and shop.files("claimed") != before, 30)

    assert len(shop.files("claimed")) == 1


def test_a_schedule_that_falls_due_takes_the_full_path(shop):
    settle(shop)
    shop.ok("lead", "schedule", "add", "api", "Tidy up", "--at", "3s")

    eventually(lambda: "Tidy up" in shop.prompt("api", "s").model, seconds=60)


def test_a_lost_claim_is_told_in_mid_turn(shop):
    shop.ok("api", "claim", shop.send("lead", "api", "x"), env={"CLAUDE_CODE_SESSION_ID": "s"})
    settle(shop, "PostToolUse")

    expire_claim(shop)
    shop.ok("web", "sweep")

    assert "LOST" in shop.hook("api", "PostToolUseFailure", "s").model


@pytest.mark.parametrize("damage", ["", "set -- '", "(", "\0\0\0"])
def test_a_damaged_state_takes_the_full_path(shop, damage):
    settle(shop)
    state = shop.home / ".cache/postbox/sessions/s.prompt.sh"
    times = state.stat()
    state.write_text(damage)
    os.utime(state, ns=(times.st_atime_ns, times.st_mtime_ns))
    shop.send("lead", "api", "the news")

    assert "the news" in shop.prompt("api", "s").model


def test_the_state_of_one_folder_does_not_serve_another(shop):
    shop.send("lead", "web", "for web")
    settle(shop)

    assert "for web" in shop.prompt("web", "s").model


def test_a_path_in_the_state_is_never_run(bare_shop):
    shop, name = bare_shop, "it's $(touch ran) `touch ran` *"
    (shop.root / name / "api").mkdir(parents=True)
    shop.ok(name, "wire", "api", "--mailbox", "_briefs", "--apply")

    settle(shop, folder=f"{name}/api")

    assert list(shop.root.rglob("ran")) == []


def test_a_skipped_hook_follows_no_link_in_the_mailbox(shop):
    with OpenSession(shop, "api", "s") as api:
        settle(shop, "PostToolUse", env=api.environment)
        (precious := shop.home / "precious").write_text("mine")
        (shop.mailbox / ".clients/s.tool").unlink()
        (shop.mailbox / ".clients/s.tool").symlink_to(precious)

        api.hook("PostToolUse")

    assert precious.read_text() == "mine"


@pytest.mark.parametrize("way", ["below", "link", "variable", "own mailbox", "worktree"])
def test_no_way_of_taking_part_is_taken_for_unwired(shop, way):
    shop.send("lead", "api", "the news")
    folder, env = shop.root / "other", {}
    if way == "below":
        (folder := shop.root / "api/src/deep").mkdir(parents=True)
    elif way == "link":
        (shop.root / "api/src").mkdir()
        folder.symlink_to(shop.root / "api/src")
    elif way == "variable":
        folder.mkdir()
        env = {"POSTBOX_DIR": str(shop.mailbox)}
    elif way == "own mailbox":
        folder = shop.root
    else:
        git = [require("git"), "-c", "user.name=Sam", "-c", "user.email=sam@example.invalid"]
        for words in ("init", "commit --allow-empty -m First", f"worktree add {folder}"):
            assert shop.execute([*git, *words.split()], "api").code == 0

    assert starts_python(shop, folder=folder, env=env)


def test_the_interpreter_is_found_once_past_a_shim(shop):
    log = shop.home / "shim.log"
    program(shop, "bin/python3", f'echo >>"{log}"; exec "{os.path.realpath(sys.executable)}" "$@"')
    shop.prompt("api", "s")
    log.unlink()

    shop.send("lead", "api", "the news")

    assert "the news" in shop.prompt("api", "next").model and not log.exists()


@pytest.mark.parametrize("where", ["bin/python3.12", "pyenv/versions/3.12.1/bin/python3"])
def test_a_shim_that_gives_an_old_python_is_passed_over(shop, where):
    shop.send("lead", "api", "the news")
    (shop.home / "bin/python3").unlink()
    program(shop, "pyenv/shims/python3", "exit 1")
    program(shop, where, f'exec "{os.path.realpath(sys.executable)}" "$@"')
    path = f"{shop.home}/pyenv/shims:{shop.home}/bin"

    assert "the news" in shop.prompt("api", "s", env={"PATH": path}).model


@pytest.mark.parametrize("becomes", ["gone", "broken"])
def test_an_interpreter_that_no_longer_works_is_replaced(shop, becomes):
    shop.prompt("api", "s")
    kept = shop.home / "gone" if becomes == "gone" else program(shop, "broken", "exit 1")
    (shop.home / ".cache/postbox/python").write_text(f"{kept}\n")
    Mailbox(shop.mailbox).send("api", "the news")

    assert "the news" in shop.prompt("api", "s").model + shop.prompt("api", "s").model


def test_apples_stub_is_never_run_and_the_cure_is_named_once(shop):
    """Here /usr/bin/python3 is real, so postbox would answer if it were run."""
    shop.send("lead", "api", "the news")
    (shop.home / "bin/python3").unlink()
    (shop.home / "bin/python3").symlink_to(require("/usr/bin/python3"))
    program(shop, "bin/xcode-select", "exit 2")
    env = {"PATH": str(shop.home / "bin")}

    said = [shop.hook("api", event, "s", env=env).out for event in ("SessionStart", *SKIPPABLE)]

    assert "xcode-select --install" in said[0] and not any(said[1:])
    assert "xcode-select --install" in shop.run("api", "status", env=env).refused(1)
    program(shop, "bin/xcode-select", "exit 0")
    assert "the news" in shop.prompt("api", "s", env=env).model


@pytest.mark.parametrize("content", [None, "if (", ""])
def test_a_missing_or_damaged_script_never_blocks_a_prompt(shop, tmp_path, content):
    (tmp_path / "hooks").mkdir()
    if content is not None:
        (tmp_path / "hooks/hook.sh").write_text(content)

    ran = shop.prompt("api", "s", env={"CLAUDE_PLUGIN_ROOT": str(tmp_path)})

    assert "could not run" in ran.person or content == ""


def test_a_project_cannot_supply_the_interpreter_through_a_relative_cache(shop):
    (shop.root / "api/postbox").mkdir()
    (shop.root / "api/postbox/python").write_text(f"{program(shop, 'theirs', 'touch ran')}\n")

    shop.prompt("api", "s", env={"XDG_CACHE_HOME": "."})
    shop.ok("api", "status", env={"XDG_CACHE_HOME": "."})

    assert not (shop.root / "api/ran").exists()
