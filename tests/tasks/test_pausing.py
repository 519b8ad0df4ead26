import threading

import pytest
from support.sites import World
from support.waiting import eventually

from postbox import UnknownTarget, UsageError
from postbox.tasks.shortlist import LONG


def pause_lines(shop):
    services = shop.ok("lead", "status").json["services"]
    return {each["name"]: each["text"] for each in services if each["kind"] == "pause"}


def test_a_pause_keeps_its_addresss_tasks_from_everyone_until_it_is_lifted(box, open_box):
    held, free = box.send("api", "Held", priority="high"), box.send("web", "Free")

    assert box.pause("API") and not open_box().pause("product:api")

    assert open_box().claim_next().task_id == free.id
    assert open_box().claim_next() is open_box("api").claim_next() is None
    assert box.resume("api") and not box.resume("api")
    assert open_box("api").claim_next().task_id == held.id


def test_a_task_can_still_be_claimed_by_its_id_and_reported(box):
    task = box.send("api", "By hand")
    box.pause(now=True)

    box.claim(task.id)

    assert box.report(task.id, "Done").state == "done"


def test_a_paused_folder_takes_nothing_under_its_other_identities(box, open_box):
    api = open_box("api")
    box.send("session:api", "By its other name")
    given = box.send("backend", "For a role")
    box.pause("api")

    assert api.claim_next() is None
    assert api.claim_next(identities=["api", "backend"]).task_id == given.id


def test_resume_lifts_every_pause_and_one_address_cannot_leave_a_pause_of_all(box):
    task = box.send("api", "Held")
    box.pause("api"), box.pause("all")

    with pytest.raises(UsageError, match="every address is paused"):
        box.resume("api")

    assert box.claim_next() is None
    assert box.resume()
    assert box.claim_next().task_id == task.id


def test_a_pause_holds_one_tenants_tasks_whoever_reads_them(box, open_box):
    red, blue = open_box(tenant="red"), open_box(tenant="blue")
    red.send("api", "Red")
    free = blue.send("api", "Blue")
    red.pause()

    assert not blue.resume()
    assert box.claim_next().task_id == free.id
    assert box.claim_next() is red.claim_next() is None


def test_a_long_queue_that_is_being_drained_obeys_at_once(box, open_box):
    ids = [box.send("api", f"Task {number}").id for number in range(LONG + 5)]
    other = box.send("web", "Last")
    assert box.claim_next().task_id == ids[0]

    open_box().pause("api")
    assert box.claim_next().task_id == other.id
    open_box().resume()
    assert box.claim_next().task_id == ids[1]


def test_a_waiting_claim_notices_the_resume(box, open_box, clock):
    task, api, claims = box.send("api", "Held"), open_box("api"), []
    box.pause("api")
    clock.advance("1m")  # No file time is then too fresh to trust, so only a stamp can wake it.
    has_looked = threading.Event()
    api._context.ends_waits = lambda: bool(has_looked.set())
    waiter = threading.Thread(target=lambda: claims.append(api.claim_next(timeout="60s")))
    waiter.start()
    has_looked.wait(60)

    box.resume("api")

    assert eventually(lambda: claims, 30)[0].task_id == task.id
    waiter.join()


def test_a_damaged_pause_still_holds_and_can_be_lifted(shop):
    shop.send("lead", "api", "Held")
    shop.ok("lead", "pause", "api")
    [file] = (shop.mailbox / ".pauses").iterdir()
    file.write_bytes(b"\xff: [")
    file.with_name(".DS_Store").touch()

    assert "someone paused api" in shop.run("api", "claim", "--next").refused(6)
    assert list(pause_lines(shop)) == ["api"]
    shop.ok("lead", "resume", "api")
    shop.ok("api", "claim", "--next")


def test_the_longest_address_can_be_paused(box):
    box.send(name := "é" * 500, "Held")

    assert box.pause(name) and box.claim_next() is None
    assert box.resume(name) and box.claim_next()


def test_a_typo_is_refused_unless_tasks_wait_for_it(shop):
    for verb in ("pause", "resume"):
        said = shop.run("lead", verb, "apj").refused(2)
        assert "Did you mean api? Nothing was changed." in said
    for target in ("", "api,web", "mail:ann@example.org"):
        shop.run("lead", "pause", target).refused(2)
    assert pause_lines(shop) == {}

    shop.send("lead", "apj", "Meant", "--force")
    assert shop.ok("lead", "pause", "apj").err == ""
    assert 'nobody called "newcomer"' in shop.ok("lead", "pause", "newcomer").err


def test_a_target_on_another_site_is_refused_with_what_to_run_there(tmp_path, monkeypatch):
    lead = World.of(("laptop", "cloud"), tmp_path, monkeypatch).sites["laptop"].lead

    with pytest.raises(UsageError, match="on cloud: postbox pause web"):
        lead.pause("web@cloud")
    with pytest.raises(UsageError, match="on each site: postbox resume web"):
        lead.resume("web@any")
    with pytest.raises(UnknownTarget):
        lead.pause("wbe@laptop")
    assert lead.pause("web@laptop") and lead.resume("web")


def test_status_claim_and_send_say_that_it_is_paused_and_how_to_go_on(shop):
    first = shop.ok("lead", "pause", "api").json
    again = shop.ok("web", "pause", "api").json

    assert first["changed"] and again == {**first, "changed": False}
    assert "paused there" in shop.terminal("lead", "send", "api", "Held")
    status = shop.terminal("web", "status")
    assert "PAUSE api" in status and "by lead" in status and "postbox resume api" in status
    assert "Nothing needs you" not in status
    said = shop.run("api", "claim", "--next").refused(6)
    assert "lead paused api" in said and "claim ID" in said and "postbox resume api" in said
    assert "paused" in shop.run("api", "claim", "--next", "--timeout", "0s").err
    assert "paused" not in shop.run("web", "claim", "--next").refused(6)

    assert "Resumed api." in shop.terminal("lead", "resume")
    assert "Nothing needs you" in shop.terminal("web", "status")
    events = [each["event"] for each in shop.ok("lead", "log").json["events"]]
    assert events == ["pause", "send", "resume"]


def test_a_later_pause_adds_now_and_never_takes_it_away(shop):
    flags = ((), ("--now",), ())
    said = [shop.ok("lead", "pause", *each).json for each in flags]

    assert [(s["changed"], s["now"]) for s in said] == [(True, False), (True, True), (False, True)]
    assert len({s["since"] for s in said}) == 1


def test_a_sessions_claim_is_left_and_named(shop):
    task = shop.send("lead", "api", "Mine")
    shop.ok("api", "claim", task)
    shop.ok("web", "claim", shop.send("lead", "web", "Another's"))

    assert shop.ok("lead", "pause", "api", "--now").json["held"] == [task]
    assert f"no pause stops: {task[-8:]} (api)" in shop.terminal("lead", "pause", "api")
    shop.ok("api", "report", task, "Done")
