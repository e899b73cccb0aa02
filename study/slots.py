"""Admission: an episode gets its slot, its environment's slot and its locks at once, or nothing."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from jevloop.runtime.spec import EpisodeSpec
from jevloop.study.study import Study


class Slots:
    def __init__(self, study: Study, concurrency: int) -> None:
        self._worlds = study.worlds
        self.concurrency = concurrency
        self.running = 0
        self.running_in: Counter[int] = Counter()
        self._readers: Counter[str] = Counter()
        self._written: set[str] = set()
        self._waiting: dict[anyio.Event, EpisodeSpec] = {}

    def has_room(self, world: int) -> bool:
        most = self._worlds[world].max_sessions
        return self.running < self.concurrency and (most is None or self.running_in[world] < most)

    def try_take(self, spec: EpisodeSpec) -> bool:
        task = spec.task
        if not self.has_room(spec.world):
            return False
        if task.reads or task.writes:
            if not self._written.isdisjoint(task.reads + task.writes):
                return False
            if any(self._readers[name] for name in task.writes):
                return False
            self._readers.update(task.reads)
            self._written.update(task.writes)
        self.running += 1
        self.running_in[spec.world] += 1
        return True

    def release(self, spec: EpisodeSpec) -> None:
        self.running -= 1
        self.running_in[spec.world] -= 1
        if spec.task.reads or spec.task.writes:
            self._readers.subtract(spec.task.reads)
            self._written.difference_update(spec.task.writes)
        self._admit_waiting()

    @asynccontextmanager
    async def hold(self, spec: EpisodeSpec) -> AsyncIterator[None]:
        """Wait for admission, for episodes that are submitted one by one."""
        admitted = anyio.Event()
        if self.try_take(spec):
            admitted.set()
        else:
            self._waiting[admitted] = spec
        try:
            await admitted.wait()
            yield
        finally:
            if self._waiting.pop(admitted, None) is None:
                self.release(spec)

    def _admit_waiting(self) -> None:
        admitted = []
        for event, spec in self._waiting.items():
            if self.running >= self.concurrency:
                break
            if self.try_take(spec):
                admitted.append(event)
        for event in admitted:
            del self._waiting[event]
            event.set()
