"""FrozenLake (T0), played on gymnasium."""

from jevloop.envs.frozenlake.game import FrozenLake

__all__ = ["FrozenLake"]
