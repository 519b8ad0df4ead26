"""The real Claude Code, with the plugin and the MCP server side by side."""

import json

import pytest
from support.mcp_clients import COMMAND, FROM_SOURCE
from support.model_api import bash, tool

SERVER = {"command": COMMAND[0], "args": COMMAND[1:], "env": FROM_SOURCE}
FLAGS = ["--mcp-config", json.dumps({"mcpServers": {"postbox": SERVER}})]
FLAGS += ["--allowedTools", "mcp__postbox,Bash(postbox:*)"]


@pytest.mark.parametrize("continued", [False, True])
def test_claudes_tools_hooks_and_shell_are_one_session(shop, claude, continued):
    claude.environment["CODEX_THREAD_ID"] = "the-codex-that-started-it"
    if continued:
        claude.type("api", "Good morning")
    task = shop.send("lead", "api", "Add GET /health\nIt must show the build hash")

    session = claude.type(
        "api",
        "Do your work",
        tool("mcp__postbox__send", to="wbe", text="Show it in the footer"),
        tool("mcp__postbox__claim", wait_seconds=5),
        bash(f"postbox note {task} 'From the shell'"),
        "I will stop here.",
        tool("mcp__postbox__report", id=task, text="Added"),
        flags=[*FLAGS, *["--continue"] * continued],
    )

    assert "Did you mean web?" in session.model.news(1)
    assert "It must show the build hash" in session.model.news(2)
    assert task[-8:] in session.model.news(4), "the Stop hook knows of the claim"
    done = shop.ok("lead", "show", task).json
    assert (done["outcome_ref"], done["notes"][0]["by"]) == ("Added", session.id)
    assert not any(agent["sessions"] for agent in shop.ok("lead", "who").json["agents"])


def test_a_long_outcome_reaches_the_model_cut_and_then_in_pieces(shop, claude):
    task = shop.send("lead", "api", "Build it")
    shop.ok("api", "claim", task)
    log = "".join(f"compiling part {number}\n" for number in range(10_000))
    shop.ok("api", "report", task, "--body-file", "-", stdin=f"{log}the last line")

    session = claude.type(
        "lead",
        "How did it go?",
        tool("mcp__postbox__wait", ids=[task]),
        tool("mcp__postbox__show", id=task, part="outcome", start=len(log) - 1000),
        flags=FLAGS,
    )

    assert "compiling part 500" in session.model.news(1) and "[cut at" in session.model.news(1)
    assert "the last line" in session.model.news(2)
