"""ALFWorld as its own package plays it, to compare ours with."""

import random


def wander(path, steps):
    """A seeded random walk: each command, with the text and the commands that follow it."""
    import textworld
    from alfworld.agents.environment.alfred_tw_env import AlfredDemangler

    infos = textworld.EnvInfos(won=True, admissible_commands=True)
    game = textworld.start(str(path), infos, wrappers=[AlfredDemangler])
    state, chance, walk = game.reset(), random.Random(0), []
    for _ in range(steps):
        verb = chance.choice(sorted({command.split()[0] for command in state.admissible_commands}))
        command = chance.choice([c for c in state.admissible_commands if c.split()[0] == verb])
        state, _, _ = game.step(command)
        walk.append((command, state.feedback, state.admissible_commands))
    return walk
