import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support.shop import REPOSITORY

from postbox import NoSuchTask, UsageError
from postbox.desk import Desk
from postbox.schedules import keeping, ticking
from postbox.tasks.sending import DEFAULT_OPTIONS

BERLIN = ZoneInfo("Europe/Berlin")
MINUTE_MS = 60_000


@pytest.fixture
def desk(mailbox, clock, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    desk = Desk(mailbox, durability="fast", _clock=clock)
    desk.context.starts_due_work = False
    desk.create()
    return desk


def go_to(clock, text):
    clock.advance((datetime.fromisoformat(text).timestamp() * 1000 - clock.now_ms()) / 1000)


def add(desk, text, options=DEFAULT_OPTIONS, **when):
    return keeping.add(desk, "api", text, options, **when)


def tick(desk):
    return ticking.take_turn(desk, "all", False)


def sent_at(desk):
    moments = sorted(task.created_ms for task in desk.search())
    return [datetime.fromtimestamp(ms / 1000, BERLIN).strftime("%H:%M%z") for ms in moments]


def through_the_night(desk, clock, cron, midnight):
    go_to(clock, midnight)
    add(desk, "Back up", cron=cron, zone="europe/berlin")
    for _ in range(60):
        clock.advance("5m")
        tick(desk)
    return sent_at(desk)


@pytest.mark.parametrize(
    ("midnight", "times"),
    [("2040-03-25T00:00+01:00", ["03:00+0200"]), ("2040-10-28T00:00+02:00", ["02:30+0200"])],
)
def test_a_time_that_the_clocks_skip_or_repeat_fires_once(desk, clock, midnight, times):
    assert through_the_night(desk, clock, "30 2 * * *", midnight) == times


def test_a_frequent_schedule_keeps_firing_through_the_repeated_hour(desk, clock):
    times = through_the_night(desk, clock, "*/15 * * * *", "2040-10-28T00:00+02:00")

    assert len(times) == len(set(times)) == 20 and {"02:30+0200", "02:30+0100"} <= set(times)


def test_waking_in_the_repeated_hour_fires_once(desk, clock):
    go_to(clock, "2040-10-28T00:00+02:00")
    add(desk, "Back up", cron="30 2 * * *", zone="Europe/Berlin")

    for moment in ("02:10", "02:31", "03:00"):
        go_to(clock, f"2040-10-28T{moment}+01:00")
        tick(desk)

    assert sent_at(desk) == ["02:10+0100"]


def test_after_downtime_a_missed_schedule_fires_once_and_goes_on(desk, clock):
    options = DEFAULT_OPTIONS | {"subject": "Hourly", "priority": "high"}
    add(desk, "Check", options, cron="@hourly", zone="+05:30")
    clock.advance("9d")

    next_ms = tick(desk)
    tick(desk)

    (task,) = desk.search()
    assert (task.subject, task.body, task.priority, task.source) == (
        "Hourly",
        "Check",
        "high",
        desk.address,
    )
    assert 0 < next_ms - clock.now_ms() <= 60 * MINUTE_MS and next_ms // MINUTE_MS % 60 == 30


def test_a_crash_between_the_send_and_the_advance_sends_nothing_twice(desk, clock, mailbox):
    first = add(desk, "Check", cron="* * * * *", zone="UTC").task.path
    clock.advance("1m")
    tick(desk)
    next((mailbox / "schedules").iterdir()).rename(first)

    tick(desk)

    assert len(list(desk.search())) == 1


def test_a_one_off_is_read_in_its_zone_and_is_gone_once_sent(desk, clock):
    added = add(desk, "Release", at="2040-07-01 9:00", zone="Asia/Tokyo")
    assert added.next_ms == datetime.fromisoformat("2040-07-01T00:00Z").timestamp() * 1000

    go_to(clock, "2040-07-01T00:00Z")

    assert tick(desk) is None and len(list(desk.search())) == 1 and keeping.every(desk, print) == []


def test_adding_the_same_again_adds_nothing_and_removing_ends_it(desk, clock):
    first, second = (add(desk, "Check", cron="0 9 * * *", zone="UTC") for _ in "12")
    assert second.id == first.id and second.task.repeated

    keeping.remove(desk, first.id[-8:].upper())
    clock.advance("2d")

    assert tick(desk) is None and list(desk.search()) == []
    with pytest.raises(NoSuchTask):
        keeping.remove(desk, first.id)


@pytest.mark.parametrize(
    ("terms", "said"),
    [
        ({"cron": "0 0 9 * * *"}, "five fields"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 31 2 *"}, "bad day"),
        ({"cron": "0 9 * * *", "zone": "Berlin"}, "Did you mean Europe/Berlin"),
        ({"cron": "0 9 * * *", "zone": "../../etc/passwd"}, "not a time zone"),
        ({"at": "2001-01-01"}, "has passed"),
        ({"at": "9999-12-31T23:59Z", "zone": "+12:00"}, "100 years"),
        ({"at": "31/01/2040"}, "year first"),
        ({}, "either --cron or --at"),
    ],
)
def test_bad_terms_are_refused(desk, terms, said):
    with pytest.raises(UsageError, match=said):
        add(desk, "Check", **{"zone": "UTC", **terms})


def test_a_damaged_schedule_shows_in_status_and_holds_up_no_other(desk, clock, mailbox):
    broken, edited = (add(desk, text, cron="* * * * *", zone="UTC") for text in "ab")
    with open(broken.task.path, "w") as file:
        file.write("not an envelope")
    with open(edited.task.path, "r+", newline="") as file:
        text = file.read()
        file.seek(0)
        file.write("\ufeff" + text.replace("UTC", "europe/berlin").replace("\n", "\r\n"))
    clock.advance("1m")

    tick(desk)

    assert [task.body for task in desk.search()] == ["b"]
    assert [service.name for service in desk.services()] == [broken.id[-8:]]
    keeping.remove(desk, broken.id)
    tick(desk)
    assert desk.services() == []


def test_a_tenant_has_its_own_schedules(desk, clock):
    added = add(desk.as_tenant("red"), "Check", at="1m")
    assert keeping.every(desk.as_tenant("blue"), print) == []
    with pytest.raises(NoSuchTask):
        keeping.remove(desk.as_tenant("blue"), added.id)

    clock.advance("1m")
    tick(desk)

    assert [task.tenant for task in desk.search()] == ["red"]


TICK = """
import sys
from postbox.desk import Desk
from postbox.schedules import ticking
desk = Desk(sys.argv[1])
desk.context.starts_due_work = False
print(flush=True)
sys.stdin.read()
ticking.take_turn(desk, "all", False)
"""


def test_many_processes_that_tick_at_once_send_one_task(desk, mailbox, clock):
    path = add(desk, "Check", cron="0 0 1 1 *", zone="UTC").task.path
    next((mailbox / "schedules").iterdir()).rename(f"{path.rsplit('.', 2)[0]}.1000.md")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": REPOSITORY / "src"}
    racers = [subprocess.Popen([sys.executable, "-c", TICK, mailbox], **pipes) for _ in range(12)]

    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()

    assert {racer.wait(60) for racer in racers} == {0}
    assert len(list((mailbox / "ready").iterdir())) == 1


def test_a_waiting_process_is_enough_for_a_schedule_to_fire(shop):
    added = shop.ok("lead", "schedule", "add", "api", "Check the build", "--at", "2s").json
    assert [s["id"] for s in shop.ok("web", "schedule", "list").json["schedules"]] == [added["id"]]

    claim = shop.ok("api", "claim", "--next", "--timeout", "1m").json

    assert (claim["body"], claim["source_role"]) == ("Check the build", "product:lead")


def test_sweep_fires_a_schedule_in_a_mailbox_that_was_moved(shop):
    shop.ok("lead", "schedule", "add", "api", "Check the build", "--at", "1h")
    moved = shop.mailbox.rename(shop.root / "moved")
    (path,) = (moved / "schedules").iterdir()
    path.rename(path.with_name(f"{path.name[:36]}.1000.md"))

    shop.ok(".", "sweep", "--dir", moved)

    assert len(list((moved / "ready").iterdir())) == 1
