"""Ranked search: BM25 with the analyser and parameters of the original's Lucene index."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt
from Stemmer import Stemmer

from jevloop.envs.webshop.catalogue import Product

MOST_HITS = 50
_K1, _B = 0.9, 0.4

# Unicode's word boundaries: "men's", "u.s" and "1,000.5" are one word each, and so is an emoji.
_WORD = re.compile(
    r"[®™▶\u2600-\u27bf\u2b50\U0001f000-\U0001faff]"
    r"|\w+(?:(?:(?<=[^\W\d])[.:'’](?=[^\W\d])|(?<=\d)[.,;'’](?=\d))\w+)*"
)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be but by for if in into is it no not of on or such that the their "
        "then there these they this to was will with",
    )
)


def terms(text: str) -> list[str]:
    words = [word.removesuffix("'s").removesuffix("’s") for word in _WORD.findall(text.lower())]
    stem = Stemmer("porter", 0).stemWord  # one for each call: a stemmer is not thread-safe
    return [stem(word) if len(word) > 2 else word for word in words if word not in _STOP_WORDS]


class Index:
    """Each term's score in each product is worked out once, so a search only adds them up."""

    def __init__(self, products: Iterable[Product]) -> None:
        self._products = sorted(products, key=lambda product: product.asin)  # this breaks ties
        postings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        lengths = []
        for row, product in enumerate(self._products):
            counts = Counter(terms(_searchable(product)))
            lengths.append(counts.total())
            for term, count in counts.items():
                postings[term].append((row, count))
        stored = np.array([_as_lucene_stores(length) for length in lengths])
        damping = _K1 * (1 - _B + _B * stored * len(lengths) / (sum(lengths) or 1))
        self._scores = {term: _weigh(found, damping) for term, found in postings.items()}

    def search(self, words: str) -> list[Product]:
        """The best first."""
        totals = np.zeros(len(self._products))
        for term in terms(words):
            if term in self._scores:
                rows, scores = self._scores[term]
                totals[rows] += scores
        hits = np.flatnonzero(totals)
        best = hits[np.argsort(-totals[hits], kind="stable")[:MOST_HITS]]
        return [self._products[row] for row in best.tolist()]


def _searchable(product: Product) -> str:
    options = (f"{name}: {', '.join(values)}" for name, values in product.options.items())
    return " ".join([product.title, product.description, *product.features[:1], *options])


def _weigh(
    found: list[tuple[int, int]], damping: npt.NDArray[np.float64]
) -> tuple[npt.NDArray[np.intp], npt.NDArray[np.float64]]:
    rows, counts = np.array(found).T
    rarity = math.log(1 + (len(damping) - len(rows) + 0.5) / (len(rows) + 0.5))
    return rows.copy(), rarity * counts / (counts + damping[rows])


def _as_lucene_stores(length: int) -> int:
    """A length is kept in one byte: exact up to 24, and beyond that to four significant bits."""
    excess = max(length - 24, 0)
    return length - excess % (1 << max(excess.bit_length() - 4, 0))
