"""WebShop (T2): find and buy the product that an instruction describes."""

from jevloop.envs.webshop.environment import WebShop

__all__ = ["WebShop"]
