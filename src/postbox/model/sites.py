"""Addresses on other machines: `name@site`."""

from __future__ import annotations

from postbox.errors import UsageError
from postbox.model.text import one_line

# Not a site: a task for `name@any` is offered to whichever site has such a worker.
POOL = "any"
# The site that works on a task keeps its lease, so the claim that mirrors it at home never lapses.
NEVER_MS = 9_999_999_999_999
# `mail:ann@example.org` is a person, whom a mail link reaches, and example.org no site.
MAIL = "mail:"

_MAX_LEN = 63
_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"


def is_site(text: str) -> bool:
    """It must also do as the name of a file and of a git branch."""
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
    """The email address in it, if it is one."""
    is_mail = address[: len(MAIL)].lower() == MAIL and address.count("@") == 1
    return address[len(MAIL) :].lower() if is_mail else ""


def qualified(name: str, site: str) -> str:
    """What a site calls one of its own, as it is known here. No name can escape the suffix."""
    return f"{name}@{site}"
