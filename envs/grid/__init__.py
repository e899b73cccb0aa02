"""What the two grid games share: four moves, and a solver that walks down a cost-to-go."""

from jevloop.envs.grid.board import LOST, MOVES, Board, Cell, GridGame, GridRules, GridSession

__all__ = ["LOST", "MOVES", "Board", "Cell", "GridGame", "GridRules", "GridSession"]
