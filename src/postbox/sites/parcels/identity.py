"""This site's name and key, and the keys that its user trusts. None of it is in the mailbox."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from postbox.config.private import Private
from postbox.errors import ConfigError, UsageError
from postbox.model.sites import check_site
from postbox.sites.parcels.keyring import KEY_BYTES, Keyring, decoded, encoded

_SUBJECT = "site"


class Identity:
    def __init__(self, mailbox: str) -> None:
        self._private = Private(mailbox)
        self.path = self._private.path(_SUBJECT)
        self.reload()

    def reload(self) -> None:
        settings = self._private.read(_SUBJECT)
        try:
            self.site = check_site(settings["name"])
            self._secret = Ed25519PrivateKey.from_private_bytes(decoded(settings["secret"]))
            self.keyring = Keyring(self.site, settings)
        except (UsageError, LookupError, ValueError, TypeError, AttributeError):
            cause = f"{self.path} does not hold this site's name and keys"
            raise ConfigError(cause, "Restore it, or delete it and run postbox link add.") from None
        self.key = encoded(self._secret.public_key().public_bytes_raw())
        self.trusted = self.keyring.trusted()

    @classmethod
    def find(cls, mailbox: str) -> Identity | None:
        return cls(mailbox) if Private(mailbox).read(_SUBJECT) else None

    @classmethod
    def make(cls, mailbox: str, site: str | None, *, may_rename: bool = False) -> Identity:
        """Loads or creates it. All links share one name, as other sites' tasks and trust use it."""
        private = Private(mailbox)
        if not private.read(_SUBJECT):
            name = check_site(host_name() if site is None else site)
            secret = encoded(os.urandom(KEY_BYTES))
            private.write(_SUBJECT, {"name": name, "secret": secret, "trusted": {}})
        identity = cls(mailbox)
        if may_rename and site is not None and (name := check_site(site)) != identity.site:
            private.write(_SUBJECT, {**private.read(_SUBJECT), "name": name})
            identity.reload()
        identity.require_name(site)
        return identity

    def require_name(self, site: str | None) -> None:
        if site is not None and check_site(site) != self.site:
            fix = "Drop --site: a site that has a link or has exchanged items keeps its name."
            raise UsageError(f"this mailbox is the site {self.site} already", fix)

    def sign(self, data: bytes) -> str:
        return encoded(self._secret.sign(data))

    def key_of(self, site: str) -> str | None:
        return self.key if site == self.site else self.trusted.get(site)

    @contextmanager
    def changing(self) -> Iterator[Keyring]:
        """Saves the block's changes in one write. Only for the holder of the bridge's lock."""
        self.reload()
        settings = self._private.read(_SUBJECT)
        keyring = Keyring(self.site, settings)
        yield keyring
        now = keyring.trusted()
        keyring.former |= {key: site for site, key in self.trusted.items() if now.get(site) != key}
        self._private.write(_SUBJECT, {**settings, **keyring.settings()})
        self.keyring, self.trusted = keyring, now


def host_name() -> str:
    return socket.gethostname().partition(".")[0]


def is_signed(key: str, signature: str, data: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(decoded(key)).verify(decoded(signature), data)
    except (InvalidSignature, ValueError):
        return False
    return True
