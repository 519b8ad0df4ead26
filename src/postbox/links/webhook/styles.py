"""The ways to sign a post. Each is HMAC-SHA256; they differ in the key, the text and the header."""

from __future__ import annotations

import base64
import hmac
import os

from postbox.errors import UsageError
from postbox.model.text import listed, one_line

STANDARD, GITHUB, SLACK, HEX = STYLES = ("standard", "github", "slack", "hex")
_PREFIX = "whsec_"


def one_of(known: tuple[str, ...], typed: str, what: str) -> str:
    if typed.lower() not in known:
        cause = f'"{one_line(typed, 40)}" is not {what}'
        raise UsageError(cause, f"Use {listed(sorted(known), 'or')}.")
    return typed.lower()


def new_secret(style: str) -> str:
    key = os.urandom(32)
    return _PREFIX + base64.b64encode(key).decode() if style == STANDARD else key.hex()


def key_of(style: str, secret: str) -> bytes:
    if style != STANDARD:
        return secret.encode()
    encoded = secret.removeprefix(_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if not (key and secret.startswith(_PREFIX)):
        cause = f"a Standard Webhooks secret is {_PREFIX} and then base64"
        raise UsageError(cause, "Give one like that, or choose another --style.")
    return key


def headers(
    style: str, key: bytes, post_id: str, event: str, body: bytes, seconds: int
) -> dict[str, str]:
    """`seconds` is the time of this attempt, since receivers refuse an old signature."""

    def digest(before: str = "") -> bytes:
        return hmac.digest(key, before.encode() + body, "sha256")

    if style == STANDARD:
        signature = base64.b64encode(digest(f"{post_id}.{seconds}.")).decode()
        return {
            "webhook-id": post_id,
            "webhook-timestamp": str(seconds),
            "webhook-signature": f"v1,{signature}",
        }
    if style == GITHUB:
        return {
            "X-GitHub-Delivery": post_id,
            "X-GitHub-Event": event,
            "X-Hub-Signature-256": f"sha256={digest().hex()}",
        }
    if style == SLACK:
        return {
            "X-Slack-Request-Timestamp": str(seconds),
            "X-Slack-Signature": f"v0={digest(f'v0:{seconds}:').hex()}",
        }
    return {"X-Webhook-Signature": digest().hex()}
