"""The plugin as the real client installs it, and what happens when it is out of place."""

import json
import shutil

import pytest
from support.client import Client
from support.model_api import tool
from support.shop import REPOSITORY

import postbox
from postbox.hooks.commands import COMMANDS


def test_the_plugin_has_the_version_of_the_package():
    manifest = json.loads((REPOSITORY / ".claude-plugin" / "plugin.json").read_text())

    assert manifest["version"] == postbox.__version__


@pytest.mark.parametrize("manifest", ["marketplace.json", "plugin.json"])
def test_the_client_validates_each_manifest_without_a_warning(bare_shop, repository, manifest):
    path = repository / ".claude-plugin" / manifest

    verdict = Client(bare_shop).command("plugin", "validate", "--strict", path)

    assert verdict.strip().endswith("Validation passed")


def test_an_install_offers_each_command_to_the_person_and_only_the_skill_to_the_model(claude):
    session = claude.type(".", "Hello")

    for name in COMMANDS:
        assert f"postbox:{name}" in session.opening["slash_commands"]
        assert f"postbox:{name}" not in session.model.seen
    assert "postbox:postbox: Hand a task" in session.model.seen


def test_an_unwired_folder_is_told_nothing_and_gets_no_files(claude, bare_shop):
    shop = bare_shop
    for name in ("lead", "docs"):
        (shop.root / name).mkdir()
    shop.ok(".", "wire", "--all", ".", "--exclude", "docs", "--mailbox", "_briefs", "--apply")
    shop.send("lead", "docs", "Write the changelog")
    before = sorted(shop.root.rglob("*"))

    session = claude.type("docs", "Hello")

    assert session.person == ""
    assert "postbox: you are" not in session.model.seen
    assert sorted(shop.root.rglob("*")) == before
    assert not (shop.home / ".cache" / "postbox").exists()


def test_a_hook_that_leaves_a_large_input_unread_has_not_failed(claude, bare_shop):
    write = tool("Write", file_path=str(bare_shop.root / "large.txt"), content="line\n" * 100_000)
    flags = ("--allowedTools", "Write", "--include-hook-events")

    session = claude.type(".", "Write it", write, flags=flags)

    hooks = [event for event in session.events if event.get("subtype") == "hook_response"]
    assert "PostToolUse:Write" in [hook["hook_name"] for hook in hooks]
    assert {hook["outcome"] for hook in hooks} == {"success"}


@pytest.mark.parametrize("lost", ["bin", "src"])
def test_a_prompt_gets_through_when_the_plugins_files_have_vanished(claude, shop, lost):
    (installed,) = (shop.home / ".claude/plugins/cache/postbox/postbox").iterdir()
    shutil.rmtree(installed / lost)

    session = claude.type("api", "Is anybody there?")

    assert "Is anybody there?" in session.model.seen
    assert "postbox: its hook could not run" in session.person
