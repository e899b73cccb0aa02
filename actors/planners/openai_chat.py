"""`openai-chat:`: Chat Completions, as spoken by OpenAI and by most servers of open models."""

from hashlib import blake2b
from typing import ClassVar

from jevloop.actors.planners.hosted import HostedPlanner, Json, counted
from jevloop.actors.planners.hosted_settings import HostedSettings
from jevloop.policies.transcript import Prompt
from jevloop.runtime.http import Response
from jevloop.runtime.usage import Completion, Usage

OPENAI_URL = "https://api.openai.com/v1"
_OUTPUT_CAPS = frozenset({"max_tokens", "max_completion_tokens"})
# A cap that is merely too large must stay: without it, nothing bounds the cost.
_NOT_TAKEN = "unsupported|not supported|unknown|unrecognized|not permitted|not allowed|both"


class OpenAIChat(HostedPlanner[HostedSettings]):
    default_url = OPENAI_URL
    usual_key_variable = "OPENAI_API_KEY"
    path = "/chat/completions"
    extras: ClassVar = {
        "structured_output": "response.format|schema|structured output",
        "prompt_caching": "prompt_cache",
        "max_tokens": f"(?s)^(?=.*max_tokens).*({_NOT_TAKEN})",
        "max_completion_tokens": f"(?s)^(?=.*max_completion_tokens).*({_NOT_TAKEN})",
    }

    def write(self, prompt: Prompt, extras: frozenset[str]) -> Json:
        settings = self.settings
        messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
        messages += ({"role": role, "content": text} for role, text in prompt.messages)
        body: Json = {"model": settings.name, "messages": messages}
        if self.address == OPENAI_URL:
            body |= {"max_completion_tokens": settings.max_output_tokens, "store": False}
            if "prompt_caching" in extras:
                body["prompt_cache_key"] = cache_key(prompt)
        else:  # a server silently ignores the cap that it does not know, so it gets both
            body |= dict.fromkeys(sorted(_OUTPUT_CAPS & extras), settings.max_output_tokens)
        if prompt.schema and "structured_output" in extras:
            schema = {"name": "menu", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if settings.reasoning_effort:
            body["reasoning_effort"] = settings.reasoning_effort
        if settings.temperature is not None:
            body["temperature"] = settings.temperature
        return body

    def refused(self, response: Response, extras: frozenset[str]) -> str | None:
        one_cap_left = len(_OUTPUT_CAPS & extras) == 1
        return super().refused(response, extras - _OUTPUT_CAPS if one_cap_left else extras)

    def read(self, reply: Json) -> Completion:
        choice = reply["choices"][0]
        content = choice["message"].get("content") or choice["message"].get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        cut_short = choice.get("finish_reason") in ("length", "content_filter", "error", "abort")
        return Completion(content, _usage(reply.get("usage") or {}), cut_short)


def cache_key(prompt: Prompt) -> str:
    """Routes one task's calls to one cache. The first message opens with the task."""
    opening = prompt.system + prompt.messages[0].text[:100]
    return blake2b(opening.encode(errors="replace"), digest_size=8).hexdigest()


def _usage(usage: Json) -> Usage | None:
    read, written, total = map(usage.get, ("prompt_tokens", "completion_tokens", "total_tokens"))
    if isinstance(read, int) and isinstance(written, int) and isinstance(total, int):
        written = max(written, total - read)  # some servers count reasoning in the total only
    cache = usage.get("prompt_tokens_details") or {}
    return counted(
        input_tokens=read,
        output_tokens=written,
        cached_tokens=cache.get("cached_tokens"),
        cache_write_tokens=cache.get("cache_write_tokens"),
        reasoning_tokens=(usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
    )
