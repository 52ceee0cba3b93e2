"""A sweep that is cut short keeps its finished runs and leaves nothing behind."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import hearsim

QUICK_THEN_LONG = '[sweep]\n"allreduce.size" = ["4 KiB", "64 GiB"]'


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def engines_under(folder):
    """The processes whose spec file lies in `folder`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if os.fsencode(folder) in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


@contextmanager
def second_run_under_way(hear):
    hear.append(QUICK_THEN_LONG)
    with hear.start("simulate", "scenario.toml", "--json", "--out", "out") as process:
        try:
            wait_for((hear.folder / "out/result.csv").exists)
            (engine,) = wait_for(lambda: engines_under(hear.scratch))
            yield process, engine
        finally:
            process.terminate()


def assert_first_run_kept(hear, stdout):
    result = json.loads((hear.folder / "out/result.json").read_text())
    assert result == json.loads(stdout)
    assert not result["complete"]
    assert [run["name"] for run in result["runs"]] == ["size=4 KiB"]
    assert sorted(path.suffix for path in (hear.folder / "out").iterdir()) == ["", ".csv", ".json"]
    assert not engines_under(hear.scratch)
    assert not list(hear.scratch.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt(hear, number):
    with second_run_under_way(hear) as (process, _):
        process.send_signal(number)
        stdout, stderr = process.communicate(timeout=30)
    assert process.returncode == 128 + number
    assert stderr.startswith("hear: interrupted")
    assert_first_run_kept(hear, stdout)


def test_engine_is_killed(hear):
    with second_run_under_way(hear) as (process, engine):
        os.kill(engine, signal.SIGKILL)
        stdout, stderr = process.communicate(timeout=30)
    assert process.returncode == 1
    assert "(size=64 GiB): the engine was killed" in stderr
    assert_first_run_kept(hear, stdout)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_several_engines_end_with_the_command_and_a_later_run_is_kept(hear, number):
    hear.append('[sweep]\n"allreduce.size" = ["64 GiB", "63 GiB", "4 KiB"]')
    command = ("simulate", "scenario.toml", "--set", "allreduce.payload=none", "--out", "out")
    with hear.start(*command, "--jobs", 3) as process:
        try:
            wait_for((hear.folder / "out/result.csv").exists)
            wait_for(lambda: len(engines_under(hear.scratch)) == 2)
            process.send_signal(number)
            process.communicate(timeout=30)
        finally:
            process.terminate()
    wait_for(lambda: not engines_under(hear.scratch))
    experiment = hearsim.load_scenario(hear.folder / "scenario.toml", ["allreduce.payload=none"])
    resumed = hearsim.Simulation(experiment, hear.folder / "out")
    assert [run["name"] for run in resumed.result["runs"]] == ["size=4 KiB"]
