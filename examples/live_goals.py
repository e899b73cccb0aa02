"""Keep one runtime open, and submit episodes to it at the level you chose.

python live_goals.py runs/live
"""

import asyncio
import sys

import jevloop

CONFIG = {
    "levels": ["D4"],
    "planner": {"model": "builtin:solver", "delay_s": 0.1},  # an oracle, no LLM
    "selector": {"model": "builtin:overlap"},  # a similarity scorer, not Jev
    "tasks": [{"env": "grocer:Grocer"}],
}


async def main(out):
    async with jevloop.open_runtime(CONFIG, out) as runtime:
        row = await runtime.run({"seed": 1})
        print(row["episode"], row["status"], row["reward"])

        goal = jevloop.Task("breakfast", "Buy exactly: oats, honey.", data=["oats", "honey"])
        wanted = await runtime.submit({"task": goal})
        unwanted = await runtime.submit({"task": goal, "level": "D0"})
        unwanted.cancel()
        for job in (wanted, unwanted):
            row = await job.result()
            print(row["episode"], row["status"], row["reward"])


asyncio.run(main(sys.argv[1]))
