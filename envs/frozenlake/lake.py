"""Lakes: drawing one from a seed, its cost-to-go, and how it is shown."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv

from jevloop.envs.grid import LOST, MOVES, Cell

_SYMBOLS = str.maketrans("SFH", "__O")
_PLAYER_ON = {"H": "X", "G": "√"}
_ACTION_NUMBERS = {move: number for number, move in enumerate(MOVES)}
_FALL_COST = 100.0
"""On slippery ice, how many moves a fall is worth avoiding."""


@lru_cache(maxsize=256)
def seeded_map(seed: int, size: int, ice: float) -> tuple[str, ...]:
    """A map that can be crossed, with the start and the goal anywhere."""
    random = np.random.default_rng(seed)
    while True:
        cells = random.choice(["F", "H"], (size, size), p=[ice, 1 - ice])
        start = goal = (0, 0)
        while start == goal:
            start, goal = (tuple(random.integers(size, size=2)) for _ in range(2))
        cells[start], cells[goal] = "S", "G"
        rows = tuple("".join(row) for row in cells)
        if can_be_crossed(rows):
            return rows


def cells_of(rows: tuple[str, ...], letter: str) -> list[Cell]:
    return [(r, c) for r, row in enumerate(rows) for c, found in enumerate(row) if found == letter]


def can_be_crossed(rows: tuple[str, ...]) -> bool:
    return cells_of(rows, "S")[0] in _distances(rows)


def _distances(rows: tuple[str, ...]) -> dict[Cell, float]:
    """Moves to the goal, from each cell that has a path to it."""
    queue = cells_of(rows, "G")
    distances = dict.fromkeys(queue, 0.0)
    for row, column in queue:
        for down, right in MOVES.values():
            r, c = near = row + down, column + right
            inside = 0 <= r < len(rows) and 0 <= c < len(rows[0])
            if inside and rows[r][c] != "H" and near not in distances:
                distances[near] = distances[row, column] + 1
                queue.append(near)
    return distances


class Lake:
    """A map with gymnasium's dynamics for it. All the episodes on one map share it."""

    def __init__(self, rows: tuple[str, ...], success_rate: float) -> None:
        self.rows = rows
        self.width = len(rows[0])
        self.game = FrozenLakeEnv(
            desc=list(rows), is_slippery=success_rate < 1, success_rate=success_rate
        )
        distances = _distances(rows)
        values = [distances.get(divmod(state, self.width), LOST) for state in self.game.P]
        if success_rate < 1:
            values = self._expected_costs(values)
        self.costs = [
            [self._cost(state, action, values) for action in _ACTION_NUMBERS.values()]
            for state in self.game.P
        ]
        self._positions: dict[int, Position] = {}
        self.start = self.position("".join(rows).index("S"))

    def _cost(self, state: int, action: int, values: list[float]) -> float:
        outcomes = self.game.P[state][action]
        return float(1 + sum(chance * values[landing] for chance, landing, _, _ in outcomes))

    def _expected_costs(self, distances: list[float]) -> list[float]:
        """Value iteration, starting from the distances on firm ice."""
        values = [min(distance, _FALL_COST) for distance in distances]
        open_states = [state for state, distance in enumerate(distances) if 0 < distance < LOST]
        change = 1.0
        while change > 1e-4:
            change = 0.0
            for state in open_states:
                best = min(self._cost(state, action, values) for action in range(len(MOVES)))
                change, values[state] = max(change, abs(best - values[state])), best
        return values

    def position(self, state: int) -> "Position":
        if state not in self._positions:
            self._positions[state] = Position(
                self, state, "".join(self.rows)[state], self._draw(state)
            )
        return self._positions[state]

    def _draw(self, state: int) -> str:
        r, c = divmod(state, self.width)
        grid = [row.translate(_SYMBOLS) for row in self.rows]
        grid[r] = grid[r][:c] + _PLAYER_ON.get(self.rows[r][c], "P") + grid[r][c + 1 :]
        goals, holes = (", ".join(map(str, cells_of(self.rows, letter))) for letter in "GH")
        return f"Player: {(r, c)}\nGoal: {goals}\nHoles: {holes or 'none'}\n" + "\n".join(grid)


@lru_cache(maxsize=256)
def lake_of(rows: tuple[str, ...], success_rate: float) -> Lake:
    return Lake(rows, success_rate)


@dataclass(frozen=True, slots=True)
class Position:
    """Where the player is on a lake."""

    lake: Lake
    state: int
    letter: str
    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def won(self) -> bool:
        return self.letter == "G"

    def after(self, move: str) -> "Position":
        outcomes = self.lake.game.P[self.state][_ACTION_NUMBERS[move]]
        return self.lake.position(outcomes[len(outcomes) // 2][1])  # a slip is to either side

    def cost(self, move: str) -> float:
        return self.lake.costs[self.state][_ACTION_NUMBERS[move]]
