"""The bytes of a growing log, by offset."""

from collections.abc import Iterator
from pathlib import Path

from jevloop.runtime.lock import is_running

POLL_S = 0.1


def is_live(folder: Path) -> bool:
    """Whether a run holds the folder, which may have been deleted since it was opened."""
    return folder.is_dir() and is_running(folder)


def raw_lines(path: Path, offset: int) -> Iterator[bytes]:
    """Yield the whole lines now in the file from `offset` on, as written."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    with file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                return
            yield line


def starts_a_line(path: Path, offset: int) -> bool:
    return offset == 0 or (0 < offset <= size_of(path) and _byte_at(path, offset - 1) == b"\n")


def first_line(path: Path) -> bytes:
    """It has a timestamp, so it tells a log from a later one of the same name."""
    return next(raw_lines(path, 0), b"")


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _byte_at(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(1)
