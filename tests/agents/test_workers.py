"""Workers in a roster. Unless a test has an agent too, the bundled CLI runs them."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from support import python39
from support.agents import repeat
from support.model_api import tool
from support.parts import missing
from support.shop import BUNDLED, REPOSITORY
from support.waiting import eventually

from postbox import ConfigError
from postbox.agents.roster import files, schema
from postbox.agents.supervisor import Supervisor
from postbox.verbs.table import VERBS
from postbox.work.worker import CommandWorker

HELD = "echo start >> log; until [ -e go ]; do sleep 0.05; done; echo end >> log; echo first"


def worker(name, script='basename "$PWD"', more="", folder=None):
    where = f"../../shop/{folder or name}"
    return (
        f"[workers.{name}]\nfolder = '{where}'\ncommand = ['sh', '-c', '''{script} ''']\n{more}\n"
    )


@pytest.fixture
def crew(team):
    team.program = [BUNDLED]
    return team


def outcome(lead, task):
    return lead.wait(task.id, timeout="60s")[0].outcome.strip()


def test_each_worker_does_its_own_folders_tasks_and_names_itself(crew, lead):
    crew.write(worker("backend", folder="api") + worker("web"))
    tasks = [lead.send(name, "Where are you?") for name in ("api", "web", "lead")]

    ran = crew.once()

    assert (ran.code, ran.err) == (0, "")
    assert [outcome(lead, task) for task in tasks[:2]] == ["api", "web"]
    assert lead.show(tasks[2].id).state == "ready"
    reported = {e["agent"]: e["id"] for e in ran.events if e["event"] == "reported"}
    assert reported == {"backend": tasks[0].id, "web": tasks[1].id}
    assert {event["agent"] for event in ran.events} == {"backend", "web"}


def test_only_the_named_run_and_an_agent_that_is_not_named_needs_no_extra(crew, lead):
    crew.write(worker("api") + worker("web") + "[agents.helper]")
    api, web = lead.send("api", "One"), lead.send("web", "Two")

    assert crew.once("API").code == 0

    assert (lead.show(api.id).state, lead.show(web.id).state) == ("done", "ready")
    assert "needs the agents extra" in crew.shop.execute(crew.command(), "lead").refused(1)


def test_once_goes_on_while_one_workers_task_frees_anothers(crew, lead):
    crew.write(worker("api", "sleep 1; echo done") + worker("web"))
    first = lead.send("api", "First")
    second = lead.send("web", "Second", after=[first.id])

    assert crew.once().code == 0
    assert lead.show(second.id).state == "done"


def test_a_worker_has_its_folders_settings_and_a_failure_is_the_exit_code(crew, lead, shop):
    shop.folder("web", "max_envelope_bytes = 4096")
    crew.write(worker("api", "exit 1") + worker("web", "seq 2000"))
    failing, long = lead.send("api", "Fail"), lead.send("web", "Count")

    assert crew.once().code == 1

    assert lead.show(failing.id).attempts == 1 and "The middle is cut" in outcome(lead, long)


def test_an_unwired_folder_answers_to_the_workers_name_or_its_identities(crew, lead, shop):
    for name in ("one", "two"):
        (shop.root / name).mkdir()
    crew.write(worker("docs", folder="one") + worker("b", "pwd", "identities = ['x', 'y']", "two"))
    docs, y, b, api = (lead.send(name, "Do it", force=True) for name in ("docs", "y", "b", "api"))

    assert crew.once().err == ""

    assert (outcome(lead, docs), outcome(lead, y)) == ("one", str(shop.root / "two"))
    assert [lead.show(task.id).state for task in (b, api)] == ["ready", "ready"]


def test_a_folder_on_another_mailbox_is_served_from_this_one_with_a_warning(crew, lead, shop):
    (shop.root / "api/.postbox.toml").write_text('handoff_dir = "../other"\nidentities = ["api"]')
    shop.folder("web", 'tenant_id = "acme"')
    crew.write(worker("api", 'echo "$POSTBOX_DIR"') + worker("web"))
    task = lead.send("api", "Which mailbox?")

    ran = crew.once()

    assert f"api is wired to the mailbox {shop.root}/other, but workers.api takes" in ran.err
    assert "web is wired to the tenant acme" in ran.err
    assert outcome(lead, task) == str(shop.mailbox)


def test_one_workers_pause_or_end_leaves_the_others_running(crew, lead):
    limited = worker("api", "echo Credit balance is too low; exit 1")
    crew.write(limited + worker("lead", more="once = true") + worker("web"))
    lead.send("api", "Try")
    running = crew.start()

    running.until("paused", "api")

    assert outcome(lead, lead.send("web", "And you?")) == "web"
    eventually(lambda: [(s.name, s.ok) for s in lead.services()] == [("api", False), ("web", True)])


def test_a_worker_that_breaks_is_reported_and_the_others_go_on(crew, lead, monkeypatch):
    def claim(self, working=CommandWorker._claim):
        if "product:api" in self._addresses:
            raise ConfigError("it broke", "Mend it.")
        return working(self)

    monkeypatch.setattr(CommandWorker, "_claim", claim)
    crew.write(worker("api") + worker("web", "sleep 1; echo done"))
    task = lead.send("web", "Go on")
    supervisor = Supervisor(lead.config, str(crew.roster), [], True, print)

    ended = [event["agent"] for event in supervisor.events() if event["event"] == "ended"]

    assert (ended, supervisor.exit_code, outcome(lead, task)) == (["api"], 1, "done")
    assert [(s.name, "it broke" in s.text) for s in lead.services()] == [("api", True)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_lets_all_finish_and_a_second_gives_the_rest_back(crew, lead, shop, number):
    crew.write(worker("api", HELD) + worker("web", HELD) + worker("lead"))
    api, web = lead.send("api", "One"), lead.send("web", "Two")
    running = crew.start()
    eventually(lambda: all((shop.root / name / "log").exists() for name in ("api", "web")))

    running.process.send_signal(number)
    eventually(lambda: "lead" not in [service.name for service in lead.services()])
    (shop.root / "api/go").touch()
    running.until("reported", "api")
    running.process.send_signal(number)

    assert running.process.wait(15) == 0
    given_back = lead.show(web.id)
    assert (outcome(lead, api), given_back.state, given_back.attempts) == ("first", "ready", 0)
    assert lead.services() == []


@pytest.mark.parametrize("new_name", ["api", "renamed"])
def test_a_changed_worker_finishes_its_task_before_the_new_one_starts(crew, lead, shop, new_name):
    crew.write(worker("api", HELD, "concurrency = 2"))
    first, running, log = lead.send("api", "One"), crew.start(), shop.root / "api/log"
    eventually(log.exists)

    crew.write(worker(new_name, "echo new >> log; echo second", folder="api") + worker("web"))
    running.until("running", "web")
    second = lead.send("api", "Two")
    assert outcome(lead, lead.send("web", "Meanwhile")) == "web"
    (shop.root / "api/go").touch()

    assert (outcome(lead, first), outcome(lead, second)) == ("first", "second")
    assert log.read_text().split() == ["start", "end", "new"]


def test_a_removed_worker_finishes_and_an_unchanged_one_is_not_restarted(crew, lead, shop):
    web = worker("web", 'echo "$POSTBOX_SESSION"')
    crew.write(worker("api", HELD) + web)
    held, running = lead.send("api", "One"), crew.start()
    session = outcome(lead, lead.send("web", "Who?"))
    eventually((shop.root / "api/log").exists)

    crew.write(web + worker("lead"))
    running.until("running", "lead")
    left = lead.send("api", "Two")
    (shop.root / "api/go").touch()

    eventually(lambda: [service.name for service in lead.services()] == ["lead", "web"])
    assert (outcome(lead, held), lead.show(left.id).state) == ("first", "ready")
    assert outcome(lead, lead.send("web", "Who now?")) == session


@pytest.mark.parametrize(
    ("added", "said"),
    [
        (worker("web", more="ttl = 'x'"), "workers.web.ttl"),
        (worker("web", more="until = 'nothing'"), "workers.web cannot start"),
        ("[agents.helper]", "needs the agents extra"),
    ],
)
def test_a_broken_edit_keeps_the_whole_old_roster(crew, lead, added, said):
    crew.write(worker("api", "echo old"))
    crew.start()

    crew.write(worker("api", "echo new") + added)

    eventually(lambda: any(said in service.text for service in lead.services()))
    assert outcome(lead, lead.send("api", "Which?")) == "old"
    crew.write(worker("api", "echo new"))
    eventually(lambda: all(service.ok for service in lead.services()))
    assert outcome(lead, lead.send("api", "Which now?")) == "new"


def test_an_agent_delegates_to_a_worker_in_the_same_process(team, models, lead):
    team.write("[agents.helper]\ncoworkers = ['api']\n" + worker("api", "echo Built it"))
    models.scripts = {"helper": [tool("delegate", to="api", task="Build it"), repeat]}
    task = lead.send("helper", "Have it built")

    assert team.once().code == 0
    assert "Built it" in lead.show(task.id).outcome


def test_agents_can_be_added_to_workers_and_removed_again(team, lead):
    team.write(worker("api"))
    running = team.start()

    for attempt in ("first", "second"):
        team.write(worker("api") + "[agents.helper]")
        assert outcome(lead, lead.send("helper", attempt, force=True)) == "ok"
        team.write(worker("api"))
        eventually(lambda: [service.name for service in lead.services()] == ["api"])

    assert running.process.poll() is None


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("", "workers.api needs a client or a command"),
        ("command = 'no-such'", 'workers.api.command cannot be used: there is no command "no'),
        ('command = ["cat", "\\u0000"]', "workers.api.command holds a NUL"),
        ("client = 'clade'", 'workers.api.client cannot be "clade". Use claude'),
        ("command = 'cat'\nconcurrency = 0\nttl = '1m'", 'workers.api.concurrency cannot be "0"'),
        ("command = 'cat'\nconcurency = 2", "Did you mean concurrency?"),
        ("command = 'cat'\nper-hour = 1.5", 'workers.api.per-hour cannot be "1.5"'),
        ("command = 'cat'\nper_hour = 0", 'workers.api.per_hour cannot be "0"'),
        ("command = 'cat'\nper_hour = 1\nper-hour = 1", "is also there as per_hour"),
        ("command = 'cat'\ntimeout = 'x'\nttl = 'x'", "workers.api.timeout cannot be used"),
        ("command = 'cat'\nbudget = 20", "workers.api.budget cannot be used: a plain command"),
        ("command = 'cat'\nstall = false", "workers.api.stall has the wrong kind of value"),
        ("command = 'cat'\nidentities = []", "workers.api.identities cannot be used"),
        ('command = "cat"\nidentities = "a\\nb"', "workers.api.identities cannot be used"),
        ("command = 'cat'\nonce = true\nuntil = 'g'", "both once and until"),
        ("command = 'cat'\nprint_unit = true", "workers.api.print_unit is not a setting"),
        ("command = 'cat'\n[workers.web]\ncommand = 'cat'", "workers.web.folder is missing"),
        ("command = 'cat'\n[workers.web]\ncommand = 'cat'\nfolder = 'gone'", "is not a folder"),
        ("command = 'cat'\n[agents.api]\nmodel = 'openai:m'", "has the same name as agents.api"),
    ],
)
def test_a_slip_names_its_table_and_key(tmp_path, lines, said):
    with pytest.raises(ConfigError) as refusal:
        roster = schema.parse(f"[workers.api]\nfolder = '.'\n{lines}", f"{tmp_path}/agents.toml")
        for spec in roster.workers.values():
            spec.options()

    assert said in str(refusal.value) and "\n" not in str(refusal.value)


def test_every_flag_of_work_is_a_key():
    flags = [option for option in VERBS["work"].options if option.name != "print-unit"]
    lines = [flag.name + (" = '1'" if flag.value else " = true") for flag in flags]

    roster = schema.parse("\n".join(["[workers.api]", "folder = '.'", *lines]), "agents.toml")

    assert list(roster.workers["api"].keys) == [flag.name for flag in flags]


def test_python_39_hands_over_or_says_what_it_needs(crew, lead, shop):
    old = python39.find() or missing("no Python 3.9")
    crew.program = [old, "-I", "-S", BUNDLED]
    crew.write(worker("api"))
    task = lead.send("api", "Where?")
    assert "a roster needs Python 3.11" in shop.execute(crew.command(), "lead").refused(1)

    (installed := shop.home / "bin/postbox").write_text(
        f"#!{sys.executable}\nfrom postbox.entry import main\nmain()\n"
    )
    installed.chmod(0o755)

    assert crew.once().code == 0 and outcome(lead, task) == "api"


def test_the_doctor_checks_workers_and_asks_for_no_extra(crew, lead, shop):
    os.makedirs((own := Path(files.own_roster(lead.directory))).parent, exist_ok=True)
    own.symlink_to(crew.roster)
    crew.write(worker("api"))
    assert shop.run("lead", "doctor").json["problems"] == []

    (shop.root / "far").mkdir()
    (shop.root / "far/.postbox.toml").write_text('handoff_dir = "other"')
    crew.write(worker("api", more="breaker = 0") + worker("far"))

    found = {p["level"]: p["problem"] for p in shop.run("lead", "doctor").json["problems"]}
    assert "workers.api.breaker" in found["error"] and "wired to the mailbox" in found["warning"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has launchd")
def test_the_printed_unit_runs_the_named_workers_from_anywhere(crew, lead, shop):
    crew.write(worker("api") + worker("web"))
    api, web = lead.send("api", "One"), lead.send("web", "Two")

    unit = shop.execute(crew.command("api", "--print-unit"), "lead").out

    words = re.findall('"([^"]*)"', re.search("(?m)^ExecStart=(.*)", unit)[1])
    assert shop.execute([*words, "--once"], shop.home).code == 0
    assert (lead.show(api.id).state, lead.show(web.id).state) == ("done", "ready")
    assert "Drop --once" in shop.execute(crew.command("--print-unit", "--once"), "lead").refused(2)
    crew.write(worker("api", more="until = 'release'"))
    assert "workers.api.until" in shop.execute(crew.command("--print-unit"), "lead").refused(1)


def test_the_unit_names_the_agents_keys_and_needs_none_to_be_set(team, shop):
    team.write("[agents.helper]")

    ran = shop.execute(team.command("--print-unit"), "lead", {"PYTHONPATH": f"{REPOSITORY}/src"})

    assert ran.code == 0 and "Keys that it needs (MODEL_KEY)" in ran.out
