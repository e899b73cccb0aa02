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
_CHUNK_BYTES = 2**16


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

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def close(self) -> None:
        os.close(self._descriptor)


def mend_tail(path: Path) -> None:
    """End a last line that lacks only its line break, and drop one that a kill tore."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        start = end = file.seek(0, os.SEEK_END)
        while start > 0:
            chunk_start = file.seek(max(start - _CHUNK_BYTES, 0))
            found = file.read(start - chunk_start).rfind(b"\n")
            start = chunk_start + found + 1
            if found >= 0:
                break
        if start == end:
            return
        file.seek(start)
        try:
            orjson.loads(file.read())
        except orjson.JSONDecodeError:
            file.truncate(start)
        else:
            file.write(b"\n")


def read_lines(
    path: Path, offset: int = 0, containing: bytes = b""
) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each whole line from `offset` on, with the offset just after it.

    A last line with no line break is still being written, or was torn, and is left alone.
    Lines without `containing` are passed over unparsed.
    """
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            start, offset = offset, offset + len(line)
            if containing not in line or line.isspace():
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
