import json
import shutil

import pytest
from support.shop import HOOKS, REPOSITORY, Shop

from postbox.setup import hook_lines
from postbox.setup.clients import claude

THEIRS = [{"hooks": [{"type": "command", "command": f"other-tool {n}"}]} for n in (1, 2)]
WIRE = ("wire", "--all", ".", "--with-hooks", "--apply")


@pytest.fixture
def path(site):
    (site.root / "api/.claude").mkdir()
    return site.root / "api/.claude/settings.json"


def fire(shop, folder, event, env=None):
    settings = json.loads((shop.root / folder / ".claude/settings.json").read_text())
    line = settings["hooks"][event][-1]["hooks"][0]["command"]
    payload = json.dumps({"session_id": folder, "cwd": str(shop.root / folder)})
    ran = shop.execute(["/bin/sh", "-c", line], folder, env, payload)
    assert ran.code == 0, ran
    return ran


def install(shop, version):
    """A copy of the plugin, where the client would keep it."""
    root = shop.home / ".claude/plugins/cache/postbox/postbox" / version
    for part in ("bin", "hooks", "src"):
        shutil.copytree(REPOSITORY / part, root / part)
    return root


def test_every_event_of_the_plugin_but_the_slash_commands_is_covered():
    assert set(hook_lines.CLAUDE_EVENTS) == set(HOOKS) - {"UserPromptExpansion", "Notification"}


def test_allow_adds_the_permission_and_the_sandbox_path_alone(site, path):
    site.ok(".", "wire", "--all", ".", "--allow", "--apply")
    assert json.loads(path.read_text()) == {
        "permissions": {"allow": ["Bash(postbox:*)"], "ask": claude.EXCEPTIONS},
        "sandbox": {"filesystem": {"allowWrite": [str(site.mailbox)]}},
    }


def test_other_tools_hooks_stay_in_order_and_ours_is_there_once(site, path):
    path.write_text(json.dumps({"model": "café", "hooks": {"SessionStart": THEIRS}}))
    for _ in range(2):
        site.ok(".", *WIRE)
    settings = json.loads(path.read_text())
    assert settings["model"] == "café"
    assert settings["hooks"]["SessionStart"][:-2] == THEIRS
    assert settings["permissions"]["allow"] == ["Bash(postbox:*)"]


def test_the_node_tools_hook_gives_way_to_ours(site, path):
    line = "postbox inbox --session api --mark-processed --format pointer 2>/dev/null || true"
    path.write_text(json.dumps({"hooks": {"SessionStart": [{"hooks": [{"command": line}]}]}}))
    site.ok(".", *WIRE)
    group, _watcher = json.loads(path.read_text())["hooks"]["SessionStart"]
    assert "hook SessionStart" in group["hooks"][0]["command"]


def test_settings_keep_their_link_mode_indentation_mark_and_line_ends(site, path):
    real = site.home / "dotfiles.json"
    real.write_bytes('\ufeff{\r\n\t"name": "Zoë \\ud83d"\r\n}\r\n'.encode())
    real.chmod(0o640)
    path.symlink_to(real)
    site.ok(".", *WIRE)
    data = real.read_bytes()
    assert data.startswith('\ufeff{\r\n\t"name": "Zoë \\ud83d",\r\n\t"permissions"'.encode())
    assert data.count(b"\n") == data.count(b"\r\n") and data.endswith(b"}\r\n")
    assert path.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert not list(site.home.glob("*.tmp"))


@pytest.mark.parametrize(
    "data",
    [b'{"a": 1,}', b"[]", b'{"hooks": []}', b'{"a": 1, "a": 2}', "{}".encode("utf-16")],
)
def test_malformed_settings_are_named_and_left_and_the_rest_is_done(site, path, data):
    path.write_bytes(data)
    ran = site.run(".", *WIRE)
    assert ran.code == 1 and str(path) in ran.out
    assert path.read_bytes() == data
    assert (site.root / "web/.claude/settings.json").exists()


def test_the_written_hooks_carry_a_round_trip_through_awkward_paths(tmp_path):
    shop = Shop(tmp_path.resolve() / "Zoë's $(Projects) [1]")
    for name in ("lead", "my app"):
        (shop.root / name).mkdir()
    assert shop.execute([install(shop, "0.1.0") / "bin/postbox", *WIRE], ".").code == 0
    task = shop.send("lead", "my app", "Fix the login page")
    assert "Fix the login page" in fire(shop, "my app", "SessionStart").model
    shop.ok("my app", "claim", task)
    shop.ok("my app", "report", task, "All mended")
    assert "All mended" in fire(shop, "lead", "UserPromptSubmit").model


def test_the_written_hooks_outlive_a_plugin_update(site):
    old = install(site, "0.1.0")
    site.execute([old / "bin/postbox", *WIRE], ".")
    old.rename(old.with_name("0.2.0"))
    site.send("lead", "api", "Fix the login page")
    assert "Fix the login page" in fire(site, "api", "UserPromptSubmit").model
    assert site.ok("api", "doctor").json["problems"] == []


def test_a_hook_with_no_postbox_left_blocks_nothing_and_doctor_mends_it(site, mend):
    plugin = install(site, "0.1.0")
    site.execute([plugin / "bin/postbox", *WIRE], ".")
    shutil.rmtree(plugin)
    site.environment["PATH"] = str(site.home / "bin")
    assert "could not run" in fire(site, "api", "UserPromptSubmit").person
    assert fire(site, "api", "Stop").out == ""
    mend("api", "runs a postbox that is gone")
    assert fire(site, "api", "UserPromptSubmit").out == ""


def test_doctor_names_the_verbs_that_an_older_wiring_lets_claude_run_unasked(site, path, mend):
    site.ok(".", "wire", "--all", ".", "--allow", "--apply")
    settings, newer = (
        json.loads(path.read_text()),
        ("Bash(postbox edit:*)", "Bash(postbox resume:*)"),
    )
    settings["permissions"]["ask"] = [rule for rule in claude.EXCEPTIONS if rule not in newer]
    path.write_text(json.dumps(settings))

    mend("lead", f"postbox edit and resume in {path.parents[1]} without asking")

    assert sorted(json.loads(path.read_text())["permissions"]["ask"]) == sorted(claude.EXCEPTIONS)
    site.ok(".", "wire", "--all", ".", "--remove", "--apply")
    assert "postbox" not in (path.read_text() if path.exists() else "")
