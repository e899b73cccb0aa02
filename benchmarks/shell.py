"""A command in jevloop's shell against one `podman exec`, in the same container, turn by turn.

It installs what .ci/setup/containers.sh does. The target is a ratio of 30.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import anyio

from tests.support import shells
from tests.support.needs import ROOT

ROUNDS = 15
COMMANDS_A_ROUND = 40
STARTS = 5
COMMAND = "/bin/echo hello"  # a program, not a builtin, so that both sides start one


async def time_commands(name: str, settings: dict) -> None:
    ours, execs = [], []
    async with shells.started(**settings) as subject, subject.playing() as (session, _):
        (container,) = shells.containers_of(subject.host.run_id)
        for _ in range(ROUNDS):
            began = time.perf_counter()
            printed = shells.podman("exec", container, *COMMAND.split())
            execs.append(time.perf_counter() - began)
            assert printed == ["hello"]
            for _ in range(COMMANDS_A_ROUND):
                began = time.perf_counter()
                observation = await session.step(COMMAND)
                ours.append(time.perf_counter() - began)
                assert observation.text.startswith("hello\n[exit status 0")
    print(
        f"{name:<11}{median(ours) * 1000:6.1f} ms a command, {median(execs) * 1000:4.0f} ms a "
        f"podman exec: 1/{median(execs) / median(ours):.0f} by medians, "
        f"1/{mean(execs) / mean(ours):.0f} by means"
    )


async def time_starts(task: Path) -> None:
    seconds: dict[str, list[float]] = {"podman": [], "bubblewrap": []}
    async with (
        shells.started(path=task, sandbox="podman") as podman,
        shells.started(path=task, sandbox="bubblewrap", engine="podman") as bubblewrap,
    ):
        for _ in range(STARTS + 1):
            for name, subject in (("podman", podman), ("bubblewrap", bubblewrap)):
                began = time.perf_counter()
                async with subject.playing():
                    seconds[name].append(time.perf_counter() - began)
    slow, fast = (median(each[1:]) * 1000 for each in seconds.values())  # the first finds the image
    print(
        f"start      {fast:6.0f} ms under bubblewrap, {slow:.0f} ms in podman: 1/{slow / fast:.0f}"
    )


async def main(folder: Path) -> None:
    task = shells.write_task(folder / "task")
    await time_commands("podman", {"path": task, "sandbox": "podman"})
    with shells.sshd(folder) as (_, settings):
        await time_commands("ssh", {"path": task, **settings})
    await time_starts(task)


if __name__ == "__main__":
    subprocess.run(["bash", ".ci/setup/containers.sh"], cwd=ROOT, check=True)
    os.environ.update(shells.podman_variables())
    with tempfile.TemporaryDirectory() as scratch:
        anyio.run(main, Path(scratch))
