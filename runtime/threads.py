"""A thread of one's own, for a user's blocking code.

A shared pool would cap how many episodes can block at once, move objects such as SQLite
connections between threads, and keep the process alive while a call hangs.
"""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar, TypeVarTuple

import anyio
from anyio.lowlevel import current_token

_T = TypeVar("_T")
_Args = TypeVarTuple("_Args")


class OwnThread:
    """Runs calls one at a time, in order. A cancelled call is abandoned, and still finishes."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name=f"jevloop-{name}", daemon=True).start()

    async def call(self, function: Callable[[*_Args], _T], *arguments: *_Args) -> _T:
        result: Future[_T] = Future()
        ended, token = anyio.Event(), current_token()

        def job() -> None:
            try:
                result.set_result(function(*arguments))
            except Exception as error:
                result.set_exception(error)
            except BaseException as error:  # a sys.exit() in one episode must not end them all
                stopped = RuntimeError(f"blocking code raised {error!r}")
                result.set_exception(stopped.with_traceback(error.__traceback__))
            with contextlib.suppress(RuntimeError):  # the caller's loop has ended
                anyio.from_thread.run_sync(ended.set, token=token)

        self._jobs.put(job)
        await ended.wait()
        return result.result()

    def close(self) -> None:
        """End the thread once its calls have run."""
        self._jobs.put(None)

    def _serve(self) -> None:
        for job in iter(self._jobs.get, None):
            job()
