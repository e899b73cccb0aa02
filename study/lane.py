"""One world's queue of episodes, drawn a block at a time."""

import random
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from jevloop.runtime.pacer import Outage
from jevloop.runtime.spec import EpisodeSpec
from jevloop.study.ledger import Ledger
from jevloop.study.world import World

TRIES_PER_RUN = 3


def blocks(world: World, attempts: int, ledger: Ledger) -> Iterator[list[EpisodeSpec]]:
    """What is left to play of each task, seed and attempt, its arms in seeded order."""
    for attempt in range(1, attempts + 1):
        for task in world.tasks():
            arms = [world.spec(task, level, attempt) for level in world.levels]
            if len(arms) > 1:
                random.Random(arms[0].block).shuffle(arms)
            tries = [(arm, ledger.next_try(arm.id, repeatable=task.repeatable)) for arm in arms]
            if left := [a if n == 1 else replace(a, try_number=n) for a, n in tries if n]:
                yield left


@dataclass(frozen=True, slots=True)
class Entry:
    """An episode of a block that has begun."""

    spec: EpisodeSpec
    tries_left: int = TRIES_PER_RUN


class Lane:
    def __init__(self, world: World, attempts: int, ledger: Ledger) -> None:
        self.world = world
        self._blocks = blocks(world, attempts, ledger)
        self.next_block = next(self._blocks, [])
        self.begun: deque[Entry] = deque()
        self.outage: Outage | None = None
        self.has_worked = False
        self.given_up_in_a_row = 0
        self.is_closed = False
        self.may_probe = False
        """During an outage: one episode may start, to see whether the world is back."""

    @property
    def may_start(self) -> bool:
        return self.outage is None or self.may_probe

    def draw(self) -> list[EpisodeSpec]:
        """Move the next block into `begun`."""
        block, self.next_block = self.next_block, next(self._blocks, [])
        self.begun.extend(map(Entry, block))
        return block

    def close(self) -> list[Entry]:
        """Start nothing more; return what had been waiting."""
        dropped, self.next_block, self.outage = list(self.begun), [], None
        self.begun.clear()
        self.is_closed = True
        return dropped
