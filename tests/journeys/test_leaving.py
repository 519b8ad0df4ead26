"""Leaving, with the real clients: they ask first, and the commands that are listed work."""

import os
import subprocess
import sys

from support.model_api import Model, bash, tool
from support.other_clients import Codex
from support.shop import BUNDLED
from support.terminal import interactive

REMOVE = "postbox setup --remove-all --apply"


def test_claude_code_asks_first_though_it_may_run_postbox(claude, shop):
    shop.ok("api", "wire", "--allow", "--apply")
    config, send = shop.root / "api/.postbox.toml", bash("postbox send web Goodbye")
    others = bash("postbox uninstall --apply"), bash("postbox --json setup --remove-all --apply")

    with interactive(claude, "api", send, *others, bash(REMOVE), "It is gone.") as terminal:
        terminal.shows("❯")
        terminal.enter("Remove postbox")
        terminal.shows("Do you want to proceed?")
        assert REMOVE in terminal.screen and shop.files("ready") and config.exists()
        terminal.answer("\r")
        terminal.shows("It is gone.")

    assert not config.exists() and shop.files("ready")


def test_the_listed_commands_remove_the_plugin(claude, shop):
    claude.type("api", "Good morning")

    done = shop.ok("api", *REMOVE.split()[1:], "--json").json
    (plugin,) = [item for item in done["left"] if "plugin" in item["what"]]
    with claude.started([], ".", Model(), typed=plugin["command"]) as process:
        assert process.wait(120) == 0

    assert claude.type("api", "Good morning").opening["slash_commands"].count("postbox:send") == 0
    mine = (path for path in shop.home.rglob("*postbox*") if "projects" not in path.parts)
    assert [path for path in mine if "tmp" not in path.relative_to(shop.home).parts] == []


def test_the_listed_command_removes_a_tool_that_uv_installed(repository, bare_shop):
    tools = {"UV_TOOL_DIR": f"{bare_shop.home}/tools", "UV_TOOL_BIN_DIR": f"{bare_shop.home}/bin"}
    install = ["-m", "uv", "tool", "install", "--python", sys.executable, repository]
    subprocess.run([sys.executable, *install], env={**os.environ, **tools}, check=True)
    command = bare_shop.home / "bin/postbox"

    answers = [
        bare_shop.execute([program, "setup", "--remove-all", "--json"], ".").json["left"]
        for program in (command, BUNDLED)
    ]

    assert [item["command"] for (item,) in answers] == ["uv tool uninstall claude-postbox"] * 2
    bare_shop.execute([sys.executable, "-m", *answers[0][0]["command"].split()], ".", tools)
    assert not command.is_symlink()


def test_codexs_sandbox_cannot_remove_a_part_unasked(shop):
    codex = Codex(shop)
    shop.ok("api", "setup", "--codex")
    command = tool("exec_command", cmd=f"{BUNDLED.parent}/{REMOVE}", yield_time_ms=30_000)

    session = codex.type("api", "Remove postbox", command)

    assert "run outside the sandbox" in session.seen
    assert (shop.root / "api/.postbox.toml").exists()
