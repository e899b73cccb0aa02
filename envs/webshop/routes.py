"""The original's addresses, to and from a `Place`. Keywords and options are Python literals."""

from ast import literal_eval
from urllib.parse import quote, unquote

from jevloop.envs.webshop.shop import Place


def to_path(shopper: str, place: Place) -> str:
    search, chosen = [place.words.split(), place.page], dict(place.chosen)
    parts: list[object]
    if place.bought:
        parts = ["done", shopper, place.asin, chosen]
    elif place.tab:
        parts = ["item_sub_page", shopper, place.asin, *search, place.tab, chosen]
    elif place.asin:
        parts = ["item_page", shopper, place.asin, *search, chosen]
    else:
        parts = ["search_results", shopper, *search] if place.words else [shopper]
    return "".join("/" + quote(str(part), safe="") for part in parts)


def from_path(path: str) -> tuple[str, Place]:
    """The shopper's session id and place. Raises `ValueError` if the path names none."""
    match [unquote(part) for part in path.split("/")[1:]]:
        case [shopper]:
            return shopper, Place()
        case ["search_results", shopper, words, page]:
            return shopper, Place(_words(words), int(page))
        case ["item_page", shopper, asin, words, page, chosen]:
            return shopper, Place(_words(words), int(page), asin, _chosen(chosen))
        case ["item_sub_page", shopper, asin, words, page, tab, chosen]:
            return shopper, Place(_words(words), int(page), asin, _chosen(chosen), tab)
        case ["done", shopper, asin, chosen]:
            return shopper, Place(asin=asin, chosen=_chosen(chosen), bought=True)
    raise ValueError("no such page")


def _words(part: str) -> str:
    words = _literal(part) if part.startswith("[") else [part]
    if not isinstance(words, list):
        raise ValueError("keywords are a list")
    return " ".join(map(str, words))


def _chosen(part: str) -> dict[str, str]:
    chosen = _literal(part)
    if not isinstance(chosen, dict):
        raise ValueError("options are a dict")
    return {str(name): str(value) for name, value in chosen.items()}


def _literal(part: str) -> object:
    try:
        return literal_eval(part)
    except (SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError("not a literal") from None
