"""Memory in a long study, fresh and resumed, and the speed-up from worker processes."""

import tempfile

from benchmarks.chat_server import chat_server
from benchmarks.loads import run_load

SHORT, LONG = 10_000, 100_000


def peak_mb(episodes: int, *more: object) -> float:
    load = (episodes, 0.01, "asyncio", "--turns", 1, "--concurrency", 1000, *more)
    return run_load("jevloop_load", *load)["peak_mb"]


def memory() -> None:
    short = peak_mb(SHORT)
    print(f"1,000 at once, {SHORT:,} episodes: {short:.0f} MB")
    with tempfile.TemporaryDirectory() as out:
        peak_mb(LONG, "--out", out, "--stop-at", LONG * 9 // 10)
        peaks = {"fresh": peak_mb(LONG), "resumed at 90%": peak_mb(LONG, "--out", out)}
    for name, peak in peaks.items():
        each = (peak - short) * 1e6 / (LONG - SHORT)
        print(f"1,000 at once, {LONG:,} episodes, {name}: {peak:.0f} MB, {each:.0f} B an episode")


def speed_up(name: str, episodes: int, *more: object) -> None:
    load = (episodes, 0, "asyncio", "--level", "D3", "--concurrency", 500, *more)
    one, two = (run_load("jevloop_load", *load, "--workers", n)["wall_s"] for n in (1, 2))
    print(f"{name}: {one:.1f} s in one process, {two:.1f} s on two workers, {one / two:.2f}x")


if __name__ == "__main__":
    memory()
    speed_up("builtin:solver, 15,000 episodes", 15_000)
    with chat_server(delay_s=0) as base_url:
        speed_up("through HTTP, 2,000 episodes", 2_000, "--base-url", base_url)
