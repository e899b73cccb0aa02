"""One try, from its first event to its last: open a session, climb the ladder, verify, close."""

import traceback
from dataclasses import dataclass
from typing import Literal

import anyio

from jevloop.policies.moves import Act, CallFrontier, Finish
from jevloop.policies.world import Observation
from jevloop.runtime.climb import Climb, Crew
from jevloop.runtime.environment import AnyEnvironment, Session
from jevloop.runtime.events import EpisodeEnded
from jevloop.runtime.faults import AbortReason, Fault, Reach, UsageError, describe
from jevloop.runtime.host import release
from jevloop.runtime.log import EventLog, Trace
from jevloop.runtime.messages import VerifyRequest
from jevloop.runtime.rows import Row
from jevloop.runtime.spec import EpisodeSpec


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a try ended. Plain data: it may cross a process boundary."""

    row: Row
    reach: Reach | None = None
    """For an aborted try, how far its fault reaches."""


class Episode:
    """Whatever happens to it, cancellation too, it logs its end and closes its session."""

    def __init__(
        self,
        spec: EpisodeSpec,
        crew: Crew,
        environment: AnyEnvironment,
        trace: Trace,
        log: EventLog,
    ) -> None:
        self._spec = spec
        self._crew = crew
        self._environment = environment
        self._trace = trace
        self._log = log
        self._session: Session | None = None
        self._climb: Climb | None = None
        self._finish: Finish | None = None
        self._reach: Reach | None = None

    @property
    def outcome(self) -> Outcome:
        return Outcome(self._trace.tally.row, self._reach)

    async def run(self) -> None:
        try:
            reward = await self._play()
        except Exception as error:
            self._abort(error)
        except BaseException:
            self._reach = Reach.EPISODE
            self._end("aborted", "interrupted")
            raise
        else:
            assert self._finish is not None
            self._end("unscored" if reward is None else "scored", self._finish.reason, reward)
        finally:
            if (session := self._session) is not None:
                what = f"the session of {self._trace.episode}"
                await release(session.close, session.close_s, self._log, what)

    async def _play(self) -> float | None:
        self._session = session = self._environment.session(self._spec.task, self._trace)
        first = await self._start(session)
        self._climb = Climb(self._spec, self._crew, self._environment, session, self._trace, first)
        self._finish = await self._climb.to_the_end()
        request = VerifyRequest(self._trace, session, self._finish.answer)
        return await self._crew.verifier.ask(request)

    async def _start(self, session: Session) -> Observation:
        with anyio.move_on_after(session.start_s):
            return await session.start()
        raise Fault(f"the session did not start within {session.start_s:g} s")

    def _abort(self, error: Exception) -> None:
        if isinstance(error, Fault):
            self._reach, reason = error.reach, error.reason or self._reason_by_phase()
        elif isinstance(error, UsageError):
            self._reach, reason = Reach.RUN, self._reason_by_phase()
        else:
            self._reach, reason = Reach.EPISODE, "crashed"
            self._keep_traceback(error)
        self._end("aborted", reason, error=describe(error))

    def _reason_by_phase(self) -> AbortReason:
        if self._finish is not None:
            return "no_verdict"
        move = self._climb.ladder.move if self._climb else None
        if move is None or isinstance(move, Act):
            return "environment_failed"
        return "planner_unavailable" if isinstance(move, CallFrontier) else "interrupted"

    def _keep_traceback(self, error: Exception) -> None:
        try:
            self._trace.note("traceback", text="".join(traceback.format_exception(error)))
        except Fault as log_failure:
            self._reach = log_failure.reach

    def _end(
        self,
        status: Literal["scored", "unscored", "aborted"],
        reason: str,
        reward: float | None = None,
        error: str | None = None,
    ) -> None:
        stopwatch, finish = self._trace.stopwatch, self._finish
        own_s, wall_s = stopwatch.own_s, stopwatch.wall_s
        ended = EpisodeEnded(
            event="episode_ended",
            status=status,
            reason=reason,
            reward=reward,
            answer=finish.answer if finish else None,
            verification=finish.verification if finish else None,
            error=error,
            wall_s=round(wall_s, 6),
            queued_s=round(wall_s - own_s, 6),
        )
        try:
            self._trace.emit(ended)
        except Fault as log_failure:
            self._reach = log_failure.reach
            self._trace.tally.add(ended)
            self._trace.tally.row["error"] = describe(log_failure)
