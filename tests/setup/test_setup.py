import json
import shutil
import stat

import pytest
import tomllib
from support import editable
from support.parts import missing, require
from support.shop import BUNDLED, REPOSITORY

CLIENTS = ("--claude", "--codex", "--gemini")
EVERYTHING = (*CLIENTS, "--project", "--completion", "bash")
THEIRS = [{"hooks": [{"type": "command", "command": f"other-tool {n}"}]} for n in (1, 2)]
FILES = {
    "home/.claude/settings.json": '{\n\t"model": "café",\n\t"hooks": {"Stop": []}\n}\n',
    "home/.claude.json": '{"numStartups":1.50,"mcpServers":{}}\n',
    "home/.codex/config.toml": "# mine\n[sandbox_workspace_write]\nwritable_roots = ['/a'] # x\n",
    "home/.codex/hooks.json": json.dumps({"hooks": {"SessionStart": THEIRS}}, indent=4) + "\n",
    "home/.gemini/settings.json": '// top\n{\n  "url": "http://x" /* a */ // last\n}\n',
    "home/.bashrc": "alias l=ls\n",
    "shop/lead/CLAUDE.md": "# Rules\n\nBe brief.\n",
    "shop/lead/AGENTS.md": "Test first.\n\n\n",
}
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "unended": lambda text: text.rstrip(),
    "blank": lambda text: "",
}


@pytest.fixture
def top(shop):
    return shop.home.parent


@pytest.fixture
def setup(shop):
    command = editable.install(shop)

    def run(*words, folder="lead", code=0, env=None):
        ran = shop.execute([command, "setup", *words], folder, env)
        assert ran.code == code, ran
        return ran

    return run


@pytest.fixture
def state(shop, setup):
    """Every path of the person's, with its mode and its bytes or its link."""

    def of(path):
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return path.lstat().st_mode, content

    return lambda: {path: of(path) for root in (shop.home, shop.root) for path in root.rglob("*")}


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_bytes(text.encode())


def checked(shop, client, code):
    ran = shop.run("lead", "doctor", "--integrations")
    assert ran.code == code, ran
    (found,) = [each for each in ran.json["integrations"] if each["client"] == client]
    return found["receiving"], "\n".join(problem["problem"] for problem in ran.json["problems"])


def test_uninstalling_from_a_bare_home_leaves_no_file_and_no_folder(shop, setup, state):
    before = state()
    setup(*EVERYTHING)
    setup("--completion", "fish")
    assert (shop.home / ".config/fish/completions/postbox.fish") in state()

    setup("--uninstall")

    assert state() == before


@pytest.mark.parametrize("saved", SAVED)
def test_uninstalling_leaves_each_file_byte_for_byte_as_it_was(top, setup, state, saved):
    write(top, {name: SAVED[saved](text) for name, text in FILES.items()})
    for index, name in enumerate(FILES):
        (top / name).chmod(0o640)
        if index % 2 == 0:
            (top / name).symlink_to((top / name).rename(top / f"home/dotfile{index}"))
    before = state()

    setup(*EVERYTHING)
    for name in FILES:
        data = (top / name).read_bytes()
        assert b"postbox" in data and (top / name).lstat().st_mode == before[top / name][0]
        assert stat.S_IMODE((top / name).stat().st_mode) == 0o640
        assert data.count(b"\r\n") == data.count(b"\n") * (saved == "windows")
    setup(*EVERYTHING, "--uninstall")

    assert state() == before


@pytest.mark.parametrize("saved", ["plain", "windows"])
def test_what_the_person_changed_in_between_stays(top, setup, saved):
    def edited(text):
        for old, new in (("café", "thé"), ("1.50", "2.50"), ("mine", "ours"), ("tool 2", "tool 3")):
            text = text.replace(old, new)
        return text.replace("// top", "// new").replace("=ls", "=dir").replace("Be ", "Stay ")

    files = {name: SAVED[saved](text) for name, text in FILES.items()}
    write(top, files)
    setup(*EVERYTHING)
    write(top, {name: edited((top / name).read_bytes().decode()) for name in files})

    setup("--uninstall")

    now = {name: (top / name).read_bytes().decode() for name in files}
    assert now == {name: edited(text) for name, text in files.items()}


def test_what_the_person_added_to_our_files_lists_and_groups_stays(shop, setup):
    setup("--claude")
    path, skill = shop.home / ".claude/settings.json", shop.home / ".claude/skills/postbox/SKILL.md"
    values = json.loads(path.read_text())
    values["hooks"]["Stop"][0]["hooks"][0]["timeout"] = 99
    values["hooks"]["Stop"][0]["hooks"] += THEIRS[0]["hooks"]
    values["sandbox"]["filesystem"]["allowWrite"].append("/theirs")
    path.write_text(json.dumps(values))
    skill.write_text("My own words")

    setup("--uninstall")

    sandbox = {"filesystem": {"allowWrite": ["/theirs"]}}
    assert json.loads(path.read_text()) == {"sandbox": sandbox, "hooks": {"Stop": THEIRS[:1]}}
    assert skill.read_text() == "My own words"


