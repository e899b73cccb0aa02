"""A pipe made of two named pipes."""

import contextlib
import os
from pathlib import Path

import anyio

from jevloop.envs.terminal.sandboxes.machine import CHUNK_BYTES, Pipe


class FifoPipe(Pipe):
    """The program reads `PATH.in` and writes `PATH.out`, and may open them later."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(f"{path}.in")
        os.mkfifo(f"{path}.out")
        # For reading too, or this would fail for want of a reader.
        self._input = os.open(f"{path}.in", os.O_RDWR | os.O_NONBLOCK)
        self._output = os.open(f"{path}.out", os.O_RDONLY | os.O_NONBLOCK)
        self._closed = False

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self._closed:
            try:
                rest = rest[os.write(self._input, rest) :]
            except BlockingIOError:
                with contextlib.suppress(anyio.ClosedResourceError):
                    await anyio.wait_writable(self._input)

    async def receive(self) -> bytes:
        while not self._closed:
            with contextlib.suppress(BlockingIOError, anyio.ClosedResourceError):
                await anyio.wait_readable(self._output)
                return b"" if self._closed else os.read(self._output, CHUNK_BYTES)
        return b""

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            for descriptor in (self._input, self._output):
                anyio.notify_closing(descriptor)
                os.close(descriptor)
