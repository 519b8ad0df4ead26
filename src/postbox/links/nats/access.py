"""Turns a link's URL and files into the NATS client's options. No error includes a secret."""

from __future__ import annotations

import re
from ssl import SSLContext
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from postbox.config.links import Link
from postbox.errors import ConfigError

_MAX_SERVERS, _MAX_FILE_BYTES = 16, 1 << 20
_URL = re.compile(
    r"(nats|tls)://([^\s/?#@\[\]]+@)?([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?/?", re.ASCII | re.I
)
_SEED = re.compile(r"^\s*(SU[A-Z2-7]{56})\s*$", re.M)
_JWT = re.compile(r"^\s*(eyJ[\w-]+\.[\w-]+\.[\w-]+)\s*$", re.M)


def servers(url: str) -> list[SplitResult]:
    typed = [each.strip() for each in url.split(",")]
    try:
        if len(typed) <= _MAX_SERVERS and all(map(_URL.fullmatch, typed)):
            found = [urlsplit(each) for each in typed]
            if all(server.port != 0 for server in found):
                return found
    except ValueError:
        pass
    raise ConfigError(
        "that is not the address of a NATS server",
        f"Write nats://HOST:PORT or tls://HOST:PORT, or up to {_MAX_SERVERS} with commas; "
        "percent-encode a password.",
    )


def without_secret(server: SplitResult) -> str:
    return f"{server.scheme}://{server.netloc.rpartition('@')[2]}"


def uses_tls(link: Link) -> bool:
    has_tls_flag = bool(link.settings.keys() - {"creds"})
    return has_tls_flag or any(server.scheme == "tls" for server in servers(link.url))


def connection_options(link: Link) -> dict[str, dict[str, Any]]:
    """Maps each server to its client options. A server with no login uses the first one given."""
    found, files = servers(link.url), link.settings
    logins = [_login(server) for server in found]
    shared = _credentials(files["creds"]) if "creds" in files else {}
    if uses_tls(link):
        shared |= {"tls": _tls(files), "tls_handshake_first": "tls_first" in files}
    first = next(filter(None, logins), {})
    return {without_secret(s): {**(login or first), **shared} for s, login in zip(found, logins)}


def _login(server: SplitResult) -> dict[str, str]:
    if server.password is not None:
        return {"user": unquote(server.username or ""), "password": unquote(server.password)}
    return {"token": unquote(server.username)} if server.username else {}


def _credentials(path: str) -> dict[str, Any]:
    """Rewrites the file for the client, which fails on CRLF and hangs on a file with no JWT."""
    from nats.aio.client import RawCredentials

    text = _text(path)
    if not (seed := _SEED.search(text)):
        fix = "Give a .creds file, or a file with a user's NKey seed."
        raise ConfigError(f"{path} holds no NATS user's seed", fix)
    if not (jwt := _JWT.search(text)):
        return {"nkeys_seed_str": seed[1]}
    clean = f"BEGIN NATS USER JWT\n{jwt[1]}\nBEGIN USER NKEY SEED\n{seed[1]}\n"
    return {"user_credentials": RawCredentials(clean)}


def _tls(files: dict[str, str]) -> SSLContext:
    import ssl

    from postbox.runtime.tls import client_context

    authority, certificate, key = (files.get(f"tls_{part}") for part in ("ca", "cert", "key"))
    if key and not certificate:
        raise ConfigError("--tls-key needs --tls-cert", "Give both.")
    try:
        pem = authority and (_text(authority).encode("ascii", "ignore").decode() or "-")
        context = client_context(cadata=pem)
    except ssl.SSLError:
        raise ConfigError(f"{authority} holds no certificate", "Give a PEM file.") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")  # Avoids a prompt.
    except OSError:
        cause = f"no certificate with its key can be read from {certificate}"
        fix = "Give PEM files with no passphrase; use --tls-key if the key is in its own file."
        raise ConfigError(f"{cause} and {key}" if key else cause, fix) from None
    return context


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror})", "Check the path.") from None
