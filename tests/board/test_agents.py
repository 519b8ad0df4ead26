"""The page that edits the roster and the knowledge files."""

import hashlib
import os
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from support.agents import Models, Team
from support.board import Board, assert_accessible, button, card
from support.ports import free_port

ROSTER = '''# Our team
[defaults]
model = "anthropic:big"  # the usual one

[agents.lead]
description = "Splits <b>the</b> work."
instructions = """
max_turns = as few as you can
"""
max_turns = 10

[agents.sales]
tools = ["shell"]
'''
SERVERS = """
[mcp.crm]
url = "https://me:in-the-url@crm.example/mcp?api_key=in-the-query&page=1"
headers = { Authorization = "Bearer in-a-header", X-Other = "${CRM_KEY}" }
[mcp.files]
command = ["./${CRM_KEY}", "--token", 'after-a-flag', "--api-key=in-a-flag"]
env = { DSN = "under-a-plain-name", PASSWORD = "pw1", EMPTY_KEY = "" }
[mcp.box]
command = "box --token in-one-word"
env.PRIVATE_KEY = '''
first-line
second-line
'''
# was: sk-ant-left-in-a-comment-0123
"""
SECRETS = [
    *("in-the-url", "in-the-query", "in-a-header", "after-a-flag", "in-a-flag"),
    *("under-a-plain-name", "pw1", "left-in-a-comment", "from-the-environment"),
    *("in-one-word", "first-line", "second-line"),
]


@pytest.fixture
def roster(tmp_path):
    (tmp_path / "team/knowledge/sales").mkdir(parents=True)
    (tmp_path / "team/knowledge/style.md").write_text("Be kind.\n")
    (tmp_path / "team/knowledge/sales/prices.md").write_text("Ten each.\n")
    (tmp_path / "team/agents.toml").write_text(ROSTER)
    return tmp_path / "team/agents.toml"


def start(shop, *words, port=0):
    environment = {**shop.environment, "CRM_KEY": "from-the-environment"}
    return Board(shop.root / "lead", environment, *map(str, ("--port", port, *words)))


@pytest.fixture
def board(shop, roster):
    with start(shop, "--roster", roster, "--edit-agents") as running:
        yield running


def link(page, name):
    return page.get_by_role("link", name=name)


def edit(page, name):
    link(page, "Agents").first.click()
    link(page, name.rpartition("/")[2]).click()
    field = page.get_by_role("textbox", name=f"The text of {name}")
    expect(field).to_be_visible()
    return field


def save(board, name, text):
    revision = board.api(f"file?name={quote(name)}").get("revision", "")
    return board.api("save-file", {"name": name, "text": text, "revision": revision})


def test_an_edit_by_keyboard_keeps_comments_and_the_mode(roster, page):
    roster.chmod(0o640)
    field = edit(page, "agents.toml")

    field.press("Control+End")
    page.keyboard.type("[agents.news]")
    expect(page.get_by_role("status")).to_have_text("Not saved")
    page.keyboard.press("Control+s")

    expect(page.get_by_role("status")).to_have_text("Saved")
    assert roster.read_text() == f"{ROSTER}[agents.news]"
    assert roster.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(roster.parent)) == ["agents.toml", "knowledge"]
    link(page, "All agents").click()
    expect(page.locator(".members h2")).to_have_text(["lead", "sales", "news"])
    expect(page.locator(".members")).to_contain_text("Splits <b>the</b> work.")
    expect(page.locator(".notice")).to_contain_text("export ANTHROPIC_API_KEY=...")


def test_an_unsound_roster_is_refused_at_its_line_and_nothing_is_lost(roster, page):
    field, typed = edit(page, "agents.toml"), ROSTER.replace("max_turns = 10", "max_trns = 10")

    field.fill(typed)
    button(page, "Save").click()

    said = "Line 10: agents.lead.max_trns is not a setting. Did you mean max_turns?"
    expect(page.get_by_role("alert")).to_contain_text(said)
    selected = field.evaluate("(f) => f.value.slice(f.selectionStart, f.selectionEnd)")
    assert (selected, field.input_value(), roster.read_text()) == ("max_trns = 10", typed, ROSTER)


def test_each_kind_of_slip_is_placed(board):
    for right, wrong, line in (
        ("max_turns = 10", "max_turns = 0", 10),
        ("max_turns = 10", "max_turns = ", 10),
        ("max_turns = 10", "'Max_Turns' = true", 10),
        ('"anthropic:big"', '"antropic:big"', 3),
        ('model = "anthropic:big"', "", 5),
        ("[agents.sales]", '[ agents."a b" ] # new', 12),
        ('["shell"]', '["shell"', 13),
        ("# Our team", "tll = 1", 1),
        (ROSTER, "", None),
    ):
        refusal = save(board, "agents.toml", ROSTER.replace(right, wrong))
        assert (refusal["reason"], refusal["line"]) == ("bad-config", line), refusal


