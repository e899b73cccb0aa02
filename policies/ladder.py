"""The delegation ladder: one episode as a pure state machine.

`Ladder.move` is what to do next, and each kind of move has one answer:

    CallFrontier -> on_reply     AskJev -> on_pick     Act -> on_observation     Finish -> none
"""

from typing import TypeVar

from jevloop.policies.decision import MOVE_ON, Pick, decision_for, shuffled
from jevloop.policies.eligibility import MOST_OPTIONS, first_menu, flaw_in_first_step, open_options
from jevloop.policies.levels import Level, Picker, Style
from jevloop.policies.moves import (
    Act,
    AskJev,
    CallFrontier,
    Chooser,
    Fate,
    Finish,
    Move,
    Why,
)
from jevloop.policies.parsing import BadReply, parse_plan
from jevloop.policies.plan import Plan, Step
from jevloop.policies.world import Effect, Limits, Observation, Rules, Validity

BAD_REPLIES_ALLOWED = 2

_HAND_BACK_AFTER = {
    Effect.INVALID: Why.INVALID,
    Effect.NO_EFFECT: Why.NO_EFFECT,
    Effect.SETBACK: Why.SETBACK,
}
_M = TypeVar("_M", bound=Move)


class Ladder:
    """Decides, for one episode, who chooses each action and when the frontier is called."""

    def __init__(
        self,
        level: Level,
        rules: Rules,
        limits: Limits,
        *,
        threshold: float,
        seed: str,
        instruction: str,
        observation: Observation,
    ) -> None:
        self._level = level
        self._rules = rules
        self._limits = limits
        self._threshold = threshold
        self._seed = seed
        self._instruction = instruction

        self.observation = observation
        self.actions: list[str] = []
        self.calls = 0
        self._bad_replies = 0
        self._decisions = 0

        self.plan = Plan()
        self._plan_actions = 0
        self._step_index = 0
        self._repetitions = 0
        self._menu: tuple[int, ...] = ()

        self.move: Move = Finish("terminal") if observation.terminal else CallFrontier(Why.START)

    def on_reply(self, text: str, *, cut_short: bool = False) -> Move:
        """Take the frontier's raw reply."""
        self._expect(CallFrontier, "a reply")
        self.calls += 1
        try:
            plan = self._read(text, cut_short)
        except BadReply as flaw:
            self.move = self._repair(str(flaw))
        else:
            self.move = self._begin(plan)
        return self.move

    def on_pick(self, pick: Pick | None) -> Move:
        """Take Jev's answer: None if it failed or was nonsense."""
        asked = self._expect(AskJev, "a pick")
        fate = self.fate_of(pick)
        if pick is not None and fate is Fate.TAKEN:
            self.move = self._take(asked.order[pick.position])
        else:
            self.move = self._without_jev(Why.JEV_FAILED if pick is None else Why.UNSURE)
        return self.move

    def on_observation(self, observation: Observation) -> Move:
        """Take what the last action produced."""
        ran = self._expect(Act, "an observation")
        self.observation = observation
        self.actions.append(ran.action)
        self._plan_actions += 1
        self._repetitions += 1
        self.move = self._after(ran)
        return self.move

    def fate_of(self, pick: Pick | None) -> Fate:
        """What `on_pick` does with this answer."""
        if pick is None:
            return Fate.FAILED
        if self._level.picker is Picker.SHADOW:
            return Fate.SHADOW
        return Fate.TAKEN if pick.confidence >= self._threshold else Fate.UNSURE

    def _expect(self, kind: type[_M], given: str) -> _M:
        if not isinstance(self.move, kind):
            raise RuntimeError(f"the ladder got {given} after {type(self.move).__name__}")
        return self.move

    @property
    def _step(self) -> Step:
        return self.plan.steps[self._step_index]

    # A new plan

    def _read(self, text: str, cut_short: bool) -> Plan:
        if cut_short:
            raise BadReply("it was cut short at the output limit, so write less")
        style = self._level.style
        plan = parse_plan(text, first_step_only=style is not Style.PLAN)
        if plan.done is None and (
            flaw := flaw_in_first_step(plan.steps[0], menus_wanted=style is not Style.ACTION)
        ):
            raise BadReply(flaw)
        return plan

    def _repair(self, flaw: str) -> Move:
        self._bad_replies += 1
        if self._bad_replies > BAD_REPLIES_ALLOWED:
            return Finish("protocol_error")
        return self._call(Why.REPAIR, flaw)

    def _begin(self, plan: Plan) -> Move:
        self.plan = plan
        self._bad_replies = self._plan_actions = self._step_index = self._repetitions = 0
        if plan.done is not None:
            return Finish("done", plan.done.answer, plan.done.verification)
        if self._level.style is not Style.ACTION and (
            menu := first_menu(self._step, self._rules, self.observation)
        ):
            return self._decide(menu)
        return self._run_undecided(self._step.choice)

    # An eligible decision

    def _decide(self, menu: tuple[int, ...]) -> Move:
        self._menu = menu
        self._decisions += 1
        level = self._level
        if level.picker is Picker.FRONTIER or (
            level.style is Style.DELEGATE and not self.plan.delegate
        ):
            choice = self._step.choice
            return self._run(choice, "frontier") if choice in menu else self._call(Why.STALE)
        if not level.rate_admits(self._decisions):
            return self._without_jev(Why.RATE)
        order = shuffled(menu, self._seed, self._decisions)
        if level.picker is Picker.CHANCE:
            return self._take(order[0])
        step, observed = self._step, self.observation.text
        decision = decision_for(self._instruction, self.actions, observed, step, order, level.style)
        return AskJev(decision, self._step_index, order, step.choice)

    def _take(self, index: int) -> Move:
        if index != MOVE_ON:
            return self._run(index, "jev")
        return self._next_step() if self._level.style is Style.PLAN else self._call(Why.USED_UP)

    def _without_jev(self, why: Why) -> Move:
        """`choice` was made on the observation before a plan's first action, and on no other."""
        if self._plan_actions == 0:
            return self._run(self._step.choice, "frontier")
        return self._call(why)

    # After an action

    def _after(self, ran: Act) -> Move:
        effect = self.observation.effect
        if self.observation.terminal:
            return Finish("terminal", verification=self.plan.summary)
        if len(self.actions) >= self._limits.actions:
            return Finish("action_limit")
        if effect is not Effect.OK and not (effect is Effect.SETBACK and self._step.may_fail):
            return self._call(_HAND_BACK_AFTER[effect])
        if self._level.style is Style.PLAN:
            return self._go_on() if self._repetitions < self._step.repeat else self._next_step()
        if self._level.style is Style.COMPOSE and self._may_add_to(ran):
            return self._offer_the_rest(ran)
        return self._call(Why.USED_UP)

    def _may_add_to(self, ran: Act) -> bool:
        ran_cleanly = self.observation.effect is Effect.OK
        return self.plan.composable and self._plan_actions == 1 and ran.by == "jev" and ran_cleanly

    def _offer_the_rest(self, ran: Act) -> Move:
        still_open = open_options(self._step, self._rules, self.observation)
        rest = [index for index in ran.menu if index != ran.option and index in still_open]
        return self._decide((*rest, MOVE_ON)) if rest else self._call(Why.USED_UP)

    def _next_step(self) -> Move:
        if self._step_index + 1 == len(self.plan.steps):
            return self._call(Why.USED_UP)
        self._step_index += 1
        self._repetitions = 0
        return self._go_on()

    def _go_on(self) -> Move:
        """Check a later step or repetition of a D4 plan against the newest observation."""
        step = self._step
        if why := self._obstacle(step):
            return self._call(why)
        menu = open_options(step, self._rules, self.observation)
        if not menu:
            return self._call(Why.STALE)
        if step.until and self._repetitions and self._level.picker is not Picker.FRONTIER:
            return self._decide((*menu, MOVE_ON))
        return self._decide(menu) if len(menu) > 1 else self._run_undecided(menu[0])

    def _obstacle(self, step: Step) -> Why | None:
        if self._plan_actions >= self._limits.horizon:
            return Why.HORIZON
        if not step.routine:
            return Why.NOT_ROUTINE
        if len(step.options) > MOST_OPTIONS:
            return Why.TOO_MANY_OPTIONS
        if not 0 <= step.choice < len(step.options):
            return Why.BAD_STEP
        chosen = step.options[step.choice].action
        if self._rules.check(chosen, self.observation) is Validity.RESERVED:
            return Why.RESERVED
        return None

    # Moves

    def _run(self, index: int, by: Chooser) -> Act:
        return Act(self._step.options[index].action, by, self._step_index, index, self._menu)

    def _run_undecided(self, index: int) -> Act:
        self._menu = ()
        return self._run(index, "frontier")

    def _call(self, why: Why, flaw: str | None = None) -> Move:
        if self.calls >= self._limits.frontier_calls:
            return Finish("call_limit")
        return CallFrontier(why, flaw)
