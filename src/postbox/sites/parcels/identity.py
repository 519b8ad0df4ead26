"""This site's name and key, and the keys that its user trusts. None of it is in the mailbox."""

from __future__ import annotations

import base64
import os
import socket

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from postbox.config.private import Private
from postbox.errors import ConfigError, UsageError
from postbox.model.sites import check_site
from postbox.model.text import one_line

_SUBJECT = "site"
_KEY_BYTES = 32


class Identity:
    def __init__(self, mailbox: str) -> None:
        self._private = Private(mailbox)
        self.path, settings = self._private.path(_SUBJECT), self._private.read(_SUBJECT)
        try:
            self.site = check_site(settings["name"])
            self._secret = Ed25519PrivateKey.from_private_bytes(decoded(settings["secret"]))
            self.trusted = {check_site(s): check_key(k) for s, k in settings["trusted"].items()}
            self.former = {check_key(k): check_site(s) for k, s in settings.get("former", ())}
        except (UsageError, LookupError, ValueError, TypeError, AttributeError):
            cause = f"{self.path} does not hold this site's name and keys"
            raise ConfigError(cause, "Restore it, or delete it and run postbox link add.") from None
        self.key = encoded(self._secret.public_key().public_bytes_raw())

    @classmethod
    def make(cls, mailbox: str, site: str | None, *, may_rename: bool = False) -> Identity:
        """Loads or creates it. All links share one name, as other sites' tasks and trust use it."""
        private = Private(mailbox)
        if not private.read(_SUBJECT):
            name = check_site(socket.gethostname().partition(".")[0] if site is None else site)
            secret = encoded(os.urandom(_KEY_BYTES))
            private.write(_SUBJECT, {"name": name, "secret": secret, "trusted": {}})
        identity = cls(mailbox)
        if site is not None and (name := check_site(site)) != identity.site:
            if not may_rename:
                fix = "Drop --site: a site that has a link or has exchanged items keeps its name."
                raise UsageError(f"this mailbox is the site {identity.site} already", fix)
            private.write(_SUBJECT, {**private.read(_SUBJECT), "name": name})
            identity.site = name
        return identity

    def sign(self, data: bytes) -> str:
        return encoded(self._secret.sign(data))

    def key_of(self, site: str) -> str | None:
        return self.key if site == self.site else self.trusted.get(site)

    def trust(self, keys: dict[str, str]) -> None:
        """An empty key withdraws the trust."""
        if keys.get(self.site, self.key) != self.key:
            raise UsageError(f"{self.site} is this site", "Name another site with its key.")
        merged = {**self.trusted, **keys}
        self.former |= {key: site for site, key in self.trusted.items() if merged[site] != key}
        self.trusted = {site: key for site, key in merged.items() if key and site != self.site}
        changed = {"trusted": self.trusted, "former": list(self.former.items())}
        self._private.write(_SUBJECT, {**self._private.read(_SUBJECT), **changed})


def read_trust(typed: str) -> tuple[str, str]:
    site, equals, key = typed.partition("=")
    if not equals or len(site) == len(typed) - 1 == 43:
        raise UsageError("--trust needs a site and its key", "Write --trust SITE=KEY.")
    return check_site(site), key.strip() and check_key(key)


def check_key(typed: str) -> str:
    try:
        if len(raw := decoded(typed.strip())) == _KEY_BYTES:
            return encoded(raw)
    except ValueError:
        pass
    fix = "Use the key that postbox link add or link verify prints at that site."
    raise UsageError(f'"{one_line(typed, 60)}" is not a site\'s key', fix)


def is_signed(key: str, signature: str, data: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(decoded(key)).verify(decoded(signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True


def encoded(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def decoded(text: str) -> bytes:
    return base64.b64decode(text, validate=True)
