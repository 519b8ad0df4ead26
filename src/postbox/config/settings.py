"""The settings of one folder, and the checks on each key of its `.postbox.toml`."""

from __future__ import annotations

import os

from postbox.errors import ConfigError, PostboxError, UsageError
from postbox.model.matching import MODES, ROLE
from postbox.model.names import check_name
from postbox.model.task import DEFAULT_MAX_ATTEMPTS
from postbox.model.text import listed, one_line
from postbox.model.times import DAY, HOUR, duration_ms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

DEFAULT_MAX_BYTES = 1 << 20
MAX_BYTES_CEILING = 16 << 20
DURABILITIES = ("full", "fast")


class Config:
    """What `load_config` found. Durations are in milliseconds."""

    def __init__(self, directory: str, cwd: str) -> None:
        self.directory = directory
        """The mailbox."""
        self.cwd = cwd
        self.path: str | None = None
        """The `.postbox.toml` that was read, if any."""
        self.tenant: str | None = None
        """None sends as `default` and reads every tenant."""
        self.identities: list[str] = []
        self.target_match = ROLE
        self.targets: dict[str, list[str]] = {}
        self.lease_ms = HOUR
        self.retention_ms = 30 * DAY
        self.max_attempts = DEFAULT_MAX_ATTEMPTS
        self.max_envelope_bytes = DEFAULT_MAX_BYTES
        self.durability = "full"
        self.dedupe = True
        self.dedupe_window_ms = DAY
        self._origin = "the caller"

    def __repr__(self) -> str:
        return f"<Config for {self.directory} from {self.path or 'defaults'}>"

    @property
    def folder(self) -> str:
        """The wired folder, or else the working directory."""
        return os.path.dirname(self.path) if self.path else self.cwd


def apply(config: Config, key: str, value: object) -> None:
    """Set one key as the file spells it. Raises ConfigError."""
    attribute, check = KEYS[key]
    try:
        setattr(config, attribute, check(value, config))
    except PostboxError as error:
        raise ConfigError(f"{key}: {error.cause}", error.fix) from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{one_line(repr(value), 60)} is not text", "Put it in quotes.")
    return value


def _texts(value: object) -> list[str]:
    return [_text(item) for item in value] if isinstance(value, list) else _text(value).split(",")


def _path(value: object, config: Config) -> str:
    path = os.path.expanduser(check_name(_text(value), "a path", 4096))
    return os.path.normpath(os.path.join(config.folder, path))


def _identities(value: object, _: Config) -> list[str]:
    return [check_name(name, "an address") for name in _texts(value) if name.strip()]


def _targets(value: object, config: Config) -> dict[str, list[str]]:
    if not isinstance(value, dict):
        raise UsageError("it is not a table", 'Write [targets], then lines like api = ["../api"].')
    return {
        check_name(address, "an address"): [_path(path, config) for path in _texts(paths)]
        for address, paths in value.items()
    }


def _duration(value: object, _: Config) -> int:
    text = str(value).strip()
    # A bare number is milliseconds here, as it is for the Node tool.
    if length := duration_ms(f"{text}ms" if text.replace(".", "", 1).isdigit() else text):
        return length
    raise UsageError("it must be longer than zero", "Give a duration such as 30m.")


def _switch(value: object, config: Config) -> bool:
    return _choice("true", "false")(str(value), config) == "true"


def _choice(*choices: str) -> Callable[[object, Config], str]:
    def check(value: object, _: Config) -> str:
        word = _text(value).strip().lower().replace("_", "-")
        if word not in choices:
            fix = f"Use {listed([*choices], 'or')}."
            raise UsageError(f'"{one_line(word, 40)}" is unknown', fix)
        return word

    return check


def _whole_number(least: int, most: int) -> Callable[[object, Config], int]:
    def check(value: object, _: Config) -> int:
        text = str(value).strip()
        if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
            fix = f"Use a whole number from {least} to {most}."
            raise UsageError(f"{one_line(text, 40)} is out of range", fix)
        return int(text)

    return check


KEYS: dict[str, tuple[str, Callable[[Any, Config], object]]] = {
    "handoff_dir": ("directory", _path),
    "tenant_id": ("tenant", lambda value, _: check_name(_text(value), "a tenant")),
    "identities": ("identities", _identities),
    "target_match": ("target_match", _choice(*MODES)),
    "targets": ("targets", _targets),
    "lease_ttl": ("lease_ms", _duration),
    "retention": ("retention_ms", _duration),
    "max_attempts": ("max_attempts", _whole_number(1, 1000)),
    "max_envelope_bytes": ("max_envelope_bytes", _whole_number(1024, MAX_BYTES_CEILING)),
    "dedupe": ("dedupe", _switch),
    "dedupe_window": ("dedupe_window_ms", _duration),
    "durability": ("durability", _choice(*DURABILITIES)),
}
