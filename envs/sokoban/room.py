"""Rooms and positions.

A room is searched backwards from its solved positions, pulling boxes. That gives the exact
cost-to-go of every position that can be won, and the start is drawn from those.
"""

import random
from dataclasses import dataclass
from functools import lru_cache

from jevloop.envs.grid import LOST, MOVES, Cell

_Layout = tuple[Cell, frozenset[Cell]]
"""The player and the boxes."""
_WALL_SHARE = 0.2
_FEWEST_MOVES = 3
_MOST_MOVES = 30


@dataclass(frozen=True, eq=False, slots=True)
class Room:
    size: int
    floor: frozenset[Cell]
    targets: frozenset[Cell]
    distances: dict[_Layout, int]


@dataclass(frozen=True, slots=True)
class Position:
    room: Room
    player: Cell
    boxes: frozenset[Cell]

    @property
    def won(self) -> bool:
        return self.boxes == self.room.targets

    @property
    def placed(self) -> int:
        return len(self.boxes & self.room.targets)

    def after(self, move: str) -> "Position":
        ahead = _step(self.player, MOVES[move])
        if ahead not in self.room.floor:
            return self
        if ahead not in self.boxes:
            return Position(self.room, ahead, self.boxes)
        beyond = _step(ahead, MOVES[move])
        if beyond not in self.room.floor or beyond in self.boxes:
            return self
        return Position(self.room, ahead, self.boxes - {ahead} | {beyond})

    def cost(self, move: str) -> float:
        after = self.after(move)
        return 1 + self.room.distances.get((after.player, after.boxes), LOST)

    def __str__(self) -> str:
        side = range(self.room.size)
        grid = "\n".join("".join([self._symbol((r, c)) for c in side]) for r in side)
        boxes = ", ".join(map(str, sorted(self.boxes)))
        targets = ", ".join(map(str, sorted(self.room.targets)))
        return f"Player: {self.player}\nBoxes: {boxes}\nTargets: {targets}\n{grid}"

    def _symbol(self, cell: Cell) -> str:
        if cell not in self.room.floor:
            return "#"
        off, on = "PS" if cell == self.player else "X√" if cell in self.boxes else "_O"
        return on if cell in self.room.targets else off


def _step(cell: Cell, direction: Cell, times: int = 1) -> Cell:
    return cell[0] + times * direction[0], cell[1] + times * direction[1]


@lru_cache(maxsize=64)
def seeded_start(seed: int, size: int, boxes: int) -> Position:
    """A start with every box off the targets, from the harder half of its room's positions."""
    rng = random.Random(seed)
    inside = [(r, c) for r in range(1, size - 1) for c in range(1, size - 1)]
    while True:
        floor = [cell for cell in inside if rng.random() >= _WALL_SHARE]
        if len(floor) <= 2 * boxes:
            continue
        targets = frozenset(sorted(floor, key=lambda _: rng.random())[:boxes])
        distances = _search_back(floor, targets)
        starts = [
            layout
            for layout, moves in distances.items()
            if _FEWEST_MOVES <= moves <= _MOST_MOVES and not layout[1] & targets
        ]
        if starts:
            # Only random() is promised to give the same numbers in every Python version.
            start = starts[int((1 + rng.random()) / 2 * len(starts))]
            return Position(Room(size, frozenset(floor), targets, distances), *start)


def _search_back(floor: list[Cell], targets: frozenset[Cell]) -> dict[_Layout, int]:
    open_floor = set(floor)
    queue = [(cell, targets) for cell in floor if cell not in targets]
    distances = dict.fromkeys(queue, 0)
    for layout in queue:
        player, boxes = layout
        for direction in MOVES.values():
            behind, ahead = _step(player, direction, -1), _step(player, direction)
            if behind not in open_floor or behind in boxes:
                continue
            earlier = [(behind, boxes)]
            if ahead in boxes:
                earlier.append((behind, boxes - {ahead} | {player}))
            for before in earlier:
                if before not in distances:
                    distances[before] = distances[layout] + 1
                    queue.append(before)
    return distances
