"""Adds, describes, verifies and removes a `webhook` link."""

from __future__ import annotations

from typing import Any

from postbox.config.links import Link
from postbox.config.secrets import read_secret
from postbox.desk import Desk
from postbox.errors import UsageError
from postbox.links.webhook import delivery, styles, transport
from postbox.links.webhook.addresses import Endpoint
from postbox.links.webhook.files import WebhookFiles
from postbox.links.webhook.payloads import EVENTS, ping
from postbox.model.names import address_key, check_name


def add(
    box: Desk,
    link: Link,
    *,
    to: list[str] | None,
    event: list[str] | None,
    style: str | None,
    secret_file: str | None,
    allow_public: bool,
    with_body: bool,
) -> dict[str, Any]:
    endpoint = Endpoint(link.url)
    style = styles.one_of(styles.STYLES, styles.STANDARD if style is None else style, "a style")
    link.settings = {
        "to": [address_key(check_name(address, "an address")) for address in to or ()],
        "events": [styles.one_of(EVENTS, name, "an event") for name in event or ()],
        "style": style,
        "allow_public": allow_public,
        "with_body": with_body,
    }
    secret = styles.new_secret(style) if secret_file is None else read_secret(secret_file)
    styles.key_of(style, secret)
    files = WebhookFiles(box.directory, link.name)
    advice = [
        f"It signs in the {style} style, with the secret in {files.secret_path}",
        f"To post a test: postbox link verify {link.name}",
    ]
    try:
        transport.resolve(endpoint, allow_public=allow_public)
    except OSError as error:
        advice.append(f"For now {endpoint.host} has no address ({error.strerror}).")
    files.create(secret, delivery.new_backlog(box))
    return {"style": style, "secretFile": files.secret_path, "advice": advice}


def describe(link: Link) -> str:
    try:
        return Endpoint(link.url).shown
    except UsageError:
        return "a malformed URL"


take_turn = delivery.take_turn


def verify(box: Desk, link: Link) -> tuple[bool, str]:
    try:
        delivery.send(box, link, ping(box.now_ms()))
    except transport.Failure as failure:
        return False, str(failure)
    return True, "it accepted a signed ping"


def remove(box: Desk, link: Link) -> None:
    WebhookFiles(box.directory, link.name).remove()
