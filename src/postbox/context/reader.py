"""Who is reading: the tasks that they may take, and the news that is theirs."""

from __future__ import annotations

from postbox.model.location import READY
from postbox.model.names import address_key, check_name, file_key
from postbox.model.summary import Summary, assignee_needle
from postbox.store import stamps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from postbox.context.context import Context
    from postbox.model.matching import Audience
    from postbox.pulse import Pulse


class Reader:
    """May claim tasks for `audience`, and gets news of those that `sources` or its session sent."""

    __slots__ = (
        "address",
        "audience",
        "has_given_address",
        "is_shell",
        "message_keys",
        "owner",
        "session",
        "source_keys",
    )

    def __init__(self, audience: Audience, sources: list[str], session: str, owner: str) -> None:
        self.audience = audience
        self.address = sources[0] if sources else ""
        self.source_keys = frozenset(map(address_key, sources))
        self.message_keys = self.source_keys | {address_key(f"session:{owner}")}
        self.session = session
        self.owner = owner
        self.is_shell = False
        """True if the session is the one that all of a folder's shells and scripts share."""
        self.has_given_address = False
        """True if the address was passed in or registered, rather than taken from the folder."""

    @classmethod
    def of(cls, context: Context, session: str | None, source: str | None = None) -> Reader:
        context.open()
        owner = context.owner(session)
        own = context.identities_of(owner) if source is None else [check_name(source, "a source")]
        reader = cls(context.audience(owner), own, context.session(session), owner)
        reader.is_shell = owner == context.shell_session
        reader.has_given_address = own is not context.identities
        if source and address_key(source) not in map(address_key, context.identities_of(owner)):
            reader.audience = context.audience(owner, own)
            if reader.is_shell:  # Scripts in one folder must not use up each other's news.
                reader.session = f"{owner}.{file_key(address_key(source), 100)}"
        return reader

    def own_message_address(self) -> str:
        """The address that reaches this session and, as far as possible, no other."""
        alone = not (self.has_given_address or self.is_shell or "," in self.owner)
        return f"session:{self.owner}" if alone else self.address

    def wrote(self, summary: Summary) -> bool:
        return summary.source_session == self.owner and summary.source_key in self.source_keys

    def sent(self, summary: Summary) -> bool:
        return summary.source_key in self.source_keys or summary.source_session == self.owner

    def sent_needles(self) -> list[str]:
        return needles([self.owner, *self.source_keys])

    def news_needles(self, state: str) -> list[str] | None:
        """Catalog search strings for its news, including lost claims and moves of its tasks."""
        targets = target_needles(self.audience) if state == READY else []
        own = [f"/{self.owner}", *map(assignee_needle, self.message_keys)]
        return None if targets is None else [*targets, *self.sent_needles(), *own]

    def watch(self, context: Context, pulse: Pulse, *more: str) -> None:
        names = [*map(stamps.of_address, self.message_keys), stamps.of_session(self.owner)]
        names += [stamps.BROADCAST, *audience_stamps(self.audience), *more]
        stamps.watch(context.store, pulse, names)


def needles(keys: Iterable[str]) -> list[str]:
    return [f"\t{key}\t" for key in keys]


def target_needles(audience: Audience) -> list[str] | None:
    return None if audience.keys is None or audience.folder else needles(audience.keys)


def audience_stamps(audience: Audience) -> list[str]:
    if audience.keys is None or audience.folder:
        return list(stamps.ARRIVALS)
    return [stamps.of_address(key) for key in audience.keys]
