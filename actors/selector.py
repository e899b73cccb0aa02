"""JevSelector: gathers the decisions of all episodes into batches."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup

from jevloop.actors.selectors.base import AnySelector
from jevloop.policies.decision import read_pick
from jevloop.runtime.calls import backoff_s
from jevloop.runtime.faults import Fault, Reach, UsageError, describe
from jevloop.runtime.mailbox import Actor, ActorStatistics, Letter
from jevloop.runtime.messages import Scores, SelectRequest

LINGER_S = 0.002
"""The longest that a decision waits for company."""
FAILURES_TO_STOP = 50

_Letter = Letter[SelectRequest, Scores]


@dataclass(frozen=True, slots=True)
class SelectorStatistics(ActorStatistics):
    batches: int
    mean_batch: float
    largest_batch: int


class JevSelector(Actor[SelectRequest, Scores]):
    """While every request slot is busy the mailbox fills, so batches grow with the load.

    A failure is an answer too, and the ladder falls back. Only a selector that stays down raises.
    """

    def __init__(self, selector: AnySelector, mailbox_size: int) -> None:
        super().__init__(mailbox_size)
        self._selector = selector
        self._slots = anyio.Semaphore(selector.max_in_flight, fast_acquire=True)
        self._waiting: list[_Letter] = []
        self._failures_in_a_row = 0
        self._batches = self._batched = self._largest_batch = 0

    def statistics(self) -> SelectorStatistics:
        base = super().statistics()
        mean = self._batched / self._batches if self._batches else 0.0
        queued = base.queued + len(self._waiting)
        return SelectorStatistics(
            queued, base.open, base.answered, self._batches, mean, self._largest_batch
        )

    async def ask(self, request: SelectRequest) -> Scores:
        if not self._selector.inline:
            return await super().ask(request)
        (scores,) = await self._score([request])
        self._answered += 1
        if fault := self._stays_down(request, scores):
            raise fault
        return scores

    async def _dispatch(self, handlers: TaskGroup) -> None:
        waiting = self._waiting
        while True:
            if not waiting:
                waiting.append(await self._next_letter())
            await self._slots.acquire()
            size = self._gather()
            if size == len(waiting) < self._selector.max_batch:
                await anyio.sleep(LINGER_S)
                size = self._gather()
            batch = waiting[:size]
            del waiting[:size]
            handlers.start_soon(self._answer, batch)

    def _gather(self) -> int:
        """Take in what has arrived, and say how much of what is waiting fits in one request."""
        waiting = self._waiting
        with suppress(anyio.WouldBlock):
            while len(waiting) < self._selector.max_batch:
                waiting.append(self._inbox.receive_nowait())
        return self._selector.batch_size([letter.request for letter in waiting])

    async def _answer(self, letters: list[_Letter]) -> None:
        batch = [letter for letter in letters if not letter.abandoned]
        try:
            if batch:
                with anyio.CancelScope() as scope:
                    self._begin(batch, scope)
                    answers = await self._score([letter.request for letter in batch])
                    for letter, scores in zip(batch, answers, strict=True):
                        if fault := self._stays_down(letter.request, scores):
                            letter.fail(fault)
                        else:
                            letter.answer(scores)
        except (Fault, UsageError) as fatal:
            for letter in batch:
                letter.fail(fatal)
        finally:
            self._slots.release()
            for letter in batch:
                letter.closed.set()

    def _begin(self, batch: list[_Letter], scope: anyio.CancelScope) -> None:
        self._batches += 1
        self._batched += len(batch)
        self._largest_batch = max(self._largest_batch, len(batch))

        def on_abandon() -> None:
            """The request goes on for as long as anyone in it still wants an answer."""
            if all(letter.abandoned for letter in batch):
                scope.cancel()
                return
            for letter in batch:
                if letter.abandoned:
                    letter.closed.set()

        for letter in batch:
            letter.on_abandon = on_abandon
            letter.request.trace.stopwatch.resume()

    async def _score(self, requests: list[SelectRequest]) -> Sequence[Scores]:
        retries = 0 if self._selector.metered else self._selector.settings.retries
        failures = 0
        while True:
            try:
                return await self._score_once(requests)
            except UsageError:
                raise
            except Exception as error:
                fault = error if isinstance(error, Fault) else Fault(describe(error))
            failures += 1
            if fault.reach is Reach.RUN or fault.reason == "budget":
                raise fault
            if fault.reach is Reach.EPISODE or failures > retries:
                return [Scores(error=str(fault))] * len(requests)
            for request in requests:
                request.trace.stopwatch.pause()
            await anyio.sleep(backoff_s(failures, fault))
            for request in requests:
                request.trace.stopwatch.resume()

    async def _score_once(self, requests: list[SelectRequest]) -> Sequence[Scores]:
        selector = self._selector
        if selector.inline or selector.metered:  # one cannot hang; one waits at the gate first
            answers = await selector.score(requests)
        else:
            timeout_s = selector.settings.timeout_s
            with anyio.move_on_after(timeout_s) as timer:
                answers = await selector.score(requests)
            if timer.cancelled_caught:
                message = f"the selector gave no answer within timeout_s = {timeout_s:g}"
                raise Fault(message, Reach.SERVICE)
        if len(answers) != len(requests):
            raise Fault(f"the selector gave {len(answers)} answers to {len(requests)} decisions")
        return answers

    def _stays_down(self, request: SelectRequest, scores: Scores) -> Fault | None:
        """Count this answer; one failure too many gives the fault that stops the run."""
        usable = read_pick(scores.values, len(request.decision.options)) is not None
        self._failures_in_a_row = 0 if usable else self._failures_in_a_row + 1
        if self._failures_in_a_row < FAILURES_TO_STOP:
            return None
        return Fault(
            f"the selector failed {FAILURES_TO_STOP} decisions in a row, and without it every "
            f"level is only D0. The last failure: {scores.error or 'nonsense for scores'}",
            Reach.RUN,
        )
