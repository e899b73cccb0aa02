"""Runs a command, and ends its whole process group when this process's stdin closes.

The kernel closes that pipe however jevloop ends, SIGKILL included, so no server outlives it.
Run as a script, as the leader of a new process group: tether.py GRACE_S SCRATCH_FOLDER COMMAND...
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def supervise(command: list[str], grace_s: float) -> None:
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=_follow_parent)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", flush=True)
        return

    def watch_stdin() -> None:
        os.read(0, 1)
        over.set()

    def watch_server() -> None:
        with contextlib.suppress(OSError):  # a full disk must not keep the group alive
            print(f"the server ended with status {server.wait()}", flush=True)
        over.set()

    threading.Thread(target=watch_stdin, daemon=True).start()
    server_watch = threading.Thread(target=watch_server, daemon=True)
    server_watch.start()
    over.wait()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)
    server_watch.join(grace_s)


def _follow_parent() -> None:
    """Should the tether itself be killed, Linux tells the server to stop."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


if __name__ == "__main__":
    try:
        supervise(sys.argv[3:], float(sys.argv[1]))
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)
