"""What reading one path gives."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jevloop.policies.levels import Level, parse_level
from jevloop.report.model import State
from jevloop.runtime.rows import Row


@dataclass(eq=False)
class Source:
    path: Path
    rows: list[Row]
    """One for each try that has ended, earlier tries first."""
    frozen: dict[str, Any] | None = None
    """The contents of `study.json`."""
    unfinished: list[Row] = field(default_factory=list)
    """What the tries that are running, or were killed, have spent so far."""
    state: State = "ended"
    stopped_by: str | None = None
    ready: list[dict[str, Any]] = field(default_factory=list)
    """The `ready` events of all its sittings."""
    shadowed: list[dict[str, Any]] = field(default_factory=list)
    """D1's `decision` events."""

    @property
    def live(self) -> bool:
        """It holds goals given one by one to a runtime, and no frozen sample."""
        return bool(self.frozen and self.frozen.get("live"))

    @property
    def finished(self) -> int:
        return sum(row["status"] != "aborted" for row in self.rows)

    @property
    def checkpoints(self) -> dict[str, list[str]]:
        served: dict[str, list[str]] = {}
        for event in self.ready:
            if event["checkpoint"] and event["checkpoint"] not in served.get(event["role"], ()):
                served.setdefault(event["role"], []).append(event["checkpoint"])
        return served


@cache
def level_of(name: str) -> Level:
    """`parse_level`, once for each spelling."""
    return parse_level(name)
