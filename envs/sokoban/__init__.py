"""Sokoban (T0): seeded rooms that can always be solved."""

from jevloop.envs.sokoban.game import Sokoban

__all__ = ["Sokoban"]