def test_a_save_over_a_file_that_changed_is_refused_until_one_insists(roster, page):
    field, path = edit(page, "style.md"), roster.parent / "knowledge/style.md"
    field.fill("Mine")
    path.write_text("Theirs")

    button(page, "Save").click()

    expect(page.get_by_role("alert")).to_contain_text("style.md has changed since you opened it")
    expect(page.get_by_role("group", name="The text on disk")).to_have_text("Theirs")
    assert (path.read_text(), field.input_value()) == ("Theirs", "Mine")
    button(page, "Save mine anyway").click()
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert path.read_text() == "Mine"


def test_a_knowledge_file_is_made_and_removed(roster, page):
    edit(page, "style.md")
    button(page, "New file for sales").click()
    page.get_by_label("Name", exact=True).fill("prices")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("sales/prices.md exists already")
    page.get_by_label("Name", exact=True).fill("café terms")
    page.keyboard.press("Enter")

    page.get_by_role("textbox", name="sales/café terms.md").fill("Thirty days")
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert (roster.parent / "knowledge/sales/café terms.md").read_text() == "Thirty days"

    button(page, "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(page.locator(".members")).to_be_visible()
    expect(link(page, "café terms.md")).to_have_count(0)
    assert os.listdir(roster.parent / "knowledge/sales") == ["prices.md"]


def test_unsaved_edits_outlast_other_views_and_leaving_asks_first(shop, page):
    field = edit(page, "style.md")
    field.fill("Half a thought")

    link(page, "Charts").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved: style.md")
    expect(edit(page, "sales/prices.md")).to_have_value("Ten each.\n")
    link(page, "style.md not saved").click()
    expect(field).to_have_value("Half a thought")
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()

    button(page, "Discard").click()
    button(page.get_by_role("dialog"), "Discard").click()
    expect(field).to_have_value("Be kind.\n")


def test_no_secret_is_shown_and_each_is_saved_as_it_was(roster, board):
    text = ROSTER.replace('"shell"', '"crm", "files", "box"') + SERVERS
    roster.write_text(text)

    shown, listed = board.api("file?name=agents.toml")["text"], board.request("/api/agents").text

    assert [secret for secret in SECRETS if secret in shown + listed] == []
    assert 'X-Other = "${CRM_KEY}"' in shown
    assert 'EMPTY_KEY = "" }' in shown
    assert "not found" in listed
    assert "said" in save(board, "agents.toml", f"# New\n{shown}")
    assert roster.read_text() == f"# New\n{text}"
    roster.write_text(ROSTER)
    assert "no longer known" in save(board, "agents.toml", shown)["error"]


def test_only_the_text_between_a_secrets_quotes_is_replaced(roster, board):
    server = '[mcp.gh]\ncommand = "gh"\nenv = {{ GITHUB_PAT = "{}", TOKEN = \'{}\' }}\n'
    roster.write_text(ROSTER + server.format("under-a-plain-name", "pw1"))

    shown = board.api("file?name=agents.toml")["text"]

    assert re.sub(r"HIDDEN-\w+", "?", shown) == ROSTER + server.format("?", "?")


def test_a_broken_roster_can_be_mended_without_showing_its_key(roster, page):
    roster.write_bytes(f'\ufeff{ROSTER}api_key = "hunter2"\n'.replace("\n", "\r\n").encode())

    link(page, "Agents").click()
    expect(page.locator(".notice")).to_contain_text("Line 14: agents.sales.api_key is not a")
    field = edit(page, "agents.toml")
    assert field.input_value().startswith(f'{ROSTER}api_key = "HIDDEN-')
    field.fill(ROSTER)
    button(page, "Save").click()

    expect(page.get_by_text("Saved agents.toml.")).to_be_visible()
    assert roster.read_text() == ROSTER


def test_a_roster_that_is_not_toml_is_shown_only_when_asked_for(roster, board, page):
    broken = f'{ROSTER}[mcp.gh]\ncommand = "gh"\nenv.GITHUB_PAT = "under-a-plain-name\n'
    roster.write_text(broken)
    answers = []
    page.on("response", lambda got: "/api/file" in got.url and answers.append(got))

    link(page, "Agents").first.click()
    link(page, "agents.toml").click()

    expect(page.locator(".editor")).to_contain_text("Line 16: it is not TOML")
    expect(page.locator(".editor textarea")).to_have_count(0)
    assert_accessible(page)
    assert "under-a-plain" not in answers[0].text() + board.request("/api/agents").text
    assert "text" not in board.api("file?name=agents.toml&reveal=another-revision")

    button(page, "Show it, with any secrets").click()
    field = page.get_by_role("textbox", name="The text of agents.toml")
    expect(field).to_have_value(broken)
    expect(field).to_be_focused()
    field.fill(f'{broken.rstrip()}"\n')
    page.keyboard.press("Control+s")

    expect(field).to_have_value(re.compile(r'GITHUB_PAT = "HIDDEN-\w+"\n$'))
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert roster.read_text() == f'{broken.rstrip()}"\n'


def test_a_roster_that_breaks_on_disk_during_an_edit_is_not_shown_either(roster, page):
    edit(page, "agents.toml").fill(f"# Mine\n{ROSTER}")
    roster.write_text("token = hunter2")

    button(page, "Save").click()

    expect(page.get_by_text("so it is not shown")).to_be_visible()
    assert "hunter2" not in page.content()
    button(page, "Show it, with any secrets").click()
    expect(page.get_by_role("group", name="The text on disk")).to_have_text("token = hunter2")
    button(page, "Save mine anyway").click()
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert roster.read_text() == f"# Mine\n{ROSTER}"


def test_edits_with_hidden_values_are_saved_after_a_restart(shop, roster, visit):
    roster.write_text(ROSTER + SERVERS)
    words, port = ("--roster", roster, "--edit-agents"), free_port()
    with start(shop, *words, port=port) as first:
        page = visit(first.url)
        field = edit(page, "agents.toml")
        field.fill(f"# New\n{field.input_value()}")
    expect(page.locator("#connection")).not_to_have_text("Live")

    with start(shop, *words, port=port) as second:
        expect(page.get_by_label("Link or token")).to_be_visible()
        page.get_by_label("Link or token").fill(second.url)
        page.keyboard.press("Enter")
        expect(page.locator("#connection")).to_have_text("Live")
        assert "HIDDEN-" in field.input_value()
        button(page, "Save").click()
        expect(page.get_by_role("status")).to_have_text("Saved")

    assert roster.read_text() == f"# New\n{ROSTER}{SERVERS}"


def test_removing_postbox_removes_the_private_key(shop, roster, board):
    board.api("file?name=agents.toml")
    board.stop()
    (key,) = shop.home.glob(".config/postbox/mailboxes/*/board-key")

    shop.ok("lead", "setup", "--remove-all", "--apply")

    assert not key.exists()


def test_nothing_that_the_page_gets_confirms_a_guess_without_the_private_key(shop, roster, board):
    roster.write_text(f'{ROSTER}password = "1234"\n')
    first = board.api("file?name=agents.toml")
    (key,) = shop.home.glob(".config/postbox/mailboxes/*/board-key")
    assert key.stat().st_mode & 0o777 == 0o600

    key.unlink()
    with start(shop, "--roster", roster, "--edit-agents") as other:
        second = other.api("file?name=agents.toml")
        assert "no longer known" in save(other, "agents.toml", first["text"])["error"]

    plain_hash = hashlib.sha256(roster.read_bytes()).hexdigest()
    assert len({first["revision"], second["revision"], plain_hash}) == 3
    assert first["text"] != second["text"]


def test_no_message_quotes_a_secret(roster, board):
    url = f"https://me:hunter2{'x' * 300}@host"
    for wrong in (
        'token = "hunter2',
        "token = hunter2",
        f'timeout = "{url}"',
        f'model = "{url}"',
        'folder = "TOKEN=hunter2"',
        'description = "Calls https://me:hunter2@host"',
        '[providers.anthropic]\nkey_env = "hunter2abc"',
        f'[mcp.shell2]\ncommand = "x {url}"\n[agents.a]\ntools = ["shell2"]',
        '[workers.w]\nfolder = "."\ncommand = "x --password \'hunter2 two\'"',
    ):
        roster.write_text(f"{ROSTER}{wrong}\n")
        shown = board.api("file?name=agents.toml")
        said = [shown, board.api("agents"), save(board, "agents.toml", shown.get("text", ""))]
        assert "hunter2" not in str(said), wrong


def test_a_slip_below_a_secret_of_several_lines_is_placed(roster, board):
    roster.write_text(ROSTER + SERVERS)
    shown = board.api("file?name=agents.toml")["text"]

    assert save(board, "agents.toml", f"{shown}oops\n")["line"] == shown.count("\n") + 1


def test_a_running_team_follows_a_roster_that_is_saved_on_the_board(shop, visit):
    with Models(scout=["Three bugs found"]) as models, Team(shop, models) as team:
        team.write("[agents.helper]")
        team.start()
        with start(shop, "--roster", team.roster, "--edit-agents") as board:
            page = visit(board.url)
            field = edit(page, "agents.toml")
            field.fill(f'{field.input_value()}\n[agents.scout]\ninstructions = "Count bugs."\n')
            page.keyboard.press("Control+s")

            expect(page.get_by_role("link", name="scout online")).to_be_visible()
            link(page, "Board").first.click()
            shop.send("lead", "scout", "Look at the login page")
            expect(card(page, "Done", "Look at the login")).to_contain_text("Three bugs found")

    assert "Count bugs." in models.asked("scout")[0].system


def test_nothing_outside_the_knowledge_folder_is_reached(tmp_path, roster, board):
    outside, knowledge = tmp_path / "outside.md", roster.parent / "knowledge"
    outside.write_text("Private")
    (knowledge / "link.md").symlink_to(outside)
    (knowledge / "roster.md").symlink_to(roster)
    (knowledge / "lead").symlink_to(tmp_path)
    (knowledge / "run.py").write_text("Private")
    before = sorted(tmp_path.rglob("*.md"))

    for name in (
        *("../../outside.md", "../agents.toml", "../tools/x.py", str(outside), "link.md"),
        *("roster.md", "lead/outside.md", "lead/new.md", "run.py", "a/b/c.md", "a\0.md", ""),
    ):
        assert board.api(f"file?name={quote(name)}")["reason"] == "usage", name
        for action in ("save-file", "remove-file"):
            assert board.api(action, {"name": name, "text": "x"})["reason"] == "usage", name

    revision = board.api("file?name=agents.toml")["revision"]
    assert not board.api("remove-file", {"name": "agents.toml", "revision": revision})["ok"]
    assert (outside.read_text(), roster.read_text()) == ("Private", ROSTER)
    assert sorted(tmp_path.rglob("*.md")) == before


def test_a_file_may_have_four_mebibytes(roster, board):
    assert "said" in save(board, "style.md", "\n" * (4 << 20))
    assert "is over 4 MiB" in save(board, "style.md", "x" * ((4 << 20) + 1))["error"]
    assert "cannot be saved" in save(board, "style.md/a.md", "x")["error"]
    assert (roster.parent / "knowledge/style.md").stat().st_size == 4 << 20


def test_by_default_files_are_only_listed_and_that_token_never_edits(shop, roster, board, visit):
    revision = board.api("file?name=style.md")["revision"]
    with start(shop, "--roster", roster) as plain:
        page = visit(f"{plain.url}&view=agents&file=agents.toml")
        expect(page.locator(".members h2")).to_have_text(["lead", "sales"])
        expect(page.get_by_role("navigation", name="Files")).to_contain_text("prices.md")
        expect(page.get_by_text("To edit here")).to_contain_text("--edit-agents")
        assert_accessible(page)
        given = {"name": "style.md", "text": "x", "revision": revision}
        for asked in (("file?name=agents.toml",), ("save-file", given), ("remove-file", given)):
            assert "--edit-agents" in plain.api(*asked)["error"]

    assert board.request("/api/agents", Authorization=f"Bearer {plain.token}").status == 401


def test_with_no_roster_the_page_starts_one_where_the_agents_look(shop, visit):
    with start(shop, "--edit-agents") as board:
        page = visit(f"{board.url}&view=agents")
        expect(page.get_by_text("No roster yet")).to_be_visible()
        assert_accessible(page)
        button(page, "Start from an example").click()
        button(page, "Save").click()
        link(page, "All agents").click()
        expect(page.locator(".members h2")).to_have_text(["helper"])

    assert len(list(shop.home.glob(".config/postbox/mailboxes/*/agents.toml"))) == 1


@pytest.mark.parametrize(("theme", "width"), [("light", 360), ("dark", 1440)])
def test_it_fits_and_axe_finds_no_violation(roster, board, visit, theme, width):
    (roster.parent / f"knowledge/{'long' * 20}.md").touch()
    size = {"width": width, "height": 800}
    page = visit(f"{board.url}&view=agents", color_scheme=theme, viewport=size)

    def check(shown):
        expect(page.locator(shown)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert_accessible(page)

    check(".members")
    edit(page, "agents.toml").fill("Mine")
    roster.write_text(ROSTER + SERVERS)
    button(page, "Save").click()
    check(".notice pre")


def test_a_roster_of_workers_is_shown_checked_and_kept_free_of_secrets(roster, board, page):
    text = (
        '[workers.api]\nfolder = "."\ncommand = ["cat", "--token", "after-a-flag"]\n'
        '[workers.web]\nfolder = "."\ncommand = "absent --token in-one-word"\n'
    )
    assert "said" in save(board, "agents.toml", text)

    link(page, "Agents").first.click()

    expect(page.get_by_text("Runs cat for each task.")).to_be_visible()
    expect(page.get_by_text("workers.web.command cannot be used")).to_be_visible()
    assert_accessible(page)
    shown = board.request("/api/agents").text + board.api("file?name=agents.toml")["text"]
    assert [secret for secret in SECRETS if secret in shown] == []
    refusal = save(board, "agents.toml", f"{text}per-hour = 0\n")
    assert refusal["line"] == 7 and roster.read_text() == text
