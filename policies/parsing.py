"""Reading a reply as a plan. A repair is a paid call, so whatever is unambiguous is mended here."""

import json
import re
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jevloop.policies.plan import Plan

_PLAN = TypeAdapter(Plan)
_DECODER = json.JSONDecoder(strict=False)  # allows a raw line break inside a string
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[\]}])', re.DOTALL)
_MOST_OBJECTS_TRIED = 200


class BadReply(ValueError):
    """A reply that needs a repair. The message tells the frontier why."""


def parse_plan(text: str, *, first_step_only: bool = False) -> Plan:
    """Read a plan. With `first_step_only`, a fault in a step that would be dropped is no fault."""
    try:
        plan = _PLAN.validate_json(text)
    except ValidationError:
        pass
    else:
        if plan.steps or plan.done:
            return plan
    return _validate(_mend_plan(_find_plan(text), first_step_only))


def _find_plan(text: str) -> dict[str, Any]:
    text = _THINKING.sub("", text)
    found = _plans_in(text) or _plans_in(_STRING_OR_TRAILING_COMMA.sub(r"\1", text))
    if not found:
        raise BadReply('it held no complete JSON object with "steps" or "done"')
    if any(other != found[0] for other in found):
        raise BadReply("it held several different plans")
    return found[0]


def _plans_in(text: str) -> list[dict[str, Any]]:
    plans, position = [], 0
    for _ in range(_MOST_OBJECTS_TRIED):
        start = _OBJECT_START.search(text, position)
        if start is None:
            break
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
            continue
        fields = _fields(value)
        if "steps" in fields or "done" in fields:
            plans.append(fields)
    return plans


def _fields(value: dict[str, Any]) -> dict[str, Any]:
    """Fold the keys' case, let null mean the default, and replace lone surrogates."""
    return {
        key.lower(): item.encode(errors="replace").decode() if isinstance(item, str) else item
        for key, item in value.items()
        if item is not None
    }


def _mend_plan(plan: dict[str, Any], first_step_only: bool) -> dict[str, Any]:
    done = plan.pop("done", False)
    if done is not False and done != "":
        return {"summary": _as_text(plan.get("summary")), "done": _mend_done(done)}
    steps = plan.get("steps")
    if isinstance(steps, dict):
        steps = [steps]
    if not isinstance(steps, list) or not steps:
        raise BadReply('it had neither a step in "steps" nor "done"')
    kept = steps[:1] if first_step_only else steps
    return plan | {"steps": [_mend_step(step) for step in kept]}


def _mend_done(done: Any) -> dict[str, Any]:
    if done is True:
        return {}
    fields = _fields(done if isinstance(done, dict) else {"answer": done})
    return {key: _as_text(fields.get(key)) for key in ("answer", "verification")}


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _mend_step(step: Any) -> Any:
    if not isinstance(step, dict):
        return step
    fields = _fields(step)
    if isinstance(options := fields.get("options"), list):
        fields["options"] = [
            _fields(option if isinstance(option, dict) else {"action": option})
            for option in options
        ]
    return fields


def _validate(fields: dict[str, Any]) -> Plan:
    try:
        return _PLAN.validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"])
        raise BadReply(f"{place} was wrong ({first['msg']})") from None
