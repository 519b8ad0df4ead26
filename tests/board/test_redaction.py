"""Which parts of a roster are hidden, and that each comes back as it was."""

import re
import time

import pytest
import tomllib
from hypothesis import given, settings
from hypothesis import strategies as st

from postbox.board.redaction.placeholders import Redaction
from postbox.board.redaction.values import NotToml
from postbox.errors import ConfigError

KEY = b"k" * 32
ENV, SERVER, AGENT = "[mcp.gh.env]\n", "[mcp.gh]\n", "[agents.lead]\n"

# What is between « and » must be hidden, and nothing else.
HIDDEN = [
    ENV + 'GITHUB_PAT = "«plain»"',
    ENV + 'A = "«1»"\nB = \'«c:\\dir»\'\n"C#" = "«a\\"b\\\\c\\u00e9»" # note',
    ENV + "A = \"\"\"\n«one»\n  «two\\»\n«three\"»\"\"\"\nB = '''«it's»\n'''",
    ENV + 'PIN = «1234»\nDAY = «2020-01-01»\nON = «true»\nLIST = ["«a»", «true», ["«b»"]]',
    ENV + 'A = "«${USER}:word»"\nB = "«é 🔑»"',
    SERVER + 'env = { A = "«a»", B.C = "«b»" }\nheaders."X-Y" = "«Bearer c»"',
    SERVER + 'command = "gh"\n[agents.a]\n[mcp.b]\n[mcp.gh.env]\nA = "«a»"',
    'mcp = { gh = { env = { A = "«a»" } } }',
    'MCP.gh."\\u0065nv".A = "«a»"',
    '[mcp.gh.evn]\nA = "«a»"\n[mcpServers.gh.env]\nA = "«a»"\n[workers.w]\nenv.A = "«a»"',
    '[[mcp]]\ntoken = "«a»"',
    AGENT + 'api_key = "«a»"\napiKey = "«a»"\nPASSWORD_2 = «5»\nGITHUB_PAT = "«a»"',
    '[providers.p]\nkey_env = "«0a1b2c3d4e»"\n[providers.q]\nkey_env = "«my-key»"',
    SERVER + 'command = ["x", "--token", "«a b»", "--api-key=«c»", "--port", "80"]',
    SERVER + 'command = [\n  "--client-secret", # why\n  \'«a»\',\n  "-u", "me:«b»",\n]',
    SERVER + 'command = ["-e", "DB_PASSWORD=«a&b»", "-H", "X-Api-Key: «b»", \'{"apiKey":"«c»"}\']',
    SERVER + 'command = "x --token «a» --password \\"«b c»\\" -u me:«d» --v"',
    SERVER + 'command = """\nx \\\n  --token\\t«a\\u0062» \\\n  -v"""',
    "[workers.w]\ncheck = '''\nTOKEN=«a» curl -H 'Authorization: Bearer «b»'\n'''",
    SERVER + 'url = "https://me:«p@ss/w\\u00f6rd»@host/mcp?api_key=«a»&page=1&sig=«b»"',
    SERVER + 'url = "https://«a-bare-token»@host/s/«0a1b2c3d4e5f6a7b8c9d0e»/mcp"',
    SERVER + 'command = ["x", "postgres://me:«a»@db/x", "redis://:«b»@db"]',
    AGENT + f'instructions = "Use «ghp_{"a" * 20}», or «\\u0073k-{"b" * 20}»."',
    AGENT + 'instructions = "See https://me:«word»@host and send Bearer «a1b2c3d4» to it."',
    AGENT + 'instructions = """\n-----BEGIN PRIVATE KEY-----\n«abc»\n-----END PRIVATE KEY-----"""',
    '# api_key = "«a b»"\n# token = «word»\n# password: «word»\n# set TOKEN=«word» first',
    '# sshkey = "«a»"\n# run it with --token «word» -v\n# send Bearer «abcdefgh» to it',
    AGENT + "instructions = '''\nLog in with password=«word» and api_key = \"«word»\".'''",
    SERVER + 'command = ["docker", "-e", "DB=«a»", "-e", "HOME", "--header", "Cookie: «a=b; c=d»"]',
    f"# was: «sk-ant-{'a' * 16}», and https://me:«word»@host",
    ENV + '# OLD = "«a\\"b»"\nA = "«new»" # A = \'«old»\'\n\n# B = "«c»"\n[agents.a]\n# ttl = "1m"',
    ENV + '# [agents.a]\n# ttl = "1m"\nA = "«a»"\n# B = "«b»"',
    '# [mcp.old]\n# command = "x --token «a» -v"\n#\n# [mcp.old.env]\n# A = "«b»"',
    '# env = { A = "«a»", B = "«b»" }\n# folder = "x"\n# headers.X = "«c»"',
    ENV + "# A = '''\n# «one»\n#\n# «two»\n# '''",
    SERVER + 'command = [\n  "x",\n  # "--token", "«a»",\n  # "--key",\n  # "«b»",\n]',
    ENV + 'A = "«in-use-now»"\n[agents.a] # it has «in-use-now» too',
    '# «HIDDEN-0123456789abcdef»\n[agents."«HIDDEN-0123456789ab»"]',
]
SHOWN = [
    AGENT + 'instructions = "Use Bearer authentication. Pass --token to it, as key=value."',
    AGENT + "description = '''\nThe password: never tell.\ntoken = a word\n'''",
    "# It uses Bearer authentication\n# Pass --token to it. The key: keep it safe.",
    AGENT + 'max_tokens = 5\nmodel = "anthropic:claude-sonnet-4-6"\n# max_output_tokens = 9',
    '[providers.p]\nkey_env = "S3_API_KEY"\nbase_url = "http://localhost:11434/v1/@me"',
    '[agents.env]\nmodel = "a:b"\n[mcp.headers]\ncommand = "x"\n[agents.token]\nfolder = "."',
    ENV + 'A = "${A}"\nB = "Bearer ${B}"\nC = ""\n# D = "${D}"',
    SERVER + 'url = "https://${USER}:${WORD}@host/?token=${TOKEN}"',
    SERVER
    + 'command = ["--token", "${T}", "--token-file", "t", "--no-auth", "x", "--auth", "--v"]',
    '[workers.w]\ncheck = "x --token $TOKEN ssh://git@host/x"',
    "",
]


