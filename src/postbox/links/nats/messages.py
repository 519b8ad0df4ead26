"""Stores each parcel on a subject of its own: `postbox.<kind>.<from>.<to>.<name>`.

A site can therefore list which of its parcels the server still has, and resend only the rest.
Parcels are read from the stream and then deleted, with no consumer: if a server loses its newest
messages, a consumer can end up ahead of its stream and skip what comes next.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator

from postbox.links.nats.connection import Connection, together
from postbox.sites.parcels.carrier import POOL, ROSTER, Parcel
from postbox.store.sites.parcels import MAX_PARCEL_BYTES

MAIL_STREAM = "POSTBOX_MAIL"
HINT = "postbox.ring"
_KEPT_S = 7 * 86400
_MAX_PART_BYTES, _HEADERS = 512 << 10, 256
_IN_PARTS = re.compile(rb"parts (\d{1,7}) ([0-9a-f]{64})")


def token(name: str) -> str:
    """A site's name or a file key, as part of a subject or of a consumer's name."""
    return name.replace(".", "~").replace("%", "~")


def pool_of(tenant_key: str, address_key: str) -> str:
    return token(f"{tenant_key}+{address_key}")


class ParcelMessages:
    def __init__(self, connection: Connection, site: str) -> None:
        self._connection, self._site = connection, token(site)
        self.own = f"postbox.*.{self._site}.>"
        self.incoming = f"postbox.mail.*.{self._site}.*"
        self.own_roster = f"postbox.roster.{self._site}.all.roster"
        self.rosters = "postbox.roster.>"
        self.hints = [f"{HINT}.mail.{self._site}", f"{HINT}.roster.all"]

    async def prepare(self) -> None:
        subjects = [f"postbox.{kind}.>" for kind in ("mail", "roster", "part")]
        await self._connection.ensure_stream(
            MAIL_STREAM, subjects, max_msgs_per_subject=1, max_age=_KEPT_S
        )

    def subject(self, parcel: Parcel) -> str:
        if parcel.kind == ROSTER:
            return self.own_roster
        if parcel.to == POOL:
            pool = pool_of(parcel.tenant, parcel.pool)
            return f"postbox.pool.{self._site}.{pool}.{token(parcel.name)}"
        return f"postbox.mail.{self._site}.{token(parcel.to)}.{parcel.kind}+{token(parcel.name)}"

    def read(self, matching: str, after: int) -> Iterator[tuple[int, bytes | None]]:
        """Yields each later parcel with its sequence. Not for the client's own thread."""

        async def following(sequence: int) -> tuple[int, bytes | None] | None:
            if not (found := await self._connection.next(MAIL_STREAM, matching, sequence)):
                return None
            return found.seq or 0, await self.whole(found.subject or "", found.data or b"")

        while message := self._connection.call(following(after)):
            after = message[0]
            yield message

    async def send_hints(self, subjects: set[str]) -> None:
        """Wakes the watching sites. A lost hint is harmless, as they poll every few seconds."""
        for hint in {f"{HINT}.{words[1]}.{words[3]}" for words in (s.split(".") for s in subjects)}:
            await self._connection.client.publish(hint)

    async def fitted(self, subject: str, data: bytes) -> bytes:
        """Returns `data`, or if it is too large, stores it in parts and returns a pointer."""
        size = min(self._connection.client.max_payload - _HEADERS, _MAX_PART_BYTES)
        if len(data) <= size:
            return data
        starts, parts = range(0, len(data), size), parts_of(subject)
        for number, start in enumerate(starts):
            await self._connection.js.publish(f"{parts}.{number}", data[start : start + size])
        return f"parts {len(starts)} {hashlib.sha256(data).hexdigest()}".encode()

    async def whole(self, subject: str, data: bytes) -> bytes | None:
        """Joins the parts. None if one is lost; the sender resends once the pointer is gone."""
        if not (pointer := _IN_PARTS.fullmatch(data)):
            return data
        joined = bytearray()
        for number in range(int(pointer[1])):
            part = await self._connection.last(MAIL_STREAM, f"{parts_of(subject)}.{number}")
            if not (part and part.data) or len(joined) > MAX_PARCEL_BYTES:
                return None
            joined += part.data
        return bytes(joined) if hashlib.sha256(joined).hexdigest() == pointer[2].decode() else None

    async def drop_parts(self, stored: set[str], needed: set[str]) -> None:
        kept = {parts_of(subject) for subject in needed}
        parts = {s.rpartition(".")[0] for s in stored if s.startswith("postbox.part.")}
        js = self._connection.js
        await together(js.purge_stream(MAIL_STREAM, subject=f"{each}.*") for each in parts - kept)

    async def withdraw_roster(self) -> None:
        await self._connection.js.purge_stream(MAIL_STREAM, subject=self.own_roster)


def is_in_parts(data: bytes) -> bool:
    return bool(_IN_PARTS.fullmatch(data))


def parts_of(subject: str) -> str:
    sender = subject.split(".")[2]
    return f"postbox.part.{sender}.{hashlib.sha256(subject.encode()).hexdigest()[:32]}"
