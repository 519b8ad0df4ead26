"""Make configured folders' addresses known, also if postbox's own `wire` never ran on them."""

from __future__ import annotations

import os

from postbox.config.find import CONFIG_NAME
from postbox.config.load import load_config, main_config
from postbox.config.settings import Config
from postbox.context.context import Context
from postbox.errors import ConfigError
from postbox.model.matching import CWD_GLOB
from postbox.model.task import DEFAULT_TENANT
from postbox.store import agents, presence
from postbox.store.layout import Store


def introduce(context: Context, session: str | None, harness: str | None) -> None:
    """The caller is here now; with a harness, its session is open. May raise OSError."""
    store, config = context.store, context.config
    if not store.open():
        return
    if config.path:
        _register(store, config)
    owner = context.owner(session)
    own = context.identities_of(owner)
    if harness:
        presence.record_open(store, own[0], owner, harness, config.cwd)
    elif config.identities or own is not context.identities:
        presence.record_seen(store, own[0])


def introduce_neighbours(context: Context) -> None:
    """The folders beside the caller's that are on its mailbox. Looked for once."""
    if context.met_neighbours or not context.config.path:
        return
    context.met_neighbours = True
    parent, mailbox = os.path.dirname(context.config.folder), os.path.realpath(context.store.root)
    for name in os.listdir(parent) if os.access(parent, os.R_OK) else ():
        if os.path.isfile(os.path.join(parent, name, CONFIG_NAME)):
            try:
                config = load_config(os.path.join(parent, name))
            except ConfigError:
                continue  # Its own sessions are told.
            if (
                os.path.realpath(config.directory) == mailbox
                and _tenant(config) == context.store.tenant
            ):
                _register(context.store, config)


def _register(store: Store, config: Config) -> None:
    try:
        for address in config.identities:
            if not agents.look_up(store, address):
                agents.register(store, agents.AddressRecord(address, _lasting_folder(config)))
        if config.target_match == CWD_GLOB and not agents.any_reads_globs(store):
            agents.register_glob_reader(store)
    except OSError:
        pass  # A reader in a sandbox; its hooks will do it.


def _lasting_folder(config: Config) -> str:
    """An address outlives the worktree that first used it."""
    main = main_config(config)
    return (main if main and main.identities == config.identities else config).folder


def _tenant(config: Config) -> str:
    return config.tenant or DEFAULT_TENANT
