"""Container shells, on tasks in Harbor's format such as Terminal-Bench 2's."""

from jevloop.envs.terminal.environment import Terminal

__all__ = ["Terminal"]
