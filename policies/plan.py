"""The frontier's reply: one shape for every level, environment and provider."""

from dataclasses import dataclass
from typing import Any

import orjson


@dataclass(frozen=True, slots=True)
class Option:
    """An action, and what the frontier expects of it."""

    action: str
    expect: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One menu."""

    options: tuple[Option, ...]
    subgoal: str | None = None
    routine: bool = False
    choice: int = 0
    repeat: int = 1
    until: str | None = None
    may_fail: bool = False


@dataclass(frozen=True, slots=True)
class Done:
    """The frontier's word that the task is finished."""

    answer: str | None = None
    verification: str | None = None


@dataclass(frozen=True, slots=True)
class Plan:
    """Steps to run, or `done`."""

    steps: tuple[Step, ...] = ()
    summary: str | None = None
    delegate: bool = False
    composable: bool = False
    done: Done | None = None

    def to_json(self) -> str:
        return orjson.dumps(self).decode()


def _record(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_TEXT = {"type": "string"}
_FLAG = {"type": "boolean"}
_NULL = {"type": "null"}

# Only what every provider's structured output accepts: no bounds, and every property required.
# Models write properties in this order, so the reasoning comes before the choice.
PLAN_SCHEMA = _record(
    summary=_TEXT,
    steps={
        "type": "array",
        "items": _record(
            subgoal=_TEXT,
            routine=_FLAG,
            options={"type": "array", "items": _record(action=_TEXT, expect=_TEXT)},
            choice={"type": "integer"},
            repeat={"type": "integer"},
            until={"anyOf": [_TEXT, _NULL]},
            may_fail=_FLAG,
        ),
    },
    delegate=_FLAG,
    composable=_FLAG,
    done={"anyOf": [_record(answer=_TEXT, verification=_TEXT), _NULL]},
)
