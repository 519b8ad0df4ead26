"""Posts a webhook's events. They are read from the audit trail, so senders do no extra work."""

from __future__ import annotations

import json
import time
from typing import Any

from postbox.config.links import Link
from postbox.config.secrets import read_secret
from postbox.desk import Desk
from postbox.errors import UsageError
from postbox.links.webhook import styles, transport
from postbox.links.webhook.addresses import Endpoint
from postbox.links.webhook.backlog import MAX_POSTS, PostBacklog
from postbox.links.webhook.files import WebhookFiles
from postbox.links.webhook.payloads import Payloads, with_texts
from postbox.model.times import SECOND
from postbox.store.audit import Tail

# A turn ends after this long, to save progress and let in any process that waits for the link.
_TURN_S = 2.0


def take_turn(box: Desk, link: Link, asked: bool) -> int | None:
    files, ends = WebhookFiles(box.directory, link.name), time.monotonic() + _TURN_S
    backlog = files.load() or new_backlog(box)
    if asked:
        backlog.hurry()
    is_full = _collect(box, link, backlog)
    files.save(backlog)  # Save before posting, so that a post repeated after a crash keeps its id.
    had_posts = bool(backlog.posts)
    if backlog.next_post(box.now_ms()):
        while post := backlog.next_post(box.now_ms()):
            try:
                send(box, link, post.payload)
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


def new_backlog(box: Desk) -> PostBacklog:
    """Starts at the end of the audit log, so that a new webhook gets no past events."""
    tail = Tail(box.context.store, {})
    tail.skip_to_end()
    return PostBacklog(tail.read)


def _collect(box: Desk, link: Link, backlog: PostBacklog) -> bool:
    """Queues new events. Returns True if the backlog is full, so the log may hold more."""
    payloads = Payloads(box, link.settings.get("to", []), link.settings.get("events", []))
    if len(backlog.posts) < MAX_POSTS:
        for event in Tail(box.context.store, backlog.read).events():
            if payload := payloads.of(event):
                backlog.add(payload, box.now_ms())
                if len(backlog.posts) == MAX_POSTS:
                    break
    return len(backlog.posts) >= MAX_POSTS


def send(box: Desk, link: Link, payload: dict[str, Any]) -> None:
    style = styles.one_of(styles.STYLES, str(link.settings.get("style")), "a style")
    path = WebhookFiles(box.directory, link.name).secret_path
    try:
        key = styles.key_of(style, read_secret(path))
    except UsageError as error:
        raise transport.Failure(f"{error.cause}: see {path}", reached=False, down=True) from None
    if link.settings.get("with_body") is True:
        payload = with_texts(box, payload)
    body, seconds = json.dumps(payload).encode(), box.now_ms() // SECOND
    headers = styles.headers(style, key, payload["id"], payload["type"], body, seconds)
    allow_public = link.settings.get("allow_public") is True
    transport.post(Endpoint(link.url), body, headers, allow_public=allow_public)
