"""What a person sees in the real interactive client: slash commands and the status line."""

import json
import re
import shutil

import pytest
from support.terminal import interactive

TASK = "Add GET /health; it's *done* when `curl` shows the build hash"
ALARMS = re.compile(r"error|problem|failed|blocked|stopped|warning", re.IGNORECASE)


def answers(terminal, typed, expected):
    before = terminal.model.requests
    terminal.enter(typed)
    terminal.shows(expected)
    terminal.wait(0.5)
    assert terminal.model.requests == before, typed


def test_the_readmes_round_trip_shows_nothing_that_reads_as_an_error(claude, bare_shop):
    shop = bare_shop
    # The client would ask for a title a moment after the turn, which is no request of postbox's.
    claude.environment["CLAUDE_CODE_DISABLE_TERMINAL_TITLE"] = "1"
    for name in ("lead", "api"):
        (shop.root / name).mkdir()
    with interactive(claude, ".") as top:
        top.shows("❯")
        answers(
            top, "/postbox:wire --all . --mailbox _briefs --allow --apply", "Wired api and lead"
        )
        screens = [top.screen.partition("❯")[2]]

    with (
        interactive(claude, "lead", "Good.") as lead,
        interactive(claude, "api", "It is added.", "It is yours to report.") as api,
    ):
        lead.shows("❯")
        api.shows("❯")
        answers(lead, f"/postbox:send api {TASK}", "postbox: Sent")
        api.enter("/postbox:claim")
        api.shows("It is yours to report.")
        api.wait(2)
        answers(api, '/postbox:report The JSON key is "build"', "postbox: Reported")
        lead.enter("Any news?")
        lead.shows('postbox: api finished "Add GET /health')
        lead.shows("Good.")
        screens += [lead.screen, api.screen]

    assert "1 task from lead" not in api.screen and "TASK " not in api.model.seen
    assert ALARMS.findall("\n".join(screens).replace(str(shop.root), "")) == []


def test_no_command_whose_answer_is_there_asks_the_model(claude, shop):
    reviewed = shop.send("lead", "api", TASK, "--review")[-8:]
    shop.ok("api", "claim", reviewed)
    shop.ok("api", "report", reviewed, "Added")
    unwanted = shop.send("lead", "web", "Paint it")[-8:]
    shop.ok("web", "tell", "lead", "Which colour?")

    with interactive(claude, "lead", "Noted.") as lead:
        lead.shows("❯")
        answers(lead, "/postbox:status", "as lead: 1 ready")
        answers(lead, "/postbox:claim", "postbox: Error: no task is ready")
        answers(lead, "/postbox:inbox", "Which colour?")
        answers(lead, "/postbox:who", "claude-code in")
        answers(lead, "/postbox:reply Blue, it's $5", "to web (last seen")
        answers(lead, f"/postbox:show {reviewed}", f"  | {TASK}")
        answers(lead, "/postbox:review", "To read one:")
        answers(lead, f"/postbox:review accept {reviewed} Well done", f"Accepted {reviewed}")
        answers(lead, f"/postbox:cancel {unwanted} It's fine as it is", f"Cancelled {unwanted}")
        assert lead.model.requests == 0

        lead.enter("What did I do?")
        lead.shows("Noted.")

    assert f"Cancelled {unwanted}" in lead.model.seen


def test_a_client_that_runs_no_module_still_asks_no_model(claude, shop):
    (installed,) = (shop.home / ".claude/plugins/cache/postbox/postbox").iterdir()
    (installed / "hooks/commands.js").write_text("export const register = () => {};\n")

    with interactive(claude, "lead") as lead:
        lead.shows("❯")
        answers(lead, f"/postbox:send api {TASK}", "to api (no session is open")

    assert len(shop.files("ready")) == 1


@pytest.mark.parametrize("has_own", [False, True])
def test_the_status_line_follows_the_mailbox_beside_the_users_own(claude, shop, has_own):
    path = shop.home / ".claude/settings.json"
    own = {"type": "command", "command": "grep -q session_id && echo 'My own line'"}
    if has_own:
        path.write_text(json.dumps({**json.loads(path.read_text()), "statusLine": own}))
    claude.type("api", "/postbox:wire --status-line --apply")
    # An update of the plugin moves its files.
    (installed,) = (shop.home / ".claude/plugins/cache/postbox/postbox").iterdir()
    shutil.copytree(installed, installed.with_name("99.0.0"), copy_function=shutil.copy)

    with interactive(claude, "api") as api:
        api.shows("postbox api: nothing needs you")
        shop.send("lead", "api", TASK)
        api.shows("postbox api: 1 task to claim")

        assert ("My own line" in api.screen) == has_own and api.model.requests == 0
