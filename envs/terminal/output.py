"""What a program prints: kept within bounds, parted from the supervisor's messages, made text."""

import re
from collections.abc import Iterator

from jevloop.policies.text import printable

_LONGEST_MESSAGE = 8192
_NOISE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor movements
    r"|bash: \[\d+: \d+ \(\d+\)\] tcsetattr: .*\n"  # bash misses its terminal when a job is killed
)


class Excerpt:
    """The head and the tail of a stream of any length."""

    def __init__(self, most_bytes: int) -> None:
        self._half = most_bytes // 2
        self._head = self._tail = b""
        self._total = 0

    def add(self, data: bytes) -> None:
        self._total += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]

    def take(self) -> str:
        """The text so far, which is then forgotten."""
        cut = self._total - len(self._head) - len(self._tail)
        gap = f"\n[... {cut:,} bytes cut ...]\n".encode() if cut else b""
        text = (self._head + gap + self._tail).decode(errors="backslashreplace")
        self._head, self._tail, self._total = b"", b"", 0
        lines = _NOISE.sub("", text).split("\n")
        # Of a line that a progress bar has redrawn, only the last state is of use.
        return printable("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))


class Splitter:
    """Finds messages, each between `mark` and a zero byte, however the stream is cut up."""

    def __init__(self, mark: bytes) -> None:
        self._mark = mark
        self._held = b""

    def split(self, chunk: bytes) -> Iterator[bytes | str]:
        """Output as bytes and messages as text, in order."""
        data = self._held + chunk
        while (start := data.find(self._mark)) >= 0 and (end := data.find(b"\0", start)) >= 0:
            yield data[:start]
            yield data[start + len(self._mark) : end].decode(errors="backslashreplace")
            data = data[end + 1 :]
        if start < 0:
            start = data.rfind(self._mark[:1], -len(self._mark))
        rest = data[start:] if start >= 0 else b""
        may_be_message = self._mark.startswith(rest[: len(self._mark)])
        self._held = rest if may_be_message and len(rest) < _LONGEST_MESSAGE else b""
        yield data[: len(data) - len(self._held)]
