"""Printing a run's events as they are written."""

import difflib
import json
import sys
import time
from pathlib import Path
from typing import Any, get_args, get_type_hints

from jevloop.cli.live.follow import POLL_S, is_live, raw_lines
from jevloop.cli.live.lookup import IdsHolding
from jevloop.cli.live.readable import readable
from jevloop.report.traces import read_events
from jevloop.runtime.events import Event
from jevloop.runtime.faults import UsageError
from jevloop.runtime.jsonl import EVENTS, to_line

KINDS = [get_args(get_type_hints(kind)["event"])[0] for kind in get_args(Event)]


class Filter:
    """Passes the events of some kinds and some episodes. What is left empty passes all."""

    def __init__(self, kinds: list[str], episode: str) -> None:
        self._kinds = {_known(kind) for kind in " ".join(kinds).replace(",", " ").split()}
        self._episodes = IdsHolding(episode)

    def passes(self, line: dict[str, Any]) -> bool:
        is_of_kind = not self._kinds or line["event"] in self._kinds
        return is_of_kind and line.get("episode", "") in self._episodes


def _known(written: str) -> str:
    kind = written.lower().replace("-", "_")
    if kind in KINDS:
        return kind
    near = difflib.get_close_matches(kind, KINDS, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise UsageError(f"{written!r} is no kind of event.{hint} Kinds: {', '.join(KINDS)}")


def print_events(folder: Path, only: Filter, *, as_json: bool, new: bool, follow: bool) -> None:
    out = sys.stdout.buffer
    encode = _for_a_person if not as_json else _escaped_json if out.isatty() else to_line
    offset = sum(map(len, raw_lines(folder / EVENTS, 0))) if new else 0
    while True:
        goes_on = follow and is_live(folder)  # asked first, so that a run's last lines are read
        for line, end in read_events(folder, offset):
            offset = end
            if only.passes(line):
                out.write(encode(line))
        out.flush()
        if not goes_on:
            return
        time.sleep(POLL_S)


def _for_a_person(line: dict[str, Any]) -> bytes:
    return f"{readable(line)}\n".encode(sys.stdout.encoding, "backslashreplace")


def _escaped_json(line: dict[str, Any]) -> bytes:
    """JSON may hold some control characters as they are, and a terminal would obey them."""
    return f"{json.dumps(line)}\n".encode()
