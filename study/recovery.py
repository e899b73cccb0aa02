"""Rebuilding, from their events, the rows of tries that a kill left without one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from jevloop.runtime.events import EpisodeEnded, EpisodeStarted, Event
from jevloop.runtime.faults import AbortReason
from jevloop.runtime.jsonl import read_lines, to_line
from jevloop.runtime.log import Sink
from jevloop.runtime.rows import Row, Tally

IsLost = Callable[[str, int], bool]
"""Whether this try of this episode has no row."""


@dataclass(slots=True)
class _LostTry:
    tally: Tally
    first_ts: float
    last_ts: float


def recover_rows(
    events: Path, sink: Sink, is_lost: IsLost, reason: AbortReason, error: str, offset: int = 0
) -> Iterator[Row]:
    """A try that logged its end keeps its result. Any other is aborted, with what it had spent."""
    for lost in _fold(events, _first_loss(events, offset, is_lost), is_lost):
        row = lost.tally.row
        if row["status"] is None:
            ended = EpisodeEnded(
                event="episode_ended",
                status="aborted",
                reason=reason,
                reward=None,
                answer=None,
                verification=None,
                error=error,
                wall_s=round(lost.last_ts - lost.first_ts, 6),
                queued_s=0.0,
            )
            stamp = {"ts": lost.last_ts, "episode": row["episode"], "try": row["try"]}
            sink.write(to_line({**stamp, **ended}))
            lost.tally.add(ended)
        yield row


def _first_loss(events: Path, offset: int, is_lost: IsLost) -> int:
    """Where to start folding. Only the starts are parsed on the way, so a long log is no burden."""
    for event, after in read_lines(events, offset, containing=b'"episode_started"'):
        if event["event"] == "episode_started" and is_lost(event["episode"], event["try"]):
            break
        offset = after
    return offset


def _fold(events: Path, offset: int, is_lost: IsLost) -> list[_LostTry]:
    tries: dict[tuple[Any, Any], _LostTry] = {}
    for event, _ in read_lines(events, offset):
        key = (event.get("episode"), event.get("try"))
        if event["event"] == "episode_started" and is_lost(event["episode"], event["try"]):
            tries[key] = _LostTry(Tally(cast(EpisodeStarted, event)), event["ts"], event["ts"])
        elif lost := tries.get(key):
            lost.tally.add(cast(Event, event))
            lost.last_ts = event["ts"]
    return list(tries.values())
