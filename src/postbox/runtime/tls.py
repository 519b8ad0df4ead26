"""The TLS settings of a client that verifies its server."""

from __future__ import annotations

import ssl


def client_context(*, cafile: str | None = None, cadata: str | None = None) -> ssl.SSLContext:
    """Trusts the authority that is given, as a file or as PEM text, or else the system's."""
    context = ssl.create_default_context(cafile=cafile, cadata=cadata)
    if cafile or cadata:
        # From Python 3.13 on, this flag refuses an authority that `openssl req -x509` made, for
        # want of a key usage. The chain, the dates and the host's name are checked without it.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
