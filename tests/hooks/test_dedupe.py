"""The plugin's hook and one in the settings, fired for the same event."""

import json

from support.shop import BUNDLED


def from_settings(shop, event, **fields):
    payload = {"session_id": "one", "cwd": str(shop.root / "api"), "hook_event_name": event}
    return shop.execute([BUNDLED, "hook", event], "api", stdin=json.dumps({**payload, **fields}))


def test_only_one_warns_of_a_reserved_file_and_the_next_edit_is_warned_again(shop):
    shop.ok("web", "lock", "acquire", "--path", shop.root / "api/app.py")
    edit = {"tool_input": {"file_path": "app.py"}}

    assert "RESERVED" in shop.hook("api", "PreToolUse", "one", tool_use_id="1", **edit).model
    assert from_settings(shop, "PreToolUse", tool_use_id="1", **edit).out == ""
    assert "RESERVED" in from_settings(shop, "PreToolUse", tool_use_id="2", **edit).model


def test_only_one_reminds_a_resumed_session_of_its_claims(shop):
    for text in ("First", "Second"):
        shop.ok("api", "claim", shop.send("lead", "api", text), "--session", "one")

    assert from_settings(shop, "SessionStart", source="resume").model.count("HOLDING") == 2
    assert shop.hook("api", "SessionStart", "one", source="resume").out == ""