def test_what_was_there_before_is_neither_replaced_nor_removed(shop, setup, state):
    config = "[mcp_servers.postbox]\nurl = 'http://127.0.0.1:1'\n[sandbox_workspace_write]\n"
    write(shop.home, {".codex/config.toml": f"{config}writable_roots = ['{shop.mailbox}']\n"})
    before = state()

    assert "config.toml" not in setup("--codex").out
    setup("--uninstall")

    assert state() == before


def test_other_tools_hooks_stay_in_order_and_a_second_run_changes_nothing(shop, setup, state):
    write(shop.home, {".claude/settings.json": json.dumps({"hooks": {"SessionStart": THEIRS}})})
    setup(*EVERYTHING)
    once = state()

    assert "nothing to change" in setup(*EVERYTHING).out

    groups = json.loads((shop.home / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    assert groups[:2] == THEIRS and state() == once
    assert len([group for group in groups if "hook SessionStart" in str(group)]) == 1


def test_a_dry_run_shows_the_diff_and_writes_nothing(shop, top, setup, state):
    write(top, FILES)
    before = state()

    shown = setup(*EVERYTHING, "--dry-run").out

    assert f"+writable_roots = [\"{shop.mailbox}\", '/a'] # x\n" in shown
    assert f"--- /dev/null\n+++ {shop.home}/.codex/skills/postbox/SKILL.md" in shown
    assert state() == before
    setup("--codex")
    installed = state()
    files = setup("--uninstall", "--dry-run", "--json").json["files"]
    assert any("-[mcp_servers.postbox]" in file["diff"] for file in files)
    assert state() == installed


def test_each_file_is_backed_up_where_only_the_person_can_read_it(shop, top, setup):
    write(top, FILES)
    setup("--claude")

    (backup,) = (shop.home / ".config/postbox/setup").glob("*.claude.json")
    assert backup.read_text() == FILES["home/.claude.json"]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600


def test_one_client_can_be_uninstalled_alone(shop, setup):
    setup(*CLIENTS)
    setup("--uninstall", "--codex")

    assert not (shop.home / ".codex").exists()
    assert checked(shop, "claude", 1)[0]


def test_a_second_mailbox_joins_the_first_and_another_postbox_takes_the_hooks_over(
    shop, setup, state
):
    shop.ok(".", "init", "--mailbox", "other")
    before = state()
    setup("--codex")

    shop.ok(".", "setup", "--codex")

    config = tomllib.loads((shop.home / ".codex/config.toml").read_text())
    roots = config["sandbox_workspace_write"]["writable_roots"]
    assert sorted(roots) == [str(shop.mailbox), str(shop.root / "other")]
    assert config["mcp_servers"]["postbox"]["command"] == str(shop.home / "bin/postbox")
    (group,) = json.loads((shop.home / ".codex/hooks.json").read_text())["hooks"]["Stop"]
    assert str(BUNDLED) in group["hooks"][0]["command"]
    setup("--uninstall")
    assert state() == before


def test_a_cloned_config_cannot_open_the_sandbox_to_a_folder_that_is_no_mailbox(shop, setup):
    write(shop.root, {"cloned/.postbox.toml": 'handoff_dir = "~"\n'})

    assert "no sandbox was opened" in setup("--codex", folder="cloned").out
    assert "writable_roots" not in (shop.home / ".codex/config.toml").read_text()


def test_the_clients_own_variables_say_where_their_settings_are(shop, setup):
    locations = {"CLAUDE_CONFIG_DIR": "a", "CODEX_HOME": "b", "GEMINI_CLI_HOME": "c"}
    setup(*CLIENTS, env={name: str(shop.home / location) for name, location in locations.items()})

    for name in ("a/.claude.json", "a/settings.json", "b/config.toml", "c/.gemini/settings.json"):
        assert "postbox" in (shop.home / name).read_text()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        (".claude/settings.json", b'{"a": 1,}', "line 1"),
        (".claude/settings.json", b"// Claude Code ignores such a file\n{}", "line 1"),
        (".claude/settings.json", b'{"hooks": []}', "hooks is not an object"),
        (".claude.json", "{}".encode("utf-16"), "not UTF-8"),
        (".codex/config.toml", b"a = 1\na = 2\n", "line 2"),
        (".codex/config.toml", b"mcp_servers = {}\n", "under [mcp_servers]"),
        (".codex/config.toml", b"sandbox_workspace_write.writable_roots = 'x'\n", "not a list"),
        (".gemini/settings.json", b"[" * 100_000, "JSON object"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_parsed_is_named_and_left(shop, setup, name, data, cause):
    path = shop.home / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)

    said = setup(*CLIENTS, code=1).out

    (line,) = [line for line in said.splitlines() if str(path) in line]
    assert cause in line and path.read_bytes() == data
    assert len(list(shop.home.glob(".*/skills/postbox/SKILL.md"))) == 2


def test_a_file_that_broke_in_between_is_left_and_can_be_uninstalled_once_mended(
    shop, setup, state
):
    before = state()
    setup("--gemini")
    path = shop.home / ".gemini/settings.json"
    good = path.read_text()
    path.write_text(good + "oops")

    assert str(path) in setup("--uninstall", code=1).out
    path.write_text(good)
    setup("--uninstall")

    assert state() == before


def test_a_refused_write_is_named_and_doctor_shows_that_client_as_not_receiving(shop, setup):
    path = shop.home / ".codex/config.toml"
    write(shop.home, {".codex/config.toml": "# mine\n"})
    sandbox = [
        require("unshare"),
        "-rm",
        "sh",
        "-c",
        'mount -o bind,ro "$0" "$0" && exec "$@"',
        path,
    ]
    if shop.execute([*sandbox, "true"], ".").code:
        missing("`unshare` cannot make a mount namespace here")

    ran = shop.execute([*sandbox, "postbox", "setup", "--codex", "--claude"], "lead")

    assert ran.code == 1 and f"{path} cannot be written" in ran.out
    assert path.read_text() == "# mine\n"
    receiving, problems = checked(shop, "codex", 1)
    assert not receiving and str(path) in problems
    assert checked(shop, "claude", 1)[0]


def test_without_the_extra_the_rest_is_done_and_one_command_is_named(shop):
    shop.environment["PATH"] = f"{shop.home / 'bin'}:/usr/bin:/bin"

    said = shop.ok("lead", "setup", "--claude").out

    assert f"uv tool install '{REPOSITORY}[mcp]'" in said
    assert f"export PATH={BUNDLED.parent}" in said
    assert not (shop.home / ".claude.json").exists()
    receiving, problems = checked(shop, "claude", 0)
    assert receiving and "no MCP server" in problems


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        (".claude/settings.json", "{", '{"disableAllHooks": true,', "by disableAllHooks"),
        (".codex/config.toml", "", "features.hooks = false\n", "by features.hooks"),
        (".gemini/settings.json", "{", '{"hooksConfig": {"enabled": false},', "by hooksConfig"),
        (".gemini/settings.json", '"BeforeAgent"', '"Never"', "no working hooks"),
        (".codex/hooks.json", "venv/bin", "gone/bin", "no working hooks"),
        (".codex/config.toml", "", "oops\n", "cannot be read"),
    ],
)
def test_doctor_says_why_a_client_is_not_receiving(shop, setup, name, old, new, problem):
    client, path = name.split("/")[0][1:], shop.home / name
    shop.environment["PATH"] = f"{shop.home / 'bin'}:/usr/bin:/bin"
    setup(f"--{client}")
    path.write_text(path.read_text().replace(old, new, 1))

    receiving, problems = checked(shop, client, 1)

    assert not receiving and problem in problems


