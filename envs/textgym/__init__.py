"""Any Gymnasium environment that can show its state as text."""

from jevloop.envs.textgym.adapter import TextGym

__all__ = ["TextGym"]
