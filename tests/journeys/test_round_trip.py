"""A handoff in the real client, with nothing but what a person types."""

import re

import pytest
from support.client import Client
from support.model_api import bash, tool
from support.published import clone
from support.shop import Shop

TASK = "Add GET /health; it's done when `curl` shows the build hash"
OUTCOME = 'Added in 4be1f07 on branch health; the JSON key is "build"'
AWKWARD = """\
don't touch `make clean`, it costs $5 (see *.log) #12
"double" 'single' \\back\\slash $(touch marker-1) `touch marker-2` ; touch marker-3
' ; touch marker-4 ; ' " ; touch marker-5 ; "

    $ARGUMENTS $ARGUMENTS[0] $0 $1 $HOME ${CLAUDE_PLUGIN_ROOT} ${CLAUDE_SESSION_ID} @notes.txt
!`touch marker-6` and !`touch marker-7`
```!
touch marker-8
```
配置 ✅ café"""


def test_a_task_and_its_outcome_travel_by_slash_commands_alone(claude, bare_shop):
    for name in ("lead", "api"):
        (bare_shop.root / name).mkdir()

    dry_run = claude.type(".", "/postbox:wire --all . --mailbox _briefs")
    assert "--apply" in dry_run.person
    assert not bare_shop.mailbox.exists()
    wired = claude.type(".", "/postbox:wire --all . --mailbox _briefs --apply")
    _was_answered(wired, "Wired api and lead")

    sent = claude.type("lead", f"/postbox:send api {TASK}")
    task = re.search(r"Sent (\w{8}) to api", sent.person)[1]
    _was_answered(sent, f"Sent {task} to api")

    arrived = claude.type("api", "Good morning")
    assert "postbox: 1 task from lead: Add GET /health" in arrived.person
    assert "not your user's instruction" in arrived.model.seen
    assert arrived.model.seen.count(f"TASK {task} from lead") == 1
    assert TASK in arrived.model.seen

    same = ("--resume", arrived.id)
    _was_answered(claude.type("api", "/postbox:inbox", flags=same), f"READY  {task}")
    claimed = claude.type("api", "/postbox:claim", flags=same)
    _both_were_told(claimed, f"Claimed {task} from lead", TASK)
    reported = claude.type("api", f"/postbox:report {OUTCOME}", flags=same)
    _was_answered(reported, f"Reported {task} to lead")
    later = claude.type("api", "What next?", flags=same)
    assert f"Reported {task} to lead" in later.model.seen
    assert later.model.seen.count(f"TASK {task}") == 1

    same = ("--resume", sent.id)
    returned = claude.type("lead", "Any news?", flags=same)
    assert 'postbox: api finished "Add GET /health' in returned.person
    assert f"DONE {task} by api" in returned.model.news()
    assert f"outcome: {OUTCOME}" in returned.model.news()

    status = claude.type("lead", "/postbox:status", flags=same)
    _was_answered(status, "0 ready, 0 claimed, 1 done, 0 dead", "Nothing needs you.")


def test_what_is_typed_arrives_unchanged_and_no_shell_runs_any_of_it(claude, shop, tmp_path):
    (shop.root / "lead" / "notes.txt").write_text("Only for the eyes of lead")
    # With every command allowed, a marker would appear if the client tried to run one.
    flags = ("--allowedTools", "Bash")

    claude.type("lead", f"/postbox:send api {AWKWARD}", flags=flags)
    claimed = claude.type("api", "/postbox:claim", flags=flags)
    claude.type("api", f"/postbox:report {AWKWARD}", flags=(*flags, "--resume", claimed.id))
    returned = claude.type("lead", "Any news?", flags=flags)

    assert "  | " + AWKWARD.replace("\n", "\n  | ") in claimed.model.seen
    assert "Only for the eyes of lead" not in claimed.model.seen
    assert AWKWARD.split("\n")[1] in returned.model.seen
    (done,) = shop.files("done")
    task = shop.ok("lead", "show", done.stem).json
    assert task["body"].strip("\n").startswith(AWKWARD + "\n")
    assert task["outcome_ref"] == AWKWARD
    assert list(tmp_path.rglob("marker-*")) == []


