"""Load the settings that apply to a folder."""

from __future__ import annotations

import os

from postbox.config import find
from postbox.config.settings import KEYS, Config, apply
from postbox.errors import ConfigError
from postbox.model.names import check_name, nearest
from postbox.model.text import one_line
from postbox.runtime.packages import load_toml

_MAX_CONFIG_BYTES = 1 << 20


def load_config(
    cwd: str | os.PathLike[str] | None = None,
    *,
    directory: str | os.PathLike[str] | None = None,
    tenant: str | None = None,
) -> Config:
    """The settings for a folder, by default the working directory. It creates nothing.

    The mailbox is `directory`, else `$POSTBOX_DIR`, else `handoff_dir` in the nearest
    `.postbox.toml`, else `_briefs`.
    """
    folder = os.path.realpath(cwd) if cwd else working_directory()
    config = folder_config(folder)
    for origin, named in (("POSTBOX_DIR", os.environ.get("POSTBOX_DIR")), ("--dir", directory)):
        if named:
            config._origin = origin
            config.directory = os.path.normpath(os.path.join(folder, os.path.expanduser(named)))
    if tenant is None:
        tenant = os.environ.get("POSTBOX_TENANT") or None
    if tenant is not None:
        config.tenant = check_name(tenant, "a tenant")
    return config


def folder_config(folder: str) -> Config:
    """The settings from files alone, without the environment or flags. `folder` is a real path."""
    config = Config("", folder)
    config.path = find.find_config(folder)
    config.directory = os.path.join(config.folder, find.DEFAULT_MAILBOX)
    if config.path:
        config._origin = config.path
        _read_file(config, config.path)
        _use_main_checkout_mailbox(config)
    else:
        config._origin = ""
        config.directory = find.find_unconfigured_mailbox(folder) or config.directory
    return config


def working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise ConfigError("the working directory was deleted", "cd to one that exists.") from None


def _use_main_checkout_mailbox(config: Config) -> None:
    """In a worktree, a committed relative `handoff_dir` may be meant from the main checkout."""
    main = find.in_main_checkout(config.folder)
    if main != config.folder:
        relative = os.path.relpath(config.directory, config.folder)
        meant = os.path.normpath(os.path.join(main, relative))
        inside = config.folder in find.ancestors(config.directory)
        agreed = (there := main_config(config)) and there.directory == meant
        if inside or agreed or (os.path.isdir(meant) and not os.path.isdir(config.directory)):
            config.directory = meant


def main_config(config: Config) -> Config | None:
    """Given a worktree's settings, load the same file from the main checkout."""
    there = Config("", find.in_main_checkout(config.folder))
    if there.cwd == config.folder:
        return None
    there.path = os.path.join(there.cwd, find.CONFIG_NAME)
    there.directory = os.path.join(there.cwd, find.DEFAULT_MAILBOX)
    try:
        _read_file(there, there.path)
    except ConfigError:
        return None
    return there


def _read_file(config: Config, path: str) -> None:
    values = _read_values(path)
    seen = set()
    try:
        for spelled, value in values.items():
            key = spelled.lower().replace("-", "_")
            if key in seen:
                raise ConfigError(f"{key} is set twice", "Keep one.")
            seen.add(key)
            if key in KEYS:
                apply(config, key, value)
            # Any other key may be a later release's, or the Node tool's `filename_pattern`.
            elif meant := nearest(key, KEYS):
                raise ConfigError(f"there is no key {one_line(spelled)}", f"Did you mean {meant}?")
    except ConfigError as error:
        raise ConfigError(f"{path}: {error.cause}", error.fix) from None


def _read_values(path: str) -> dict[str, object]:
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MAX_CONFIG_BYTES:
            raise ConfigError(f"{path} is not a file of at most 1 MiB", "Move it away.")
        with open(path, "rb") as file:
            return load_toml(file.read().decode().removeprefix("\ufeff"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}", "Make it readable.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {one_line(str(error))}", "Correct that line.") from None
