import asyncio
import signal
import subprocess
import sys

import anyio
import pytest

import jevloop
from tests.support import studies
from tests.support.own_parts import Counter, counting, until
from tests.support.studies import table, write_study

HELD = [{"env": Counter, "goal": 9}]


@pytest.mark.anyio
async def test_a_dict_runs_with_overrides_and_is_left_unchanged(tmp_path):
    study = table()
    end = await jevloop.run_study(study, tmp_path, overrides={"levels": ["D0", "D3", "D4"]})
    assert (end.planned, end.finished, end.stopped_by) == (3, 3, None)
    calls = {row["level"]: row["frontier_calls"] for row in jevloop.load_rows(tmp_path)}
    assert calls == {"D0": 4, "D3": 4, "D4": 1}
    assert study == table()


def test_a_file_and_a_shipped_name_run_blocking(tmp_path):
    path = write_study(tmp_path / "s.toml", table(backend="trio"))
    assert jevloop.run_study_sync(path, str(tmp_path / "a")).finished == 2
    changes = {"selector.model": "builtin:overlap", "levels": "D4", "tasks.seeds": range(2)}
    assert jevloop.run_study_sync("quickstart", tmp_path / "b", overrides=changes).finished == 4


def test_the_blocking_twin_works_inside_a_running_loop(tmp_path):
    async def cell():
        return jevloop.run_study_sync(table(), tmp_path)

    assert asyncio.run(cell()).finished == 2


@pytest.mark.parametrize(
    ("study", "overrides", "message"),
    [
        ("quikstart", None, "Did you mean 'quickstart'"),
        (5, None, "a study is a path"),
        (table(), ["limits.usd=5"], "overrides are a dict"),
        (table(), {"limits.actons": 5}, "Did you mean 'actions'"),
        (table(name="other"), None, "name was 'test'"),
    ],
)
def test_bad_input_is_a_usage_error_and_touches_no_result(tmp_path, study, overrides, message):
    jevloop.run_study_sync(table(), tmp_path)
    with pytest.raises(jevloop.UsageError, match=message):
        jevloop.run_study_sync(study, tmp_path, overrides=overrides)
    assert len(studies.rows(tmp_path)) == 2


@pytest.mark.anyio
async def test_events_come_while_the_study_runs_and_none_is_missed(tmp_path, gate):
    seen = []
    async with jevloop.open_study(counting(tasks=HELD), tmp_path) as study:
        async for event in study.events():
            seen.append(event)
            if event["event"] == "reply" and not gate.opened.is_set():
                assert study.progress().finished == 0
                gate.opened.set()
    assert seen == studies.events(tmp_path)
    assert seen[-1]["event"] == "run_ended" and study.progress().finished == 2


def test_cancelling_keeps_rows_and_a_second_run_resumes(tmp_path, gate):
    study = counting(tasks=HELD, levels=["D4"])
    with jevloop.open_study_sync(study, tmp_path) as running:
        until(gate.reached)
        running.cancel()
        gate.opened.set()
        assert list(running.events())[-1]["stopped_by"] == "interrupted"
    assert running.progress().finished == 0

    with jevloop.open_study_sync(study, tmp_path) as running:
        assert [event["event"] for event in running.events()].count("run_started") == 1
    assert [row["status"] for row in jevloop.load_rows(tmp_path)] == ["scored"]
    tries = jevloop.load_rows(tmp_path, all_tries=True)
    assert [row["reason"] for row in tries] == ["interrupted", "terminal"]


@pytest.mark.anyio
async def test_the_callers_exception_stops_the_study_and_is_raised_as_itself(tmp_path):
    study = table(planner={"model": "builtin:solver", "delay_s": 600})
    with pytest.raises(KeyError):
        async with jevloop.open_study(study, tmp_path) as running:
            while not running.progress().running:
                await anyio.sleep(0.01)
            raise KeyError
    assert studies.events(tmp_path)[-1]["stopped_by"] == "interrupted"


CTRL_C = """
import signal, sys, threading, jevloop
signal.signal(signal.SIGINT, signal.default_int_handler)

class Stuck(jevloop.SimplePlanner):
    def reply(self, prompt):
        print("asked", flush=True)
        threading.Event().wait()

out, backend = sys.argv[1:]
study = {"levels": "D0", "backend": backend, "planner": {"model": Stuck}}
try:
    jevloop.run_study_sync(study | {"tasks": {"env": "frozenlake", "seeds": 1}}, out)
except KeyboardInterrupt:
    print("interrupted", len(jevloop.load_rows(out)))
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_ctrl_c_stops_a_blocking_run_cleanly(tmp_path, backend):
    command = [sys.executable, "-c", CTRL_C, tmp_path, backend]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as child:
        try:
            assert child.stdout.readline() == "asked\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120) == ("interrupted 1\n", "")
        finally:
            child.kill()
    assert studies.rows(tmp_path)[0]["reason"] == "interrupted"
    assert studies.events(tmp_path)[-1]["event"] == "run_ended"


@pytest.mark.slow
def test_rows_go_straight_into_pandas_and_polars(tmp_path):
    import pandas
    import polars

    jevloop.run_study_sync(table(levels=["D0", "D1", "D4"]), tmp_path)
    rows = jevloop.load_rows(tmp_path)
    calls = {"D0": 4, "D1": 4, "D4": 1}
    assert pandas.DataFrame(rows).groupby("level")["frontier_calls"].sum().to_dict() == calls
    frame = polars.DataFrame(rows, infer_schema_length=None)
    assert dict(frame.select("level", "frontier_calls").rows()) == calls
    assert not any(kind.is_nested() or kind == polars.Object for kind in frame.dtypes)
    assert jevloop.load_report(tmp_path)["cells"][-1]["saved"]["calls"] == 0.75
