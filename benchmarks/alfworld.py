"""CPU time to play ALFWorld's games: jevloop's worker against stock TextWorld.

python -m benchmarks.alfworld [FOLDER OF GAMES]

Each side plays the same seeded random walk of every game once for each of three arms, in a process
of its own, and must see the same text.
"""

import multiprocessing
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

GAMES, ARMS, STEPS = 4, 3, 15
Scene = tuple[str, list[str]]
Player = tuple[Callable[[str], Scene], Callable[[str], Scene]]


def stock() -> Player:
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
    from textworld import EnvInfos
    from textworld.envs import PddlEnv

    game = AlfredDemangler(PddlEnv(EnvInfos(won=True, admissible_commands=True)))

    def load(path: str) -> Scene:
        game.load(path)
        return (state := game.reset()).feedback, state.admissible_commands

    def step(command: str) -> Scene:
        return (state := game.step(command)[0]).feedback, state.admissible_commands

    return load, step


def ours() -> Player:
    from jevloop.envs.alfworld.worker import Games

    games = Games()

    def ask(method: str, argument: str) -> Scene:
        scene = games.answer([], 0, method, [argument])
        return scene["text"], scene["commands"]

    return lambda path: ask("load", path), lambda command: ask("step", command)


def play(make: Callable[[], Player], paths: list[str]) -> tuple[float, float, list[Scene]]:
    """CPU seconds for each load and for each step, and all that was seen."""
    load, step = make()
    load_s = step_s = 0.0
    seen = []
    for path in paths:
        for arm in range(ARMS):
            chance, began = random.Random(arm), time.process_time()
            seen.append(load(path))
            loaded = time.process_time()
            for _ in range(STEPS):
                seen.append(step(chance.choice(seen[-1][1])))
            load_s += loaded - began
            step_s += time.process_time() - loaded
    episodes = len(paths) * ARMS
    return load_s / episodes, step_s / episodes / STEPS, seen


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else "../shared/data/alfworld")
    files = sorted(map(str, folder.rglob("*.tw-pddl")))
    if not files:
        sys.exit(f"There is no game under {folder}; name a folder of ALFWorld's games.")
    paths = files[:: max(len(files) // GAMES, 1)][:GAMES]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as two:
        theirs, mine = two.map(play, (stock, ours), (paths, paths))
    if theirs[2] != mine[2]:
        sys.exit("The two sides saw different text.")
    for name, index in (("load", 0), ("step", 1)):
        slow, fast = theirs[index] * 1000, mine[index] * 1000
        print(f"{name}: stock {slow:.0f} ms, jevloop {fast:.1f} ms of CPU: {slow / fast:.1f}x")


if __name__ == "__main__":
    main()
