"""The levels and control arms, as data. The ladder reads these fields and never a level's name."""

import difflib
from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction


class Style(StrEnum):
    """What the frontier is asked to write. Arms of one style get the same prompt."""

    ACTION = "action"
    MENU = "menu"
    DELEGATE = "delegate"
    COMPOSE = "compose"
    PLAN = "plan"


class Picker(StrEnum):
    """Who settles an eligible decision."""

    FRONTIER = "frontier"
    SHADOW = "shadow"
    JEV = "jev"
    CHANCE = "chance"


@dataclass(frozen=True, slots=True)
class Level:
    """One arm of a study."""

    name: str
    style: Style
    picker: Picker
    rate: Fraction = Fraction(1)

    @property
    def asks_jev(self) -> bool:
        return self.picker in (Picker.SHADOW, Picker.JEV) and self.rate > 0

    @property
    def only_measures(self) -> bool:
        """D1 and `random` exist to measure Jev, so no verdict recommends them."""
        return self.picker in (Picker.SHADOW, Picker.CHANCE)

    def rate_admits(self, nth: int) -> bool:
        """Whether an episode's nth eligible decision, from 1, goes to Jev."""
        top, bottom = self.rate.numerator, self.rate.denominator
        return nth * top // bottom > (nth - 1) * top // bottom


LEVELS = {
    level.name: level
    for level in (
        Level("D0", Style.MENU, Picker.FRONTIER),
        Level("D1", Style.MENU, Picker.SHADOW),
        Level("D2", Style.DELEGATE, Picker.JEV),
        Level("D3", Style.COMPOSE, Picker.JEV),
        Level("D4", Style.PLAN, Picker.JEV),
        Level("plain", Style.ACTION, Picker.FRONTIER),
        Level("follow", Style.PLAN, Picker.FRONTIER),
        Level("random", Style.PLAN, Picker.CHANCE),
    )
}
_BY_FOLDED_NAME = {name.casefold(): level for name, level in LEVELS.items()}


def parse_level(text: str) -> Level:
    """Read "D3", "d3@0.5" or "plain"; raise ValueError with the nearest right name otherwise."""
    name, has_rate, rate_text = (part.strip() for part in text.partition("@"))
    level = _BY_FOLDED_NAME.get(name.casefold())
    if level is None:
        near = difflib.get_close_matches(name.casefold(), _BY_FOLDED_NAME, n=1, cutoff=0.5)
        hint = f" Did you mean {_BY_FOLDED_NAME[near[0]].name!r}?" if near else ""
        raise ValueError(f"{text!r} is not a level.{hint} Levels: {', '.join(LEVELS)}")
    if not has_rate:
        return level
    if level.picker is not Picker.JEV:
        raise ValueError(f"{text!r}: only D2, D3 and D4 take a rate. Did you mean {level.name!r}?")
    try:
        rate = Fraction(str(float(rate_text)))
    except ValueError:
        rate = Fraction(-1)
    if not 0 <= rate <= 1:
        raise ValueError(f"{text!r}: a rate is a number from 0 to 1, as in '{level.name}@0.5'")
    return replace(level, name=f"{level.name}@{rate_text}", rate=rate)
