"""Starting a worker on this machine."""

import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.abc import ByteStream, UNIXSocketStream

EXIT_S = 5.0


def spawn(backend: str) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """The worker gets a session of its own, so that Ctrl-C reaches only the run."""
    ours, theirs = socket.socketpair()
    with theirs:
        module = "jevloop.study.workers.worker"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno()), backend],
            stdin=subprocess.DEVNULL,
            stdout=2,  # stdout is for results
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    return process, ours


def reap(process: subprocess.Popen[bytes]) -> None:
    try:
        process.wait(EXIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


@asynccontextmanager
async def local_worker(backend: str) -> AsyncIterator[ByteStream]:
    process, connection = spawn(backend)
    try:
        async with await UNIXSocketStream.from_socket(connection) as stream:
            yield stream
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(reap, process)
