"""MiniWoB++: small seeded pages, from the `miniwob` package, that score themselves."""

from jevloop.envs.miniwob.pages import MiniWob

__all__ = ["MiniWob"]
