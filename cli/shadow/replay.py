"""Putting the menus of a recorded run to a selector. No frontier and no environment is started."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from jevloop.cli.shadow.answers import Answers
from jevloop.cli.signals import cancelled_by_signals
from jevloop.cli.terminal import tell
from jevloop.policies.decision import Decision, read_pick
from jevloop.report.model import Key
from jevloop.report.shadow import Trial
from jevloop.report.traces import read_tries
from jevloop.runtime.events import EpisodeStarted
from jevloop.runtime.faults import Fault, UsageError, describe
from jevloop.runtime.log import EventLog, NoSink
from jevloop.runtime.messages import Scores, SelectRequest
from jevloop.runtime.rows import spent_usd
from jevloop.runtime.settings import fold_key
from jevloop.study.runtime import Runtime, open_runtime
from jevloop.study.study import Study, load_study

IN_FLIGHT = 256
"""Enough to fill a selector's batches, and a bound on memory however long the log is."""
_SETTABLE = ("selector", "limits.usd")


@dataclass(frozen=True, slots=True)
class Question:
    key: Key
    id: str
    decision: Decision
    choice: int


def selector_study(frozen: dict[str, Any], model: str | None, overrides: Iterable[str]) -> Study:
    """A study with no tasks, around the selector. The run's own keeps the run's settings."""
    own = frozen["study"].get("selector") or {}
    if model is None and not own:
        raise UsageError("this run had no selector; name one, as in --selector embedded:minilm")
    if model not in (None, own.get("model")):
        own = {"model": model} | {key: own[key] for key in own.keys() & {"threshold"}}
    for override in overrides:
        if not fold_key(override).startswith(_SETTABLE):
            raise UsageError(f"--set {override}: only selector.KEY and limits.usd matter here")
    table = {"planner": {"model": "builtin:solver"}, "selector": own}
    return load_study(table, overrides, live=True)


def questions(folder: Path, level: str | None) -> Iterator[Question]:
    """Only a plan's first menu has a choice made on the observation that the selector sees."""
    for played in read_tries(folder):
        row = played.row
        if row["status"] in (None, "aborted") or level not in (None, row["level"]):
            continue
        key = Key(*(row[name] for name in Key._fields))
        for number, menu in enumerate(played.menus(), 1):
            if menu.fresh and menu.choice is not None:
                yield Question(key, f"{row['episode']}#{number}", menu.decision, menu.choice)


class Replay:
    """Asks the questions. Whatever stops it, it keeps what has been answered."""

    def __init__(self, study: Study, asked: Iterator[Question], answers: Answers) -> None:
        self._study = study
        self._asked = asked
        self._answers = answers
        self.trials: dict[Key, list[Trial]] = {}
        self.failures: Counter[Key] = Counter()
        self.last_error: str | None = None
        self.cost_usd = 0.0
        self.stopped_by: str | None = None

    async def run(self) -> None:
        with cancelled_by_signals("With --answers FILE, a later call goes on from here.") as scope:
            async with (
                open_runtime(self._study, log=EventLog(NoSink(), tell)) as runtime,
                anyio.create_task_group() as workers,
            ):
                for _ in range(IN_FLIGHT):
                    workers.start_soon(self._work, runtime)
        if scope.cancel_called:
            self.stopped_by = "interrupted"

    async def _work(self, runtime: Runtime) -> None:
        """A fault stops new questions, and lets those in flight finish: they are paid for."""
        try:
            while not self.stopped_by and (question := next(self._asked, None)):
                scores = self._answers.get(question.id)
                if scores is None:
                    scores = await self._ask(runtime, question)
                self._count(question, scores)
        except (Fault, UsageError) as error:
            self.stopped_by = self.stopped_by or describe(error)

    async def _ask(self, runtime: Runtime, question: Question) -> Scores:
        identity = {"episode": question.id, "try": 1}
        started = EpisodeStarted(event="episode_started", identity=identity, priced=True)
        trace = runtime.host.log.begin(started, block="shadow")
        try:
            request = SelectRequest(trace, question.decision)
            scores: Scores = await runtime.actors["selector"].ask(request)
        finally:
            self.cost_usd += spent_usd(trace.tally.row)
        if pick := read_pick(scores.values, len(question.decision.options)):
            self._answers.keep(question.id, question.decision.labels, question.choice, pick)
        return scores

    def _count(self, question: Question, scores: Scores) -> None:
        if pick := read_pick(scores.values, len(question.decision.options)):
            trial = Trial(pick.probabilities, pick.confidence, pick.position, question.choice)
            self.trials.setdefault(question.key, []).append(trial)
        else:
            self.failures[question.key] += 1
            self.last_error = scores.error or "the scores were not probabilities"
