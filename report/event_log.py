"""Finding a few events in a log of millions, without parsing the rest."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

_CHUNK_BYTES = 1 << 22


def find_events(path: Path, *words: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield, with its offset, each whole line in which one of `words` is a whole JSON string.

    A word can be the value of any field, so callers still look at what they get.
    """
    if not path.exists():
        return
    needles = [orjson.dumps(word) for word in words]
    with path.open("rb") as file:
        offset = 0
        while chunk := file.read(_CHUNK_BYTES) + file.readline():
            for start, end in sorted({at for word in needles for at in _lines_with(word, chunk)}):
                try:
                    event = orjson.loads(chunk[start:end].removeprefix(b"\xef\xbb\xbf"))
                except orjson.JSONDecodeError:
                    continue
                if isinstance(event, dict):
                    yield event, offset + start
            offset += len(chunk)


def _lines_with(needle: bytes, chunk: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (found := chunk.find(needle, end)) >= 0 and (end := chunk.find(b"\n", found)) >= 0:
        yield chunk.rfind(b"\n", 0, found) + 1, end
