"""The frontier's side of a recorded run, read from its event log."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from jevloop.runtime.faults import UsageError
from jevloop.runtime.jsonl import read_lines
from jevloop.runtime.usage import Completion, Usage


class RecordedCall(NamedTuple):
    """Where a reply is in the log, and what it was an answer to."""

    offset: int
    actions_before: int
    observation_hash: int


@dataclass(slots=True)
class RecordedTry:
    calls: list[RecordedCall] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    observation_hash: int = 0
    reason: str | None = None

    def add(self, event: dict[str, Any], offset: int) -> None:
        kind = event["event"]
        if kind == "reply" and event["role"] == "planner":
            self.calls.append(RecordedCall(offset, len(self.actions), self.observation_hash))
        elif kind == "episode_ended":
            self.reason = event["reason"]
        elif kind in ("session_opened", "action"):
            self.observation_hash = hash(event["observation"])
            if kind == "action":
                self.actions.append(event["action"])


class Recording:
    """Each episode's last try. Replies stay on disk until they are asked for."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self.episodes: dict[str, RecordedTry] = {}
        start = 0
        try:
            for event, end in read_lines(log):
                if event["event"] == "episode_started":
                    self.episodes[event["episode"]] = RecordedTry()
                elif recorded := self.episodes.get(event.get("episode", "")):
                    recorded.add(event, start)
                start = end
        except (KeyError, TypeError):
            raise UsageError(f"{log} is no jevloop log: see the line at byte {start}") from None
        except OSError as error:
            raise UsageError(f"cannot read {log}: {error.strerror}") from None
        if not any(recorded.calls for recorded in self.episodes.values()):
            raise UsageError(f"{log} holds no frontier replies; name a run that made some")

    def reply(self, call: RecordedCall) -> Completion:
        event, _ = next(read_lines(self._log, call.offset))
        usage = Usage(**{name: event[name] for name in Usage.__dataclass_fields__})
        return Completion(event["text"], usage, event["cut_short"])
