"""The tables of a report, as text, for any format to lay out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jevloop.report.measures import ratio
from jevloop.report.model import (
    RESOURCES,
    Arm,
    Cell,
    Demo,
    Frontier,
    Group,
    Shadow,
    Split,
    Threshold,
    Totals,
    Verdict,
)
from jevloop.report.wording import UNKNOWN, count, decimal, percent, plural, points, span, usd

T = TypeVar("T")
Columns = dict[str, Callable[[T], str]]
"""Each heading, and how to write what stands under it."""


@dataclass(frozen=True)
class Table:
    """Rows are written when they are asked for, since a terminal shows only the first ones."""

    title: str
    items: Sequence[Any]
    names: Columns[Any]
    """The columns that say what a row is about."""
    figures: Columns[Any]
    """A second line in a figure is its interval."""

    @property
    def headings(self) -> list[str]:
        return [*self.names, *self.figures]

    @property
    def is_empty(self) -> bool:
        writers = self.figures.values()
        return all(write(item) == UNKNOWN for item in self.items for write in writers)

    def rows(self) -> Iterator[list[str]]:
        writers = [*self.names.values(), *self.figures.values()]
        return ([write(item) for write in writers] for item in self.items)


def _total(name: str, number: Callable[[float | None], str] = count) -> Callable[[Any], str]:
    return lambda item: number(item.totals[name])


def _saving(resource: str) -> Callable[[Cell], str]:
    def write(cell: Cell) -> str:
        interval = cell.interval[resource]
        below = f"\n{'~' if cell.rough else ''}{span(interval, _whole_percent)}" if interval else ""
        return percent(cell.saved[resource]) + below

    return write


def _whole_percent(share: float) -> str:
    return "<-999" if share <= -9.995 else f"{100 * share:z.0f}"


def _success_change(cell: Cell) -> str:
    if cell.success is None or cell.baseline_success is None:
        return UNKNOWN
    return (
        f"{points(cell.success - cell.baseline_success)}\n{span(cell.interval['success'], points)}"
    )


_QUALITY: Columns[Cell] = {
    "pairs": lambda cell: count(cell.pairs),
    "success": lambda cell: percent(cell.success),
    "baseline": lambda cell: percent(cell.baseline_success),
    "change, points": _success_change,
    "reward": lambda cell: decimal(cell.reward),
    "reward change": lambda cell: decimal(cell.reward_delta),
    "claim": lambda cell: cell.claim + (f"\nwins {', '.join(cell.wins)}" if cell.wins else ""),
}
_SAVED: Columns[Cell] = {resource: _saving(resource) for resource in RESOURCES}
_FRONTIER = {
    "calls": _total("frontier_calls"),
    "input": _total("input_tokens"),
    "cached": _total("cached_tokens"),
    "output": _total("output_tokens"),
    "tokens": _total("total_tokens"),
    "cost": _total("cost_usd", usd),
}
_END_TO_END = {
    "time, s": _total("time_s", decimal),
    "queued, s": _total("queued_s", decimal),
    "Jev calls": _total("jev_calls"),
    "Jev, s": _total("jev_s", decimal),
    "Jev's actions": _total("jev_actions"),
    "frontier's actions": _total("frontier_actions"),
}
_DELEGATION: Columns[Cell] = {
    "eligible": _total("eligible"),
    "coverage": lambda cell: percent(cell.coverage),
    "usual at": lambda cell: cell.band or UNKNOWN,
    "replacement": lambda cell: percent(cell.replacement),
    "horizon": lambda cell: decimal(cell.horizon),
    "agreement": lambda cell: percent(cell.agreement),
    "regret": lambda cell: decimal(cell.regret),
}
_ROBUSTNESS = {
    "repairs": _total("repairs"),
    "Jev failures": _total("jev_failures"),
    "fallbacks": _total("fallbacks"),
    "invalid actions": _total("invalid_actions"),
    "retries": _total("retries"),
}
_GAPS: Columns[Arm | Cell] = {
    "unscored": lambda item: count(item.unscored),
    "aborted": lambda item: count(item.aborted),
    "missing": lambda item: count(item.missing),
}
_LEVEL: Columns[Any] = {"level": lambda item: str(item.level)}


def _compared(cells: list[Cell], names: Columns[Cell]) -> Iterator[Table]:
    yield Table("Quality, with 95% intervals", cells, names, _QUALITY)
    yield Table("Saved, with 95% intervals (~ is rough: under 30 units)", cells, names, _SAVED)
    yield Table("Delegation", cells, names, _DELEGATION)


def _summed(items: Sequence[Arm | Cell], names: Columns[Any], over: str) -> Iterator[Table]:
    yield Table(f"Frontier, summed over {over}", items, names, _FRONTIER)
    yield Table(f"End to end, summed over {over}", items, names, _END_TO_END)
    yield Table(f"Robustness, summed over {over}", items, names, _ROBUSTNESS)


def group_tables(group: Group) -> Iterator[Table]:
    yield _candidates(group.verdict)
    yield from _compared(group.cells, _LEVEL)
    yield from _summed(group.arms, _LEVEL, "finished episodes")
    ends: Columns[Arm] = {
        "scored": lambda arm: count(arm.scored),
        **_GAPS,
        "ended by": lambda arm: ", ".join(f"{n:,} {r}" for r, n in arm.reasons.items()) or UNKNOWN,
    }
    yield Table("Episodes", group.arms, _LEVEL, ends)
    yield _spent_apart(group.arms)
    if group.split:
        yield _split(group.split)


def scope_tables(cells: list[Cell], scope: str) -> Iterator[Table]:
    """The tables of cells that are each about one `stratum` or one `task`."""
    names: Columns[Cell] = {scope: lambda cell: str(getattr(cell, scope)), **_LEVEL}
    yield from _compared(cells, names)
    yield from _summed(cells, names, "pairs")
    gaps = [cell for cell in cells if cell.unscored or cell.aborted or cell.missing]
    yield Table("Episodes with no score", gaps, names, _GAPS)


def _candidates(verdict: Verdict) -> Table:
    title = f"The verdict's test: a lower bound above {points(-verdict.margin)} points passes"
    figures: Columns[Any] = {
        "units": lambda arm: count(arm.units),
        "change, points": lambda arm: points(arm.success_delta),
        "lower bound": lambda arm: points(arm.lower_bound),
        "passes": lambda arm: "yes" if arm.passes else "no",
        f"{verdict.by or 'cost'} saved": lambda arm: percent(arm.saved),
        "units to settle": lambda arm: count(arm.units_needed),
    }
    return Table(title, verdict.candidates, _LEVEL, figures)


def _spent_apart(arms: list[Arm]) -> Table:
    def kinds(arm: Arm) -> Iterable[tuple[str, Totals, float | None]]:
        yield "aborted", arm.aborted_spend, arm.aborted
        yield "tried again", arm.earlier_spend, arm.earlier_tries
        yield "unfinished", arm.unfinished_spend, arm.unfinished_tries

    items = [(arm.level, *kind) for arm in arms for kind in kinds(arm) if kind[2]]
    figures: Columns[Any] = {
        "number": lambda item: count(item[3]),
        "calls": lambda item: count(item[2]["frontier_calls"]),
        "tokens": lambda item: count(item[2]["total_tokens"]),
        "cost": lambda item: usd(item[2]["usd"]),
    }
    names: Columns[Any] = {"level": lambda item: item[0], "tries": lambda item: item[1]}
    return Table("Spent on tries with no result, and in no figure above", items, names, figures)


def _split(split: Split) -> Table:
    title = f"What each part saves, as a share of {split.reference}'s use"
    names: Columns[Any] = {
        "part": lambda step: step.name,
        "arms": lambda step: f"{step.before} to {step.after}",
    }
    figures: Columns[Any] = {
        **{resource: _share_of("saved", resource) for resource in RESOURCES},
        "success, points": lambda s: (
            f"{points(s.success_delta)}\n{span(s.success_interval, points)}"
        ),
    }
    steps = [*split.steps, *filter(None, [split.over_chance])]
    return Table(f"{title}, over {plural(split.pairs, 'pair')}", steps, names, figures)


def _share_of(field: str, resource: str) -> Callable[[Any], str]:
    return lambda item: percent(getattr(item, field)[resource])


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


def pareto_table(frontiers: list[Frontier]) -> Table:
    items = [(frontier, point) for frontier in frontiers for point in frontier.points]
    names: Columns[Any] = {"task": lambda i: i[0].task, "level": lambda i: i[1].level}
    figures: Columns[Any] = {
        "Pareto": lambda i: "yes" if i[1].level in i[0].levels else "no",
        "reward": lambda i: decimal(i[1].reward),
        "calls": lambda i: decimal(i[1].used["calls"]),
        "tokens": lambda i: count(i[1].used["tokens"]),
        "cost": lambda i: usd(i[1].used["cost"]),
        "time, s": lambda i: decimal(i[1].used["time"]),
        "Jev, s": lambda i: decimal(i[1].jev_s),
    }
    return Table("Pareto frontier, from each arm's means on a task", items, names, figures)


def demo_table(demos: list[Demo]) -> Table:
    names: Columns[Demo] = {"task": lambda d: str(d.cell.task), "level": lambda d: d.cell.level}
    figures: Columns[Demo] = {
        "kind": lambda demo: demo.kind,
        "reward change": lambda demo: decimal(demo.cell.reward_delta),
        "calls saved": lambda demo: percent(demo.cell.saved["calls"]),
        "got worse": lambda demo: ", ".join(demo.cell.worse) or "nothing",
    }
    return Table("Demos, best first", demos, names, figures)


@dataclass(frozen=True)
class _Line:
    """A line of the summary. The baseline has no cell."""

    group: Group
    arm: Arm
    cell: Cell | None

    def mean(self, name: str) -> float | None:
        return ratio(self.arm.totals[name], self.arm.scored + self.arm.unscored)

    def saved(self, resource: str) -> str:
        return percent(self.cell.saved[resource]) if self.cell else ""


def summary_table(groups: list[Group]) -> Table:
    """Every arm on one line."""
    lines = [
        _Line(group, arm, next((cell for cell in group.cells if cell.level == arm.level), None))
        for group in groups
        for arm in group.arms
    ]
    names: Columns[_Line] = {
        "environment": lambda line: line.group.title if line.arm is line.group.arms[0] else "",
        "level": lambda line: line.arm.level,
    }
    figures: Columns[_Line] = {"success": lambda line: _solved(line.arm)}
    if any(line.arm.unscored or line.arm.aborted or line.arm.missing for line in lines):
        figures["no score"] = lambda x: count(x.arm.unscored + x.arm.aborted + x.arm.missing)
    figures["mean calls"] = lambda line: decimal(line.mean("frontier_calls"))
    figures["calls saved"] = lambda line: line.saved("calls")
    if any(line.mean("cost_usd") for line in lines):
        figures["mean cost"] = lambda line: usd(line.mean("cost_usd"))
        figures["cost saved"] = lambda line: line.saved("cost")
    figures["coverage"] = lambda line: percent(line.arm.coverage)
    figures["claim"] = lambda line: line.cell.claim if line.cell else "baseline"
    return Table("", lines, names, figures)


def _solved(arm: Arm) -> str:
    return UNKNOWN if arm.success is None else f"{arm.success * arm.scored:.0f}/{arm.scored}"
