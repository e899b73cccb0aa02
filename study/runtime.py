"""The long-lived runtime: one set of actors, models and environments for a whole process."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from jevloop.actors.executor import Executor
from jevloop.actors.frontier import FrontierPlanner, as_judge
from jevloop.actors.selector import JevSelector
from jevloop.actors.selectors.base import SelectorSettings
from jevloop.actors.selectors.overlap import Overlap
from jevloop.actors.verifier import Verifier
from jevloop.runtime.climb import Crew
from jevloop.runtime.clock import Deadlines
from jevloop.runtime.episode import Episode, Outcome
from jevloop.runtime.events import EpisodeStarted
from jevloop.runtime.faults import UsageError
from jevloop.runtime.gate import Gate
from jevloop.runtime.host import Host, Part, new_run_id, open_host, running, shielded_group
from jevloop.runtime.log import EventLog, NoSink
from jevloop.runtime.mailbox import AnyActor
from jevloop.runtime.rows import Row
from jevloop.runtime.spec import EpisodeSpec
from jevloop.study.gatekeeper import Gatekeeper
from jevloop.study.study import Study

MAILBOX_SIZE = 1024


class Runtime:
    """Plays episodes, any number at once. It takes no slots or locks: its caller does."""

    def __init__(self, study: Study, host: Host, parts: AsyncExitStack, mailbox_size: int) -> None:
        self.study = study
        self.host = host
        self._parts = parts
        selector = study.selector or Overlap(SelectorSettings(model=""))  # without one, never asked
        self.actors: dict[str, AnyActor] = {
            "planner": FrontierPlanner(study.planner, host.gate, mailbox_size),
            "selector": JevSelector(selector, mailbox_size),
            "executor": Executor(mailbox_size),
            "verifier": Verifier(mailbox_size),
        }
        self.deadlines = Deadlines()
        self._crew = Crew(
            **self.actors,
            deadlines=self.deadlines,
            threshold=study.threshold,
            instructions=study.planner.settings.instructions,
        )

    async def run(self, spec: EpisodeSpec) -> Row:
        """Play one try and return its row."""
        outcomes: list[Outcome] = []
        await self.play(spec, outcomes.append)
        return outcomes[0].row

    async def play(self, spec: EpisodeSpec, on_end: Callable[[Outcome], None]) -> None:
        """Play one try. `on_end` gets its outcome even if it is cancelled."""
        if spec.level.asks_jev and not self.study.asks_jev:
            raise UsageError(f"{spec.level.name} asks Jev: add it to the study's levels")
        world, log = self.study.worlds[spec.world], self.host.log
        started = EpisodeStarted(
            event="episode_started",
            identity=identity_of(self.study, spec),
            priced=self.study.planner.tariff is not None,
        )
        episode = Episode(spec, self._crew, world.environment, log.begin(started, spec.block), log)
        try:
            await episode.run()
        finally:
            on_end(episode.outcome)

    async def start_parts(self) -> None:
        for role, model in self.study.models_in_use.items():
            await self._start(model, role, model.settings.model)
        for world in self.study.worlds:
            await self._start(world.environment, "environment", world.env)

    async def _start(self, part: Part, role: str, name: str) -> None:
        await self._parts.enter_async_context(running(part, self.host, role, name))

    def statistics(self) -> dict[str, Any]:
        return {name: asdict(actor.statistics()) for name, actor in self.actors.items()}


def identity_of(study: Study, spec: EpisodeSpec) -> dict[str, Any]:
    """The identity fields of a try's row."""
    world = study.worlds[spec.world]
    return {
        "study": study.table.name,
        "episode": spec.id,
        "try": spec.try_number,
        "tier": world.environment.tier,
        "env": spec.env,
        "task": spec.task.name,
        "stratum": spec.task.stratum,
        "seed": spec.task.seed,
        "attempt": spec.attempt,
        "level": spec.level.name,
        "frontier_model": study.planner.settings.model,
        "jev_model": study.selector.settings.model if study.selector else None,
        "protocol": world.protocol,
    }


@asynccontextmanager
async def open_runtime(
    study: Study,
    *,
    log: EventLog | None = None,
    gate: Gate | None = None,
    run_id: str | None = None,
    folder: Path | None = None,
    mailbox_size: int = MAILBOX_SIZE,
) -> AsyncIterator[Runtime]:
    """Start everything. Leaving stops the actors, then environments and models, then the bridge."""
    log = log or EventLog(NoSink())
    gate = gate or Gatekeeper(study, log)
    async with (
        open_host(run_id or new_run_id(), folder, log, gate) as host,
        AsyncExitStack() as parts,
    ):
        if study.judge is not None:
            host = replace(host, judge=as_judge(study.judge, gate))
        runtime = Runtime(study, host, parts, mailbox_size)
        await runtime.start_parts()
        async with shielded_group() as actors:
            for actor in runtime.actors.values():
                actors.start_soon(actor.serve)
            actors.start_soon(runtime.deadlines.serve)
            yield runtime
