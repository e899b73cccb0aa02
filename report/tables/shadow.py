"""The tables of a shadow analysis."""

from collections.abc import Callable, Iterator
from typing import Any

from jevloop.report.model import (
    Shadow,
    Threshold,
)
from jevloop.report.tables.table import Columns, Table
from jevloop.report.wording import UNKNOWN, count, decimal, percent, points


def shadow_tables(shadow: Shadow) -> Iterator[Table]:
    overall: Columns[Shadow] = {
        "decisions": lambda s: count(s.decisions),
        "failed": lambda s: count(s.failures),
        "agreement": lambda s: percent(s.agreement),
        "by chance": lambda s: percent(s.chance),
        "mean regret": lambda s: decimal(s.regret),
    }
    yield Table("Agreement with the frontier's choice", [shadow], {}, overall)
    yield _thresholds(shadow)
    yield Table(
        "Reliability",
        shadow.reliability,
        {"pick's probability": lambda part: f"{part.low:.1f} to {part.high:.1f}"},
        {
            "decisions": lambda part: count(part.decisions),
            "mean probability": lambda part: percent(part.probability),
            "agreement": lambda part: percent(part.agreement),
        },
    )
    yield Table(
        "Position bias",
        shadow.positions,
        {"position": lambda place: str(place.position)},
        {
            "menus": lambda place: count(place.offered),
            "selector's pick": lambda place: percent(place.picked),
            "frontier's choice": lambda place: percent(place.chosen),
            "bias, points": lambda place: points(place.picked - place.chosen),
        },
    )


def _thresholds(shadow: Shadow) -> Table:
    def column(write: Callable[[Threshold], str]) -> Callable[[Any], str]:
        return lambda item: write(item[1]) if item[1] else UNKNOWN

    aim = f"{'lowest' if shadow.suggested else 'none'} with {shadow.target:.1%} agreement"
    figures = {
        "threshold": column(lambda at: f"{at.threshold:g}"),
        "coverage": column(lambda at: percent(at.coverage)),
        "agreement": column(lambda at: percent(at.agreement)),
    }
    items = [("as configured", shadow.configured), (aim, shadow.suggested)]
    return Table("What to expect at a threshold", items, {"which": lambda item: item[0]}, figures)
