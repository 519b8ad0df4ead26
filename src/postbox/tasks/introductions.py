"""Register the addresses of configured folders, even if `postbox wire` never ran in them."""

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
    """Record the caller as seen, and its session as open if given a harness. May raise OSError."""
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
    """Register the sibling folders that use the caller's mailbox. Runs once per context."""
    if context.neighbours_introduced or not context.config.path:
        return
    context.neighbours_introduced = True
    parent, mailbox = os.path.dirname(context.config.folder), os.path.realpath(context.store.root)
    for name in os.listdir(parent) if os.access(parent, os.R_OK) else ():
        if os.path.isfile(os.path.join(parent, name, CONFIG_NAME)):
            try:
                config = load_config(os.path.join(parent, name))
            except ConfigError:
                continue  # That folder's own sessions will see the error.
            is_same_tenant = (config.tenant or DEFAULT_TENANT) == context.store.tenant
            if is_same_tenant and os.path.realpath(config.directory) == mailbox:
                _register(context.store, config)


def _register(store: Store, config: Config) -> None:
    try:
        for address in config.identities:
            if not agents.look_up(store, address):
                agents.register(store, agents.AddressRecord(address, _lasting_folder(config)))
        if config.target_match == CWD_GLOB and not agents.any_reads_globs(store):
            agents.register_glob_reader(store)
    except OSError:
        pass  # A sandboxed reader cannot write here; its hooks will register it.


def _lasting_folder(config: Config) -> str:
    """Prefer the main checkout, since an address outlives the worktree that first used it."""
    main = main_config(config)
    return (main if main and main.identities == config.identities else config).folder
