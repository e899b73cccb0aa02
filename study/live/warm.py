"""Environments that stay started between episodes, so that a new goal needs no new browser."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import count

import anyio
from anyio.abc import TaskGroup

from jevloop.runtime.environment import AnyEnvironment
from jevloop.runtime.faults import ungrouped
from jevloop.runtime.host import Host, running
from jevloop.study.study import digest
from jevloop.study.world import World

MOST_IDLE = 8


@dataclass(eq=False)
class Warm:
    """A started environment, and its place among the study's worlds."""

    index: int
    environment: AnyEnvironment
    users: int = 0
    error: Exception | None = None
    started: anyio.Event = field(default_factory=anyio.Event)
    life: anyio.CancelScope = field(default_factory=lambda: anyio.CancelScope(shield=True))
    """Shielded, so that the environment outlives its sessions when everything is cancelled."""

    def adopt(self, world: World) -> World:
        return replace(world, index=self.index, environment=self.environment)

    async def wait(self) -> None:
        await self.started.wait()
        if self.error is not None:
            raise self.error


class WarmEnvironments:
    """Specs that differ only in their task, level or limits share one environment."""

    def __init__(self, worlds: list[World], host: Host, keepers: TaskGroup, resumed: bool) -> None:
        self._worlds = worlds
        self._host = host
        self._keepers = keepers
        self._resumed = resumed
        self._swept: set[str] = set()
        self._warm: dict[str, Warm] = {}
        """The least recently used comes first."""

    def reader(self, world: World) -> World:
        """Where to read tasks from: a warm environment with the same sample has them loaded."""
        warm = self._warm.get(_key(world))
        if warm is not None and warm.environment.settings == world.environment.settings:
            return warm.adopt(world)
        return world

    def borrow(self, world: World) -> Warm:
        warm = self._warm.pop(key := _key(world), None)
        if warm is None or (warm.error is not None and not warm.users):
            warm = self._start(world)
        warm.users += 1
        self._warm[key] = warm
        return warm

    def give_back(self, warm: Warm) -> None:
        warm.users -= 1
        if not warm.users:
            idle = [key for key, other in self._warm.items() if not other.users]
            for key in idle[:-MOST_IDLE]:
                self._warm.pop(key).life.cancel()

    def stop(self) -> None:
        for warm in self._warm.values():
            warm.life.cancel()

    def _start(self, world: World) -> Warm:
        taken = {warm.index for warm in self._warm.values()}
        warm = Warm(next(index for index in count() if index not in taken), world.environment)
        self._worlds[warm.index : warm.index + 1] = [warm.adopt(world)]
        self._keepers.start_soon(self._keep, warm, world.env)
        return warm

    async def _keep(self, warm: Warm, name: str) -> None:
        """A task of its own, so that cancelling the first episode spoils no other's start."""
        try:
            with warm.life:
                if self._resumed and name not in self._swept:
                    self._swept.add(name)
                    await warm.environment.clean(self._host)
                async with running(warm.environment, self._host, "environment", name):
                    warm.started.set()
                    await anyio.sleep_forever()
        except Exception as error:
            warm.error = error
            warm.started.set()


def _key(world: World) -> str:
    settings = world.environment.settings
    shared = settings.model_dump(mode="json", exclude=set(settings.sampling))
    return digest([world.env, world.max_sessions, shared])


@asynccontextmanager
async def open_warm(
    worlds: list[World], host: Host, resumed: bool
) -> AsyncIterator[WarmEnvironments]:
    with ungrouped():
        async with anyio.create_task_group() as keepers:
            environments = WarmEnvironments(worlds, host, keepers, resumed)
            try:
                yield environments
            finally:
                environments.stop()
