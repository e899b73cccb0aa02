"""Virtual time: the clock jumps whenever every task is waiting."""

import functools

import anyio
from trio.testing import MockClock


def on_virtual_clock(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        options = {"clock": MockClock(autojump_threshold=0)}
        call = functools.partial(test, *arguments, **fixtures)
        return anyio.run(call, backend="trio", backend_options=options)

    return run
