"""The contenders of `benchmarks.browser`, each run as a process of its own.

A player reads one step a line, [verb, role, name, text], carries it out, makes the text that a
model would be shown, and prints the page's address. They run in different virtual environments,
so each imports its own library.
"""

import json
import logging
import sys
from typing import Any


def play_blind(url: str, executable: str, flags: list[str]) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable, args=flags).new_page()
        page.goto(url)
        print(page.url, flush=True)
        for line in sys.stdin:
            verb, role, name, text = json.loads(line)
            target: Any = page.get_by_role(role, name=name).first
            target.fill(text) if verb == "type" else getattr(target, verb)()
            page.wait_for_load_state()
            print(page.url, flush=True)


def play_jevloop(url: str, executable: str, flags: list[str]) -> None:
    import anyio

    from jevloop.envs.contract import Subject
    from jevloop.envs.site.own_site import OwnSite, SiteSettings
    from jevloop.runtime.host import lone_host, running

    async def play() -> None:
        # A budget that cuts nothing, since BrowserGym shows the whole page.
        settings = SiteSettings(
            url=url, goal="Tour.", executable=executable, observation_chars=10**6
        )
        site = OwnSite(settings)
        async with (
            lone_host() as host,
            running(site, host, "environment", "benchmark"),
            Subject(site, host, None, next(site.tasks(None))).playing() as (session, seen),
        ):
            print(seen.data.url, flush=True)
            while line := await anyio.to_thread.run_sync(sys.stdin.readline):
                verb, role, name, text = json.loads(line)
                typed = f" [{text}] [0]" if verb == "type" else ""
                seen = await session.step(f'{verb} [{role} "{name}"]{typed}')
                assert seen.effect == "ok", seen.text
                print(seen.data.url, flush=True)

    anyio.run(play)


def play_browsergym(url: str, executable: str, flags: list[str]) -> None:
    from browsergym.core.action.highlevel import HighLevelActionSet
    from browsergym.core.env import BrowserEnv
    from browsergym.core.task import OpenEndedTask
    from browsergym.utils.obs import flatten_axtree_to_str
    from playwright.sync_api import BrowserType

    launch = BrowserType.launch

    def launch_ours(self: Any, *, args: list[str], **options: Any) -> Any:
        return launch(self, executable_path=executable, args=[*args, *flags], **options)

    BrowserType.launch = launch_ours  # its chat window has no setting for this
    actions = HighLevelActionSet()

    def patiently(action: str) -> str:  # its actions fail after 0.5 s, which a busy machine exceeds
        return actions.to_python_code(action).replace("timeout=500", "timeout=30000")

    logging.disable(logging.WARNING)
    start = {"start_url": url}
    gym = BrowserEnv(OpenEndedTask, start, slow_mo=0, timeout=30_000, action_mapping=patiently)
    seen, _ = gym.reset()
    print(seen["url"], flush=True)
    for line in sys.stdin:
        verb, role, name, text = json.loads(line)
        bid = next(
            node["browsergym_id"]
            for node in seen["axtree_object"]["nodes"]
            if node["role"]["value"] == role and node["name"]["value"].strip().startswith(name)
        )
        seen, *_ = gym.step(f"fill({bid!r}, {text!r})" if verb == "type" else f"{verb}({bid!r})")
        assert not seen["last_action_error"], seen["last_action_error"]
        flatten_axtree_to_str(seen["axtree_object"])
        print(seen["url"], flush=True)
    gym.close()


if __name__ == "__main__":
    players = {"blind": play_blind, "jevloop": play_jevloop, "BrowserGym": play_browsergym}
    players[sys.argv[1]](sys.argv[2], sys.argv[3], sys.argv[4:])
