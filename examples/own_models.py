"""A planner and a selector of your own. Both are toys: put a call to your model in each.

python own_models.py runs/own-models
"""

import json
import re
import sys
from difflib import SequenceMatcher

from grocer import Grocer

import jevloop


class Shopper(jevloop.SimplePlanner):
    caveat = "a rule planner, no LLM"

    def reply(self, prompt):
        wanted = re.search(r"Buy exactly: (.*)\.", prompt.messages[0].text)[1].split(", ")
        valid = re.findall(r"Valid actions: (.*)", prompt.messages[-1].text)[-1].split("; ")
        missing = [f"add {item}" for item in wanted if f"add {item}" in valid] or ["pay"]
        options = [{"action": action} for action in missing]
        step = {"subgoal": missing[0], "routine": len(options) > 1, "options": options}
        return json.dumps({"steps": [step]})


class Lookalike(jevloop.SimpleSelector):
    caveat = "a similarity scorer, not Jev"

    def probabilities(self, decisions):
        return [
            [
                SequenceMatcher(None, decision.subgoal, label).ratio() ** 8
                for label in decision.labels
            ]
            for decision in decisions
        ]


if __name__ == "__main__":
    study = {
        "levels": ["D0", "D3"],
        "planner": {"model": Shopper},
        "selector": {"model": Lookalike},
        "tasks": [{"env": Grocer, "seeds": range(10)}],
    }
    jevloop.run_study_sync(study, sys.argv[1])
    for cell in jevloop.load_report(sys.argv[1])["cells"]:
        print(f"{cell['level']}: success {cell['success']:.0%}, picked {cell['replacement']:.0%}")
