"""The real interactive client: what it is doing, and how long its claim lasts."""

import signal
import time

import pytest
from support.model_api import bash, tool
from support.parts import require
from support.terminal import interactive
from support.watchers import allow_postbox

LEASE_S = 3
CLAIM = bash("postbox claim --next")
QUESTION = {
    "question": "Which port?",
    "header": "Port",
    "multiSelect": False,
    "options": [{"label": port, "description": "A port"} for port in ("80", "8080")],
}


@pytest.fixture
def task(claude, shop):
    allow_postbox(shop)
    for name in ("lead", "api", "web"):
        shop.folder(name, f'lease_ttl = "{LEASE_S}s"')
    return shop.send("lead", "api", "Fix the login page")


def status(shop):
    return shop.ok("lead", "status").json


def needs(shop):
    return [notice["kind"] for notice in status(shop)["attention"]]


def seconds_until(terminal, condition):
    began = time.monotonic()
    terminal.until(condition)
    return time.monotonic() - began


def rival_tries_for(shop, terminal, seconds):
    """Another window sweeps and claims the whole time, and must never get the task."""
    end, names = time.monotonic() + seconds, set()
    while time.monotonic() < end:
        assert shop.run("api", "claim", "--next", "--session", "rival").code == 6
        names.update(shop.files("claimed"))
        terminal.wait(0.2)
    return names


@pytest.mark.parametrize("key", ["\r", "\x1b"], ids=["yes", "escape"])
def test_a_permission_dialog_needs_you_until_it_is_answered(claude, shop, task, key):
    slow = bash("touch begun; until [ -e finish ]; do sleep 0.1; done")
    with interactive(claude, "api", CLAIM, slow) as api:
        api.shows("❯")
        api.enter("Take it")
        api.shows("Do you want to proceed?")

        assert seconds_until(api, lambda: needs(shop) == ["waiting"]) < 2
        assert f"holding {task[-8:]}" in status(shop)["attention"][0]["text"]
        api.answer(key)

        assert seconds_until(api, lambda: "waiting" not in needs(shop)) < 2
        assert status(shop)["sessions"][0]["state"] == ("working" if key == "\r" else "idle")
        (shop.root / "api/finish").touch()


def test_a_question_needs_you_and_names_the_tmux_pane(claude, shop, task):
    tmux = f"{require('tmux')} -S {shop.home}/tmux new-session -c api claude"
    with interactive(
        claude, "api", tool("AskUserQuestion", questions=[QUESTION]), typed=f"TERM=xterm {tmux}"
    ) as api:
        try:
            api.shows("❯")
            api.enter("Ask me")
            api.shows("Which port?")
            api.until(lambda: needs(shop) == ["waiting"])

            assert "/api, tmux pane %0" in shop.terminal("lead", "status")
            assert status(shop)["sessions"][0]["terminal"].startswith("/dev/pts/")
        finally:
            shop.execute(["tmux", "-S", shop.home / "tmux", "kill-server"], ".")


def test_a_tool_call_of_three_leases_keeps_the_task(claude, shop, task):
    build = bash("postbox claim --next && until [ -e finish ]; do sleep 0.1; done")
    report = bash(f"postbox report {task} 'The build is green'")
    with interactive(claude, "api", build, report, "Reported.") as api:
        api.shows("❯")
        api.enter("Take it")
        api.until(lambda: shop.files("claimed"))

        assert len(rival_tries_for(shop, api, 3 * LEASE_S + 1)) >= 3
        (shop.root / "api/finish").touch()
        api.shows("Reported.")

    assert shop.ok("lead", "show", task).json["outcome_ref"] == "The build is green"


def test_a_stop_of_three_leases_keeps_the_task_and_a_kill_frees_it(claude, shop, task):
    with interactive(claude, "api", "Which page?", "I wait for you.") as api:
        api.shows("❯")
        api.enter("/postbox:claim")
        api.shows("I wait for you.")
        api.until(lambda: needs(shop) == ["idle"])

        api.process.send_signal(signal.SIGSTOP)
        assert len(rival_tries_for(shop, api, 3 * LEASE_S + 1)) >= 3
        api.process.send_signal(signal.SIGCONT)
        rival_tries_for(shop, api, 1)

        api.process.kill()
        api.until(lambda: shop.run("api", "claim", "--next", "--session", "rival").code == 0)

    assert status(shop)["sessions"] == []
    assert shop.ok("lead", "show", task).json["holder"] == "rival"
