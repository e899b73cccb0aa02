"""A small catalogue of made-up clothes, for running with no data at hand."""

import random
from itertools import product as every_combination

from jevloop.envs.webshop.catalogue import Catalogue, Product, Request

_GARMENTS = {
    "tops": ("hoodie", "sweater", "polo shirt", "cardigan"),
    "outerwear": ("raincoat", "parka", "vest", "blazer"),
    "bottoms": ("jeans", "shorts", "leggings", "pajamas"),
}
_FABRICS = ("cotton", "wool", "linen", "fleece", "bamboo")
_QUALITIES = ("machine wash", "quick drying", "wrinkle free", "lightweight", "fair trade")
_COLORS = ("black", "white", "navy", "olive", "red", "yellow", "purple", "orange", "pink", "brown")
_SIZES = ("small", "medium", "large", "x-large")
_FITS = ("slim", "regular", "relaxed")


def generate_catalogue() -> Catalogue:
    """Every garment in every fabric, the same at each call."""
    kinds = [(shelf, garment) for shelf, garments in _GARMENTS.items() for garment in garments]
    products = [
        _product(f"G{number:09d}", shelf, garment, fabric)
        for number, ((shelf, garment), fabric) in enumerate(every_combination(kinds, _FABRICS), 1)
    ]
    return Catalogue({product.asin: product for product in products}, "generated")


def _product(asin: str, shelf: str, garment: str, fabric: str) -> Product:
    draw = random.Random(asin)
    quality = draw.choice(_QUALITIES)
    options = {"color": tuple(draw.sample(_COLORS, 4)), "size": _SIZES}
    if draw.random() < 0.5:
        options["fit type"] = _FITS
    attributes = (fabric, quality)
    return Product(
        asin=asin,
        title=f"{fabric} {garment}, {quality}".title(),
        description=f"Everyday {garment} made of {fabric}.",
        features=(quality.capitalize(), f"Pure {fabric}"),
        prices=(draw.randrange(1200, 9000) / 100,),
        options=options,
        attributes=attributes,
        query=garment,
        categories=(shelf, garment),
        synthetic_request=Request(f"Find me {quality} {fabric} {garment}", attributes),
    )
