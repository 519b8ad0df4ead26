from postbox.desk import Desk
from postbox.schedules import keeping, ticking
from postbox.tasks.sending import DEFAULT_OPTIONS


def test_status_names_a_pile_and_stops_as_soon_as_it_is_gone(shop, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(shop.home / ".config"))
    desk = Desk(shop.mailbox)
    desk.context.starts_due_work = False
    short = keeping.add(desk, "api", "Check", DEFAULT_OPTIONS, cron="@yearly", zone="UTC").id[-8:]
    for due_ms in (1000, 2000):
        (path,) = shop.files("schedules")
        path.rename(path.with_name(f"{path.name[:36]}.{due_ms}.md"))
        ticking.take_turn(desk, "all", False)

    shown = shop.terminal("lead", "status")
    (service,) = shop.ok("lead", "status").json["services"]

    assert f"SCHEDULE {short}" in shown and "--skip-if-waiting" in shown
    assert "Nothing needs you" not in shown
    assert (service["name"], service["ok"]) == (short, False)
    assert service["text"].startswith("2 of its tasks for api are unclaimed")

    shop.ok("api", "claim", "--next")

    assert shop.ok("lead", "status").json["services"] == []
    assert "Nothing needs you" in shop.terminal("lead", "status")
