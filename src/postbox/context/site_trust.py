"""Says why mail for another site cannot leave yet. It needs no extra, as `send` calls it."""

from __future__ import annotations

from postbox.config.private import Private
from postbox.errors import ConfigError
from postbox.model.text import one_line
from postbox.store.layout import Store
from postbox.store.sites import site_names


def unfinished_join(store: Store) -> str:
    """A clause about a join that the inviter has not accepted. Empty if there is none."""
    try:
        for join in Private(store.root).read("site").get("joins", {}).values():
            if join["refusal"]:
                return f"{one_line(join['site'])} has refused this site (see postbox status)"
            return f"{one_line(join['site'])} has yet to accept this site"
    except (ConfigError, LookupError, TypeError, AttributeError):
        pass  # The next sync reports a damaged file.
    return ""


def hindrance(store: Store, site: str) -> str:
    """A clause about the trust that is lacking. Empty if none is known to be."""
    if not (links := site_names.links_to(store, site)):
        return unfinished_join(store)
    is_withdrawn = any(heard["withdrawn"] for heard in links.values())
    return f"the trust in {site} was withdrawn (see postbox link verify)" if is_withdrawn else ""
