"""`anthropic:`: Anthropic's Messages API."""

from typing import ClassVar

from pydantic import field_validator

from jevloop.actors.planners.hosted import HostedPlanner, Json, counted
from jevloop.actors.planners.hosted_settings import HostedSettings
from jevloop.policies.transcript import Prompt
from jevloop.runtime.usage import Completion, Usage

API_VERSION = "2026-10-21"
_CUT_SHORT = ("max_tokens", "model_context_window_exceeded", "refusal", "schema_enforcement_failed")


class AnthropicSettings(HostedSettings):
    @field_validator("temperature")
    @classmethod
    def _not_taken(cls, temperature: float | None) -> None:
        if temperature is not None:
            raise ValueError("Anthropic's API takes no temperature; remove it")


class Anthropic(HostedPlanner[AnthropicSettings]):
    settings_type = AnthropicSettings
    default_url = "https://api.anthropic.com"
    usual_key_variable = "ANTHROPIC_API_KEY"
    path = "/messages"
    extras: ClassVar = {
        "structured_output": r"output.format|output_config(?!\.effort)|schema|structured output",
        "prompt_caching": "cache_control|prompt caching",
    }

    @property
    def address(self) -> str:
        """Anthropic's own clients add /v1 to any address, so gateways are published without it."""
        return super().address.removesuffix("/v1") + "/v1"

    def headers(self, key: str | None) -> dict[str, str]:
        return super().headers(key) | {"anthropic-version": API_VERSION}

    def write(self, prompt: Prompt, extras: frozenset[str]) -> Json:
        settings = self.settings
        cached = {"cache_control": {"type": "ephemeral"}} if "prompt_caching" in extras else {}
        messages: list[Json] = [{"role": role, "content": text} for role, text in prompt.messages]
        if cached and len(messages) > 1:  # all up to here opens the next request too
            messages[-2]["content"] = [{"type": "text", "text": prompt.messages[-2].text, **cached}]
        body: Json = {
            "model": settings.name,
            "max_tokens": settings.max_output_tokens,
            "messages": messages,
        }
        if prompt.system:
            body["system"] = [{"type": "text", "text": prompt.system, **cached}]
        if prompt.schema and "structured_output" in extras:
            body["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
        if settings.reasoning_effort:
            body.setdefault("output_config", {})["effort"] = settings.reasoning_effort
        return body

    def read(self, reply: Json) -> Completion:
        text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
        cut_short = reply.get("stop_reason") in _CUT_SHORT
        return Completion(text, _usage(reply.get("usage") or {}), cut_short)


def _usage(usage: Json) -> Usage | None:
    return counted(
        uncached_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cached_tokens=usage.get("cache_read_input_tokens"),
        cache_write_tokens=usage.get("cache_creation_input_tokens"),
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
    )
