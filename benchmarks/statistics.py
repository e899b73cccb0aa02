"""Do the intervals cover, and is a worse arm turned down? Simulated studies with known truth.

Each study goes through the code that `jevloop report` runs. The seed fixes every figure.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from jevloop.report.cells import Comparer
from jevloop.report.fields import BLANK
from jevloop.report.sample import sort_into_samples
from jevloop.report.sources.source import Source
from jevloop.report.verdict import judge
from jevloop.runtime.rows import Row

MARGIN = 0.05
UNITS = (6, 10, 30, 73, 130)
ARMS = {1: ("D4",), 4: ("D2", "D3", "D4", "follow")}
COST_RATIO, BLOW_UP = 0.7, 10


@dataclass(frozen=True)
class Truth:
    """Of all episodes, an arm wins `gains` that the baseline fails and fails `losses` it wins."""

    name: str
    baseline_success: float
    gains: float
    losses: float
    blow_ups: float = 0.0
    """The share of an arm's episodes that cost ten times as much."""
    attempts: int = 1

    @property
    def difference(self) -> float:
        return self.gains - self.losses

    @property
    def saving(self) -> float:
        return 1 - COST_RATIO * (1 + self.blow_ups * (BLOW_UP - 1))


WORSE = (
    Truth("worse, near 100%", 0.97, 0.0, MARGIN),
    Truth("worse, noisy", 0.6, 0.1, 0.1 + MARGIN),
    Truth("worse, 2 attempts", 0.6, 0.03, 0.03 + MARGIN, attempts=2),
)
EQUAL = Truth("equal, rare blow-ups", 0.8, 0.01, 0.01, blow_ups=0.03)


@dataclass(frozen=True)
class Rates:
    success_covered: float
    saving_covered: float
    recommended: float


def simulate(truth: Truth, units: int, arms: int, studies: int, seed: int = 0) -> Rates:
    random = Random(f"{seed} {truth.name} {units} {arms}")
    success_covered = saving_covered = recommended = 0
    for _ in range(studies):
        rows = [row for unit in range(units) for row in _unit(truth, unit, ARMS[arms], random)]
        (sample,) = sort_into_samples([Source(Path("simulated"), rows)])
        cells = Comparer(sample, "D0").cells(sample.whole)
        success_covered += sum(_holds(c.interval["success"], truth.difference) for c in cells)
        saving_covered += sum(_holds(c.interval["cost"], truth.saving) for c in cells)
        recommended += judge(sample, cells, MARGIN).recommended is not None
    intervals = studies * arms
    return Rates(success_covered / intervals, saving_covered / intervals, recommended / studies)


def _holds(interval: tuple[float, float] | None, value: float) -> bool:
    return interval is not None and interval[0] <= value <= interval[1]


def _unit(truth: Truth, unit: int, levels: tuple[str, ...], random: Random) -> Iterator[Row]:
    """A unit's size is shared by its episodes, and half the time an attempt repeats the last."""
    size = random.lognormvariate(0, 1)
    wins = _outcomes(truth, levels, random)
    for attempt in range(1, truth.attempts + 1):
        if attempt > 1 and random.random() < 0.5:
            wins = _outcomes(truth, levels, random)
        for level, won in wins.items():
            cost = size * random.lognormvariate(0, 0.5)
            if level != "D0":
                cost *= COST_RATIO * (BLOW_UP if random.random() < truth.blow_ups else 1)
            episode = {"task": "t", "seed": unit, "attempt": attempt, "level": level}
            yield {**BLANK, **episode, "status": "scored", "reward": float(won), "cost_usd": cost}


def _outcomes(truth: Truth, levels: tuple[str, ...], random: Random) -> dict[str, bool]:
    rate = truth.baseline_success
    won = random.random() < rate
    flips = truth.losses / rate if won else truth.gains / (1 - rate)
    return {"D0": won} | {level: won != (random.random() < flips) for level in levels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each figure")
    studies = parser.parse_args().studies
    print("Success interval covers / saving interval covers / an arm is recommended, in percent\n")
    print(f"| truth | arms | {' | '.join(f'{units} units' for units in UNITS)} |")
    print("|---|---|" + "---|" * len(UNITS))
    met = True
    for truth in (*WORSE, EQUAL):
        for arms in ARMS:
            line = [simulate(truth, units, arms, studies) for units in UNITS]
            met &= all(meets_targets(truth, rates) for rates in line)
            figures = (" / ".join(f"{100 * x:.1f}" for x in vars(r).values()) for r in line)
            print(f"| {truth.name} | {arms} | {' | '.join(figures)} |", flush=True)
    print(f"\nThe targets are {'met' if met else 'MISSED'}.")
    sys.exit(not met)


def meets_targets(truth: Truth, rates: Rates) -> bool:
    """Blow-ups are published, not promised."""
    return (
        rates.success_covered >= 0.9
        and (rates.saving_covered >= 0.9 or truth.blow_ups > 0)
        and (rates.recommended <= 0.05 or truth.difference == 0)
    )


if __name__ == "__main__":
    main()
