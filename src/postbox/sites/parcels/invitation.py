"""An invitation as text: a link, the inviter's key and a secret, signed by the inviter.

It has only letters and digits, and marks where it begins and ends. So whatever a mail or chat
program puts into it or around it can be dropped, and case does not matter.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import re
import zlib
from dataclasses import astuple, dataclass

from postbox.errors import UsageError
from postbox.model.sites import check_site
from postbox.sites.parcels.identity import Identity, is_signed
from postbox.sites.parcels.keyring import check_key, decoded, encoded

MAX_TEXT_LENGTH = 1 << 20
# Base32 has neither the digit 1 nor the digit 0.
_START, _END = "postbox1", "0"
_WHOLE = _START + "([a-z2-7]{128,})" + _END
_SIGNATURE_BYTES, _MAX_BYTES = 64, 1 << 15
# No parcel begins like this, so neither signature can pass for the other.
_SIGNED_AS = b"postbox invitation\n"


class BadInvitation(UsageError):
    reason = "bad-invitation"


@dataclass(frozen=True)
class Invitation:
    site: str
    key: str
    secret: str
    expires_ms: int
    kind: str
    url: str
    """Empty if the link's URL is one that the joiner has to give."""
    tls_first: bool

    def text(self, identity: Identity) -> str:
        body = zlib.compress(json.dumps(astuple(self), separators=(",", ":")).encode(), wbits=-15)
        return _START + _letters(decoded(identity.sign(_SIGNED_AS + body)) + body) + _END

    @classmethod
    def read(cls, text: str) -> Invitation:
        """The signature shows only that it is whole. Whose it is, the user has to know."""
        fix = "Copy all of it again, and give it in quotes or on stdin."
        if not (found := re.search(_WHOLE, _without_marks(text))):
            raise BadInvitation("that is no invitation, or only a part of one", fix)
        try:
            raw = base64.b32decode(found[1] + "=" * (-len(found[1]) % 8), casefold=True)
            signature, body = encoded(raw[:_SIGNATURE_BYTES]), raw[_SIGNATURE_BYTES:]
            fields = json.loads(zlib.decompressobj(-15).decompress(body, _MAX_BYTES))
            if [*map(type, fields)] == [str, str, str, int, str, str, bool]:
                read = cls(*fields)
                is_plain = (check_site(read.site), check_key(read.key)) == (read.site, read.key)
                is_whole = _letters(raw) == found[1] and read.secret.isascii()
                if is_plain and is_whole and is_signed(read.key, signature, _SIGNED_AS + body):
                    return read
        except (ValueError, TypeError, RecursionError, zlib.error, UsageError):
            pass
        raise BadInvitation("the invitation was altered, so nobody is trusted", fix)


def name_of(secret: str) -> str:
    """What an invitation is called on the link, where anyone may read it."""
    return _keyed(secret, "name")[:24]


def proof(secret: str, site: str, key: str) -> str:
    """Shows that this site has the secret. It is of no use with any other name or key."""
    return _keyed(secret, f"join {site} {key}")


def _keyed(secret: str, text: str) -> str:
    return hmac.new(secret.encode(), text.encode(), hashlib.sha256).hexdigest()


def _letters(raw: bytes) -> str:
    return base64.b32encode(raw).decode().rstrip("=").lower()


def _without_marks(text: str) -> str:
    return re.sub("[^a-z0-9]+", "", text[:MAX_TEXT_LENGTH].lower())
