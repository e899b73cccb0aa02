"""The heart of an episode: do what the ladder says, and tell it what came of that."""

from dataclasses import dataclass

from jevloop.policies.decision import Pick, read_pick
from jevloop.policies.ladder import Ladder
from jevloop.policies.levels import Style
from jevloop.policies.moves import Act, AskJev, CallFrontier, Fate, Finish, Move, Why
from jevloop.policies.prompts import system_prompt
from jevloop.policies.transcript import Transcript
from jevloop.policies.world import Observation, Situation
from jevloop.runtime.clock import Deadlines
from jevloop.runtime.environment import AnyEnvironment, Session
from jevloop.runtime.events import Acted, Decided, HistoryShrunk, SessionOpened
from jevloop.runtime.faults import ContextOverflow
from jevloop.runtime.log import Trace
from jevloop.runtime.mailbox import Actor
from jevloop.runtime.messages import ActRequest, PlanRequest, Scores, SelectRequest, VerifyRequest
from jevloop.runtime.spec import EpisodeSpec
from jevloop.runtime.usage import Completion


@dataclass(frozen=True, slots=True)
class Crew:
    """What all the episodes of a process share."""

    planner: Actor[PlanRequest, Completion]
    selector: Actor[SelectRequest, Scores]
    executor: Actor[ActRequest, Observation]
    verifier: Actor[VerifyRequest, float | None]
    deadlines: Deadlines
    threshold: float
    instructions: str


class Climb:
    """Carries out the ladder's moves in a session that has started."""

    def __init__(
        self,
        spec: EpisodeSpec,
        crew: Crew,
        environment: AnyEnvironment,
        session: Session,
        trace: Trace,
        first: Observation,
    ) -> None:
        self._spec = spec
        self._crew = crew
        self._environment = environment
        self._session = session
        self._trace = trace
        self._instruction = instruction = session.instruction or spec.task.instruction
        rules = environment.rules
        self.ladder = Ladder(
            spec.level,
            rules,
            spec.limits,
            threshold=crew.threshold,
            seed=trace.episode,
            instruction=instruction,
            observation=first,
        )
        system = system_prompt(spec.level.style, rules, spec.limits.horizon, crew.instructions)
        self._transcript = Transcript(system, instruction, first, rules.old_observation_chars)
        trace.emit(
            SessionOpened(event="session_opened", instruction=instruction, observation=first.text)
        )

    async def to_the_end(self) -> Finish:
        move = self.ladder.move
        with self._crew.deadlines.limit(self._trace.stopwatch, self._spec.limits.episode_s):
            while not isinstance(move, Finish):
                if isinstance(move, CallFrontier):
                    move = await self._call_frontier(move)
                elif isinstance(move, AskJev):
                    move = await self._ask_jev(move)
                else:
                    move = await self._act(move)
            return move
        return Finish("time_limit")

    async def _call_frontier(self, call: CallFrontier) -> Move:
        try:
            reply = await self._crew.planner.ask(self._plan_request(call))
        except ContextOverflow:
            if not self._transcript.shrink():
                return Finish("context_limit")
            self._trace.emit(HistoryShrunk(event="history_shrunk"))
            return call
        move = self.ladder.on_reply(reply.text, cut_short=reply.cut_short)
        needs_repair = isinstance(move, CallFrontier) and move.why is Why.REPAIR
        self._transcript.add_reply(reply.text, usable=not needs_repair)
        return move

    def _plan_request(self, call: CallFrontier) -> PlanRequest:
        ladder, limits, style = self.ladder, self._spec.limits, self._spec.level.style
        prompt = self._transcript.prompt(
            call, limits.frontier_calls - ladder.calls, limits.actions - len(ladder.actions)
        )
        situation = Situation(
            self._spec.task,
            self._instruction,
            ladder.observation,
            tuple(ladder.actions),
            limits.horizon if style is Style.PLAN else 1,
        )
        wants_menus = style is not Style.ACTION
        return PlanRequest(self._trace, prompt, call, situation, self._environment, wants_menus)

    async def _ask_jev(self, ask: AskJev) -> Move:
        decision, stopwatch = ask.decision, self._trace.stopwatch
        asked_at = stopwatch.own_s
        scores = await self._crew.selector.ask(SelectRequest(self._trace, decision))
        pick = read_pick(scores.values, len(ask.order))
        fate = self.ladder.fate_of(pick)
        event = Decided(
            event="decision",
            step=ask.step,
            subgoal=decision.subgoal,
            recent_actions=decision.recent_actions,
            options=decision.labels,
            order=ask.order,
            choice=ask.choice,
            fate=fate,
            pick=ask.order[pick.position] if pick else None,
            probabilities=pick.probabilities if pick else None,
            confidence=pick.confidence if pick else None,
            seconds=round(stopwatch.own_s - asked_at, 6),
        )
        if scores.cut_state is not None:
            event["cut_state"] = scores.cut_state
        if pick is None:
            event["error"] = scores.error or "the scores were not probabilities"
        elif fate is Fate.SHADOW and (regret := self._regret(ask, pick)) is not None:
            event["regret"] = regret
        self._trace.emit(event)
        return self.ladder.on_pick(pick)

    def _regret(self, ask: AskJev, pick: Pick) -> float | None:
        options = ask.decision.options
        picked = self._session.cost_to_go(options[pick.position].action)
        chosen = self._session.cost_to_go(options[ask.order.index(ask.choice)].action)
        return None if picked is None or chosen is None else picked - chosen

    async def _act(self, act: Act) -> Move:
        request = ActRequest(self._trace, self._session, act.action)
        observation = await self._crew.executor.ask(request)
        self._trace.emit(
            Acted(
                event="action",
                action=act.action,
                by=act.by,
                step=act.step,
                option=act.option,
                menu=act.menu,
                effect=observation.effect,
                terminal=observation.terminal,
                observation=observation.text,
            )
        )
        self._transcript.add_result(act, observation)
        return self.ladder.on_observation(observation)
