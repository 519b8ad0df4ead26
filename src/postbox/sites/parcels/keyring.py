"""Which keys this site trusts, and how each came to be trusted. These are rules, with no I/O."""

from __future__ import annotations

import base64
from dataclasses import asdict, dataclass, field
from typing import Any

from postbox.errors import UsageError
from postbox.model.sites import check_site
from postbox.model.text import one_line

KEY_BYTES = 32
# The user gave the key; its site used our invitation; we used its invitation; another site's word.
DIRECT, INVITED, INVITER, INTRODUCED = "direct", "invited", "inviter", "introduced"


@dataclass
class GivenInvitation:
    link: str
    secret: str
    """Empty once the invitation is used."""
    expires_ms: int
    trusts_others: bool
    barred: list[str] = field(default_factory=list)
    """The sites whose trust was withdrawn after it was made."""
    answer: dict[str, str] = field(default_factory=dict)
    """The `key` that used it, and `refused` if that was not trusted."""


@dataclass
class PendingJoin:
    """A request to `site`, which is not trusted until it has accepted."""

    site: str
    key: str
    invitation: str
    proof: str
    version: int
    """That of the site's roster in which the invitation was seen to be open."""
    trusts_others: bool
    refusal: str = ""


class Keyring:
    """Introduced keys are kept apart from `first_hand`, so none can replace one of those."""

    def __init__(self, own: str, settings: dict[str, Any]) -> None:
        self._own = own
        self.first_hand = _checked(settings["trusted"])
        self.former = {check_key(k): check_site(s) for k, s in settings.get("former", ())}
        # Earlier releases recorded a withdrawal only as a former key.
        earlier = {*self.former.values()} - self.first_hand.keys()
        self.withdrawn: set[str] = {*map(check_site, settings.get("withdrawn", earlier))}
        self._origins: dict[str, str] = {**settings.get("origins", {})}
        self.introducers: dict[str, dict[str, dict[str, str]]] = {
            site: {link: _checked(keys) for link, keys in lists.items()}
            for site, lists in settings.get("introducers", {}).items()
        }
        """For each site whose word is taken: by link, the keys that it last said it trusts."""
        self._took_part = settings.get("takes_part") is True
        given, joins = settings.get("invitations", {}), settings.get("joins", {})
        self.invitations = {name: GivenInvitation(**fields) for name, fields in given.items()}
        self.joins = {link: PendingJoin(**fields) for link, fields in joins.items()}

    @property
    def takes_part(self) -> bool:
        """Whether it has ever made or used an invitation. Only then does it say whom it trusts."""
        return self._took_part or bool(self.invitations or self.joins)

    def settings(self) -> dict[str, Any]:
        return {
            "trusted": self.first_hand,
            "former": list(self.former.items()),
            "withdrawn": sorted(self.withdrawn),
            "origins": self._origins,
            "introducers": self.introducers,
            "takes_part": self.takes_part,
            "invitations": {name: asdict(given) for name, given in self.invitations.items()},
            "joins": {link: asdict(join) for link, join in self.joins.items()},
        }

    def trusted(self) -> dict[str, str]:
        return {**self.first_hand, **{s: key for s, (key, _) in self._introduced().items()}}

    def origins(self) -> dict[str, dict[str, str]]:
        """For each trusted site: `how` it came to be, and `by` whom if it was introduced."""
        own = {site: {"how": self._origins.get(site, DIRECT)} for site in self.first_hand}
        return own | {s: {"how": INTRODUCED, "by": by} for s, (_, by) in self._introduced().items()}

    def trust(self, site: str, key: str, origin: str = DIRECT) -> None:
        if self.first_hand.get(site) != key:
            self.introducers.pop(site, None)  # The user's leave was for the former key.
            self.first_hand[site], self._origins[site] = key, origin
        self.withdrawn.discard(site)
        self._end_joins(site, but_with=key)

    def withdraw(self, site: str) -> None:
        """Nothing that is already under way can bring the trust back."""
        for record in (self.first_hand, self._origins, self.introducers):
            record.pop(site, None)
        self.withdrawn.add(site)
        self._end_joins(site)
        for given in self.invitations.values():
            given.barred += [site] if given.secret else []

    def trust_via(self, site: str) -> None:
        if site not in self.first_hand:
            fix = f"First invite it, or give --trust {site}=KEY."
            raise UsageError(f"{site} is not trusted directly or by an invitation", fix)
        self.introducers.setdefault(site, {})

    def end_trust_via(self, site: str) -> None:
        joins = [join for join in self.joins.values() if join.site == site]
        if not (joins or site in self.first_hand):
            raise UsageError(f"no trust comes by way of {site}", "See postbox link verify.")
        self.introducers.pop(site, None)
        for join in joins:
            join.trusts_others = False

    def forget_link(self, link: str) -> None:
        self.joins.pop(link, None)
        self.invitations = {n: given for n, given in self.invitations.items() if given.link != link}
        for lists in self.introducers.values():
            lists.pop(link, None)

    def _end_joins(self, site: str, but_with: str = "") -> None:
        for link, join in list(self.joins.items()):
            if join.site == site and (join.refusal or join.key != but_with):
                del self.joins[link]

    def _introduced(self) -> dict[str, tuple[str, str]]:
        """Each site's key and its introducer. Where two disagree, the earlier one counts."""
        found: dict[str, tuple[str, str]] = {}
        excluded = {self._own, *self.first_hand, *self.withdrawn}
        for by, lists in self.introducers.items():
            for site, key in (pair for keys in lists.values() for pair in keys.items()):
                if by in self.first_hand and site not in excluded:
                    found.setdefault(site, (key, by))
        return found


def read_trust(typed: str) -> tuple[str, str]:
    site, equals, key = typed.partition("=")
    if not equals or len(site) == len(typed) - 1 == 43:
        raise UsageError("--trust needs a site and its key", "Write --trust SITE=KEY.")
    return check_site(site), key.strip() and check_key(key)


def check_key(typed: str) -> str:
    try:
        if len(raw := decoded(typed.strip())) == KEY_BYTES:
            return encoded(raw)
    except ValueError:
        pass
    fix = "Use the key that postbox link add or link verify prints at that site."
    raise UsageError(f'"{one_line(typed, 60)}" is not a site\'s key', fix)


def encoded(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def decoded(text: str) -> bytes:
    return base64.b64decode(text, validate=True)


def _checked(keys: dict[str, str]) -> dict[str, str]:
    return {check_site(site): check_key(key) for site, key in keys.items()}
