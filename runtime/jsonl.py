"""JSON Lines files that only grow."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from jevloop.runtime.faults import Fault, Reach, UsageError

EVENTS = "events.jsonl"
ROWS = "episodes.jsonl"
STUDY = "study.json"


def to_line(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # orjson refuses lone surrogates, huge integers and unknown types
        return json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"


class Appender:
    """Hands each line to the kernel at once, so that it outlives a killed process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self._failure: str | None = None

    def write(self, line: bytes) -> None:
        # After a failure nothing more is written: only a file's last line may ever be torn.
        if self._failure is None:
            try:
                while line:
                    line = line[os.write(self._descriptor, line) :]
                return
            except OSError as error:
                self._failure = error.strerror
        raise Fault(
            f"cannot write {self._path}: {self._failure}. Free some space, then resume",
            Reach.RUN,
            reason="crashed",
        )

    def close(self) -> None:
        os.close(self._descriptor)


def read_lines(path: Path, offset: int = 0) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each whole line from `offset` on, with the offset just after it.

    A last line with no line break is still being written, or was torn, and is left alone.
    """
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            start, offset = offset, offset + len(line)
            if line.isspace():
                continue
            try:
                value = orjson.loads(line.removeprefix(b"\xef\xbb\xbf"))
            except orjson.JSONDecodeError:
                value = None
            if not isinstance(value, dict):
                raise UsageError(
                    f"{path} is damaged: the line at byte {start} is not a JSON object. "
                    "Restore the file, or delete that line"
                )
            yield value, offset
