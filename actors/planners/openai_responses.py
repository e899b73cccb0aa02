"""`openai:`: OpenAI's Responses API."""

import re
from typing import ClassVar

from jevloop.actors.planners.hosted import HostedPlanner, Json, counted
from jevloop.actors.planners.hosted_settings import HostedSettings
from jevloop.actors.planners.openai_chat import OPENAI_URL, cache_key
from jevloop.policies.transcript import Prompt
from jevloop.runtime.usage import Completion, Usage

_FIRST_WITH_BREAKPOINTS = (5, 6)


class OpenAIResponses(HostedPlanner[HostedSettings]):
    default_url = OPENAI_URL
    usual_key_variable = "OPENAI_API_KEY"
    path = "/responses"
    extras: ClassVar = {
        "structured_output": "text.format|schema|structured output",
        "prompt_caching": "prompt_cache",
    }

    def write(self, prompt: Prompt, extras: frozenset[str]) -> Json:
        settings = self.settings
        messages: list[Json] = [{"role": role, "content": text} for role, text in prompt.messages]
        if prompt.system:
            messages.insert(0, {"role": "system", "content": prompt.system})
        body: Json = {
            "model": settings.name,
            "input": messages,
            "max_output_tokens": settings.max_output_tokens,
            "store": False,
        }
        if "prompt_caching" in extras:
            body["prompt_cache_key"] = cache_key(prompt)
            if _version(settings.name) >= _FIRST_WITH_BREAKPOINTS:
                _mark_breakpoints(messages)
        if prompt.schema and "structured_output" in extras:
            schema = {"name": "menu", "strict": True, "schema": prompt.schema}
            body["text"] = {"format": {"type": "json_schema", **schema}}
        if settings.reasoning_effort:
            body["reasoning"] = {"effort": settings.reasoning_effort}
        if settings.temperature is not None:
            body["temperature"] = settings.temperature
        return body

    def read(self, reply: Json) -> Completion:
        status = reply.get("status") or "completed"
        if status not in ("completed", "incomplete"):
            raise ValueError(status)
        text = "".join(
            part.get("text") or part.get("refusal") or ""
            for item in reply["output"]
            if item["type"] == "message" and item.get("phase") != "commentary"
            for part in item["content"]
        )
        return Completion(text, _usage(reply.get("usage") or {}), status == "incomplete")


def _version(model: str) -> tuple[int, int]:
    found = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _mark_breakpoints(messages: list[Json]) -> None:
    """Newer models cache only up to a breakpoint, and the last message will not come again.

    So mark the opening, what the last call cached, and what the next call will repeat.
    """
    lasting = [message for message in messages[:-1] if message["role"] != "assistant"]
    for message in lasting[:1] + lasting[1:][-2:]:
        part = {"type": "input_text", "text": message["content"]}
        message["content"] = [part | {"prompt_cache_breakpoint": {"mode": "explicit"}}]


def _usage(usage: Json) -> Usage | None:
    cache = usage.get("input_tokens_details") or {}
    return counted(
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cached_tokens=cache.get("cached_tokens"),
        cache_write_tokens=cache.get("cache_write_tokens"),
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
    )
