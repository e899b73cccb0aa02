"""Each numbered folder here was written in that format, and must never be edited."""

import json
import shutil
from pathlib import Path

import pytest

import jevloop
from jevloop.report.traces import read_tries
from jevloop.study.folder import frozen_study
from jevloop.study.frozen import FORMAT


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_folder_of_every_format_opens_whole(number, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name(str(number)), tmp_path / "run")
    assert json.loads((folder / "study.json").read_text())["format"] == number
    assert [level.name for level in frozen_study(folder, []).table.levels] == ["D0", "D1", "D4"]
    calls = {"D0": 4, "D1": 4, "D4": 1}
    assert {row["level"]: row["frontier_calls"] for row in jevloop.load_rows(folder)} == calls
    assert {one.row["level"]: len(one.turns) for one in read_tries(folder)} == calls
    saved = {cell["level"]: cell["saved"]["calls"] for cell in jevloop.load_report(folder)["cells"]}
    assert saved == {"D1": 0, "D4": 0.75}
