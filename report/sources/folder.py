"""Reading a run folder, whether its run has ended, is going on or was killed."""

from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import orjson

from jevloop.report.event_log import find_events
from jevloop.report.fields import BLANK, NUMBERS, STATUSES, TEXTS
from jevloop.report.sources.source import Source, level_of
from jevloop.runtime.events import EpisodeStarted, Event
from jevloop.runtime.faults import UsageError
from jevloop.runtime.jsonl import EVENTS, ROWS, STUDY, read_lines
from jevloop.runtime.lock import is_running
from jevloop.runtime.rows import Row, Tally

NEWEST_FORMAT = 1
_STUDY_KEYS = {"name", "run_id", "margin", "episodes", "models", "worlds"}
_SOUGHT = ("ready", "checkpoint", "run_started", "run_ended", "shadow")
_numbers, _texts = itemgetter(*NUMBERS), itemgetter(*TEXTS)
_NUMBER_TYPES, _TEXT_TYPES = {int, float, type(None)}, {str, type(None)}


def read_folder(path: Path) -> Source:
    running = is_running(path)  # asked first: a run that ends meanwhile leaves its `run_ended`
    source = Source(path, read_rows(path / ROWS), read_frozen(path))
    end = None
    for event, _ in find_events(path / EVENTS, *_SOUGHT):
        match event.get("event"):
            case "ready":
                source.ready.append(event)
            case "note" if event["topic"] == "checkpoint":  # some servers say so only in replies
                source.ready.append(event["detail"] | {"cold_start_s": 0.0})
            case "run_started":
                end = None
            case "run_ended":
                end = event
            case "decision" if event["fate"] == "shadow":
                source.shadowed.append(event)
    if source.live or not _all_finished(source):
        for row in _tries_without_rows(source):
            (source.rows if row["status"] else source.unfinished).append(row)
    _judge_state(source, end, running)
    return source


def read_frozen(folder: Path) -> dict[str, Any]:
    path = folder / STUDY
    try:
        frozen = orjson.loads(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError:
        frozen = None
    if isinstance(frozen, dict) and frozen.get("format", 0) > NEWEST_FORMAT:
        raise UsageError(f"{folder} was written by a newer jevloop; upgrade to read it")
    if not isinstance(frozen, dict) or not frozen.keys() >= _STUDY_KEYS:
        raise UsageError(
            f"{path} is damaged: it is no frozen study. Restore it, or move it out of the folder "
            "to report on the rows alone"
        )
    return frozen


def read_rows(path: Path) -> list[Row]:
    rows: list[Row] = []
    for found, _ in read_lines(path):
        row = BLANK | found
        if flaw := _flaw_in(row):
            raise UsageError(
                f"{path} is damaged: in row {len(rows) + 1}, {flaw}. "
                "Restore the file, or delete that line"
            )
        rows.append(row)
    return rows


def _flaw_in(row: Row) -> str | None:
    if None in (row["task"], row["level"]) or row["status"] not in STATUSES:
        return "task, level or status is missing"
    if {*map(type, _numbers(row))} - _NUMBER_TYPES or {*map(type, _texts(row))} - _TEXT_TYPES:
        return "a number stands where text belongs, or the reverse"
    if (row["status"] == "scored") != (row["reward"] is not None):
        return "the reward does not go with the status"
    try:
        level_of(row["level"])
    except ValueError as error:
        return str(error)
    return None


def _all_finished(source: Source) -> bool:
    return source.frozen is not None and source.finished >= source.frozen["episodes"]


def _tries_without_rows(source: Source) -> list[Row]:
    """Fold the events of each try that has no row: it is running, or its process was killed."""
    log = source.path / EVENTS
    known = {(row["episode"], row["try"]) for row in source.rows}
    starts = (
        offset
        for event, offset in find_events(log, "episode_started")
        if (event.get("episode"), event.get("try")) not in known
    )
    first = next(starts, None)
    if first is None:
        return []
    tallies: dict[tuple[Any, Any], Tally] = {}
    for event, _ in read_lines(log, first):
        which = event.get("episode"), event.get("try")
        if which in tallies:
            tallies[which].add(cast(Event, event))
        elif event.get("event") == "episode_started" and which not in known:
            tallies[which] = Tally(cast(EpisodeStarted, event))
    return [BLANK | tally.row for tally in tallies.values()]


def _judge_state(source: Source, end: dict[str, Any] | None, running: bool) -> None:
    """A run has ended once every episode has had its turn, even if some were aborted."""
    assert source.frozen is not None
    if source.live:
        source.state = "running" if running else "ended"
    elif _all_finished(source):
        source.state = "ended"
    elif end is None and running:
        source.state = "running"
    elif end is None:
        source.state, source.stopped_by = "stopped", "killed"
    else:
        tried = len({row["episode"] for row in source.rows})
        source.stopped_by = end["stopped_by"]
        whole = tried >= source.frozen["episodes"] and not source.stopped_by
        source.state = "ended" if whole else "stopped"
