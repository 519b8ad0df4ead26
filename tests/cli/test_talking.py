import json
import subprocess

from support.shop import BUNDLED

from postbox import Mailbox, load_config


def started(shop, folder, *words):
    options = {"cwd": shop.root / folder, "env": shop.environment, "stdout": subprocess.PIPE}
    return subprocess.Popen([BUNDLED, *words, "--timeout", "60s"], **options)


def test_a_question_ends_the_senders_wait_and_its_answer_the_workers(shop):
    with started(shop, "lead", "send", "api", "Add GET /health") as sender:
        task_id = shop.ok("api", "claim", "--next", "--timeout", "60s").json["id"]
        with started(shop, "api", "reply", task_id, "Which port?") as worker:
            interrupted = json.load(sender.stdout)
            (question,) = interrupted["replies"]
            assert (interrupted["status"], question["body"]) == ("claimed", "Which port?")
            shop.ok("lead", "reply", question["id"], "8080")
            assert json.load(worker.stdout)["replies"][0]["body"] == "8080"
    shop.ok("api", "report", task_id, "On 8080")

    assert shop.ok("lead", "wait", task_id).json["tasks"][0]["outcome_ref"] == "On 8080"
    shown = shop.terminal("lead", "show", question["id"])
    assert all(
        text in shown
        for text in ("Add GET", "Outcome: On 8080", "text: 8080", "lead: acknowledged")
    )
    assert len(shop.ok("lead", "show", task_id).json["conversation"]) == 3


def test_a_group_is_sent_followed_and_steered_as_one(shop):
    sent = shop.ok("lead", "send", "api,web", "Upgrade").json
    group, (first, second) = sent["group"], sent["ids"]
    shop.ok("api", "claim", first)
    shop.ok("api", "report", first, "Upgraded")

    assert [t["id"] for t in shop.ok("lead", "wait", "--group", group, "--any").json["tasks"]] == [
        first
    ]
    assert shop.run("lead", "wait", "--group", group, "--timeout", "0s").code == 7
    assert shop.ok("lead", "cancel", "--group", group, "Not now").json["left"] == [first]
    assert shop.ok("lead", "show", second).json["status_history"][-1]["note"] == "Not now"
    assert shop.run("lead", "wait", "--group", group).code == 1
    shop.ok("lead", "retry", "--group", group)
    assert shop.ok("web", "status", group).json["counts"] == {
        "ready": 1,
        "claimed": 0,
        "review": 0,
        "done": 1,
        "dead": 0,
    }


def test_a_slip_among_several_targets_sends_nothing(shop):
    assert "Did you mean web?" in shop.run("lead", "send", "api,wbe", "Upgrade").refused(2)
    assert "postbox tell" in shop.run("lead", "send", "all", "Upgrade").refused(2)
    assert shop.files("ready") == []


def test_a_topic_that_the_shell_dropped_is_explained(shop):
    ran = shop.execute(["sh", "-c", '"$0" tell #deploy "Stop merging"', BUNDLED], "lead")

    assert "quote it" in ran.refused(2)


def test_a_person_reads_who_holds_what_and_what_happened(shop):
    task_id = shop.send("lead", "api", "Migrate")
    shop.ok("api", "claim", task_id)
    shop.ok("api", "note", task_id, "Ran step one", "--kind", "intent")
    assert "You hold orchestrator until" in shop.terminal("api", "lock", "acquire")
    assert shop.terminal("lead", "lock", "list").startswith("orchestrator: api, until")
    assert f"holds {task_id[-8:]} (session api): Migrate" in shop.terminal("lead", "who")
    assert "from the folder." in shop.terminal("lead", "who", "--me")
    shop.ok("api", "release", task_id)

    claimed = shop.terminal("api", "claim", task_id)
    assert "Note from api (intent): Ran step one" in claimed and "Resume: replay." in claimed
    events = [line.split()[1] for line in shop.terminal("lead", "log", task_id).splitlines()]
    assert events == ["send", "claim", "note", "release", "claim"]

    shop.ok("lead", "tell", "api", "First")
    assert "still waits for api" in shop.terminal("lead", "tell", "api", "first")
    shop.ok("lead", "tell", "api", "first", "--no-dedupe")
    assert shop.terminal("api", "inbox").count("MSG ") == 2
    assert shop.terminal("api", "ack", "--all") == "Acknowledged 2 messages.\n"


def test_scripts_in_one_folder_each_wait_as_their_own_address(shop):
    shop.run("lead", "tell", "alice,bob", "Stop merging", "--force")

    for name in ("alice", "bob"):
        (news,) = shop.run("api", "wait", "--source", name, "--timeout", "20s").json["news"]
        assert "Stop merging" in news["text"]


