"""The blocking twins' event loop. It has a thread of its own, so they work inside a running loop,
as in a notebook, and Ctrl-C reaches only the caller.
"""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

_T = TypeVar("_T")


@contextmanager
def entered(
    manager: AbstractAsyncContextManager[_T], backend: str
) -> Iterator[tuple[BlockingPortal, _T]]:
    """Hold `manager` open on a new loop. Any exception here cancels it, and waits for it to end."""
    opened: Future[_T] = Future()

    async def hold(leave: anyio.Event) -> None:
        async with manager as value:
            opened.set_result(value)
            await leave.wait()

    with start_blocking_portal(backend, name="jevloop") as portal:
        leave = portal.call(anyio.Event)
        held = portal.start_task_soon(hold, leave)
        either: list[Future[Any]] = [opened, held]
        wait(either, return_when=FIRST_COMPLETED)
        if not opened.done():
            held.result()
        yield portal, opened.result()
        portal.call(leave.set)
        held.result()
