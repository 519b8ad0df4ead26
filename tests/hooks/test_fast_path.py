"""With nothing new a hook loads next to nothing, and yet it misses nothing."""

import json
import re
import shutil
import time

import pytest
from support.shop import BUNDLED

from postbox import Mailbox

FAST = {
    "postbox",
    "postbox.entry",
    "postbox.hooks",
    "postbox.hooks.fast",
    "postbox.hooks.hook_input",
}


def imports(shop, code, stdin=""):
    ran = shop.execute(["python3", "-I", "-S", "-X", "importtime", *code], "api", stdin=stdin)
    return set(re.findall(r"\| +([\w.]+)$", ran.err, re.MULTILINE))


def loaded(shop, event="UserPromptSubmit"):
    payload = json.dumps({"session_id": "s", "cwd": str(shop.root / "api"), "prompt": "go"})
    return imports(shop, [BUNDLED, "hook", event], payload) - imports(shop, ["-c", "import os"])


def is_fast(shop, event="UserPromptSubmit"):
    return "postbox.mailbox" not in loaded(shop, event)


def settle(shop, event="UserPromptSubmit"):
    """A time is trusted only once no second change can share its tick."""
    deadline = time.monotonic() + 30
    while not is_fast(shop, event):
        assert time.monotonic() < deadline


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse", "Stop"])
def test_with_nothing_new_only_these_modules_are_loaded(shop, event):
    settle(shop, event)

    assert loaded(shop, event) - {"__future__", "time"} == {*FAST, "postbox.pulse"}


def test_other_peoples_traffic_leaves_it_fast(shop):
    def round_trip():
        task_id = shop.send("lead", "web", "text")
        shop.ok("web", "claim", task_id)
        shop.ok("web", "report", task_id)

    shop.prompt("api", "s")  # Writers seal directories only once somebody watches.
    round_trip()
    settle(shop)
    round_trip()

    assert is_fast(shop)


@pytest.mark.parametrize("then_others_send", [False, True])
def test_a_file_that_someone_drops_in_is_shown(shop, tmp_path, then_others_send):
    shop.send("lead", "web", "seals ready/")
    settle(shop)

    shutil.copy(Mailbox(tmp_path / "other").send("api", "dropped in").path, shop.mailbox / "ready")
    if then_others_send:
        shop.send("lead", "web", "seals it again")

    assert "dropped in" in shop.prompt("api", "s").model


def test_a_task_is_shown_when_someone_else_finishes_its_blocker(shop):
    blocker = shop.send("lead", "web", "first")
    shop.send("lead", "api", "second", "--after", blocker)
    shop.ok("web", "claim", blocker)
    settle(shop)

    shop.ok("web", "report", blocker)

    assert '"second"' in shop.prompt("api", "s").model


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["api", "--not-before", "1.5s"], "TASK"),
        (["web", "--due", "1.5s"], "OVERDUE"),
        (["web"], "RETURNED"),
    ],
)
def test_what_falls_due_is_shown_though_no_file_has_changed(shop, words, told):
    task_id = shop.send("api", *words, "text")
    if told == "RETURNED":
        shop.ok("web", "claim", task_id, "--ttl", "1.5s")

    deadline = time.monotonic() + 30
    while told not in shop.prompt("api", "s").model:
        assert time.monotonic() < deadline


@pytest.mark.parametrize("lost", ["shop/_briefs/.stamps", "home/.cache"])
def test_deleting_the_hints_loses_no_news(shop, tmp_path, lost):
    shop.send("lead", "web", "seals ready/")
    settle(shop)

    shutil.rmtree(tmp_path / lost)
    shop.send("lead", "api", "still shown")

    assert "still shown" in shop.prompt("api", "s").model


def test_a_change_of_settings_is_noticed(shop):
    shop.send("lead", "web", "for web")
    settle(shop)

    config = shop.root / "api" / ".postbox.toml"
    config.write_text(config.read_text().replace("session:api", "web"))

    assert "for web" in shop.prompt("api", "s").model
