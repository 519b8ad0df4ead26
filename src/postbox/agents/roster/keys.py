"""Ask a provider whether it takes its key, by a request that costs nothing."""

from __future__ import annotations

import os
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from postbox.agents.roster.needs import expand
from postbox.agents.roster.schema import ANTHROPIC, OPENAI, OPENROUTER, Provider

# OpenRouter lists its models to anyone.
_PATHS = {ANTHROPIC: "/v1/models", OPENAI: "/models", OPENROUTER: "/key"}
_PATIENCE_S = 5


def is_taken(provider: Provider) -> bool | None:
    """None if it cannot be reached."""
    key = os.environ.get(provider.key_env, "").strip() or "none"
    headers = {"Authorization": f"Bearer {key}"}
    if provider.api == ANTHROPIC:
        headers["anthropic-version"] = "2023-06-01"
    try:
        request = Request(expand(provider.base_url).rstrip("/") + _PATHS[provider.api])
        for name, value in headers.items():
            request.add_unredirected_header(name, value)
        with urlopen(request, timeout=_PATIENCE_S):
            return True
    except HTTPError as answer:
        return answer.code != 401
    except (OSError, HTTPException, ValueError):
        return None
