"""The four frontier APIs, imitated on loopback. No model is behind them.

Requests must pass the vendor's own types, and replies and errors are built from them. The SDKs
are imported on first use, since that takes seconds.
"""

from typing import NamedTuple
from urllib.parse import unquote

from tests.support.loopback_api import LoopbackApi, Reply
from tests.support.vendor_types import bedrock_operation, check_shape, check_typed

KEY = "sk-test/0123456789abcdefghij"


class Tokens(NamedTuple):
    fresh: int = 300
    cache_read: int = 600
    cache_write: int = 100
    output: int = 50
    reasoning: int = 20

    @property
    def input(self):
        return self.fresh + self.cache_read + self.cache_write


TOKENS = Tokens()


class Vendor:
    """`ending` is "whole", "cut" or "refused". `kind` is a key of `errors`."""

    def serve(self, answer):
        """A server that checks each request for a completion before `answer` gets it."""

        def checked(request):
            if request.method == "POST" and not request.path.endswith("/count-tokens"):
                self.check(request)
            return answer(request)

        return LoopbackApi(checked)

    def table(self, server, **keys):
        return {"model": f"{self.prefix}:{self.model}", "base_url": server.url, **keys}


def _dump(kind, **fields):
    return kind.model_validate(fields).model_dump(mode="json", by_alias=True, exclude_unset=True)


class _OpenAI(Vendor):
    model = "gpt-5.6"
    key_variable = "OPENAI_API_KEY"

    def error(self, kind, message=None, **headers):
        from openai.types import ErrorObject

        status, category, code, usual = {
            "bad_key": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key"),
            "no_model": (404, "invalid_request_error", "model_not_found", "No such model"),
            "quota": (429, "insufficient_quota", "insufficient_quota", "Check your plan"),
            "throttled": (429, "requests", "rate_limit_exceeded", "Rate limit reached"),
            "overloaded": (503, "server_error", None, "The engine is overloaded"),
            "overflow": (400, "invalid_request_error", "context_length_exceeded", "Too long"),
            "invalid": (400, "invalid_request_error", None, "Invalid value"),
        }[kind]
        error = _dump(ErrorObject, type=category, code=code, message=message or usual)
        return Reply({"error": error}, status, headers)


class Chat(_OpenAI):
    prefix = "openai-chat"

    def check(self, request):
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

        assert request.path == "/v1/chat/completions"
        check_typed(request.body, CompletionCreateParamsNonStreaming)

    def reply(self, text, ending="whole", tokens=TOKENS):
        from openai.types.chat import ChatCompletion

        message = {"role": "assistant", "refusal" if ending == "refused" else "content": text}
        finish = "length" if ending == "cut" else "stop"
        cache = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
        usage = {
            "prompt_tokens": tokens.input,
            "completion_tokens": tokens.output,
            "total_tokens": tokens.input + tokens.output,
            "prompt_tokens_details": cache,
            "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
        }
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        head = {"id": "c", "object": "chat.completion", "created": 0, "model": "snapshot-1"}
        return Reply(_dump(ChatCompletion, **head, choices=choices, usage=usage))


class Responses(_OpenAI):
    prefix = "openai"

    def check(self, request):
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

        assert request.path == "/v1/responses"
        check_typed(request.body, ResponseCreateParamsNonStreaming)

    def reply(self, text, ending="whole", tokens=TOKENS, **changes):
        from openai.types.responses import Response

        def message(part, phase):
            head = {"id": "m", "type": "message", "role": "assistant", "status": "completed"}
            return {**head, "phase": phase, "content": [part]}

        def said(words):
            return {"type": "output_text", "text": words, "annotations": []}

        part = {"type": "refusal", "refusal": text} if ending == "refused" else said(text)
        cache = {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write}
        fields = {
            "id": "r",
            "object": "response",
            "created_at": 0,
            "model": "snapshot-1",
            "parallel_tool_calls": False,
            "tool_choice": "auto",
            "tools": [],
            "error": None,
            "status": "incomplete" if ending == "cut" else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if ending == "cut" else None,
            "output": [
                {"id": "t", "type": "reasoning", "summary": []},
                message(said("Let me look."), "commentary"),
                message(part, "final_answer"),
            ],
            "usage": {
                "input_tokens": tokens.input,
                "output_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "input_tokens_details": cache,
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            },
        }
        return Reply(_dump(Response, **fields | changes))


