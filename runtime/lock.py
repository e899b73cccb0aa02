"""One run to a folder. The kernel lets go of the lock when its process ends, however it ends."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jevloop.runtime.faults import UsageError

_TRIES, _TRY_AGAIN_S = 10, 0.02


@contextmanager
def held(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for _ in range(_TRIES):  # `is_running` may hold it for an instant
            if _lock(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(_TRY_AGAIN_S)
        else:
            raise UsageError(f"another run is using {folder}. Let it end, or choose another folder")
        yield
    finally:
        os.close(descriptor)


def is_running(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not _lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
