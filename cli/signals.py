"""Ctrl-C and SIGTERM: the first stops in good order, the second at once."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio

from jevloop.cli.terminal import ExitCode
from jevloop.runtime.bridge import from_anywhere

TEARDOWN_S = 60.0
"""After this the process exits, even if something has blocked the loop itself."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def cancelled_by_signals(advice: str) -> Iterator[anyio.CancelScope]:
    def leave() -> None:
        _say(f"abandoning the clean-up. {advice}")
        os._exit(ExitCode.INTERRUPTED)

    deadline = threading.Timer(TEARDOWN_S, leave)
    deadline.daemon = True

    def on_signal(*_: object) -> None:
        if deadline.is_alive():
            leave()
        deadline.start()
        cancel()
        _say("stopping; interrupt again to leave without cleaning up")

    with anyio.CancelScope() as scope:
        cancel = from_anywhere(scope.cancel)
        handlers = {
            number: signal.signal(number, on_signal)
            for number in _SIGNALS
            if not (number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN)  # nohup
        }
        try:
            yield scope
        finally:
            deadline.cancel()
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _say(message: str) -> None:
    """Write past sys.stderr, whose lock the interrupted code may hold."""
    with suppress(OSError):
        os.write(2, f"\n{message}\n".encode(errors="replace"))
