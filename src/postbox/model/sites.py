"""Addresses on other machines: `name@site`."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.text import one_line

# Not a site: a task for `name@any` is offered to whichever site has such a worker.
POOL = "any"
# The expiry of the home site's mirror of a remote claim. The remote site enforces the real lease.
NEVER_MS = 9_999_999_999_999
# `mail:ann@example.org` is a person reached by email, so example.org is not a site there.
MAIL = "mail:"

_MAX_LEN = 63
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


def is_site(text: str) -> bool:
    """A site's name must also be valid as a file name and as a git branch name."""
    return (
        len(text) <= _MAX_LEN
        and all(part and part[0] in _LETTERS for part in text.split("."))
        and not text.strip(_LETTERS + "._-")
        and not text.endswith(".lock")
    )


def check_site(typed: str) -> str:
    site = typed.strip().lower()
    if not is_site(site) or site == POOL:
        fix = f'Use up to {_MAX_LEN} letters, digits, dots and hyphens, and not "{POOL}" or *.lock.'
        raise UsageError(f'"{one_line(typed, 80)}" cannot be the name of a site', fix)
    return site


def split(address: str) -> tuple[str, str]:
    """The name and the site, which is empty if the address names none."""
    name, _, site = address.rpartition("@")
    names_one = name and is_site(site.lower()) and not person_at(address)
    return (name, site.lower()) if names_one else (address, "")


def person_at(address: str) -> str:
    """The email address in a `mail:` address. Empty for any other address."""
    is_mail = address[: len(MAIL)].lower() == MAIL and address.count("@") == 1
    return address[len(MAIL) :].lower() if is_mail else ""


def qualified(name: str, site: str) -> str:
    """A remote name as it is known here. The suffix is always added, which prevents spoofing."""
    return f"{name}@{site}"
