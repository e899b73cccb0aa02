"""An environment of your own: fill a basket, then pay. Run it with grocer.toml."""

import random

from jevloop import Observation, SimpleEnvironment, Task

STOCK = ["rice", "lentils", "flour", "oats", "salt", "honey", "tea", "olives"]


class Grocer(SimpleEnvironment):
    grammar = '"add ITEM" puts an item in the basket. "pay" buys the basket and ends the task.'
    reserved = ("pay",)  # only the frontier may spend money

    def tasks(self, seeds):
        for seed in seeds or range(10):
            wanted = random.Random(seed).sample(STOCK, 4)
            yield Task("shopping", f"Buy exactly: {', '.join(wanted)}.", seed, data=wanted)

    def reset(self, task):
        self.wanted, self.basket, self.paid = task.data, [], False
        return "The basket is empty."

    def valid_actions(self):
        return [f"add {item}" for item in STOCK if item not in self.basket] + ["pay"]

    def step(self, action):
        if action == "pay":
            self.paid = True
            return Observation("You paid.", terminal=True)
        self.basket.append(action.removeprefix("add "))
        return f"In the basket: {', '.join(self.basket)}."

    def verify(self, answer):
        return self.paid and set(self.basket) == set(self.wanted)

    def walkthrough(self):  # optional: lets builtin:solver play, with no LLM
        return [f"add {item}" for item in self.wanted if item not in self.basket] + ["pay"]
