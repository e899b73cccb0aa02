"""Running a study, and following its events."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from itertools import islice
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal

from jevloop._blocking import entered
from jevloop._inputs import Overrides, PathLike, StudySource, holding_folder, load
from jevloop.runtime.faults import ungrouped
from jevloop.runtime.jsonl import EVENTS, read_lines
from jevloop.study.run import Progress, StudyRun
from jevloop.study.study import Study

_POLL_S = 0.05
_EVENTS_AT_ONCE = 256


class RunningStudy:
    """A study that is being played in the background."""

    def __init__(self, run: StudyRun) -> None:
        self._run = run
        self._log = run.folder.path / EVENTS
        self._first_offset = run.folder.events.size()
        self._scope = anyio.CancelScope()
        self._ended = False

    def progress(self) -> Progress:
        return self._run.progress()

    def cancel(self) -> None:
        """Stop, resumably. Episodes in flight keep their rows."""
        self._scope.cancel()

    async def events(self) -> AsyncIterator[dict[str, Any]]:
        """Every event since the study was opened, until it ends. A slow reader delays nothing."""
        for batch in self._batches():
            await anyio.sleep(0 if batch else _POLL_S)
            for event in batch:
                yield event

    def _batches(self) -> Iterator[list[dict[str, Any]]]:
        """What is new in the file at each look: empty when the reader has caught up."""
        offset = self._first_offset
        while True:
            had_ended = self._ended
            lines = list(islice(read_lines(self._log, offset), _EVENTS_AT_ONCE))
            if lines:
                offset = lines[-1][1]
            elif had_ended:
                return
            yield [event for event, _ in lines]

    async def _play(self, workers: int | None) -> None:
        try:
            with self._scope:
                await self._run.run(workers=workers)
        finally:
            self._ended = True


class RunningStudySync:
    """The blocking twin of `RunningStudy`."""

    def __init__(self, portal: BlockingPortal, running: RunningStudy) -> None:
        self._portal = portal
        self._running = running

    def progress(self) -> Progress:
        return self._running.progress()

    def cancel(self) -> None:
        if not self._running._ended:
            self._portal.call(self._running.cancel)

    def events(self) -> Iterator[dict[str, Any]]:
        for batch in self._running._batches():
            yield from batch
            if not batch:
                time.sleep(_POLL_S)


@asynccontextmanager
async def _playing(study: Study, out: PathLike, workers: int | None) -> AsyncIterator[RunningStudy]:
    async with holding_folder(out, study) as folder:
        running = RunningStudy(StudyRun(study, folder))
        with ungrouped():
            async with anyio.create_task_group() as background:
                background.start_soon(running._play, workers)
                yield running


@asynccontextmanager
async def open_study(
    study: StudySource, out: PathLike, *, overrides: Overrides = None, workers: int | None = None
) -> AsyncIterator[RunningStudy]:
    """Start or resume a study. Leaving waits for its end; leaving by an exception stops it."""
    loaded = await anyio.to_thread.run_sync(load, study, overrides)
    async with _playing(loaded, out, workers) as running:
        yield running


@contextmanager
def open_study_sync(
    study: StudySource, out: PathLike, *, overrides: Overrides = None, workers: int | None = None
) -> Iterator[RunningStudySync]:
    """The blocking twin of `open_study`."""
    loaded = load(study, overrides)
    with entered(_playing(loaded, out, workers), loaded.table.backend) as (portal, running):
        yield RunningStudySync(portal, running)


async def run_study(
    study: StudySource, out: PathLike, *, overrides: Overrides = None, workers: int | None = None
) -> Progress:
    """Run a study into the folder `out`, or resume the one that is there."""
    async with open_study(study, out, overrides=overrides, workers=workers) as running:
        pass
    return running.progress()


def run_study_sync(
    study: StudySource, out: PathLike, *, overrides: Overrides = None, workers: int | None = None
) -> Progress:
    """The blocking twin of `run_study`. Ctrl-C stops the study, resumably, and is raised."""
    with open_study_sync(study, out, overrides=overrides, workers=workers) as running:
        pass
    return running.progress()