def test_doctor_starts_the_server_and_knows_the_plugin(shop, setup):
    write(shop.home, {".claude/settings.json": '{"enabledPlugins": {"postbox@postbox": true}}'})
    assert checked(shop, "claude", 0)[0]
    setup("--claude")
    assert "MCP" not in checked(shop, "claude", 0)[1]

    shutil.rmtree(shop.home.parent / "venv/lib")

    assert "does not start" in checked(shop, "claude", 0)[1]


def test_a_linked_claude_md_gets_the_block_once_and_a_colleague_can_remove_it(shop, setup):
    agents = shop.root / "lead/AGENTS.md"
    agents.write_text("Test first.\n")
    (shop.root / "lead/CLAUDE.md").symlink_to("AGENTS.md")
    setup("--project")
    assert agents.read_text().count("postbox: begin") == 1
    shutil.rmtree(shop.home / ".config")

    setup("--project", "--uninstall")

    assert agents.read_text() == "Test first.\n"


def test_a_block_that_lost_its_end_takes_none_of_the_persons_text(shop, setup):
    setup("--project")
    path = shop.root / "lead/AGENTS.md"
    path.write_text(damaged := path.read_text().replace("<!-- postbox: end -->", "Mine"))

    assert "lost its last line" in setup("--uninstall", code=1).out
    assert path.read_text() == damaged


def test_a_new_bash_has_the_completion(shop, setup):
    setup("--completion", "/bin/bash")

    assert "_postbox" in shop.execute(["bash", "-ic", "complete -p postbox"], ".").out


@pytest.mark.parametrize(("words", "fix"), [((), "--codex"), (("--completion", "csh"), "zsh")])
def test_a_usage_error_says_what_to_give(shop, words, fix):
    assert fix in shop.run("lead", "setup", *words).refused(2)
