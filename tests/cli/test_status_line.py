"""`status --line` says the most pressing thing first, and is never out of date."""

import re

import pytest
from support.sessions import OpenSession
from support.shop import BUNDLED
from support.waiting import eventually

AS_SESSION = {"CLAUDE_CODE_SESSION_ID": "l"}


def line(shop, folder="lead"):
    return shop.ok(folder, "status", "--line", env=AS_SESSION).out


def is_saved(shop):
    words = ["python3", "-I", "-S", "-X", "importtime", BUNDLED, "status", "--line"]
    return "postbox.desk" not in shop.execute(words, "lead", AS_SESSION).err


def after(shop, change):
    """The line after a change that is made while a saved line is in use."""
    eventually(lambda: is_saved(shop), seconds=30)
    change()
    return line(shop).removeprefix("postbox lead: ").rstrip("\n")


def test_it_follows_each_change_at_once(shop):
    def lead(*words):
        return lambda: shop.ok("lead", *words, env=AS_SESSION)

    task = shop.send("lead", "api", "Add it")
    assert line(shop) == "postbox lead: nothing needs you\n"

    assert after(shop, lambda: shop.send("web", "lead", "Mine")) == "1 task to claim"
    assert re.fullmatch(r"holding \w{8}", after(shop, lead("claim", "--next")))
    assert after(shop, lambda: shop.ok("web", "tell", "lead", "Hi")).startswith("1 new message · ")
    shop.ok("api", "claim", task)
    assert "1 new outcome" in after(shop, lambda: shop.ok("api", "report", task, "Added"))
    assert re.fullmatch(r"holding \w{8}", after(shop, lambda: shop.prompt("lead", "l")))


def test_a_session_at_a_dialog_comes_first_and_goes_when_it_is_answered(shop):
    shop.send("web", "lead", "Mine")
    with OpenSession(shop, "api", "s") as api:
        waiting = after(shop, lambda: api.hook("PermissionRequest"))
        assert waiting.startswith("needs you: api is at a dialog")
        assert waiting.endswith(" · 1 task to claim")

        assert after(shop, lambda: api.says("busy")) == "1 task to claim"


@pytest.mark.parametrize(
    ("words", "told"),
    [(["lead", "--not-before", "2s"], "1 task"), (["web", "--due", "2s"], "overdue")],
)
def test_what_falls_due_is_shown_though_no_file_has_changed(shop, words, told):
    shop.send("lead", *words, "text")

    eventually(lambda: told in line(shop), seconds=30)


def test_it_takes_no_news_from_the_session(shop):
    shop.ok("web", "tell", "lead", "The news")

    line(shop)

    assert "The news" in shop.prompt("lead", "l").model


def test_it_is_one_short_line_of_plain_text(shop):
    for _ in range(3):
        task = shop.send("lead", "api", "\x1b[2J $(id) " + "long " * 20)
        shop.ok("api", "claim", task)
        shop.ok("api", "fail", task, "No")

    text = line(shop)

    assert "(+2)" in text and len(text) < 110 and text[:-1].isprintable()


def test_it_is_empty_until_the_folder_is_wired_and_says_when_the_settings_are_broken(shop):
    (shop.root / "new").mkdir()
    assert line(shop, "new") == "" and not (shop.home / ".cache").exists()

    shop.folder("new")
    assert line(shop, "new") == "postbox new: nothing needs you\n"

    shop.folder("new", "{[")
    assert "postbox doctor" in line(shop, "new")


def test_other_flags_get_the_same_line_or_a_refusal(shop):
    assert shop.ok("lead", "status", "--line", "--json").json == {"line": line(shop).strip()}
    assert "one line" in shop.run("lead", "status", "--line", "--watch").refused(2)


def test_a_killed_session_soon_stops_needing_you(shop):
    shop.send("lead", "api", "Add it")
    with OpenSession(shop, "api", "s") as api:
        api.slash("/postbox:claim")
        assert "api is idle and has not reported" in after(shop, api.stop)
        eventually(lambda: is_saved(shop), seconds=30)

    eventually(lambda: "nothing needs you" in line(shop), seconds=60)
