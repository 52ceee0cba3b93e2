"""A command that is cut short prints one line, keeps its finished runs and cleans up."""

import json
import os
import signal
import subprocess
import sys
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


# Runs `python -m hearsim`, and sends Ctrl-C as it imports the module in its first argument. Like
# many a library, the importer hides the exception if there is one.
INTERRUPTED_IMPORT = """
import os, runpy, sys, time

class Finder:
    def find_spec(self, name, path, target=None):
        if name == module:
            sys.meta_path.remove(self)
            try:
                os.kill(os.getpid(), 2)
                time.sleep(0.05)
            except BaseException:
                if name != "signal":
                    raise ImportError(name) from None
                raise

module = sys.argv.pop(1)
sys.modules.pop(module, None)
sys.meta_path.insert(0, Finder())
runpy.run_module("hearsim", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["signal", "typer", "hearsim._native", "pydantic", "numpy"])
def test_interrupt_during_an_import(module):
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED_IMPORT, module, "precision", "--trials", "10"],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (130, "hear: interrupted\n")


def test_the_package_imports_its_names_only_on_use():
    code = (
        "import sys; before = set(sys.modules); import hearsim.__main__;"
        "print(*sorted(set(sys.modules) - before)); hearsim.errors.Stopped; from hearsim import *"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert loaded == ["hearsim", "hearsim.__main__"]


FIRST_USE_IN_THREADS = """
import threading, hearsim
from concurrent.futures import ThreadPoolExecutor

names = ["data", "precision", "security", *hearsim.__all__]
start = threading.Barrier(len(names))
with ThreadPoolExecutor(len(names)) as pool:
    list(pool.map(lambda name: (start.wait(), getattr(hearsim, name)), names))
"""


def test_threads_may_be_the_first_to_use_the_names():
    subprocess.run([sys.executable, "-c", FIRST_USE_IN_THREADS], check=True, timeout=30)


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
