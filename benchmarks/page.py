"""The report's page at 10,000 episodes, against one of 100."""

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

JEVLOOP = Path(sys.executable).with_name("jevloop")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
STUDY = """
name = "page"
levels = ["D0", "D1", "D2", "D3", "D4"]
planner = {{ model = "builtin:solver" }}
selector = {{ model = "builtin:overlap" }}
tasks = [{{ env = "frozenlake", seeds = "1-{seeds}" }}]
"""


def cpu_s(*arguments: object) -> float:
    """The CPU time of one command, whose output goes to a pipe that is read."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([JEVLOOP, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def study_of(episodes: int, scratch: Path) -> Path:
    path = scratch / f"{episodes}.toml"
    path.write_text(STUDY.format(seeds=episodes // 5))
    return path


def open_and_click(tab: Page, page: Path) -> tuple[float, float]:
    """Seconds until the first trace shows, and from a click on an episode until its trace does."""
    began = time.perf_counter()
    tab.goto(page.as_uri())
    tab.wait_for_selector(".arm .turn")
    opened = time.perf_counter() - began
    clicked = tab.evaluate("""async () => {
        const turns = document.querySelectorAll(".turns")[1];
        const drawn = new Promise((done) =>
            new MutationObserver(done).observe(turns, { childList: true }));
        const began = performance.now();
        document.querySelector("#episode-table tr:last-child td:last-child button").click();
        await drawn;
        return (performance.now() - began) / 1000;
    }""")
    return opened, clicked


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        scratch, pages = Path(name), {}
        for episodes in (100, 10_000):
            run, page = scratch / f"run-{episodes}", scratch / f"{episodes}.html"
            running = cpu_s("run", study_of(episodes, scratch), "--out", run)
            writing = cpu_s("report", run, "--out", page)
            size, log = page.stat().st_size, (run / "events.jsonl").stat().st_size
            print(
                f"{episodes:>6,} episodes: the page takes {writing:.1f} s of CPU, "
                f"{writing / running:.2f} of the run's; {size / 1e6:.2f} MB, "
                f"{size / log:.2f} of the log"
            )
            pages[episodes] = page

        executable = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        tab = playwright.chromium.launch(executable_path=executable, args=QUIET).new_page()
        rounds = [[open_and_click(tab, page) for page in pages.values()] for _ in range(5)]
        for at, what in enumerate(("opening the page", "opening a trace")):
            small, large = (statistics.median(r[size][at] for r in rounds) for size in (0, 1))
            print(f"{what}: {large:.3f} s against {small:.3f} s, {large / small:.1f} times")


if __name__ == "__main__":
    main()
