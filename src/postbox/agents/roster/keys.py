"""Check that a provider accepts its API key, with a request that costs nothing."""

from __future__ import annotations

import os
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from postbox.agents.roster.needs import expand
from postbox.agents.roster.schema import ANTHROPIC, OPENAI, OPENROUTER, Provider

# OpenRouter lists its models without a key, so it needs a different endpoint.
_PATHS = {ANTHROPIC: "/v1/models", OPENAI: "/models", OPENROUTER: "/key"}
_TIMEOUT_S = 5


def is_accepted(provider: Provider) -> bool | None:
    """Returns None if the provider cannot be reached."""
    key = os.environ.get(provider.key_env, "").strip() or "none"
    try:
        request = Request(expand(provider.base_url).rstrip("/") + _PATHS[provider.api])
        request.add_unredirected_header("Authorization", f"Bearer {key}")
        if provider.api == ANTHROPIC:
            request.add_unredirected_header("anthropic-version", "2023-06-01")
        with urlopen(request, timeout=_TIMEOUT_S):
            return True
    except HTTPError as answer:
        return answer.code != 401
    except (OSError, HTTPException, ValueError):
        return None
