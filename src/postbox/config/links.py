"""A mailbox's links, which are kept among the user's private settings."""

from __future__ import annotations

from postbox.config.private import Private
from postbox.errors import ConfigError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SUBJECT = "links"


class Link:
    """`settings` depend on the kind. `url` may hold a secret, so show the kind's description."""

    __slots__ = ("kind", "name", "settings", "tenant", "url")

    def __init__(
        self, name: str, kind: str, url: str, tenant: str | None, settings: dict[str, Any]
    ) -> None:
        self.name = name
        self.kind = kind
        self.url = url
        self.tenant = tenant
        self.settings = settings

    def serves(self, tenant: str | None) -> bool:
        """A link that was added with no tenant carries every tenant's tasks, so each has it."""
        return tenant is None or self.tenant in (None, tenant)


def is_link_name(name: str) -> bool:
    return 0 < len(name) <= 40 and not name.strip("abcdefghijklmnopqrstuvwxyz0123456789-_")


def read_links(mailbox: str) -> dict[str, Link]:
    private, links = Private(mailbox), {}
    for name, fields in private.read(SUBJECT).items():
        fields = fields if isinstance(fields, dict) else {}
        kind, url, settings = fields.get("kind"), fields.get("url"), fields.get("settings", {})
        is_whole = isinstance(kind, str) and isinstance(url, str) and isinstance(settings, dict)
        if not (is_whole and is_link_name(name)):
            cause = f"{private.path(SUBJECT)}: {name[:40]!r} is not a link"
            raise ConfigError(cause, "Correct that entry, or delete it and add the link again.")
        links[name] = Link(name, str(kind), str(url), fields.get("tenant"), settings)
    return links


def write_links(mailbox: str, links: dict[str, Link]) -> None:
    keys = ("kind", "url", "tenant", "settings")
    entries = {name: {key: getattr(link, key) for key in keys} for name, link in links.items()}
    Private(mailbox).write(SUBJECT, entries)
