"""Decides which URLs and IP addresses a webhook may post to. It does no I/O."""

from __future__ import annotations

import string
from ipaddress import IPv4Address, ip_address, ip_network
from urllib.parse import quote, urlsplit

from postbox.errors import UsageError

# Spelled out: `is_private` also counts link-local and reserved ranges, and differs by release.
_LOCAL = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")
_NO_RECEIVER = ("0.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/128", "fe80::/10", "ff00::/8")
# The clouds' metadata services that lie outside the link-local ranges.
_METADATA = (
    "100.100.100.200/32",
    "168.63.129.16/32",
    "192.0.0.192/32",
    "fd00:c1::a9fe:a9fe/128",
    "fd00:ec2::/32",
    "fd20:ce::254/128",
)
_MAPPED, _TRANSLATED = ("::ffff:0:0/96",), ("64:ff9b::/96",)


class Endpoint:
    """A checked URL. Its `path` may hold a secret, so no message repeats the URL."""

    __slots__ = ("host", "path", "port", "secure", "shown")

    def __init__(self, url: str) -> None:
        fix = "Write it like http://127.0.0.1:8080/path, with %20 for a space."
        try:
            parts = urlsplit(url)
            self.host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise UsageError("the URL's host or port is malformed", fix) from None
        is_one_word = url.isprintable() and " " not in url
        if parts.scheme not in ("http", "https") or not (self.host and is_one_word) or port == 0:
            raise UsageError("a webhook needs an http or https URL", fix)
        if "@" in parts.netloc:
            fix = "Drop them; the receiver knows postbox by its signature."
            raise UsageError("a webhook's URL cannot hold a user or a password", fix)
        self.secure = parts.scheme == "https"
        self.port = port or (443 if self.secure else 80)
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self.path = quote(path, safe=string.punctuation)
        self.shown = f"{parts.scheme}://{parts.netloc}{'' if path == '/' else '/…'}"


def refusal(address: str, *, allow_public: bool) -> str | None:
    """Returns why posting to this IP address is forbidden, or None if it is allowed."""
    ip = ip_address(address.partition("%")[0])

    def within(networks: tuple[str, ...]) -> bool:
        return any(ip in ip_network(network) for network in networks)

    is_routed_out = within(_TRANSLATED)
    if is_routed_out or within(_MAPPED):
        ip = IPv4Address(ip.packed[-4:])
    if within(_NO_RECEIVER + _METADATA):
        return f"{address} is a link-local, metadata, multicast or unspecified address"
    if allow_public or (within(_LOCAL) and not is_routed_out):
        return None
    return f"{address} is neither loopback nor private, so it needs --allow-public"
