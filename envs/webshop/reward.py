"""WebShop's reward, quirks included, so that scores compare with published ones."""

from collections.abc import Iterable

from rapidfuzz import fuzz, utils

from jevloop.envs.webshop.catalogue import Product
from jevloop.envs.webshop.goals import Goal
from jevloop.envs.webshop.nouns import Nouns

_COLORS = """
alabaster apricot aqua ash asphalt azure banana beige black blue blush bordeaux bronze brown
burgundy camel camo caramel champagne charcoal cheetah chestnut chocolate christmas coffee cognac
copper coral cranberry cream crystal dark denim eggplant elephant espresso fuchsia gold granite
grape graphite grass gray green grey heather indigo ivory ivy khaki lavender lemon leopard light
lilac lime magenta maroon mauve merlot midnight mint mocha multicolor mushroom mustard natural navy
nude olive orange peach pewter pink plum purple rainbow red rose royal rust sand sapphire seashell
silver skull slate steel stone stonewash sunflower tan taupe teal tiger turquoise violet walnut
wheat white wine yellow
""".split()  # noqa: SIM905
_DROP_LATIN_1 = dict.fromkeys(range(128, 256))


def reward(
    goal: Goal, target: Product, bought: Product, chosen: Iterable[str], nouns: Nouns
) -> float:
    """The share of the goal's attributes, options and price that are met, scaled by type."""
    values = [_as_scored(value) for value in chosen]
    met = [
        *(_has_attribute(bought, attribute) for attribute in goal.attributes),
        *(any(_alike(value, _as_scored(option)) for value in values) for option in goal.options),
        bought.price <= goal.price_limit,
    ]
    return sum(met) / len(met) * type_match(target, bought, nouns)


def type_match(target: Product, bought: Product, nouns: Nouns) -> float:
    """How far `bought` is the same type of thing as `target`: 0, 0.1, 0.5 or 1."""
    wanted = nouns(target.title)
    shared = len(set(wanted) & set(nouns(bought.title))) / len(wanted) if wanted else 0.2
    if shared < 0.1:
        return 0.1 if shared else 0.0
    same_shelf = len(set(target.categories) & set(bought.categories)) >= 2
    return 1.0 if shared > 0.2 or same_shelf or target.query == bought.query else 0.5


def _has_attribute(product: Product, wanted: str) -> bool:
    texts = (product.title, " ".join(product.features), product.description)
    return any(_alike(attribute, wanted) for attribute in product.attributes) or any(
        wanted in text.lower() for text in texts
    )


def _as_scored(option: str | tuple[str, str]) -> str:
    """A value shrinks to the first colour found in it, even "tan" in "standard".

    In a pair, `in` finds only a whole value. So ("color", "titanium") stays as it is while the
    chosen "titanium" becomes "tan", and some synthetic goals can never score 1.
    """
    return next((color for color in _COLORS if color in option), str(option))


def _alike(one: str, other: str) -> bool:
    """What `thefuzz.fuzz.token_set_ratio(one, other) > 85` says."""
    return round(fuzz.token_set_ratio(one, other, processor=_plain)) > 85


def _plain(text: str) -> str:
    return utils.default_process(text.translate(_DROP_LATIN_1))