def test_a_question_that_a_neighbour_only_acknowledged_still_ends_the_wait(shop):
    task = shop.run("lead", "send", "api", "Add GET /health").json["id"]
    shop.run("api", "claim", task)
    question = shop.run("api", "reply", task, "Which port?").json["id"]
    shop.run("lead", "ack", question, "--session", "neighbour")

    assert shop.run("lead", "wait", task, "--timeout", "20s").json["replies"][0]["id"] == question
    shop.run("lead", "reply", question, "8080")
    assert shop.run("lead", "wait", task, "--timeout", "1s", "--session", "later").code == 7


def test_mail_for_a_role_says_how_its_session_stands(shop):
    shop.hook("api", "SessionStart", "holder", source="startup")
    shop.run("api", "lock", "acquire", "reviewer", "--session", "holder")
    assert shop.run("lead", "tell", "@reviewer", "One").json["lastSeen"]["session:holder"]

    shop.hook("api", "SessionEnd", "holder", reason="other")
    assert "has ended" in shop.run("lead", "tell", "@reviewer", "Two").err


def test_a_message_that_is_named_twice_is_waited_for_once(shop):
    message = shop.ok("lead", "tell", "api", "Which port?").json["id"]
    shop.ok("api", "reply", message, "8080")

    (reply,) = shop.ok("lead", "wait", message, message[-8:]).json["replies"]

    assert reply["body"] == "8080"


def test_an_acknowledgements_status_reaches_the_sender_once(shop):
    asked = shop.ok("lead", "tell", "api,web", "Can you review it?").json["id"]
    for _ in range(2):
        shop.ok("api", "ack", asked, "--status", "declined:\r\n no time")
    assert shop.run("web", "ack", asked, "--status", "x" * 201).code == 2
    assert shop.run("lead", "ack", asked, "--status", "not mine").code != 0

    (reply,) = shop.ok("lead", "wait", asked, "--timeout", "0s").json["replies"]
    assert (reply["source_role"], reply["ack_status"]) == ("product:api", "declined: no time")
    shop.ok("web", "ack", "--all", "--status", "on it")
    shop.ok("web", "ack", asked, "--status", "done")

    news = shop.ok("lead", "inbox", "--format", "json").json["messages"]
    assert [message["ack_status"] for message in news] == ["declined: no time", "on it", "done"]
    assert "api: acknowledged, web: acknowledged" in shop.terminal("lead", "show", asked)


def test_a_script_reads_with_the_flag_that_it_writes_with(shop):
    shop.ok("lead", "register", "bot", "--session", "setup")
    shop.ok("lead", "tell", "bot", "Hello")
    own = shop.ok("lead", "send", "api", "From the bot", "--source", "bot").json["id"]
    shop.ok("api", "claim", own)
    shop.ok("api", "report", own, "Done")
    task = shop.send("api", "bot", "For the bot")

    inbox = shop.ok("web", "inbox", "--source", "bot", "--format", "json").json

    assert [message["body"] for message in inbox["messages"]] == ["Hello"]
    assert ([t["id"] for t in inbox["ready"]], [t["id"] for t in inbox["done"]]) == ([task], [own])


def test_the_topic_all_is_the_broadcast(shop):
    assert "Every agent gets all" in shop.terminal("web", "topic", "join", "ALL")

    assert shop.ok("lead", "tell", "#all", "Stop").json["recipients"] == ["api", "web"]
    assert shop.ok("lead", "topic", "list").json["topics"] == {}


def test_an_outcome_that_its_sender_was_shown_may_be_deleted(shop):
    task = shop.send("lead", "api", "Add GET /health")
    shop.ok("api", "claim", task)
    shop.ok("api", "report", task, "Added")
    with (shop.root / "lead/.postbox.toml").open("a") as settings:
        settings.write('retention = "1ms"\n')

    shop.ok("web", "show", task)
    assert shop.ok("lead", "cleanup").json["unseen"] == 1
    shop.ok("lead", "show", task)
    assert shop.ok("lead", "cleanup").json["unseen"] == 0


def test_a_message_is_acknowledged_though_the_exchange_is_too_long_for_a_status(shop):
    lead, api = (Mailbox(load_config(shop.root / name)) for name in ("lead", "api"))
    for number in range(10):
        api.tell("lead", f"Answer {number}")
        last = lead.tell("api", f"Question {number}")

    ran = shop.ok("api", "ack", last.id, "--status", "ok")

    assert "with no status" in ran.err and lead.receipts(last.id) == {"api": "acknowledged"}
