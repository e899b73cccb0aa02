"""jevloop beside Inspect AI and the bare-channel floor: episodes of 10 turns, a 200 ms model.

The first run installs inspect-ai into a virtual environment of its own, in the test cache.
"""

import os
import subprocess
import venv
from pathlib import Path
from statistics import median

from benchmarks.chat_server import chat_server
from benchmarks.loads import run_load

CACHE = Path(os.environ.get("JEVLOOP_TEST_CACHE", Path.home() / ".cache" / "jevloop-tests"))
EPISODES, DELAY_S, ROUNDS = 1000, 0.2, 3


def inspect_python() -> Path:
    home = CACHE / "inspect-ai"
    if not (home / "installed").exists():
        print(f"Installing inspect-ai into {home}")
        venv.create(home, clear=True, with_pip=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", "inspect-ai"], check=True)
        (home / "installed").touch()
    return home / "bin" / "python"


def loads(base_url: str) -> dict[str, tuple]:
    found = {}
    for loop in ("asyncio", "trio"):
        same = ("jevloop_load", EPISODES, DELAY_S, loop)
        found |= {
            f"{loop}: bare channel": ("floor", EPISODES, DELAY_S, loop),
            f"{loop}: D0": same,
            f"{loop}: D3 (also asks a selector)": (*same, "--level", "D3"),
            f"{loop}: D0, 10,000 at once": ("jevloop_load", 10 * EPISODES, DELAY_S, loop),
            f"{loop}: D0 through HTTP": (*same, "--base-url", base_url),
        }
    return found


def main() -> None:
    python, rounds = inspect_python(), []
    with chat_server(delay_s=DELAY_S) as base_url:
        for _ in range(ROUNDS):  # interleaved, so that a busy spell falls on all alike
            theirs = run_load("inspect_ai_load", EPISODES, DELAY_S, python=python)
            ours = {name: run_load(*load) for name, load in loads(base_url).items()}
            rounds.append({f"Inspect AI {theirs.pop('version')}": theirs, **ours})
    medians = {
        name: {key: median(found[name][key] for found in rounds) for key in figures}
        for name, figures in rounds[0].items()
    }
    inspect = next(iter(medians.values()))
    print(
        "| Load | CPU per turn | Inspect / this | Peak memory | Wall | Worst lag | Most at once |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, m in medians.items():
        extra = f"{m['lag_ms']:.0f} ms | {m['most_running']:,}" if "lag_ms" in m else " | "
        print(
            f"| {name} | {m['cpu_ms']:.3f} ms | {inspect['cpu_ms'] / m['cpu_ms']:.1f}x "
            f"| {m['peak_mb']:.0f} MB | {m['wall_s']:.1f} s | {extra} |"
        )


if __name__ == "__main__":
    main()
