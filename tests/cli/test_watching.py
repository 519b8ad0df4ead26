"""status --watch and --notify, as real processes."""

import sys

import pytest
from support.desktop import desktop
from support.screen import on_screen
from support.shop import BUNDLED, REPOSITORY
from support.waiting import eventually
from support.watching import piped

from postbox import load_config
from postbox.cli.desktop import Desktop
from postbox.desk import Desk

INSTALLED = (sys.executable, "-m", "postbox")
TRICKY = "[/x] [red]a <b>&amp; \\n $(id) \x1b[2J 配置"


def live(shop, *words, rows=24, **variables):
    environment = {**shop.environment, "PYTHONPATH": str(REPOSITORY / "src"), **variables}
    command = [*INSTALLED, "status", "--watch", *words]
    return on_screen(command, shop.root / "lead", environment, rows, 140)


def test_the_screen_follows_a_task_and_shows_its_subject_as_text(shop):
    with live(shop) as screen:
        screen.shows("0 ready, 0 claimed")
        task = shop.send("lead", "api", TRICKY)[-8:]
        screen.shows(f"ready    {task}")
        screen.shows("[/x] [red]a <b>&amp; \\n $(id) \ufffd[2J 配置")
        shop.ok("api", "claim", task)
        screen.shows(f"claimed  {task}")
        shop.ok("api", "fail", task, "No database")
        screen.shows("reason: No database")
        assert "red" in screen.colours()

        screen.press("q")
        screen.until(lambda: screen.process.poll() == 0)


def test_a_group_has_a_progress_bar(shop):
    first, *_ = (shop.send("lead", "api", f"Step {n}", "--group", "g") for n in range(5))

    with live(shop, "g") as screen:
        screen.shows("░" * 50 + " 0 of 5")
        shop.ok("api", "claim", first)
        shop.ok("api", "report", first, "Done")
        screen.shows("█" * 10 + "░" * 40 + " 1 of 5")


def test_no_color_leaves_every_colour_out(shop):
    shop.send("lead", "api", "Add GET /health")

    with live(shop, NO_COLOR="1") as screen:
        screen.shows("q quits.")
        assert "ready " in screen.screen and screen.colours() == set()


def test_a_long_queue_is_cut_to_the_window_as_it_is_resized(shop):
    box = Desk(load_config(shop.root / "lead"), durability="fast")
    for number in range(20):
        box.send("api", f"Task {number}")

    with live(shop, rows=10) as screen:
        screen.shows("13 more lines")
        assert "20 ready" in screen.screen
        screen.resize(30, 140)
        screen.shows("Task 19")


@pytest.mark.parametrize("ending", ["q", "\x03", "SIGTERM"])
def test_the_terminal_is_given_back_however_it_ends(shop, ending):
    with live(shop) as screen:
        screen.shows("q quits.")
        assert not screen.is_as_usual()
        screen.process.terminate() if ending == "SIGTERM" else screen.press(ending)
        screen.until(screen.is_as_usual)


def test_a_terminal_that_cannot_redraw_gets_each_status_in_turn(shop):
    with live(shop, TERM="dumb") as screen:
        screen.shows("0 ready")
        shop.send("lead", "api", "Add GET /health")
        screen.shows("1 ready")


def test_piped_it_gives_a_line_per_change_also_when_only_time_passes(shop):
    with piped(shop, "--watch") as until:
        assert until() == shop.ok("lead", "status").json
        task = shop.send("lead", "api", "Add GET /health", "--due", "3s")
        assert until(lambda line: line["attention"])["attention"][0]["kind"] == "overdue"
        shop.ok("api", "claim", task, "--ttl", "2s")
        until(lambda line: line["counts"]["claimed"])
        until(lambda line: line["counts"]["ready"])
        Desk(load_config(shop.root / "lead")).record_service("link", "git", "down", ok=False)
        until(lambda line: line["services"])


def test_it_ends_when_its_reader_does_though_nothing_changes(shop):
    ran = shop.execute(["sh", "-c", f"{BUNDLED} status --watch | head -1"], "lead")

    assert ran.json["counts"]["ready"] == 0


def test_the_desktop_hears_what_is_new_and_sessions_still_do(shop):
    shop.ok("web", "tell", "lead", "From before")
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task)

    with desktop() as (bus, shown), piped(shop, "--notify", DBUS_SESSION_BUS_ADDRESS=bus) as until:
        until()
        message = shop.ok("web", "tell", "lead", "--", TRICKY).json["id"]
        eventually(lambda: shown)
        shop.ok("api", "report", task, "Added")
        eventually(lambda: shown[1:])

    escaped = "[/x] [red]a &lt;b&gt;&amp;amp; \\n $(id) \ufffd[2J 配置"
    assert shown == [
        ("postbox", f"message from web: {escaped}"),
        ("postbox", 'api finished "Add GET /health"'),
    ]
    assert shop.ok("web", "show", message).json["receipts"] == {"lead": "sent"}
    assert not list(shop.mailbox.glob(".delivered/*/*")) + list(shop.mailbox.glob(".processed/*/*"))
    assert "outcome: Added" in shop.prompt("lead", "one").model


def test_from_no_folder_the_desktop_hears_of_every_outcome(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task)

    with desktop() as (bus, shown):
        words = ("--notify", "--dir", "_briefs")
        with piped(shop, *words, folder=".", DBUS_SESSION_BUS_ADDRESS=bus) as until:
            until()
            shop.ok("api", "report", task, "Added")
            eventually(lambda: shown)

    assert shown == [("postbox", 'api finished "Add GET /health"')]


def test_a_burst_is_one_notification_and_the_next_keeps_its_distance(monkeypatch, warnings):
    with desktop() as (bus, shown):
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus)
        notifier = Desktop(warnings.append)
        for tick in range(30):
            notifier.add([f"news {tick}"], 100 + tick / 4)
            notifier.flush(100 + tick / 4)

    assert [title for title, _ in shown] == ["postbox: 5 updates", "postbox: 20 updates"]
    assert shown[0][1] == "news 0\nnews 1\nnews 2\nnews 3\n…and 1 more"
    assert warnings == []


def test_a_desktop_that_is_gone_is_one_warning(monkeypatch, warnings):
    with desktop() as (bus, _):
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus)
    notifier = Desktop(warnings.append)
    for moment in (100, 200):
        notifier.add(["news"], moment)
        notifier.flush(moment + 50)

    assert len(warnings) == 1 and "showed no notification" in warnings[0]


def test_what_cannot_be_watched_is_refused_in_one_line(shop):
    bare = {"PATH": str(shop.home / "bin")}

    assert "needs notify-send" in shop.run("lead", "status", "--notify", env=bare).refused(1)
    assert "nosuch" in shop.run("lead", "status", "nosuch", "--watch").refused(6)
    assert "Run it in a terminal" in shop.slash("lead", "one", "/postbox:status --watch").out
    with on_screen([BUNDLED, "status", "--watch"], shop.root / "lead", bare, 24, 300) as screen:
        screen.shows("needs the terminal extra. Install it: uv tool install")
