import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support.shop import REPOSITORY

from postbox import NoSuchTask, UsageError
from postbox.desk import Desk
from postbox.schedules import keeping, occurrences, ticking, unclaimed
from postbox.store import catalog
from postbox.store.schedule_files import ScheduleFiles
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
        ({"at": "1h", "skip_if_waiting": True}, "needs --cron"),
        ({"cron": "0 9 * * fri-mon"}, "bad day-of-week"),
        ({"cron": "0 9 * * sat-sunny"}, "bad day-of-week"),
        ({"cron": "0 9-0 * * *"}, "bad hour"),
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


def tick_in_many_processes(mailbox, due_ms):
    (path,) = (mailbox / "schedules").iterdir()
    path.rename(path.with_name(f"{path.name[:36]}.{due_ms}.md"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": REPOSITORY / "src"}
    racers = [subprocess.Popen([sys.executable, "-c", TICK, mailbox], **pipes) for _ in range(12)]

    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()

    assert {racer.wait(60) for racer in racers} == {0}


def test_many_processes_that_tick_at_once_send_one_task(desk, mailbox):
    add(desk, "Check", cron="0 0 1 1 *", zone="UTC")

    tick_in_many_processes(mailbox, 1000)

    assert len(list((mailbox / "ready").iterdir())) == 1


def test_many_processes_that_tick_at_once_all_skip_while_a_task_waits(desk, mailbox):
    add(desk, "Check", cron="0 0 1 1 *", zone="UTC", skip_if_waiting=True)

    tick_in_many_processes(mailbox, 1000)
    tick_in_many_processes(mailbox, 2000)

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


@pytest.mark.parametrize(
    ("weekdays", "days"),
    [
        ("sat-sun", "Sat Sun"),
        ("SAT-Sun", "Sat Sun"),
        ("mon-sun", "Mon Tue Wed Thu Fri Sat Sun"),
        ("fri-0", "Fri Sat Sun"),
        ("06-00", "Sat Sun"),
        ("tue,6-sun,thu", "Tue Thu Sat Sun"),
        ("mon-sun/2", "Mon Wed Fri Sun"),
        ("tue-0/2,sat-sun", "Tue Thu Sat Sun"),
        ("sun-sun", "Sun"),
        ("0-0", "Sun"),
        ("7-sun", "Sun"),
        ("sun-tue", "Mon Tue Sun"),
        ("1-05", "Mon Tue Wed Thu Fri"),
    ],
)
def test_a_range_of_weekdays_may_end_in_sunday(desk, clock, weekdays, days):
    go_to(clock, "2040-01-02T00:00Z")
    add(desk, "Check", cron=f"0 9 * * {weekdays}", zone="UTC")

    fired = []
    for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"):
        clock.advance("1d")
        tick(desk)
        if len(list(desk.search())) > len(fired):
            fired.append(day)

    assert " ".join(fired) == days


@pytest.mark.parametrize(
    ("cron", "said"),
    [
        ("*/90 * * * *", "90 minutes, and cron allows at most 60.*hour field"),
        ("5,10-50/61 * * * *", "61 minutes"),
        ("0 */25 * * *", "25 hours"),
        ("0 0 1/32 * *", "32 days"),
        ("0 0 1 jan-dec/13 *", "13 months"),
        ("0 0 * * mon-sun/8", "8 weekdays"),
    ],
)
def test_a_step_larger_than_its_field_is_refused(desk, cron, said):
    with pytest.raises(UsageError, match=said):
        add(desk, "Check", cron=cron, zone="UTC")

    assert keeping.every(desk, print) == []


@pytest.mark.parametrize(
    ("cron", "same"),
    [
        ("*/60 * * * *", "@hourly"),
        ("0 */24 * * *", "@daily"),
        ("0 0 * * */7", "@weekly"),
        ("0 0 */31 * *", "@monthly"),
        ("0 0 1 */12 *", "@yearly"),
    ],
)
def test_a_step_as_large_as_its_field_fires_once_in_it(desk, clock, cron, same):
    added = add(desk, "Check", cron=cron, zone="UTC")

    assert added.next_ms == occurrences.next_after(same, "UTC", clock.now_ms())


def test_a_stored_schedule_with_too_large_a_step_still_fires_and_is_listed(desk, clock):
    added = add(desk, "Check", cron="@hourly", zone="UTC")
    stored = added.task.envelope.updated({"cron": "*/90 * * * *"})
    ScheduleFiles(desk.context.store).add(stored, added.next_ms)

    for _ in range(2):
        clock.advance("1h")
        tick(desk)

    assert len(list(desk.search())) == 2 and desk.services() == []
    assert [(s.id, s.cron) for s in keeping.every(desk, print)] == [(added.id, "*/90 * * * *")]


def each_minute(desk, text="Check", **terms):
    return add(desk, text, cron="* * * * *", zone="UTC", **terms)


def tick_for(desk, clock, minutes):
    for _ in range(minutes):
        clock.advance("1m")
        tick(desk)


def ready(desk):
    return list(desk.search(state="ready"))


def test_skipping_sends_nothing_until_the_last_task_is_claimed(desk, clock, open_box):
    each_minute(desk, skip_if_waiting=True)
    tick_for(desk, clock, 5)
    (first,) = ready(desk)

    open_box("api").claim(first.id, session="worker")
    assert tick(desk) > clock.now_ms() and ready(desk) == []

    tick_for(desk, clock, 2)
    assert len(ready(desk)) == 1


def test_a_cancelled_or_released_task_does_not_stop_the_next(desk, clock, open_box):
    each_minute(desk, skip_if_waiting=True)
    tick_for(desk, clock, 1)
    desk.cancel(ready(desk)[0].id)
    tick_for(desk, clock, 1)
    (second,), api = ready(desk), open_box("api")
    api.claim(second.id, session="worker")
    api.release(second.id, session="worker")

    tick_for(desk, clock, 3)

    assert len(ready(desk)) == 2


def test_a_task_that_was_retried_without_a_claim_still_waits(desk, clock):
    each_minute(desk, skip_if_waiting=True)
    tick_for(desk, clock, 1)
    (first,) = ready(desk)
    desk.cancel(first.id)
    desk.retry(first.id)

    tick_for(desk, clock, 2)

    assert [task.id for task in ready(desk)] == [first.id]


def test_a_schedule_skips_only_for_its_own_tasks_in_any_tenant(desk, clock):
    each_minute(desk, "Plain")
    tick_for(desk, clock, 1)
    each_minute(desk.as_tenant("red"), "Skips", skip_if_waiting=True)

    tick_for(desk, clock, 2)

    assert sorted(task.body for task in ready(desk)) == ["Plain"] * 3 + ["Skips"]


@pytest.mark.parametrize("skips", [False, True])
def test_adding_the_same_with_the_other_setting_is_refused(desk, skips):
    first = each_minute(desk, skip_if_waiting=skips)

    with pytest.raises(UsageError, match=f"postbox schedule remove {first.id[-8:]}"):
        each_minute(desk, skip_if_waiting=not skips)

    assert each_minute(desk, skip_if_waiting=skips).id == first.id
    assert ("skip_if_waiting" in first.task.envelope.fields) == skips


def test_the_command_takes_and_lists_the_setting_and_refuses_in_one_line(shop):
    def add_with_extra(*words):
        command = [sys.executable, "-m", "postbox", "schedule", "add", "api", "--zone", "UTC"]
        return shop.execute([*command, *words], "lead", {"PYTHONPATH": str(REPOSITORY / "src")})

    assert add_with_extra("Skips", "--cron", "@yearly", "--skip-if-waiting").json["skipIfWaiting"]
    assert add_with_extra("Plain", "--cron", "@yearly").code == 0

    listed = shop.ok("lead", "schedule", "list").json["schedules"]

    assert {s["subject"]: s["skipIfWaiting"] for s in listed} == {"Skips": True, "Plain": False}
    assert shop.terminal("lead", "schedule", "list").count("skipped if one is waiting") == 1
    assert "needs an action" in shop.run("lead", "schedule", "list", "--skip-if-waiting").refused(2)
    assert "hour field" in add_with_extra("No", "--cron", "*/90 * * * *").refused(2)


def test_a_pile_is_named_with_its_fix_until_it_is_gone(desk, clock, open_box):
    short = each_minute(desk).id[-8:]
    tick_for(desk, clock, 1)
    assert unclaimed.piles(desk) == []
    tick_for(desk, clock, 2)

    (pile,) = unclaimed.piles(desk)

    assert (pile.kind, pile.name, pile.ok) == ("schedule", short, False)
    assert pile.text.startswith("3 of its tasks for api are unclaimed, the oldest for 2m.")
    assert f"postbox schedule remove {short}" in pile.text and "--skip-if-waiting" in pile.text
    desk.cancel(ready(desk)[0].id)
    open_box("api").claim(ready(desk)[0].id, session="worker")
    assert unclaimed.piles(desk) == []


def test_a_pile_is_of_one_schedule_and_shows_only_to_its_tenant(desk, clock):
    red = each_minute(desk.as_tenant("red"))
    for text in "ab":
        add(desk, text, at="1m")

    tick_for(desk, clock, 2)

    assert [pile.name for pile in unclaimed.piles(desk)] == [red.id[-8:]]
    assert len(unclaimed.piles(desk.as_tenant("red"))) == 1
    assert unclaimed.piles(desk.as_tenant("blue")) == []


def test_without_schedules_the_queue_is_not_searched_for_piles(desk, monkeypatch):
    desk.send("api", "Check")
    monkeypatch.setattr(catalog, "scan", lambda *arguments: pytest.fail("the queue was read"))

    assert unclaimed.piles(desk) == []
