"""Running studies from tests, in process or through the real command."""

import json
import subprocess
import sys
from pathlib import Path

from jevloop.study.folder import open_folder
from jevloop.study.run import StudyRun
from jevloop.study.study import Study
from tests.support.needs import ROOT

JEVLOOP = str(Path(sys.executable).with_name("jevloop"))


def table(**changes):
    """A study of the map SFFFG with stand-ins for both models."""
    return {
        "name": "test",
        "levels": ["D0", "D4"],
        "planner": {"model": "builtin:solver"},
        "selector": {"model": "builtin:overlap"},
        "tasks": [{"env": "frozenlake", "map": ["SFFFG"]}],
        **changes,
    }


async def run_table(study_table, out):
    """Run a study into `out` and return its final progress."""
    study = Study(study_table)
    with open_folder(out, study) as folder:
        return await StudyRun(study, folder).run()


def rows(out):
    return _lines(out / "episodes.jsonl")


def events(out, kind=None):
    return [event for event in _lines(out / "events.jsonl") if kind in (None, event["event"])]


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_study(path, study_table):
    """Save a study table as TOML."""
    path.write_text("".join(f"{key} = {_toml(value)}\n" for key, value in study_table.items()))
    return path


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def jevloop(*arguments, **options):
    """Run the command from the repository's root, where "tests.support.x:Class" can be named."""
    options.setdefault("cwd", ROOT)
    command = [JEVLOOP, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
