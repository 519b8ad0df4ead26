"""What an agent does for one person by mail shows it nothing of another's."""

import json
import re
from pathlib import Path

import pytest
from support.agents import Models, Team, calling, obey, via
from support.model_api import tool
from support.sending import send_with_fields
from support.shop import Shop
from support.sites import World
from support.waiting import eventually

from postbox import load_config
from postbox.desk import Desk
from postbox.model.task import is_scheduled
from postbox.store import reading
from postbox.store.clock import Clock
from postbox.tasks.searching import Query

ANN, BOB = "ann@example.com", "bob@example.com"
ROSTER = """
[agents.helper]
[agents.second]
[agents.third]
[agents.wide]
whole_mailbox = true
"""


class Office:
    """Ann has written, with a file, and has been answered. One process serves every test."""

    def __init__(self, box, models, running, root):
        self.box, self.models, self.running = box, models, running
        (root / "pay.txt").write_text("Her file says osprey.")
        self.first = self.ask(ANN, "My salary is kestrel.", attach=[root / "pay.txt"])
        (self.path,) = self.first.attachments
        self.search = tool("search_mailbox", words="salary is")
        self.read = tool("read_attachment", path=self.path)

    def send(self, person, text, to="helper", cc=(), thread=None, **options):
        fields = {"cc": list(cc), "conversation": thread and thread.id}
        return send_with_fields(self.box, to, text, fields, source=f"mail:{person}", **options)

    def ask(self, *words, **more):
        """Afterwards, `told` is all that any model was sent for the task."""
        self.models.requests.clear()
        task = self.send(*words, **more)
        while self.running.until("reported")["id"] != task.id:
            pass
        self.told = "\n".join(request.told for request in self.models.requests)
        return self.box.show(task.id)

    def secrets(self):
        return [word for word in ("kestrel", "heron", "osprey") if word in self.told]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    shop = Shop(root := tmp_path_factory.mktemp("office"))
    shop.folder("lead")
    scripts = {name: [obey] for name in ("helper", "second", "third", "wide")}
    with (
        pytest.MonkeyPatch.context() as patch,
        Models(**scripts) as models,
        Team(shop, models) as team,
    ):
        patch.setenv("HOME", str(shop.home))
        patch.delenv("XDG_CONFIG_HOME", raising=False)
        box = Desk(load_config(shop.root / "lead"), on_warning=lambda _: None)
        box.create()
        team.write(ROSTER, 'tools = ["read_attachment"]')
        yield Office(box, models, team.start(), root)


@pytest.mark.parametrize("route", [(), ("second",), ("second", "third")])
def test_search_and_paths_give_a_person_only_their_own_at_any_depth(office, route):
    calls = [office.search, office.read, tool("search_mailbox", words="", sender=f"mail:{ANN}")]
    for coworker in reversed(route):
        calls = [via(coworker, *calls)]

    office.ask(BOB, calling(*calls))
    assert office.secrets() == [] and "is not an attached file" in office.told

    office.ask(ANN, calling(*calls))
    assert office.secrets() == ["kestrel", "heron", "osprey"]


def test_the_roster_widens_one_agent_and_not_its_coworkers(office):
    office.ask("gus@example.com", calling(office.search, office.read), to="wide")
    assert office.secrets() == ["kestrel", "heron", "osprey"]

    office.ask("cy@example.com", calling(via("second", office.search, office.read)), to="wide")
    assert office.secrets() == []


def test_anothers_file_is_not_attached_or_passed_on_and_seems_not_to_exist(office):
    def attempts(path):
        passing = tool("delegate", to="second", task="Look", attachments=[path])
        return calling(tool("attach_file", name="x", path=path), passing)

    missing = office.path.replace("pay.txt", "not.txt")
    theirs, none = (office.ask("dee@example.com", attempts(p)) for p in (office.path, missing))

    assert theirs.attachments == [] and theirs.outcome.count("is not an attached file") == 2
    assert theirs.outcome.replace("pay.txt", "not.txt") == none.outcome
    own = office.ask(ANN, attempts(office.path))
    assert [Path(path).read_text() for path in own.attachments] == ["Her file says osprey."]
    assert "second" in own.outcome and "not an attached" not in own.outcome


def test_a_file_that_a_coworker_made_for_a_person_is_theirs_alone(office):
    office.ask(ANN, calling(via("second", tool("attach_file", name="made.txt", text="osprey"))))
    (path,) = re.findall(r"Attached: (\S+made.txt)", office.told)

    for person, is_read in ((ANN, True), (BOB, False)):
        outcome = office.ask(person, calling(tool("read_attachment", path=path))).outcome
        assert ("osprey" in outcome) == is_read


def test_a_thread_is_recalled_only_for_those_who_were_party_to_each_turn(office):
    first = office.ask(ANN, "Between us: kestrel.")

    office.ask(BOB, "I name her Message-ID.", thread=first)
    assert office.secrets() == []
    office.ask(BOB, "I come after her task.", after=[office.ask(ANN, calling(office.read)).id])
    assert "pay.txt" not in office.told
    office.ask(ANN, "Bob is in Cc now: plover.", cc=[BOB], thread=first)
    assert office.secrets() == []
    office.ask(BOB, "Thanks, all.", cc=[ANN], thread=first)
    assert "plover" in office.told and "kestrel" not in office.told

    owners = send_with_fields(office.box, "helper", "Doubt her.", {}, after=[first.id])
    office.box.wait(owners.id, timeout="90s")
    office.ask(ANN, "Alone again.", thread=first)
    assert "kestrel" in office.told and "plover" in office.told
    assert "her Message-ID" not in office.told and "Doubt her" not in office.told


