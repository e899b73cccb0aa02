"""What tests need from the machine. Something missing is a skip, or with CI=true a failure."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("JEVLOOP_TEST_CACHE", Path.home() / ".cache" / "jevloop-tests"))


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not on PATH; `make programs` installs it")


def cached(relative):
    path = CACHE / relative
    return path if path.exists() else missing(f"{path} is missing; `make programs` installs it")


def shared_data(relative):
    path = ROOT.parent / "shared" / "data" / relative
    return path if path.exists() else missing(f"the test data {path} is missing")