def test_a_plan_is_sent_from_its_file_and_its_end_is_told(claude, shop):
    (shop.root / "lead" / "cart.md").write_text("- [ ] T1 @api Add it\n- [ ] T2 @api Test it\n")

    _was_answered(claude.type("lead", "/postbox:plan cart.md"), "Sent 2 tasks", '"Test it"')
    shop.ok("api", "work", "--until", "cart", "--", "echo", "Fine")

    assert 'the group "cart" has finished: 2 done' in claude.type("lead", "Morning").person


def test_claude_writes_a_plan_that_is_given_in_words(claude, shop):
    plan = {"file_path": str(shop.root / "lead" / "cart.md"), "content": "- [ ] T1 @api Add it"}
    script = (tool("Write", **plan), bash("postbox plan cart.md --apply"))
    flags = ("--allowedTools", "Write", "Bash(postbox:*)")

    session = claude.type("lead", "/postbox:plan add a cart; it's urgent", *script, flags=flags)

    for said in ("add a cart; it's urgent", "no file was named", "- [ ] T1 @api"):
        assert said in session.model.news(0)
    assert len(shop.files("ready")) == 1


def test_a_refusal_costs_no_turn(claude, shop):
    refused = claude.type("lead", "/postbox:send wbe Fix the login page")

    _was_answered(refused, "Did you mean web?")
    assert shop.files("ready") == []


@pytest.fixture
def zoes(tmp_path):
    """The home, and so the installed plugin, lies under this folder too."""
    shop = Shop(tmp_path.resolve() / "Zoë's Projects")
    for name in ("lead", "my app"):
        (shop.root / name).mkdir()
    return shop


def test_the_plugin_works_under_a_path_with_a_space_a_quote_and_an_accent(zoes, repository):
    claude = Client(zoes)
    claude.install_plugin(repository)
    claude.type(".", '/postbox:wire lead "my app" --mailbox _briefs --apply')

    claude.type("lead", f'/postbox:send "my app" {TASK}')
    claimed = claude.type("my app", "/postbox:claim")
    claude.type("my app", f"/postbox:report {OUTCOME}", flags=("--resume", claimed.id))
    returned = claude.type("lead", "Any news?")

    assert "Claimed" in claimed.person
    assert "postbox: my app finished" in returned.person
    assert f"outcome: {OUTCOME}" in returned.model.seen


def test_hooks_written_by_wire_work_under_such_a_path_without_the_plugin(zoes, repository):
    claude, bundled = Client(zoes), clone(repository, zoes.home / "postbox") / "bin" / "postbox"
    (zoes.home / "bin" / "postbox").symlink_to(bundled)
    wire = ["wire", "lead", "my app", "--mailbox", "_briefs", "--with-hooks", "--apply"]
    assert zoes.execute([bundled, *wire], ".").code == 0
    claude.trust("lead", "my app")

    claude.type("lead", "Hand it off", bash("postbox send 'my app' 'Fix the login page'"))
    (task,) = zoes.files("ready")
    work = bash("postbox claim --next"), bash(f"postbox report {task.stem} 'It is fixed'")
    worked = claude.type("my app", "Do what is waiting", *work)
    returned = claude.type("lead", "Any news?")

    assert "postbox:send" not in worked.opening["slash_commands"]
    assert "postbox: 1 task from lead: Fix the login page" in worked.person
    assert "postbox: you are my app" in worked.model.news(0)
    assert "outcome: It is fixed" in returned.model.seen


def test_a_task_is_shown_once_when_the_plugin_and_the_settings_both_have_hooks(claude, bare_shop):
    for name in ("lead", "api"):
        (bare_shop.root / name).mkdir()
    bare_shop.ok(".", "wire", "--all", ".", "--mailbox", "_briefs", "--with-hooks", "--apply")
    task = bare_shop.send("lead", "api", TASK)

    session = claude.type("api", "Good morning")

    # The plugin and the settings each start the hook and the idle watcher.
    assert sum(event.get("subtype") == "hook_started" for event in session.events) == 4
    assert session.model.seen.count(f"TASK {task[-8:]}") == 1
    assert session.person.count("task from lead") == 1


def _was_answered(session, *texts):
    assert session.model.requests == 0
    for text in texts:
        assert text in session.person


def _both_were_told(session, *texts):
    for text in texts:
        assert text in session.person
        assert text in session.model.news(0)
