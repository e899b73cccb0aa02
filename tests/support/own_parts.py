"""Small parts written as a user would write them."""

import threading

import jevloop
from tests.support.studies import table

GATES = {}
"""Objects that a test shares with its episodes, by task name."""


def until(event):
    assert event.wait(120)


class Gate:
    """Holds an episode inside its first `step` until it is opened."""

    def __init__(self):
        self.reached, self.opened, self.closed = (threading.Event() for _ in range(3))


class CounterSettings(jevloop.Settings):
    sampling = frozenset({"goal"})

    goal: int = 3
    colour: str = "red"


class Counter(jevloop.SimpleEnvironment):
    """Count up to the goal."""

    settings_type = CounterSettings

    def tasks(self, seeds):
        goal = self.settings.goal
        return [jevloop.Task(f"to-{goal}", f"Reach {goal}.", s, data=goal) for s in seeds or [None]]

    def reset(self, task):
        self.goal, self.count, self.gate = task.data, 0, GATES.get(task.name)
        return "0"

    def valid_actions(self):
        return ["up", "down"]

    def step(self, action):
        if self.gate:
            self.gate.reached.set()
            until(self.gate.opened)
        self.count += 1 if action == "up" else -1
        return jevloop.Observation(str(self.count), terminal=self.count == self.goal)

    def verify(self, answer):
        return self.count == self.goal

    def walkthrough(self):
        return ["up"] * (self.goal - self.count)

    def close(self):
        if getattr(self, "gate", None):
            self.gate.closed.set()


def counting(env=Counter, **changes):
    return table(**{"tasks": [{"env": env}], **changes})
