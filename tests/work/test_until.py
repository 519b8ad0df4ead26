from support.shop import BUNDLED


def until(shop, script):
    return shop.run("api", "work", "--until", "night", "--", "sh", "-c", script)


def test_it_waits_for_another_folders_part_and_exits_when_the_group_is_done(shop, start):
    first = shop.send("lead", "web", "Outside the group")
    second = shop.send("lead", "api", "Second", "--after", first, "--group", "night")
    shop.send("lead", "api", "Third", "--after", second, "--not-before", "2s", "--group", "night")
    worker = start("cat", "--until", "night")
    worker.until("running")

    shop.ok("web", "work", "--once", "--", "cat")

    assert "is done" in worker.until("ended")["text"] and worker.process.wait(60) == 0
    assert shop.ok("lead", "status", "night").json["totals"]["runs"] == 2


def test_it_does_what_it_can_and_exits_when_the_rest_waits_for_a_person(shop):
    group = ("--group", "night")
    dead = shop.send("lead", "api", "fail", *group)
    blocked = shop.send("lead", "api", "After the dead one", "--after", dead, *group)
    shop.send("lead", "api", "After that", "--after", blocked, *group)
    reviewed = shop.send("lead", "api", "To review", "--review", *group)
    shop.send("lead", "api", "After the review", "--after", reviewed, *group)
    shop.send("lead", "api", "Free", *group)
    script = f'[ "$(cat)" = fail ] && {BUNDLED} fail "$POSTBOX_TASK"; echo done'

    ran = until(shop, script)

    assert ran.code == 1 and "cannot go on" in ran.out
    counts = shop.ok("lead", "status").json["counts"]
    assert counts == {"ready": 3, "claimed": 0, "review": 1, "done": 1, "dead": 1}


def test_a_group_that_does_not_exist_is_refused(shop):
    assert '"night"' in until(shop, "cat").refused(6)
