"""What a shop sells, and what its customers ask for."""

import random
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    """A customer's words, and the attributes and option values that a purchase is scored on."""

    words: str
    attributes: tuple[str, ...]
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Product:
    asin: str
    title: str
    description: str
    features: tuple[str, ...]
    prices: tuple[float, ...]
    """One price, or the two ends of a range."""
    options: Mapping[str, tuple[str, ...]]
    attributes: tuple[str, ...]
    query: str
    """The search that found the product when the catalogue was collected."""
    categories: tuple[str, ...]
    synthetic_request: Request | None = None
    human_requests: tuple[Request, ...] = ()

    @property
    def price(self) -> float:
        """The original draws a price within the range at each start; here the draw is seeded."""
        return random.Random(self.asin).uniform(self.prices[0], self.prices[-1])

    @property
    def price_tag(self) -> str:
        return " to ".join(f"${price}" for price in self.prices)


@dataclass(frozen=True, slots=True)
class Catalogue:
    products: Mapping[str, Product]
    """By ASIN, in the order that goal numbers depend on."""
    digest: str
