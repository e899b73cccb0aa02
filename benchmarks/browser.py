"""CPU per browser step, against BrowserGym on the same pages and in the same Chromium.

A figure is the CPU of a player's whole process tree: Python, Playwright's driver and Chromium.
The sites' servers are left out. The players take turns, and must end each step at one address.
"blind" is Playwright acting and observing nothing: what the pages cost whoever drives them.
Installs browsergym-core and Gitea into the test cache.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from jevloop.envs.browser.chromium import FLAGS, find_executable
from jevloop.envs.browser.settings import BrowserSettings
from tests.support.gitea import ISSUES, PASSWORD, USER, running_gitea
from tests.support.needs import CACHE, ROOT
from tests.support.websites import Website

BROWSERGYM = "browsergym-core==0.14.3"
PLAYERS = ("blind", "jevloop", "BrowserGym")
ROUNDS = 2

Step = tuple[str, str, str, str]


def click(role: str, name: str) -> Step:
    return "click", role, name, ""


SHOP_TOUR = (
    ("hover", "link", "Department 03", ""),
    click("link", "Shelf 03-07"),
    click("checkbox", "In stock"),
    click("link", "Product 02"),
    click("radio", "Large"),
    ("type", "searchbox", "Search", "desk lamp"),
)
GITEA_LOGIN = (
    ("type", "textbox", "Username", USER),
    ("type", "textbox", "Password", PASSWORD),
    click("button", "Sign In"),
)
GITEA_TOUR = (
    click("link", "Issues"),
    ("type", "searchbox", "Search", "fence"),
    click("link", ISSUES[1]),
    ("type", "textbox", "Leave a comment", "The gate as well."),
    ("type", "textbox", "Leave a comment", ""),
)


def shop_page() -> str:
    """Rendered on the server, with 300 categories in hover menus and 36 products."""
    menus = "".join(
        f'<li><a href="/?department={d}" aria-haspopup="menu">Department {d:02}</a><ul>'
        + "".join(f'<li><a href="/?shelf={d}-{s}">Shelf {d:02}-{s:02}</a></li>' for s in range(25))
        + "</ul></li>"
        for d in range(12)
    )
    cards = "".join(
        f'<article><h3><a href="/?product={p}">Product {p:02}</a></h3><p>{"A fine thing. " * 8}</p>'
        f"<div><span>$</span><span>{p + 9}.99</span></div><button>Add to cart</button></article>"
        for p in range(36)
    )
    return f"""<title>Shop</title><style>nav > ul {{display: flex; gap: 8px; list-style: none}}
        nav li ul {{display: none; position: absolute; background: white}}
        nav li:hover ul {{display: block}} main {{display: grid; grid: auto / repeat(4, 1fr)}}
        </style><input type="search" aria-label="Search"><nav><ul>{menus}</ul></nav>
        <label><input type="checkbox">In stock</label><label><input type="radio">Large</label>
        <main>{cards}</main>"""


class Player:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self._counted_s = 0.0
        self.url = self._reply()

    def step(self, step: Step) -> None:
        print(json.dumps(step), file=self._process.stdin, flush=True)
        self.url = self._reply()

    def lap_s(self) -> float:
        """CPU since the last lap, so that what a page does after a step has returned counts too."""
        before, self._counted_s = self._counted_s, self._cpu_s()
        return self._counted_s - before

    def _reply(self) -> str:
        assert self._process.stdout is not None
        return self._process.stdout.readline() or sys.exit("a player failed")

    def _cpu_s(self) -> float:
        root, total = psutil.Process(self._process.pid), 0.0
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])  # with the children that have ended
        return total


@contextmanager
def player(name: str, url: str) -> Iterator[Player]:
    python = browsergym_python() if name == "BrowserGym" else sys.executable
    chromium = find_executable(BrowserSettings()) or sys.exit("put a Chromium on PATH")
    command = [python, "-m", "benchmarks.browser_players", name, url, chromium, *FLAGS]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT) as process:
        yield Player(process)


def browsergym_python() -> Path:
    folder = CACHE / "browsergym"
    if not (folder / BROWSERGYM).exists():
        print(f"Installing {BROWSERGYM} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", BROWSERGYM], check=True)
        (folder / BROWSERGYM).touch()
    return folder / "bin" / "python"


def compare(site: str, url: str, first: Sequence[Step], tour: Sequence[Step]) -> None:
    spent: Counter[tuple[str, str]] = Counter()
    steps: Counter[str] = Counter()
    with ExitStack() as stack:
        players = {name: stack.enter_context(player(name, url)) for name in PLAYERS}
        for step in (*first, *tour):  # to warm caches
            take(step, players)
        for step in [*tour] * ROUNDS:
            before = players["jevloop"].url
            costs = take(step, players)
            stayed = players["jevloop"].url == before
            for kind in ("all steps", "on a page" if stayed else "loading a page"):
                steps[kind] += 1
                spent.update({(kind, name): cost for name, cost in costs.items()})
    for kind, count in sorted(steps.items()):
        blind, ours, gym = (1000 * spent[kind, name] / count for name in PLAYERS)
        print(f"{site:6}{kind:15}{count:6}{blind:8.0f}{ours:9.0f}{gym:12.0f}    1/{gym / ours:.1f}")


def take(step: Step, players: dict[str, Player]) -> dict[str, float]:
    for one in players.values():
        one.step(step)
    urls = {one.url for one in players.values()}
    assert len(urls) == 1, f"after {step} the players are at {urls}"
    return {name: one.lap_s() for name, one in players.items()}


def main() -> None:
    subprocess.run(["bash", ".ci/setup/gitea.sh"], cwd=ROOT, check=True)
    print("CPU ms a step         steps   blind  jevloop  BrowserGym    jevloop / BrowserGym")
    with Website({"/": shop_page()}) as shop:
        compare("shop", shop.url, (), SHOP_TOUR)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_gitea(CACHE / "gitea", Path(folder)) as url,
    ):
        compare("Gitea", f"{url}/user/login", GITEA_LOGIN, GITEA_TOUR)


if __name__ == "__main__":
    main()
