"""With nothing new a hook loads next to nothing, and yet it misses nothing."""

import shutil

import pytest
from support.fast_path import FAST_MODULES, is_fast, loaded, settle
from support.waiting import eventually

from postbox import Mailbox


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse", "Stop"])
def test_with_nothing_new_only_these_modules_are_loaded(shop, event):
    settle(shop, event=event)

    assert loaded(shop, event) - {"__future__", "time"} == FAST_MODULES


def test_news_takes_the_full_path(shop):
    settle(shop)

    shop.send("lead", "api", "text")

    assert not is_fast(shop)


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

    eventually(lambda: told in shop.prompt("api", "s").model, seconds=30)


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
