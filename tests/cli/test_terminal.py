"""What a person reads."""

import re


def test_a_person_follows_a_handoff_in_plain_words(shop):
    sent = shop.terminal("lead", "send", "api", "Add GET /health")
    first = re.fullmatch(
        r"Sent (\w{8}) to api \(no session is open there; it will wait\)\.\n", sent
    )[1]
    sent = shop.terminal("lead", "send", "web", "--after", first, "Show the hash")
    second = re.fullmatch(rf"Sent (\w{{8}}) to web, to start after {first}\.\n", sent)[1]

    assert shop.terminal("web", "inbox").startswith(
        f"LATER  {second}  from lead, waits for {first}"
    )
    shop.terminal("api", "claim", first)
    reported = shop.terminal("api", "report", first, "Added")
    assert reported == f"Reported {first} to lead. That frees {second} for web.\n"
    opening, *rest = shop.terminal("web", "claim", second).splitlines()
    assert opening.startswith(f"Claimed {second} from lead, until ")
    assert rest == ["  | Show the hash", f"After {first} (api): Added"]

    heading, claimed, done, closing = shop.terminal("lead", "status").splitlines()
    assert heading.endswith("_briefs, as lead: 0 ready, 1 claimed, 1 done, 0 dead")
    assert re.fullmatch(rf"claimed  {second}  web  for \d+s, 59m left  Show the hash", claimed)
    assert done.startswith(f"done     {first}  api") and closing == "Nothing needs you."
    assert "Outcome: Added" in shop.terminal("lead", "show", first)


def test_the_next_holder_reads_the_last_ones_note_and_status_leads_with_a_failure(shop):
    task_id = shop.send("lead", "web", "Migrate")
    shop.ok("web", "claim", task_id)
    assert "queued again" in shop.terminal("web", "release", task_id, "Schema done")

    assert "Earlier (web): Schema done" in shop.terminal("web", "claim", task_id)
    assert "is yours until" in shop.terminal("web", "renew", task_id, "--ttl", "2h")
    assert "lead will be told" in shop.terminal("web", "fail", task_id, "No database")
    lines = shop.terminal("lead", "status").splitlines()
    assert lines[1].startswith(f"DEAD {task_id[-8:]} failed by web") and "No database" in lines[2]
    assert "Queued" in shop.terminal("lead", "retry", task_id)
    assert "Cancelled" in shop.terminal("lead", "cancel", task_id)


def test_no_text_can_drive_the_terminal(shop):
    hostile = "clear \x1b[2J title \x1b]0;x\x07 c1 \x9b2J flip \u202e end"
    task_id = shop.send("lead", "lead", hostile)

    for words in (
        ["inbox"],
        ["claim", task_id],
        ["report", task_id, hostile],
        ["show", task_id],
        ["show", task_id, "--json"],
        ["wait", task_id],
        ["status"],
        ["search"],
    ):
        assert shop.terminal("lead", *words).replace("\n", "").isprintable()
    assert shop.ok("lead", "show", task_id).json["outcome_ref"] == hostile
