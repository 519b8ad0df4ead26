"""The real Codex under a permission profile, which ignores the older sandbox settings."""

import json
import re

import pytest
from support.model_api import tool
from support.other_clients import Codex
from support.other_models import ResponsesModel
from support.shop import BUNDLED

SEND = tool("exec_command", cmd=f"{BUNDLED} send api Hello", yield_time_ms=30_000)
# The workspace's profile leaves /tmp open, and tests lie there.
DEV = '[permissions.dev]\nextends = ":workspace"\nfilesystem.":slash_tmp" = "read"\n'


@pytest.fixture
def codex(shop):
    return Codex(shop)


def configure(codex, name, tables=""):
    path = codex.home / "config.toml"
    path.write_text(f'default_permissions = "{name}"\n{path.read_text()}\n{tables}')
    return path


def send(codex):
    return codex._finish(["exec", "--skip-git-repo-check", "Go"], "lead", ResponsesModel([SEND]))


def problems(shop):
    found = shop.run("lead", "doctor", "--integrations").json["problems"]
    return [each["problem"] for each in found if "permission profile" in each["problem"]]


def test_setup_opens_the_mailbox_in_the_users_profile(shop, codex):
    shop.ok("lead", "setup", "--codex")
    config = configure(codex, "dev", DEV)

    refused = send(codex).seen
    assert "Read-only file system" in refused and "outside it: postbox setup --codex" in refused
    assert len(problems(shop)) == 1 and not shop.files("ready")

    assert "permission profile" in shop.ok("lead", "setup", "--codex").out
    send(codex)
    assert len(shop.files("ready")) == 1 and problems(shop) == []

    shop.ok("lead", "setup", "--uninstall")
    assert str(shop.mailbox) not in config.read_text() and DEV in config.read_text()


def test_a_built_in_profile_is_named_with_settings_that_work(shop, codex):
    config = configure(codex, ":read-only")

    said = shop.ok("lead", "setup", "--codex").out
    (problem,) = problems(shop)
    send(codex)
    assert problem in said and not shop.files("ready")

    choice, *settings = re.findall(r'(\w+ = "[^"]+"|"[^"]+" = "write")(?: under (\S+\]))?', problem)
    tables = "".join(f"{table}\n{line}\n" for line, table in settings)
    text = config.read_text().replace('default_permissions = ":read-only"', choice[0])
    config.write_text(text + tables)
    send(codex)
    assert len(shop.files("ready")) == 1 and problems(shop) == []


def test_a_worker_reaches_the_mailbox_under_a_profile(shop, codex):
    configure(codex, "dev", DEV)
    task = shop.send("lead", "api", "Add GET /health")
    note = tool("exec_command", cmd=f"postbox note {task} Begun", yield_time_ms=30_000)

    codex.drive("api", ResponsesModel([note, "Added"]))

    assert shop.ok("lead", "show", task).json["notes"][0]["text"] == "Begun"


@pytest.mark.parametrize(
    "tables",
    [
        '[permissions.dev]\nfilesystem = { ":root" = "read" }\n',
        '[permissions.dev.filesystem]\n":root" = "read"\nMAILBOX = "deny"\n',
    ],
)
def test_an_inline_table_or_the_users_own_rule_is_left_and_named(shop, codex, tables):
    tables = tables.replace("MAILBOX", json.dumps(str(shop.mailbox)))
    config = configure(codex, "dev", tables)

    said = shop.ok("lead", "setup", "--codex").out

    assert tables in config.read_text() and "may not write the mailbox" in said
    assert len(problems(shop)) == 1


def test_a_projects_own_profile_is_named(shop, codex):
    shop.ok("lead", "setup", "--codex")
    (shop.root / "lead/.codex").mkdir()
    (shop.root / "lead/.codex/config.toml").write_text(f'default_permissions = "dev"\n{DEV}')

    assert "[permissions.dev.filesystem]" in problems(shop)[0]


def test_a_path_that_reads_as_a_pattern_does_not_stop_codex_from_starting(shop, codex):
    configure(codex, "dev", DEV)
    assert shop.ok("lead", "send", "api", "Hello", "--dir", "../[box]")

    said = shop.ok("lead", "setup", "--codex", "--dir", "../[box]").out

    assert "move the mailbox" in said and send(codex).requests
