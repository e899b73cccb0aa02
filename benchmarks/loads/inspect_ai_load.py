"""The load on Inspect AI at its leanest: no display, no scoring, no live log, one flush."""

import sys
import tempfile

import anyio
import inspect_ai
from inspect_ai import model as models
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log_samples
from inspect_ai.solver import solver

from benchmarks.loads.figures import TURNS, measured, publish

EPISODES, DELAY_S = int(sys.argv[1]), float(sys.argv[2])


@models.modelapi(name="fixed")
class FixedReply(models.ModelAPI):
    def __init__(self, model_name, **_):
        super().__init__(model_name)

    async def generate(self, input, tools, tool_choice, config):
        await anyio.sleep(DELAY_S)
        reply = models.ModelOutput.from_content(self.model_name, "right")
        reply.usage = models.ModelUsage(input_tokens=100, output_tokens=5, total_tokens=105)
        return reply


@solver
def walk():
    async def solve(state, generate):
        frontier = models.get_model()
        for cell in range(TURNS):
            state.output = await frontier.generate(state.messages)
            state.messages += [state.output.message, models.ChatMessageUser(content=f"cell {cell}")]
        return state

    return solve


def main() -> None:
    task = inspect_ai.Task(
        [Sample("Reach the goal.", id=n + 1) for n in range(EPISODES)], solver=walk()
    )
    frontier = models.get_model("fixed/reply")
    all_at_once = dict.fromkeys(("max_connections", "max_samples", "log_buffer"), EPISODES)
    switched_off = dict.fromkeys(("score", "log_realtime", "ctl_server"), False)
    with tempfile.TemporaryDirectory() as logs:
        with measured(EPISODES * TURNS) as figures:
            (log,) = inspect_ai.eval(
                task, frontier, display="none", log_dir=logs, **all_at_once, **switched_off
            )
        samples = read_eval_log_samples(log.location)
        calls = sum(event.event == "model" for sample in samples for event in sample.events)
    figures["version"] = inspect_ai.__version__
    publish(figures, turns_logged=calls, turns_wanted=EPISODES * TURNS)


if __name__ == "__main__":
    main()
