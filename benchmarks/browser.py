"""CPU per browser step, against BrowserGym on the same pages and in the same Chromium.

A figure is the CPU of a player's whole process tree: Python, Playwright's driver and Chromium.
The sites' servers are left out. The players take turns, and must end each step at one address.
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
        self.url = self._reply()

    def step(self, step: Step) -> float:
        """The CPU seconds that it took."""
        before = self._cpu_s()
        print(json.dumps(step), file=self._process.stdin, flush=True)
        self.url = self._reply()
        return self._cpu_s() - before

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
def player(name: str, python: Path | str, url: str) -> Iterator[Player]:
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
        ours = stack.enter_context(player("jevloop", sys.executable, url))
        theirs = stack.enter_context(player("BrowserGym", browsergym_python(), url))
        for step in (*first, *tour):  # to warm caches
            ours.step(step), theirs.step(step)
        for step in [*tour] * ROUNDS:
            before = ours.url
            costs = {"jevloop": ours.step(step), "BrowserGym": theirs.step(step)}
            assert ours.url == theirs.url, f"after {step}: {ours.url} against {theirs.url}"
            for kind in ("all steps", "on a page" if ours.url == before else "loading a page"):
                steps[kind] += 1
                spent.update({(kind, name): cost for name, cost in costs.items()})
    for kind, count in sorted(steps.items()):
        mine, gym = (1000 * spent[kind, name] / count for name in ("jevloop", "BrowserGym"))
        print(f"{site:6} {kind:15} {count:5} {mine:10.0f} {gym:13.0f}    1/{gym / mine:.1f}")


def main() -> None:
    subprocess.run(["bash", ".ci/setup/gitea.sh"], cwd=ROOT, check=True)
    print(f"{'site':6} {'':15} {'steps':>5} {'jevloop ms':>10} {'BrowserGym ms':>13}    ratio")
    with Website({"/": shop_page()}) as shop:
        compare("shop", shop.url, (), SHOP_TOUR)
    with (
        tempfile.TemporaryDirectory() as folder,
        running_gitea(CACHE / "gitea", Path(folder)) as url,
    ):
        compare("Gitea", f"{url}/user/login", GITEA_LOGIN, GITEA_TOUR)


if __name__ == "__main__":
    main()
