"""The webhook kind of link. The audit trail is its outbox, so a sender does nothing for it."""

from __future__ import annotations

import json
import time

from postbox.config.secrets import read_secret
from postbox.errors import UsageError
from postbox.links.webhook import styles, transport
from postbox.links.webhook.addresses import Endpoint
from postbox.links.webhook.backlog import MAX_POSTS, PostBacklog
from postbox.links.webhook.files import WebhookFiles
from postbox.links.webhook.payloads import EVENTS, Payloads, ping
from postbox.model.names import address_key, check_name
from postbox.model.text import listed, one_line
from postbox.model.times import SECOND

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from postbox.config.links import Link
    from postbox.desk import Desk

# What was posted is saved at least this often, and whoever waits for the link gets it.
_TURN_S = 2.0


def add(
    box: Desk,
    link: Link,
    *,
    to: list[str] | None,
    event: list[str] | None,
    style: str | None,
    secret_file: str | None,
    allow_public: bool,
) -> dict[str, Any]:
    endpoint = Endpoint(link.url)
    style = _one_of(styles.STYLES, styles.STANDARD if style is None else style, "a style")
    link.settings = {
        "to": [address_key(check_name(address, "an address")) for address in to or ()],
        "events": [_one_of(EVENTS, name, "an event") for name in event or ()],
        "style": style,
        "allow_public": allow_public,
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
    files.create(secret, _from_now(box))
    return {"style": style, "secretFile": files.secret_path, "advice": advice}


def describe(link: Link) -> str:
    try:
        return Endpoint(link.url).shown
    except UsageError:
        return "a malformed URL"


def remove(box: Desk, link: Link) -> None:
    WebhookFiles(box.directory, link.name).remove()


def verify(box: Desk, link: Link) -> tuple[bool, str]:
    try:
        _post(box, link, ping(box.now_ms()))
    except transport.Failure as failure:
        return False, str(failure)
    return True, "it accepted a signed ping"


def take_turn(box: Desk, link: Link, asked: bool) -> int | None:
    files, ends = WebhookFiles(box.directory, link.name), time.monotonic() + _TURN_S
    backlog = files.load() or _from_now(box)
    if asked:
        backlog.hurry()
    is_full = _collect(box, link, backlog)
    files.save(backlog)  # Before any is posted, so that a post repeated after a crash keeps its id.
    had_posts = bool(backlog.posts)
    if backlog.next_post(box.now_ms()):
        while post := backlog.next_post(box.now_ms()):
            try:
                _post(box, link, post.payload)
            except transport.Failure as failure:
                backlog.failed(post, failure, box.now_ms())
            else:
                backlog.delivered(post)
            if time.monotonic() > ends:
                break
        files.save(backlog)
    if had_posts or asked:
        ok, text = backlog.standing(link.name, box.now_ms())
        box.record_service(link.kind, link.name, text, ok=ok)
    return box.now_ms() if is_full and len(backlog.posts) < MAX_POSTS else backlog.next_ms()


def _from_now(box: Desk) -> PostBacklog:
    tail = box.tail({})
    tail.skip_to_end()
    return PostBacklog(tail.read)


def _collect(box: Desk, link: Link, backlog: PostBacklog) -> bool:
    """True if the log may hold more than there was room for."""
    payloads = Payloads(box, link.settings.get("to", []), link.settings.get("events", []))
    if len(backlog.posts) < MAX_POSTS:
        for event in box.tail(backlog.read).events():
            if payload := payloads.of(event):
                backlog.add(payload, box.now_ms())
                if len(backlog.posts) == MAX_POSTS:
                    break
    return len(backlog.posts) >= MAX_POSTS


def _post(box: Desk, link: Link, payload: dict[str, Any]) -> None:
    style = _one_of(styles.STYLES, str(link.settings.get("style")), "a style")
    path = WebhookFiles(box.directory, link.name).secret_path
    try:
        key = styles.key_of(style, read_secret(path))
    except UsageError as error:
        raise transport.Failure(f"{error.cause}: see {path}", reached=False, down=True) from None
    body, seconds = json.dumps(payload).encode(), box.now_ms() // SECOND
    headers = styles.headers(style, key, payload["id"], payload["type"], body, seconds)
    allow_public = link.settings.get("allow_public") is True
    transport.post(Endpoint(link.url), body, headers, allow_public=allow_public)


def _one_of(known: tuple[str, ...], typed: str, what: str) -> str:
    if typed.lower() not in known:
        cause = f'"{one_line(typed, 40)}" is not {what}'
        raise UsageError(cause, f"Use {listed(sorted(known), 'or')}.")
    return typed.lower()
