"""The same work for each harness, run in a fresh process each time."""

import json
import subprocess
import sys


def run_load(name: str, *arguments: object, python: object = sys.executable) -> dict:
    command = [str(python), "-m", f"benchmarks.loads.{name}", *map(str, arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])
