"""Run a study, print its episodes as they end, then load its rows.

python watch_a_study.py runs/watched
"""

import sys
from collections import Counter

import jevloop

out = sys.argv[1]
overrides = {"levels": ["D0", "D4"], "selector.model": "builtin:overlap"}

with jevloop.open_study_sync("quickstart", out, overrides=overrides) as study:
    for event in study.events():
        if event["event"] == "episode_ended":
            print(event["episode"], event["reason"], event["reward"])

calls = Counter()
for row in jevloop.load_rows(out):  # or pandas.DataFrame(jevloop.load_rows(out))
    calls[row["level"]] += row["frontier_calls"]
print("Calls to the rule planner (no LLM):", dict(sorted(calls.items())))
