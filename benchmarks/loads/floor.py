"""The floor: each turn is one round trip over a bare anyio channel, and the model's sleep."""

import sys

import anyio

from benchmarks.loads.figures import TURNS, measured, publish
from jevloop.runtime.tuning import tune_garbage_collector

EPISODES, DELAY_S, BACKEND = int(sys.argv[1]), float(sys.argv[2]), sys.argv[3]


async def run() -> int:
    outbox, inbox = anyio.create_memory_object_stream(EPISODES)
    turns = 0

    async def answer(replied):
        await anyio.sleep(DELAY_S)
        replied.set()

    async def serve(tasks):
        async for replied in inbox:
            tasks.start_soon(answer, replied)

    async def episode():
        nonlocal turns
        for _ in range(TURNS):
            outbox.send_nowait(replied := anyio.Event())
            await replied.wait()
            turns += 1

    with inbox:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(serve, tasks)
            async with outbox, anyio.create_task_group() as episodes:
                for _ in range(EPISODES):
                    episodes.start_soon(episode)
    return turns


if __name__ == "__main__":
    anyio.run(anyio.sleep, 0, backend=BACKEND)  # imports the back end
    tune_garbage_collector()
    with measured(EPISODES * TURNS) as figures:
        turns = anyio.run(run, backend=BACKEND)
    publish(figures, turns_logged=turns, turns_wanted=EPISODES * TURNS)
