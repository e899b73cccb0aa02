"""ALFWorld (T1): household tasks in a bounded text simulator."""

from jevloop.envs.alfworld.environment import AlfWorld

__all__ = ["AlfWorld"]
