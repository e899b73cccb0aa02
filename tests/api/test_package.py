import ast
import re
import subprocess
import sys

import pytest

import jevloop
from tests.support.needs import ROOT


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def test_importing_the_package_imports_nothing_else():
    code = "import sys, jevloop; print([m for m in sys.modules if m.startswith('jevloop.')])"
    assert python(code).stdout.strip() == "[]"


def test_every_public_name_loads_is_typed_and_is_documented():
    tree = ast.parse((ROOT / "api/__init__.py").read_text())
    typed = {
        alias.name: node.module
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("jevloop")
        for alias in node.names
    }
    assert sorted(typed) == sorted(jevloop.__all__)
    docs = "".join((ROOT / "docs" / page).read_text() for page in ("api.md", "extending.md"))
    for name, module in typed.items():
        assert getattr(jevloop, name).__module__ == module
        assert re.search(rf"\b{name}\b", docs), name
        assert not (ROOT / name).is_dir()


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="run_studdy"):
        jevloop.run_studdy  # noqa: B018


UNTOUCHED = """
import gc, logging, signal, sys, threading
import structlog

def state():
    handlers = [signal.getsignal(s) for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    root = logging.getLogger()
    return handlers, list(root.handlers), root.level, structlog.is_configured(), gc.get_threshold()

before = state()
import jevloop

for backend in ("asyncio", "trio"):
    small = {"selector.model": "builtin:overlap", "tasks.seeds": 1, "backend": backend}
    with jevloop.open_study_sync("quickstart", f"{sys.argv[1]}/{backend}", overrides=small) as run:
        assert all(state() == before for event in run.events())
    with jevloop.open_runtime_sync("quickstart", overrides=small) as runtime:
        assert runtime.run({"env": "sokoban", "level": "D4"})["success"]
        assert state() == before
assert state() == before
"""


@pytest.mark.slow
def test_it_sets_up_no_logging_installs_no_signal_handler_and_prints_nothing(tmp_path):
    done = python(UNTOUCHED, tmp_path)
    assert (done.stdout, done.stderr) == ("", "")
