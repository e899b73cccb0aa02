"""The scheduler: the only place where an episode waits for a slot or a lock, or is tried again."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

import anyio

from jevloop.runtime.episode import Outcome
from jevloop.runtime.faults import Fault, Reach, UsageError, describe
from jevloop.runtime.jsonl import to_line
from jevloop.runtime.log import EventLog
from jevloop.runtime.pacer import LONGEST_PROBE_GAP_S, Outage
from jevloop.runtime.rows import Row
from jevloop.runtime.spec import EpisodeSpec
from jevloop.study.folder import RunFolder
from jevloop.study.gatekeeper import Gatekeeper
from jevloop.study.lane import TRIES_PER_RUN, Entry, Lane
from jevloop.study.slots import Slots
from jevloop.study.study import Study

Play = Callable[[EpisodeSpec, Callable[[Outcome], None]], Awaitable[None]]
"""Plays one try, here or in another process, and reports its outcome even if cancelled."""

LOOKAHEAD = 64
"""How many episodes of a world may wait for locks before no more are drawn."""
STARTS_AT_ONCE = 64
"""Plus half of those running: opening thousands of sessions at once would stall every timer."""
GIVEN_UP_TO_STOP = 25
"""So that a broken verifier is not paid for three times over the whole sample."""
_LOOK_AGAIN_S = 0.5


class Scheduler:
    """Begun blocks go first. New ones are drawn for the world with the fewest episodes running."""

    def __init__(
        self, study: Study, folder: RunFolder, slots: Slots, gate: Gatekeeper, log: EventLog
    ) -> None:
        self._folder = folder
        self._slots = slots
        self._gate = gate
        self._log = log
        self._lanes = [Lane(world, study.table.attempts, folder.ledger) for world in study.worlds]
        self._changed = anyio.Event()
        self._everything = anyio.CancelScope()
        self._starts_left = 0
        self.stopped_by: str | None = None

    async def run(self, play: Play) -> None:
        self._play = play
        with self._everything:
            async with anyio.create_task_group() as self._tasks:
                while self._slots.running or any(x.begun or x.next_block for x in self._lanes):
                    self._changed = anyio.Event()
                    self._admit()
                    # The gate does not say when a pause ends, so look again now and then.
                    with anyio.move_on_after(_LOOK_AGAIN_S if self._starts_left else 0):
                        await self._changed.wait()
                self._everything.cancel()

    def stop(self, why: str) -> None:
        """Cancel every episode. Each still writes its row."""
        if not self._everything.cancel_called:
            self.stopped_by = why
            self._everything.cancel()

    def statistics(self) -> dict[str, Any]:
        return {
            "running": self._slots.running,
            "waiting": sum(len(lane.begun) for lane in self._lanes),
            "paused_worlds": [lane.world.env for lane in self._lanes if lane.outage],
        }

    # Admission

    def _admit(self) -> None:
        self._starts_left = STARTS_AT_ONCE + self._slots.running // 2
        for lane in self._lanes:
            self._start_begun(lane)
        while drawable := [lane for lane in self._lanes if self._may_draw(lane)]:
            lane = min(drawable, key=lambda lane: self._slots.running_in[lane.world.index])
            self._draw(lane)
            self._start_begun(lane)

    def _draw(self, lane: Lane) -> None:
        block = lane.draw()
        self._gate.purse.begin(block[0].block, len(block))

    def _may_start(self, lane: Lane) -> bool:
        # While a model is down the episodes in flight are its probes, and one is enough.
        if not self._starts_left or (self._slots.running and self._gate.paused):
            return False
        return lane.may_start and self._slots.has_room(lane.world.index)

    def _may_draw(self, lane: Lane) -> bool:
        if not lane.next_block or len(lane.begun) >= LOOKAHEAD or not self._may_start(lane):
            return False
        return self._gate.purse.may_begin(len(lane.next_block))

    def _start_begun(self, lane: Lane) -> None:
        locked_out = []
        while lane.begun and self._may_start(lane):
            entry = lane.begun.popleft()
            if self._slots.try_take(entry.spec):
                self._starts_left -= 1
                self._tasks.start_soon(self._try, lane, entry, lane.may_probe, name="episode")
                lane.may_probe = False
            else:
                locked_out.append(entry)
        lane.begun.extendleft(reversed(locked_out))

    # Outcomes

    async def _try(self, lane: Lane, entry: Entry, is_probe: bool) -> None:
        try:
            await self._play(entry.spec, lambda outcome: self._end(lane, entry, outcome, is_probe))
        except (Fault, UsageError) as error:
            self.stop(describe(error))
        finally:
            self._slots.release(entry.spec)
            self._changed.set()

    def _end(self, lane: Lane, entry: Entry, outcome: Outcome, was_probe: bool) -> None:
        row = outcome.row
        self._folder.ledger.add(row)
        try:
            self._folder.rows.write(to_line(row))
        except Fault as fault:
            self.stop(describe(fault))
        if outcome.reach is Reach.RUN:
            self.stop(row["error"])
        elif row["reason"] == "budget":
            self._close(self._lanes, row["error"])
        elif not lane.is_closed:
            self._judge_world(lane, outcome, was_probe)
        if outcome.reach is None:
            lane.has_worked, lane.given_up_in_a_row = True, 0
        elif self._try_again(lane, entry, was_probe):
            return
        elif row["error"] and self.stopped_by is None:
            self._give_up(lane, row)
        self._gate.purse.end(entry.spec.block)

    def _try_again(self, lane: Lane, entry: Entry, was_probe: bool) -> bool:
        # A probe that fails says nothing against its episode, and the outage has its own bound.
        is_free = was_probe and lane.has_worked and lane.outage is not None
        spec, tries_left = entry.spec, entry.tries_left if is_free else entry.tries_left - 1
        number = self._folder.ledger.next_try(spec.id, repeatable=spec.task.repeatable)
        if number is None or not tries_left or lane.is_closed:
            return False
        lane.begun.append(Entry(replace(spec, try_number=number), tries_left))
        return True

    def _give_up(self, lane: Lane, row: Row) -> None:
        self._log.warn(f"{row['episode']} is aborted ({row['reason']}): {row['error']}")
        # Those that failed in an earlier sitting don't count, or a resume could never pass them.
        lane.given_up_in_a_row += row["try"] <= TRIES_PER_RUN
        if lane.given_up_in_a_row == GIVEN_UP_TO_STOP:
            why = f"{GIVEN_UP_TO_STOP} episodes of {lane.world.env} in a row were aborted"
            self._close([lane], f"{why}, the last with: {row['error']}")

    def _close(self, lanes: list[Lane], why: str) -> None:
        """Let what is running end, and start nothing more in these worlds."""
        self.stopped_by = self.stopped_by or why
        for lane in lanes:
            for entry in lane.close():
                self._gate.purse.end(entry.spec.block)
        self._changed.set()

    # A world that is down

    def _judge_world(self, lane: Lane, outcome: Outcome, was_probe: bool) -> None:
        row = outcome.row
        if outcome.reach is not Reach.SERVICE or row["reason"] == "planner_unavailable":
            if was_probe:
                lane.outage = None
                self._log.warn(f"{lane.world.env} is back")
            return
        if lane.outage is None:
            lane.outage = Outage.starting_now(
                row["error"], lane.world.table.outage_s, has_worked=lane.has_worked
            )
            self._log.warn(f"{lane.world.env} is down, so it is paused: {row['error']}")
        elif not was_probe:
            return
        self._tasks.start_soon(self._probe, lane, lane.outage)

    async def _probe(self, lane: Lane, outage: Outage) -> None:
        """Wait until the environment's own probe passes, then let one episode try."""
        while outage.probe_at <= outage.give_up_at:
            await anyio.sleep_until(outage.probe_at)
            outage.probed()
            try:
                with anyio.fail_after(LONGEST_PROBE_GAP_S):
                    await lane.world.environment.probe()
            except (Fault, UsageError, TimeoutError):
                continue
            lane.may_probe = True
            if self._may_draw(lane):  # so that one bad task cannot pass for a world that is down
                self._draw(lane)
            self._changed.set()
            return
        self._close([lane], f"{lane.world.env} stayed down: {outage.error}")
