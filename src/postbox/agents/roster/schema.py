"""Parse and validate `agents.toml`. Nothing that it names is run or imported here."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from postbox.agents.roster.tables import Table, suggestion
from postbox.agents.roster.workers import WorkerSpec, parse_worker
from postbox.errors import ConfigError, UsageError
from postbox.model.names import address_key, check_name
from postbox.model.text import listed, one_line

BUILT_IN = [
    *("delegate", "fan_out", "report_status", "search_mailbox", "attach_file"),
    *("snooze", "schedule", "unsnooze"),
]
SHELL, READ_ATTACHMENT, WRITE_MAIL = OPT_IN = ("shell", "read_attachment", "write_mail")
ANTHROPIC, OPENAI, OPENROUTER = APIS = ("anthropic", "openai", "openrouter")
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_DEFAULT_URLS = {
    ANTHROPIC: "https://api.anthropic.com",
    OPENAI: "https://api.openai.com/v1",
    OPENROUTER: "https://openrouter.ai/api/v1",
}
# A name is used as an address, a folder name or a prefix of tool names.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_RESERVED = ("all", "postbox")


@dataclass(frozen=True)
class Provider:
    api: str
    base_url: str
    key_env: str


@dataclass(frozen=True)
class Model:
    provider: Provider
    name: str


@dataclass(frozen=True)
class McpServer:
    """An MCP server: a `command` for stdio, or a `url`. With `only`, just those of its tools."""

    command: list[str]
    env: dict[str, str]
    url: str
    headers: dict[str, str]
    only: list[str] | None
    instructions: str


@dataclass(frozen=True)
class AgentSpec:
    """One agent. `models` are tried in order. `coworkers=None` means all the other agents."""

    name: str
    description: str
    instructions: str
    models: list[Model]
    cache: bool
    tools: list[str]
    without: list[str]
    coworkers: list[str] | None
    whole_mailbox: bool
    folder: str
    max_turns: int
    max_tokens: int
    max_output_tokens: int
    max_history: int
    timeout_ms: int
    request_timeout_ms: int
    max_wait_ms: int
    backoff_ms: int


@dataclass(frozen=True)
class Roster:
    path: str
    members: dict[str, AgentSpec]
    workers: dict[str, WorkerSpec]
    servers: dict[str, McpServer]
    concurrency: int
    ttl_ms: int

    @property
    def folder(self) -> str:
        return folder_of(self.path)

    def coworkers(self, member: AgentSpec) -> dict[str, str]:
        """Map the agents that `member` may delegate to, by name, to their descriptions."""
        names = self.members if member.coworkers is None else member.coworkers
        return {
            name: self.members[key].description if key in self.members else ""
            for name in names
            if (key := address_key(name)) != member.name
        }

    def select(self, names: list[str]) -> tuple[dict[str, AgentSpec], dict[str, WorkerSpec]]:
        """The agents and the workers with these names. With no names, all of them."""
        known = [*self.members, *self.workers]
        for name in names:
            if address_key(name) not in known:
                fix = suggestion(name, known, f"See {self.path}.")
                raise UsageError(f'the roster has no agent or worker "{one_line(name, 64)}"', fix)
        keys = [*map(address_key, names)] or known
        members = {key: self.members[key] for key in keys if key in self.members}
        return members, {key: self.workers[key] for key in keys if key in self.workers}


def folder_of(path: str) -> str:
    """Return the folder that holds a roster's knowledge and tools."""
    return os.path.dirname(os.path.realpath(path))


def parse(text: str, path: str) -> Roster:
    """`path` is the roster's file, which need not exist yet. Raises ConfigError."""
    import tomllib

    try:
        top = Table(path, "", tomllib.loads(text.removeprefix("\ufeff")))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not TOML: {one_line(str(error))}", "Correct it.") from None
    named = {api: Table(path, f"providers.{api}", {}) for api in APIS} | top.tables("providers")
    providers = {name: _provider(name, table) for name, table in named.items()}
    servers = {name: _server(name, table) for name, table in top.tables("mcp").items()}
    defaults = top.table("defaults")
    tables = top.tables("agents", defaults)
    members = {name: _member(name, table, providers, path) for name, table in tables.items()}
    workers = {}
    for name, table in top.tables("workers").items():
        _check_name(name, table, _RESERVED)
        if name in members:
            table.refuse("", f"has the same name as agents.{name}", "Rename one of them.")
        workers[name] = parse_worker(name, table, path, folder_of(path))
    concurrency, ttl_ms = top.number("concurrency", 4, maximum=64), top.duration_ms("ttl", "2m")
    top.finish()
    if not (members or workers):
        fix = "Add a table such as [agents.helper] or [workers.api]."
        top.refuse("", "names no agent and no worker", fix)
    if members:  # Only an agent reads the defaults, so without one every key would look unknown.
        defaults.finish()
    return Roster(path, members, workers, servers, concurrency, ttl_ms)