def placeholders(text):
    return re.findall(r"HIDDEN-\w+", text)


@pytest.mark.parametrize("marked", HIDDEN + SHOWN)
def test_only_the_secrets_are_hidden_and_every_byte_comes_back(marked):
    text = re.sub("[«»]", "", marked)

    redaction = Redaction(text, KEY)

    assert re.sub(r"HIDDEN-\w{16}", "«»", redaction.text) == re.sub("«.*?»", "«»", marked)
    assert redaction.restore(redaction.text) == text


@settings(deadline=None)
@given(st.lists(st.sampled_from([*"\"'\\#=\n {}[],.a", '"""', "--token", "key", "://", "@", ":"])))
def test_any_value_and_any_comment_come_back(parts):
    value = "".join(parts)
    spelled = value.replace("\\", "\\\\").replace('"', '\\"')
    comment = value.replace("\n", "\n#")
    text = f'{SERVER}command = """{spelled}""" #{comment}\nenv.A = """Z{spelled}Z"""\n#{comment}'
    assert tomllib.loads(text)["mcp"]["gh"]["env"]["A"] == f"Z{value}Z"

    redaction = Redaction(text, KEY)

    assert "Z" not in redaction.text
    assert redaction.restore(redaction.text) == text


@pytest.mark.parametrize("text", ['A = "a', "A = a", "A = 1\nA = 2", "[[a]]\n[b]\n[[a]]\nkey = 1"])
def test_a_text_whose_values_cannot_be_placed_is_refused(text):
    with pytest.raises(NotToml):
        Redaction(text, KEY)


def test_a_placeholder_follows_its_secret_and_not_its_place():
    shown = Redaction(ENV + 'A = "one"\nB = "two"', KEY).text
    one, two = placeholders(shown)

    swapped = Redaction(ENV + 'A = "two"\nB = "one"', KEY)

    assert swapped.restore(f"C = '{two}'\n# D = \"{one}\"") == "C = 'two'\n# D = \"one\""
    with pytest.raises(ConfigError, match=r"line 3: .* no longer known"):
        Redaction(ENV + 'A = "one"\nB = "rotated"', KEY).restore(shown)


def test_a_placeholder_that_is_damaged_or_made_with_another_key_is_refused():
    redaction = Redaction(ENV + 'A = "one"', KEY)
    (placeholder,) = placeholders(redaction.text)
    (foreign,) = placeholders(Redaction(ENV + 'A = "one"', b"another key").text)

    for wrong in (placeholder[:-1], f"{placeholder}0", foreign):
        with pytest.raises(ConfigError, match="no longer known"):
            redaction.restore(f'A = "{wrong}"')


def test_quotes_that_would_change_a_secret_are_refused():
    redaction = Redaction(ENV + "A = 'a\\tb'\nB = \"a\\tb\"", KEY)
    literal, escaped = placeholders(redaction.text)

    for edited in (f'A = "{literal}"', f"A = '{escaped}'"):
        with pytest.raises(ConfigError, match=r"line 2: .* another value inside these quotes"):
            redaction.restore(f"B = '{literal}'\n{edited}")


@pytest.mark.parametrize("unit", ["a", " ", "token=", "://a:", "a.", "--key ", "eyJ-", "a={", "#"])
def test_a_long_line_takes_no_long_time(unit):
    line, began = unit * (100_000 // len(unit)), time.process_time()
    text = f"{SERVER}command = '{line}'\n#{line}"

    redaction = Redaction(text, KEY)

    assert redaction.restore(redaction.text) == text
    assert time.process_time() - began < 10
