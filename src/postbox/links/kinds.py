"""Every kind of link. A kind's module is imported only when a link of that kind is used."""

from __future__ import annotations

from importlib import import_module

from postbox.errors import ConfigError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from postbox.config.links import Link
    from postbox.desk import Desk

    class Carrier(Protocol):
        """What a kind's module defines."""

        def add(self, box: Desk, link: Link, **flags: Any) -> dict[str, Any]:
            """Check the URL and the flags, and fill `link.settings`. Gives what to tell of it."""

        def describe(self, link: Link) -> str:
            """Where it leads, with no secret."""

        def take_turn(self, box: Desk, link: Link, asked: bool) -> int | None:
            """After any event, at the moment that it last gave, and `asked` by `link sync`."""

        def verify(self, box: Desk, link: Link) -> tuple[bool, str]: ...

        def remove(self, box: Desk, link: Link) -> None: ...


class Kind:
    """`flags` are those of `link add` that it takes. `needs` names the extra that it imports.

    One that is `bridged` leads to other sites: see `bridged.py`.
    """

    __slots__ = ("bridged", "flags", "module", "needs")

    def __init__(
        self, module: str, flags: tuple[str, ...] = (), needs: str = "", *, bridged: bool = False
    ) -> None:
        self.bridged = bridged
        self.module = module
        self.flags = flags
        self.needs = needs


KINDS: dict[str, Kind] = {
    "git": Kind("postbox.links.git.kind", ("site",), "links", bridged=True),
    "nats": Kind(
        "postbox.links.nats.kind",
        ("site", "creds", "tls_ca", "tls_cert", "tls_key"),
        "links",
        bridged=True,
    ),
    "mail": Kind(
        "postbox.links.mail.kind",
        (
            *("site", "smtp", "address", "secret_file", "smtp_secret_file", "token_command"),
            *("tls_ca", "to", "allow", "deny", "write_to", "require_auth", "unread", "peer"),
        ),
        "mail",
        bridged=True,
    ),
    "webhook": Kind(
        "postbox.links.webhook.kind", ("to", "event", "style", "secret_file", "allow_public")
    ),
}


def kind_of(link: Link) -> Kind:
    if link.kind not in KINDS:
        cause = f"the link {link.name} is of a kind that this postbox does not know"
        raise ConfigError(cause, "Upgrade postbox.")
    return KINDS[link.kind]


def carrier(link: Link) -> Carrier:
    module: Any = import_module(kind_of(link).module)
    return module  # type: ignore[no-any-return]


def hand_over(link: Link) -> None:
    """The bundled CLI becomes the installed command if the link needs that: call this first."""
    if needs := kind_of(link).needs:
        from postbox.runtime import extras

        extras.require(needs, f"a {link.kind} link")
