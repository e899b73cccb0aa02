"""The runtime that a program submits episodes to."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.abc import TaskGroup

from jevloop.runtime.episode import Outcome
from jevloop.runtime.events import EpisodeEnded, EpisodeStarted
from jevloop.runtime.faults import Fault, UsageError, describe, ungrouped
from jevloop.runtime.jsonl import ROWS, read_lines, to_line
from jevloop.runtime.log import EventLog, NoSink
from jevloop.runtime.rows import Row
from jevloop.runtime.spec import EpisodeSpec
from jevloop.study.capacity import fit_concurrency
from jevloop.study.folder import RunFolder
from jevloop.study.gatekeeper import Gatekeeper
from jevloop.study.live.specs import read_spec
from jevloop.study.live.warm import Warm, WarmEnvironments, open_warm
from jevloop.study.runtime import Runtime, identity_of, open_runtime
from jevloop.study.slots import Slots
from jevloop.study.study import Study
from jevloop.study.world import World

CLOSED = "the runtime is closed; submit episodes inside its `with` block"


class Job:
    """An episode that has been submitted."""

    def __init__(self, episode: str) -> None:
        self.episode = episode
        """Its id in rows and events."""
        self._scope = anyio.CancelScope()
        self._ended = anyio.Event()
        self._row: Future[Row] = Future()
        """Any thread can wait on this."""

    def cancel(self) -> None:
        """Stop it. Its row then says `interrupted`, and what it had spent."""
        self._scope.cancel()

    def done(self) -> bool:
        return self._row.done()

    async def result(self) -> Row:
        """Wait for its row. Cancelling this wait leaves the episode running."""
        await self._ended.wait()
        return self._row.result()

    def _end(self, result: Row | Exception) -> None:
        if isinstance(result, Exception):
            self._row.set_exception(result)
        else:
            self._row.set_result(result)
        self._ended.set()


class LiveRuntime:
    """Its episodes share the models' batches, the slots and the limits. Each is tried once."""

    def __init__(
        self,
        runtime: Runtime,
        gate: Gatekeeper,
        folder: RunFolder | None,
        environments: WarmEnvironments,
        episodes: TaskGroup,
    ) -> None:
        self._runtime = runtime
        self._study = study = runtime.study
        self._gate = gate
        self._folder = folder
        self._episodes = episodes
        self._slots = Slots(study, fit_concurrency(study, runtime.host.log.warn))
        self._environments = environments
        self._attempts = _attempts_by_level(folder)
        self._open_jobs = 0
        self._closed = False

    async def run(self, spec: Mapping[str, Any]) -> Row:
        """Play one episode and return its row. Cancelling this cancels the episode."""
        job = await self.submit(spec)
        try:
            return await job.result()
        finally:
            job.cancel()

    async def submit(self, spec: Mapping[str, Any]) -> Job:
        """Check a spec and queue its episode, without waiting for a slot."""
        reader = self._environments.reader
        world, task = await anyio.to_thread.run_sync(read_spec, self._study, spec, reader)
        if self._closed:
            raise UsageError(CLOSED)
        warm = self._environments.borrow(world)
        world, level = warm.adopt(world), world.levels[0]
        # Counting by level keeps ids apart and still pairs arms, with nothing kept for each task.
        self._attempts[level.name] += 1
        episode = world.spec(task, level, self._attempts[level.name])
        job = Job(episode.id)
        self._open_jobs += 1
        self._episodes.start_soon(self._see_through, job, warm, world, episode, name="episode")
        return job

    def statistics(self) -> dict[str, Any]:
        """What is running, waiting and spent."""
        return {
            "running": self._slots.running,
            "waiting": self._open_jobs - self._slots.running,
            "gate": self._gate.statistics(),
            "actors": self._runtime.statistics(),
        }

    async def _see_through(self, job: Job, warm: Warm, world: World, spec: EpisodeSpec) -> None:
        outcomes: list[Outcome] = []
        error: Exception | None = None

        def keep(outcome: Outcome) -> None:
            outcomes.append(outcome)
            self._write(outcome.row)

        try:
            with job._scope:
                await warm.wait()
                async with self._slots.hold(spec):
                    self._study.worlds[spec.world] = world  # for the protocol of its own limits
                    await self._runtime.play(spec, keep)
        except Exception as failure:
            error = failure
        finally:
            self._open_jobs -= 1
            self._environments.give_back(warm)
            job._end(outcomes[0].row if outcomes else error or self._unplayed(world, spec))

    def _unplayed(self, world: World, spec: EpisodeSpec) -> Row | Fault:
        """The row of an episode that was cancelled while it waited."""
        identity = identity_of(self._study, spec) | {"protocol": world.protocol}
        priced = self._study.planner.tariff is not None
        started = EpisodeStarted(event="episode_started", identity=identity, priced=priced)
        try:
            trace = self._runtime.host.log.begin(started, spec.block)
            trace.emit(_CANCELLED)
        except Fault as log_failure:
            return log_failure
        self._write(trace.tally.row)
        return trace.tally.row

    def _write(self, row: Row) -> None:
        try:
            if self._folder is not None:
                self._folder.rows.write(to_line(row))
        except Fault as fault:  # the caller still gets what it paid for
            row["error"] = row["error"] or describe(fault)


_CANCELLED = EpisodeEnded(
    event="episode_ended",
    status="aborted",
    reason="interrupted",
    reward=None,
    answer=None,
    verification=None,
    error=None,
    wall_s=0.0,
    queued_s=0.0,
)


def _attempts_by_level(folder: RunFolder | None) -> Counter[str]:
    attempts: Counter[str] = Counter()
    for row, _ in read_lines(folder.path / ROWS) if folder else ():
        attempts[row["level"]] = max(attempts[row["level"]], row["attempt"])
    return attempts


@asynccontextmanager
async def open_live(study: Study, folder: RunFolder | None) -> AsyncIterator[LiveRuntime]:
    """Leaving waits for the submitted episodes; leaving by an exception cancels them."""
    log = EventLog(folder.events if folder else NoSink())
    gate = Gatekeeper(study, log, folder.ledger.spent_usd if folder else 0.0)
    run_id, path = (folder.run_id, folder.path) if folder else (None, None)
    async with open_runtime(study, log=log, gate=gate, run_id=run_id, folder=path) as runtime:
        if folder is not None:
            folder.record_checkpoints(study)
        resumed = folder is not None and folder.is_resumed
        async with open_warm(study.worlds, runtime.host, resumed) as environments:
            with ungrouped():
                async with anyio.create_task_group() as episodes:
                    live = LiveRuntime(runtime, gate, folder, environments, episodes)
                    try:
                        yield live
                    finally:
                        live._closed = True
