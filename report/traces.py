"""A try's events read back as turns: what the frontier wrote, who chose, and what came of it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from jevloop.policies.decision import Decision, decision_for, shuffled
from jevloop.policies.levels import Style, parse_level
from jevloop.policies.parsing import BadReply, parse_plan
from jevloop.policies.plan import Plan, Step
from jevloop.runtime.events import Acted, Decided, EpisodeEnded, EpisodeStarted, Event, Replied
from jevloop.runtime.faults import UsageError
from jevloop.runtime.jsonl import EVENTS, read_lines
from jevloop.runtime.rows import Row, Tally


@dataclass(frozen=True, slots=True)
class Menu:
    """An eligible decision as Jev saw it, or, if Jev was not asked, as it would have."""

    decision: Decision
    order: tuple[int, ...]
    """Each shown option's index in the plan's step, or MOVE_ON."""
    choice: int | None
    """Where the frontier's choice is among the options shown; None if it is not among them."""
    fresh: bool
    """The frontier chose on this very observation: no action of its plan had run yet."""
    answer: Decided | None
    """Jev's answer, if it was asked."""

    @property
    def pick(self) -> int | None:
        """Where Jev's pick is among the options shown."""
        pick = self.answer["pick"] if self.answer else None
        return None if pick is None else self.order.index(pick)


@dataclass(slots=True)
class Move:
    """One offer of a step. It lacks a menu if nothing was to decide, and an action if none ran."""

    step: Step
    menu: Menu | None = None
    action: Acted | None = None


@dataclass(slots=True)
class Turn:
    """One frontier reply, and everything up to the next."""

    ts: float
    reply: Replied
    plan: Plan | None
    """None if the reply held no plan."""
    moves: list[Move] = field(default_factory=list)
    hand_back: str | None = None
    """Why the frontier was called again, as a value of `Why`; None on the last turn."""
    flaw: str | None = None
    """Why this reply needed a repair."""


@dataclass(frozen=True, slots=True)
class Aside:
    """An event that is no move: a failed request, a judge's reply, a note, or one out of place."""

    after_turns: int
    event: Event


class Try:
    """One try of an episode, built event by event. It can be read while it is unfinished."""

    def __init__(self, started: EpisodeStarted, ts: float) -> None:
        self.ts = ts
        self.instruction = ""
        self.first_observation = ""
        self.turns: list[Turn] = []
        self.asides: list[Aside] = []
        self.end: EpisodeEnded | None = None
        self._tally = Tally(started)
        self._style = parse_level(self.row["level"]).style
        self._observation = ""
        self._actions: list[str] = []
        self._menus_seen = 0

    @property
    def row(self) -> Row:
        """The try's row so far; its `status` is None until it ends."""
        return self._tally.row

    def menus(self) -> Iterator[Menu]:
        """Every eligible decision that was put to Jev or led to an action, in any arm."""
        return (move.menu for turn in self.turns for move in turn.moves if move.menu)

    def add(self, event: Event, ts: float) -> None:
        self._tally.add(event)
        if event["event"] == "session_opened":
            self.instruction = event["instruction"]
            self.first_observation = self._observation = event["observation"]
        elif event["event"] == "reply" and event["role"] != "judge":
            if event["role"] == "planner":
                self._begin_turn(event, ts)
        elif event["event"] == "decision" and (step := self._step(event["step"], event["order"])):
            menu = self._menu(step, tuple(event["order"]), event)
            self.turns[-1].moves.append(Move(step, menu))
        elif event["event"] == "action" and (step := self._step_of(event)):
            self._add_action(step, event)
        elif event["event"] == "episode_ended":
            self.end = event
        elif event["event"] != "reserved":
            self.asides.append(Aside(len(self.turns), event))

    def _begin_turn(self, reply: Replied, ts: float) -> None:
        if self.turns:
            self.turns[-1].hand_back, self.turns[-1].flaw = reply["why"], reply["flaw"]
        self.turns.append(Turn(ts, reply, self._plan_in(reply)))

    def _plan_in(self, reply: Replied) -> Plan | None:
        if reply["cut_short"]:
            return None
        try:
            return parse_plan(reply["text"], first_step_only=self._style is not Style.PLAN)
        except BadReply:
            return None

    def _step(self, index: int, options: tuple[int, ...]) -> Step | None:
        """None if the newest plan has no such step, as when a damaged line was deleted."""
        plan = self.turns[-1].plan if self.turns else None
        step = plan.steps[index] if plan and index < len(plan.steps) else None
        return step if step and max(options) < len(step.options) else None

    def _step_of(self, action: Acted) -> Step | None:
        step = self._step(action["step"], (action["option"], *action["menu"]))
        return step if step and step.options[action["option"]].action == action["action"] else None

    def _add_action(self, step: Step, action: Acted) -> None:
        moves, options = self.turns[-1].moves, action["menu"]
        if not (options and moves and moves[-1].step is step and moves[-1].action is None):
            moves.append(Move(step, self._menu(step, self._shuffled(options)) if options else None))
        moves[-1].action = action
        self._actions.append(action["action"])
        self._observation = action["observation"]

    def _shuffled(self, options: tuple[int, ...]) -> tuple[int, ...]:
        return shuffled(options, self.row["episode"], self._menus_seen + 1)

    def _menu(self, step: Step, order: tuple[int, ...], answer: Decided | None = None) -> Menu:
        self._menus_seen += 1
        decision = decision_for(
            self.instruction, self._actions, self._observation, step, order, self._style
        )
        choice = order.index(step.choice) if step.choice in order else None
        fresh = not any(move.action for move in self.turns[-1].moves)
        return Menu(decision, order, choice, fresh, answer)


class OpenTries:
    """Sorts the lines of a log, where episodes interleave, into the tries that have not ended."""

    def __init__(self) -> None:
        self._tries: dict[tuple[str, int], Try] = {}

    def __iter__(self) -> Iterator[Try]:
        return iter(self._tries.values())

    def add(self, line: dict[str, Any]) -> Try | None:
        """Take one line, and return the try that it ends, if any."""
        if "episode" not in line:
            return None
        key = (line["episode"], line["try"])
        if line["event"] == "episode_started":
            self._tries[key] = Try(cast(EpisodeStarted, line), line["ts"])
        elif key in self._tries:
            self._tries[key].add(cast(Event, line), line["ts"])
            if line["event"] == "episode_ended":
                return self._tries.pop(key)
        return None


def read_events(folder: Path, offset: int = 0) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each whole event from `offset` on, with the offset just after it."""
    for line, end in read_lines(folder / EVENTS, offset):
        if "event" not in line or "ts" not in line:
            raise UsageError(
                f"{folder / EVENTS} is damaged: the line before byte {end} is no event. "
                "Restore the file, or delete that line"
            )
        yield line, end


def read_tries(folder: Path, episodes: Container[str] | None = None) -> Iterator[Try]:
    """Yield a run's tries as they ended, then the unfinished ones; all, or those of `episodes`."""
    tries = OpenTries()
    for line, _ in read_events(folder):
        if (episodes is None or line.get("episode") in episodes) and (ended := tries.add(line)):
            yield ended
    yield from tries
