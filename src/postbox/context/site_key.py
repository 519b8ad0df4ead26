"""Detect that the user's private settings lack this site's key, as after a mailbox is moved."""

from __future__ import annotations

import os

from postbox.config.private import Private
from postbox.context.context import Context
from postbox.store.services import Service
from postbox.store.sites import site_names


def site_without_key(context: Context) -> str:
    """This site's name if its key is missing, and otherwise empty."""
    store = context.store
    return "" if os.path.exists(Private(store.root).path("site")) else site_names.own(store)


def missing_key_status(context: Context) -> list[Service]:
    """For a copy, another home folder, or a move that `Place` has no record of."""
    store = context.store
    if not (site_names.known(store) and (site := site_without_key(context))):
        return []
    text = (
        f"nothing syncs, as its key and links are not in {Private(store.root).directory}. Add the "
        "link again or, if you moved the mailbox, run: postbox wire --moved-from OLD_PATH --apply"
    )
    return [Service("site", site, False, text, store.clock.now_ms())]
