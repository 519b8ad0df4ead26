"""Build the roster's models. Each SDK is imported only if used, and its client is shared."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import pydantic_ai
from pydantic_ai.models import Model as Engine
from pydantic_ai.models.fallback import FallbackModel

from postbox.agents.roster.needs import expand
from postbox.agents.roster.schema import ANTHROPIC, OPENROUTER, AgentSpec, Model, Provider
from postbox.model.times import SECOND

# The banner would also make a daily request to pydantic-ai's makers.
pydantic_ai.BANNER_ENABLED = False


def model_for(member: AgentSpec) -> Engine:
    options = (member.cache, member.max_output_tokens, member.request_timeout_ms)
    first, *others = (_model(model, *options) for model in member.models)
    return FallbackModel(first, *others) if others else first


@cache
def _model(model: Model, caches: bool, max_output_tokens: int, timeout_ms: int) -> Engine:
    provider = _provider(model.provider)
    settings: Any = {"max_tokens": max_output_tokens, "timeout": timeout_ms / SECOND}
    if model.provider.api == ANTHROPIC:
        from pydantic_ai.models.anthropic import AnthropicModel

        # Put the cache markers on individual blocks, a form that gateways also support.
        marks = ("tool_definitions", "instructions", "messages")
        settings |= {f"anthropic_cache_{mark}": caches for mark in marks}
        return AnthropicModel(model.name, provider=provider, settings=settings)
    if model.provider.api == OPENROUTER:
        from pydantic_ai.models.openrouter import OpenRouterModel

        return OpenRouterModel(model.name, provider=provider, settings=settings | {"cache": caches})
    from pydantic_ai.models.openai import OpenAIChatModel

    return OpenAIChatModel(model.name, provider=provider, settings=settings)


@cache
def _provider(provider: Provider) -> Any:
    # The key is never empty, or the SDK would send whichever key it finds in the environment.
    key, url = os.environ.get(provider.key_env, "").strip() or "none", expand(provider.base_url)
    if provider.api == ANTHROPIC:
        from anthropic import AsyncAnthropic
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicProvider(anthropic_client=AsyncAnthropic(api_key=key, base_url=url))
    from openai import AsyncOpenAI

    client = AsyncOpenAI(api_key=key, base_url=url)
    if provider.api == OPENROUTER:
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        return OpenRouterProvider(openai_client=client)
    from pydantic_ai.providers.openai import OpenAIProvider

    return OpenAIProvider(openai_client=client)