def test_an_answer_that_is_copied_to_another_draws_on_nothing_private(office):
    office.ask(ANN, calling(office.search, via("second", office.search, office.read)), cc=[BOB])

    assert office.secrets() == []


def test_what_tools_saw_of_the_whole_mailbox_is_not_recalled_once_they_may_not(office):
    first = office.send("eve@example.com", "Hello", not_before="1d")
    found = {"part_kind": "tool-return", "tool_name": "search_mailbox", "content": "kestrel"}
    messages = [
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "An old question"}]},
        {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "search_mailbox"}]},
        {"kind": "request", "parts": [found]},
        {"kind": "response", "parts": [{"part_kind": "text", "content": "An old answer"}]},
    ]
    memory = Desk(office.box.config, identities=["helper"]).memory(first)
    memory.write(json.dumps({"messages": messages, "answer": "An old answer"}))

    office.ask("eve@example.com", "What did you find?", thread=first)

    assert "An old answer" in office.told and office.secrets() == []


def test_a_coworker_lists_and_wakes_only_what_was_snoozed_for_the_same_person(office):
    sleeping = calling(tool("snooze", until="2040-01-31T09:00"))
    office.send(ANN, calling(tool("delegate", to="second", task=f"kestrel\n{sleeping}")))
    asleep = office.running.until("waiting", "second")["id"]

    office.ask(BOB, calling(via("second", tool("unsnooze"), tool("unsnooze", id=asleep[-8:]))))
    assert office.secrets() == [] and office.box.show(asleep).not_before_ms

    office.ask(ANN, calling(via("second", tool("unsnooze"))))
    assert office.secrets() == ["kestrel"]


def test_a_scheduled_task_is_confined_as_the_one_that_set_it(office):
    later = tool("schedule", task=calling(office.search, office.read), at="1s")
    office.ask("fay@example.com", calling(later), cc=[BOB])

    def done():
        hers = office.box.search(source="mail:fay@example.com", state="done")
        return next(filter(is_scheduled, hers), None)

    due = eventually(done, 90)

    assert "kestrel" not in due.outcome and "is not an attached file" in due.outcome
    assert "task from mail:fay@example.com" in due.outcome
    assert "cc" not in due.envelope.fields


def test_a_search_for_one_person_opens_nobody_elses_file(mailbox, monkeypatch):
    box = Desk(mailbox, identities=["helper"], durability="fast")
    for number in range(40):
        person = f"mail:{ANN if number else BOB}"
        last = send_with_fields(box, "helper", "A common word", {}, source=person)
    assert len([*box.search("common")]) == 40
    opened, read = [], reading.read_listed
    monkeypatch.setattr(reading, "read_listed", lambda *words: opened.append(1) or read(*words))

    (found,) = Query(box.context, "common", parties=[f"mail:{BOB}"]).results()

    assert found.source != last.source and len(opened) == 1


def test_a_coworker_on_another_site_is_confined_too(team, models, shop, tmp_path, monkeypatch):
    world = World(tmp_path / "sites")
    monkeypatch.setenv("XDG_CONFIG_HOME", team.env.setdefault("XDG_CONFIG_HOME", str(tmp_path)))
    home, cloud = world.add("home"), world.add("cloud")
    home.clock = cloud.clock = Clock()
    world.settle()
    team.write('[agents.helper]\ncoworkers = ["second@cloud"]\n[agents.second]')
    models.scripts = {"helper": [obey], "second": [obey]}
    for site, agent in ((home, "helper"), (cloud, "second")):
        team.start(agent, "--dir", site.directory)

    def ask(person, call, cc=()):
        fields, box = {"cc": list(cc)}, home.desk()
        task = send_with_fields(box, "helper", calling(call), fields, source=f"mail:{person}")
        return eventually(lambda: world.settle() or box.show(task.id).outcome, 90)

    ask(ANN, tool("delegate", to="second@cloud", task="My salary is kestrel."))
    searching = via("second@cloud", tool("search_mailbox", words="salary"))

    assert "Nothing was found" in ask(BOB, searching)
    assert "Nothing was found" in ask(ANN, searching, cc=[BOB])
    assert "kestrel" in ask(ANN, searching)


def test_one_who_may_have_been_dropped_from_cc_does_not_see_how_the_task_went_on(office):
    box = office.box
    task = office.send("flo@example.com", "Find my ceiling", to="lead", cc=["hal@example.com"])
    question = box.reply(box.claim(task.id).task.id, "How high?")
    box.reply(question.id, "Just for you", source="mail:flo@example.com")
    (path,) = box.report(task.id, "It is curlew", attach=[office.path]).attachments
    looking = calling(tool("search_mailbox", words="ceiling"), tool("read_attachment", path=path))

    office.ask("hal@example.com", looking)
    assert "curlew" not in office.told and "osprey" not in office.told

    office.ask("flo@example.com", looking)
    assert "curlew" in office.told and "osprey" in office.told


def test_a_subtask_from_before_there_were_correspondents_is_confined_by_its_parent(office):
    parent = office.send("ida@example.com", "Ask a coworker", to="lead")
    office.models.requests.clear()

    part = send_with_fields(
        office.box, "second", calling(office.search), {"delegated_by": parent.id}
    )
    while office.running.until("reported")["id"] != part.id:
        pass

    assert "Nothing was found" in office.box.show(part.id).outcome