def _provider(name: str, table: Table) -> Provider:
    api = table.text("api", name if name in APIS else OPENAI).lower()
    base_url = table.url("base_url", _DEFAULT_URLS.get(name, ""))
    # Only built-in providers have a default key, so a key is never sent to the wrong one.
    key_env = table.text("key_env", f"{name.upper()}_API_KEY" if name in APIS else "")
    table.finish()
    if api not in APIS:
        table.refuse("api", f'cannot be "{one_line(api, 40)}"', f"Use {listed([*APIS], 'or')}.")
    if not base_url:
        table.refuse("base_url", "is missing", 'Add one such as "http://localhost:11434/v1".')
    if key_env and not VARIABLE.fullmatch(f"${{{key_env}}}"):
        table.refuse("key_env", "is not a variable's name", "Name the variable that holds the key.")
    return Provider(api, base_url, key_env)


def _server(name: str, table: Table) -> McpServer:
    command, env = table.words("command") or [], table.texts("env")
    url, headers, only = table.url("url"), table.texts("headers"), table.words("only")
    server = McpServer(command, env, url, headers, only, table.text("instructions"))
    table.finish()
    _check_name(name, table, OPT_IN)
    if bool(command) == bool(server.url) or (server.headers if command else env):
        table.refuse("", "needs either command or url", "Use env with command, headers with url.")
    return server


def _member(name: str, table: Table, providers: dict[str, Provider], path: str) -> AgentSpec:
    _check_name(name, table, _RESERVED)
    first, others = table.text("model"), table.words("fallback") or []
    folder = os.path.expanduser(table.text("folder"))
    member = AgentSpec(
        name=name,
        description=" ".join(table.text("description").split()),
        instructions=table.text("instructions"),
        models=[
            _model(spelled, key, table, providers)
            for key, spelled in [("model", first), *(("fallback", other) for other in others)]
            if spelled
        ],
        cache=table.switch("cache", True),
        tools=list(dict.fromkeys(tool.strip().lower() for tool in table.words("tools") or ())),
        without=[tool.strip().lower() for tool in table.words("without") or ()],
        coworkers=table.words("coworkers"),
        whole_mailbox=table.switch("whole_mailbox", False),
        folder=folder and os.path.join(folder_of(path), folder),
        max_turns=table.number("max_turns", 30),
        max_tokens=table.number("max_tokens", 1_000_000),
        max_output_tokens=table.number("max_output_tokens", 8192),
        max_history=table.number("max_history", 100, minimum=0),
        timeout_ms=table.duration_ms("timeout", "15m"),
        request_timeout_ms=table.duration_ms("request_timeout", "5m"),
        max_wait_ms=table.duration_ms("max_wait", "1d"),
        backoff_ms=table.duration_ms("backoff", "30s"),
    )
    table.finish()
    if not first:
        table.refuse("model", "is missing", "Set it there, or under [defaults].")
    for tool in member.without:
        if tool not in BUILT_IN:
            fix = suggestion(tool, BUILT_IN, f"Use {listed(BUILT_IN, 'or')}.")
            table.refuse("without", f'names "{one_line(tool, 40)}", which is not built in', fix)
    for coworker in member.coworkers or ():
        try:
            check_name(coworker, "an address")
        except UsageError as error:
            table.refuse("coworkers", f"is wrong: {error.cause}", error.fix)
    return member


def _model(spelled: str, key: str, table: Table, providers: dict[str, Provider]) -> Model:
    provider, _, name = (part.strip() for part in spelled.partition(":"))
    if provider.lower() not in providers or not name:
        usual = f"Write PROVIDER:MODEL, with {listed(list(providers), 'or')} as the provider."
        fix = suggestion(provider, list(providers), usual) if name else usual
        table.refuse(key, f'cannot be "{one_line(spelled, 80)}"', fix)
    return Model(providers[provider.lower()], name)


def _check_name(name: str, table: Table, taken: tuple[str, ...]) -> None:
    if not _NAME.fullmatch(name) or name in taken:
        fix = f"Use up to 64 of a-z, 0-9, - and _, and not {listed([*taken], 'or')}."
        table.refuse("", "has a name that cannot be used", fix)
