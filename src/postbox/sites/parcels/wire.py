"""A parcel's bytes: a line that says who signed it and for whom, and a line of JSON."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from postbox.errors import MalformedEnvelope
from postbox.model.sites import POOL, is_site
from postbox.sites.parcels.carrier import EVERYONE, MAIL, RECEIPT, ROSTER
from postbox.sites.parcels.identity import Identity, is_signed

VERSION = 1
_HEAD = re.compile(
    rb"(?P<signed>postbox (?P<version>\d{1,9}) (?P<kind>[a-z]{1,20}) (?P<sender>[a-z0-9._-]{1,63})"
    rb" (?P<to>[a-z0-9._-]{1,63}|\*) (?P<name>[a-z0-9][a-z0-9.-]{0,63}) (?P<key>[\w+/]{43}=))"
    rb" (?P<signature>[\w+/]{86}==)\r?\n"
)


@dataclass(frozen=True)
class SignedParcel:
    """A parcel signed by `key`. The caller must still check that this is the sender's key."""

    kind: str
    sender: str
    to: str
    name: str
    key: str
    is_newer: bool
    payload: bytes

    def content(self) -> dict[str, Any]:
        try:
            content = json.loads(self.payload)
        except (ValueError, RecursionError):
            content = None
        if not isinstance(content, dict):
            raise MalformedEnvelope(f"what {self.sender} signed is not a JSON object")
        return content


def seal(identity: Identity, kind: str, to: str, name: str, payload: str) -> bytes:
    head = f"postbox {VERSION} {kind} {identity.site} {to} {name} {identity.key}"
    signature = identity.sign(f"{head}\n{payload}".encode())
    return f"{head} {signature}\n{payload}\n".encode()


def unseal(data: bytes) -> SignedParcel:
    if not (head := _HEAD.match(data)):
        raise MalformedEnvelope("it does not begin with a parcel header")
    kind, sender, to, name, key, signature = (
        head[part].decode() for part in ("kind", "sender", "to", "name", "key", "signature")
    )
    payload, is_newer = data[head.end() :].rstrip(b"\r\n"), int(head["version"]) > VERSION
    if not is_signed(key, signature, head["signed"] + b"\n" + payload):
        raise MalformedEnvelope(f"it was altered after it was signed, or {sender} never signed it")
    is_known = kind in (MAIL, RECEIPT, ROSTER) and (to == EVERYONE) == (kind == ROSTER)
    if not ((is_newer or is_known) and is_site(sender) and sender != POOL):
        raise MalformedEnvelope("its header has an invalid kind, sender or recipient")
    return SignedParcel(kind, sender, to, name, key, is_newer, payload)