class Messages(Vendor):
    prefix = "anthropic"
    model = "claude-sonnet-4-6"
    key_variable = "ANTHROPIC_API_KEY"

    def check(self, request):
        from anthropic._constants import ANTHROPIC_API_VERSION
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

        assert request.path == "/v1/messages"
        assert request.headers["anthropic-version"] <= ANTHROPIC_API_VERSION
        check_typed(request.body, MessageCreateParamsNonStreaming)

    def reply(self, text, ending="whole", tokens=TOKENS):
        from anthropic.types import Message

        thinking = {"type": "thinking", "thinking": "Let me look.", "signature": "s"}
        fields = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "snapshot-1",
            "content": [thinking, {"type": "text", "text": text}],
            "stop_reason": {"whole": "end_turn", "cut": "max_tokens", "refused": "refusal"}[ending],
            "usage": {
                "input_tokens": tokens.fresh,
                "cache_read_input_tokens": tokens.cache_read,
                "cache_creation_input_tokens": tokens.cache_write,
                "output_tokens": tokens.output,
                "output_tokens_details": {"thinking_tokens": tokens.reasoning},
            },
        }
        return Reply(_dump(Message, **fields))

    def error(self, kind, message=None, **headers):
        from anthropic.types.shared import EnforcedSpendLimitReachedErrorDetails, ErrorResponse

        status, category, usual = {
            "bad_key": (401, "authentication_error", "Invalid bearer token"),
            "no_model": (404, "not_found_error", "model: claude-x"),
            "quota": (429, "rate_limit_error", "No more this month"),
            "throttled": (429, "rate_limit_error", "Slow down"),
            "overloaded": (529, "overloaded_error", "Overloaded"),
            "overflow": (400, "invalid_request_error", "prompt is too long: 9 tokens > 8 maximum"),
            "invalid": (400, "invalid_request_error", "Invalid value"),
        }[kind]
        error = {"type": category, "message": message or usual}
        if kind == "quota":
            code = "enforced_spend_limit_reached"
            error["details"] = _dump(EnforcedSpendLimitReachedErrorDetails, error_code=code)
        return Reply(_dump(ErrorResponse, type="error", error=error), status, headers)


class Converse(Vendor):
    prefix = "bedrock"
    model = "us.anthropic.claude-sonnet-4-6-v1:0"
    key_variable = "AWS_BEARER_TOKEN_BEDROCK"

    def check(self, request):
        operation = bedrock_operation("Converse")
        model = request.path.split("/")[2]
        assert request.path == operation.http["requestUri"].format(modelId=model)
        assert ":" not in model
        check_shape({"modelId": unquote(model), **request.body}, operation.input_shape)

    def reply(self, text, ending="whole", tokens=TOKENS):
        thinking = {"reasoningContent": {"reasoningText": {"text": "Let me look."}}}
        stops = {"whole": "end_turn", "cut": "max_tokens", "refused": "guardrail_intervened"}
        body = {
            "output": {"message": {"role": "assistant", "content": [thinking, {"text": text}]}},
            "stopReason": stops[ending],
            "usage": {
                "inputTokens": tokens.fresh,
                "cacheReadInputTokens": tokens.cache_read,
                "cacheWriteInputTokens": tokens.cache_write,
                "outputTokens": tokens.output,
                "totalTokens": tokens.input + tokens.output,
            },
            "metrics": {"latencyMs": 1},
        }
        check_shape(body, bedrock_operation("Converse").output_shape)
        return Reply(body)

    def error(self, kind, message=None, **headers):
        name, usual = {
            "bad_key": ("AccessDeniedException", "Authentication failed"),
            "no_model": ("ValidationException", "The provided model identifier is invalid."),
            "quota": ("ThrottlingException", "Too many tokens per day, please wait"),
            "throttled": ("ThrottlingException", "Too many tokens, please wait"),
            "overloaded": ("ServiceUnavailableException", "Unable to process the request"),
            "overflow": ("ValidationException", "Input is too long for requested model."),
            "invalid": ("ValidationException", "Invalid value"),
        }[kind]
        shape = next(s for s in bedrock_operation("Converse").error_shapes if s.name == name)
        body = {"message": message or usual}
        check_shape(body, shape)
        status = shape.metadata["error"]["httpStatusCode"]
        return Reply(body, status, {"x-amzn-errortype": name, **headers})


CHAT, RESPONSES, MESSAGES, CONVERSE = VENDORS = Chat(), Responses(), Messages(), Converse()


def in_turn(*replies):
    """An `answer` that gives these replies in order, and then the last one for ever."""
    waiting = list(replies)
    return lambda _request: waiting.pop(0) if len(waiting) > 1 else waiting[0]
