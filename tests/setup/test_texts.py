"""Editing JSON and TOML in place."""

import json
import sys

import pytest
import tomllib
from hypothesis import given, settings
from hypothesis import strategies as st

from postbox.errors import ConfigError
from postbox.runtime.json_comments import without_comments
from postbox.setup.json_text import rewritten
from postbox.setup.parts import TomlItem, TomlTable

WORDS = st.text('ab/*"\\é,', max_size=3)
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
OBJECTS = st.dictionaries(WORDS, VALUES, max_size=4)
GAPS = ("", " ", "\n  ", "\r\n\t", ' /* ", */ ', " // } x\n")
SERVER = TomlTable("", "config.toml", {"command": 'a "b" é'}, ["mcp_servers", "postbox"])
ROOT = TomlItem("", "config.toml", "/Zoë's/box", ["sandbox_workspace_write", "writable_roots"])
CONFIGS = [
    "",
    "# only a comment\n",
    'model = "x"  # why\n\n[mcp_servers.other]\ncommand = "y"\n',
    'text = """\n[mcp_servers.postbox]\n\\""" " """"\n',
    "raw = '''\n[sandbox_workspace_write]'''\n",
    "[sandbox_workspace_write]\nnetwork_access = true\n[[a.b]]\nwhen = 1979-05-27 07:32:00\n",
    "[ sandbox_workspace_write ] # c\nwritable_roots = []\n",
    '["sandbox_workspace_write"]\n"writable_roots" = [\n  "/a]", # first\n  \'/b\',\n]\n',
    'sandbox_workspace_write.network_access = true\nmcp_servers.x.command = "y"\n[tui]\n',
    'sandbox_workspace_write . writable_roots = [ "/a" ]\nx = { y = [1, {z = "}"}] }\n',
]


def written(value, gap):
    if isinstance(value, dict):
        items = [f"{json.dumps(k)}{gap()}:{gap()}{written(v, gap)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [written(item, gap) for item in value]
    else:
        return json.dumps(value)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + (",".join(gap() + item + gap() for item in items) or gap()) + closing


@settings(derandomize=True, deadline=None, max_examples=300)
@given(OBJECTS, OBJECTS, st.randoms())
def test_any_json_can_be_given_any_values(old, new, random):
    text = written(old, lambda: random.choice(GAPS))

    assert rewritten(text, old) == text
    assert json.loads(without_comments(rewritten(text, new))) == new


@settings(derandomize=True, deadline=None, max_examples=300)
@given(OBJECTS.filter(bool), VALUES, st.randoms())
def test_adding_a_member_and_removing_it_gives_the_same_text(old, value, random):
    text = written(old, lambda: random.choice(GAPS))

    assert rewritten(rewritten(text, {**old, "new": value}), old) == text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("config", CONFIGS)
def test_codexs_config_gains_only_our_settings_and_loses_only_them(config, newline):
    text = config.replace("\n", newline)
    expected = tomllib.loads(text)
    expected.setdefault("mcp_servers", {})["postbox"] = SERVER.value
    sandbox = expected.setdefault("sandbox_workspace_write", {})
    sandbox["writable_roots"] = [ROOT.value, *sandbox.get("writable_roots", ())]
    assert not (SERVER.is_in(text) or ROOT.is_in(text))

    added = ROOT.added_to(SERVER.added_to(text))

    assert tomllib.loads(added) == expected
    assert ROOT.taken_from(SERVER.taken_from(added, text), text) == text


@pytest.mark.parametrize("line", ['b = "open', "[table", "b", "b = [1,", "b = ", "= 1"])
def test_broken_toml_is_refused_without_tomllib_too(line, monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 9))

    with pytest.raises(ConfigError, match=r"config\.toml is not TOML at line 2"):
        SERVER.is_in(f"a = 1\n{line}\n")
