"""`wire --status-line` adds postbox's line beside the user's own, and can be undone."""

import json
import shutil

import pytest
from support.shop import REPOSITORY

OURS = "postbox api: nothing needs you"
OWN = {"statusLine": {"type": "command", "command": 'echo "it\'s $(cat)"; exit 3', "padding": 1}}
PLACES = [
    "home/.claude/settings.json",
    *(f"shop/api/.claude/settings{x}.json" for x in ("", ".local")),
]
ADD = ("wire", "--status-line", "--apply")


def write(shop, name, text):
    path = shop.home.parent / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def shown(shop):
    settings = json.loads((shop.root / "api/.claude/settings.local.json").read_bytes())
    client = {"CLAUDE_PROJECT_DIR": str(shop.root / "api"), "CLAUDE_CODE_SESSION_ID": "s"}
    ran = shop.execute(["/bin/sh", "-c", settings["statusLine"]["command"]], "api", client, "input")
    return list(filter(None, ran.out.splitlines()))


@pytest.mark.parametrize("undo", ["--no-status-line", "--remove"])
def test_alone_it_leaves_nothing_behind(wired, undo):
    assert "Would add the status line" in wired.terminal("api", "wire", "--status-line")
    assert not (wired.root / "api/.claude").exists()

    wired.ok("api", *ADD)
    assert shown(wired) == [OURS]

    wired.ok("api", "wire", undo, "--apply")
    assert not (wired.root / "api/.claude").exists()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_users_own_line_gets_its_input_and_comes_back_byte_for_byte(wired, place, saved):
    path = write(wired, place, saved(json.dumps(OWN, indent="\t") + "\n"))
    before = path.read_bytes()

    for _ in range(2):
        wired.ok("api", *ADD)
        assert shown(wired) == ["it's input", OURS]
    wired.ok("api", "wire", "--no-status-line", "--apply")

    assert path.read_bytes() == before


def test_a_later_change_of_the_users_line_is_followed(wired):
    wired.ok("api", *ADD)
    shown(wired)

    write(wired, PLACES[0], json.dumps(OWN))

    assert shown(wired) == ["it's input", OURS]


def test_it_follows_an_update_of_the_plugin_and_outlives_its_removal(wired):
    write(wired, PLACES[0], json.dumps(OWN))
    versions = wired.home / ".claude/plugins/cache/postbox/postbox"
    for part in ("bin", "hooks", "src", ".claude-plugin"):
        shutil.copytree(REPOSITORY / part, versions / "1.0.0" / part)
    assert wired.execute([versions / "1.0.0/bin/postbox", *ADD], "api").code == 0

    (versions / "1.0.0").rename(versions / "1.1.0")
    assert shown(wired) == ["it's input", OURS]

    shutil.rmtree(versions)
    wired.environment["PATH"] = "/usr/bin:/bin"
    assert shown(wired) == ["it's input"]


def test_text_from_the_mailbox_is_never_run(wired):
    wired.ok("api", *ADD)
    task = wired.send("api", "web", "'; touch ran; $(touch ran) `touch ran` %s\\c")
    wired.ok("web", "claim", task)
    wired.ok("web", "fail", task, "No")

    assert "$(touch ran) `touch ran` %s\\c" in shown(wired)[0]
    assert list(wired.root.rglob("ran")) == []


def test_a_broken_settings_file_is_named_and_left(wired):
    path = write(wired, PLACES[2], "{[")

    ran = wired.run("api", *ADD, "--json")

    assert ran.code == 1 and str(path) in ran.json["statusLines"][0]["error"]
    assert path.read_text() == "{["
