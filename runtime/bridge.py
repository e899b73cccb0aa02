"""One asyncio loop in a thread, for libraries that run on nothing else (Playwright, asyncssh).

It is used under asyncio too: those libraries expect a cancellation to be delivered once, whereas
anyio repeats it, and their parsing stays off the episodes' loop.
"""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import anyio
from anyio.lowlevel import current_token

_T = TypeVar("_T")
_UNWIND_S = 3.0


class Bridge:
    """Starts its thread on first use."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    async def call(self, coroutine: Coroutine[Any, Any, _T]) -> _T:
        """Run `coroutine` on the bridge's loop. Cancelling this cancels it, and waits briefly."""
        loop = self._running_loop()
        ended = anyio.Event()
        wake = _waker(ended)
        spawned: Future[asyncio.Task[_T]] = Future()

        def spawn() -> None:
            task = loop.create_task(coroutine)
            spawned.set_result(task)
            task.add_done_callback(wake)

        # An empty context, or libraries that detect their loop would find the caller's trio.
        loop.call_soon_threadsafe(spawn, context=contextvars.Context())
        try:
            await ended.wait()
        except BaseException:
            loop.call_soon_threadsafe(lambda: spawned.result().cancel())
            with anyio.move_on_after(_UNWIND_S, shield=True):
                await ended.wait()
            raise
        task = spawned.result()
        if task.cancelled():
            raise ConnectionAbortedError("the operation was cancelled by its library")
        return task.result()

    async def stop(self) -> None:
        """Cancel what is left and end the thread; one that hangs is abandoned."""
        if self._loop is not None and self._thread is not None:
            self._loop.call_soon_threadsafe(self._loop.stop)
            await anyio.to_thread.run_sync(self._thread.join, _UNWIND_S + 1)
            self._loop = self._thread = None

    def _running_loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(
                target=_run, args=(self._loop,), name="jevloop-bridge", daemon=True
            )
            self._thread.start()
        return self._loop


def from_anywhere(callback: Callable[[], None]) -> Callable[[], None]:
    """Let another thread, or a signal handler, have this loop run `callback`, without waiting."""
    native: Any = current_token().native_token
    soon = getattr(native, "call_soon_threadsafe", None) or native.run_sync_soon

    def schedule() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            soon(callback)

    return schedule


def _waker(event: anyio.Event) -> Callable[["asyncio.Task[Any]"], None]:
    set_event = from_anywhere(event.set)

    def wake(task: "asyncio.Task[Any]") -> None:
        if not task.cancelled():
            task.exception()  # marks it as seen, in case the caller has gone
        set_event()

    return wake


def _run(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    loop.run_forever()
    if left := asyncio.all_tasks(loop):
        for task in left:
            task.cancel()
        loop.run_until_complete(asyncio.wait(left, timeout=_UNWIND_S))
    loop.close()
