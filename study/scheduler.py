"""The scheduler: the only place where an episode waits for a slot or a lock."""

import random
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import anyio
from anyio.abc import TaskGroup

from jevloop.runtime.episode import Outcome
from jevloop.runtime.faults import Fault, Reach, describe
from jevloop.runtime.rows import Row
from jevloop.runtime.spec import EpisodeSpec
from jevloop.study.ledger import Ledger
from jevloop.study.slots import Slots
from jevloop.study.study import Study
from jevloop.study.world import World

Play = Callable[[EpisodeSpec, Callable[[Outcome], None]], Awaitable[None]]
"""Plays one try, here or in another process, and reports its outcome even if cancelled."""

TRIES_PER_RUN = 3
LOOKAHEAD = 64
"""How many episodes of a world may wait for locks before no more are drawn."""


def blocks(world: World, attempts: int, ledger: Ledger) -> Iterator[list[EpisodeSpec]]:
    """What is left to play of each task, seed and attempt, its arms in seeded order."""
    for attempt in range(1, attempts + 1):
        for task in world.tasks():
            arms = [world.spec(task, level, attempt) for level in world.levels]
            if len(arms) > 1:
                random.Random(arms[0].block).shuffle(arms)
            tries = [(arm, ledger.next_try(arm.id, repeatable=task.repeatable)) for arm in arms]
            if left := [replace(arm, try_number=number) for arm, number in tries if number]:
                yield left


@dataclass
class _Lane:
    world: World
    undrawn: Iterator[list[EpisodeSpec]] | None
    begun: deque[tuple[EpisodeSpec, int]] = field(default_factory=deque)
    """Episodes of drawn blocks that wait to start, each with the tries it has left."""


class Scheduler:
    def __init__(
        self, study: Study, slots: Slots, ledger: Ledger, play: Play, on_row: Callable[[Row], None]
    ) -> None:
        self._slots = slots
        self._ledger = ledger
        self._play = play
        self._on_row = on_row
        self._lanes = [_Lane(w, blocks(w, study.table.attempts, ledger)) for w in study.worlds]
        self._changed = anyio.Event()
        self._episodes = anyio.CancelScope()
        self.stopped_by: str | None = None

    async def run(self) -> None:
        with self._episodes:
            async with anyio.create_task_group() as tasks:
                while True:
                    self._changed = anyio.Event()
                    self._admit(tasks)
                    if not self._slots.running:
                        return
                    await self._changed.wait()

    def stop(self, why: str) -> None:
        """Cancel every episode. Each still writes its row."""
        self.stopped_by = self.stopped_by or why
        self._episodes.cancel()

    def statistics(self) -> dict[str, Any]:
        return {"running": self._slots.running, "waiting": sum(len(x.begun) for x in self._lanes)}

    def _admit(self, tasks: TaskGroup) -> None:
        for lane in self._lanes:
            self._start_begun(lane, tasks)
        while drawable := [lane for lane in self._lanes if self._may_draw(lane)]:
            lane = min(drawable, key=lambda lane: self._slots.running_in[lane.world.index])
            if (block := next(lane.undrawn or iter(()), None)) is None:
                lane.undrawn = None
            else:
                lane.begun.extend((spec, TRIES_PER_RUN) for spec in block)
                self._start_begun(lane, tasks)

    def _may_draw(self, lane: _Lane) -> bool:
        room = self._slots.has_room(lane.world.index)
        return lane.undrawn is not None and room and len(lane.begun) < LOOKAHEAD

    def _start_begun(self, lane: _Lane, tasks: TaskGroup) -> None:
        locked_out = []
        while lane.begun and self._slots.has_room(lane.world.index):
            spec, tries_left = waiting = lane.begun.popleft()
            if self._slots.try_take(spec):
                tasks.start_soon(self._try, lane, spec, tries_left, name="episode")
            else:
                locked_out.append(waiting)
        lane.begun.extendleft(reversed(locked_out))

    async def _try(self, lane: _Lane, spec: EpisodeSpec, tries_left: int) -> None:
        def on_end(outcome: Outcome) -> None:
            self._ledger.add(outcome.row)
            self._on_row(outcome.row)
            if outcome.reach is Reach.RUN:
                self.stop(outcome.row["error"])
            elif tries_left > 1 and (
                number := self._ledger.next_try(spec.id, repeatable=spec.task.repeatable)
            ):
                lane.begun.append((replace(spec, try_number=number), tries_left - 1))

        try:
            await self._play(spec, on_end)
        except Fault as fault:
            self.stop(describe(fault))
        finally:
            self._slots.release(spec)
            self._changed.set()
