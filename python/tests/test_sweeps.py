"""Runs side by side, and resuming."""

import json
from threading import Barrier, Event

import numpy as np
import pytest

import hearsim
from hearsim._base.pool import Task, run_tasks, usable_cores
from hearsim.errors import Stopped
from hearsim.report.folder import ResultFolder
from hearsim.sim import run_store

STAR = {"network": {"topology": "star", "hosts": 4}}


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr(ResultFolder, "save_plots", lambda self, result: {})


def sweep(*sizes):
    return hearsim.load_scenario(STAR | {"sweep": {"allreduce.size": list(sizes)}})


def timeless(result):
    return json.dumps([run | {"wall_s": 0} for run in result["runs"]])


def reused(experiment, out, **options):
    simulation = hearsim.Simulation(experiment, out, **options)
    assert timeless(simulation.run()) == timeless(hearsim.simulate(experiment, jobs=1))
    return simulation.reused


def test_only_new_damaged_or_forgotten_runs_are_run(tmp_path):
    assert reused(sweep("1 MiB", "4 B"), tmp_path, jobs=2) == 0
    longer = sweep("8 B", "4 B", "1 MiB")
    assert reused(longer, tmp_path) == 2
    flipped, cut, _ = (tmp_path / ".runs").iterdir()
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    cut.write_bytes(cut.read_bytes()[:-3])
    assert reused(longer, tmp_path) == 1
    assert reused(longer, tmp_path, fresh=True) == 0


def test_another_input_vector_or_build_is_not_reused(tmp_path, monkeypatch):
    data, out = tmp_path / "in.npy", tmp_path / "out"
    np.save(data, np.ones((4, 3), np.int32))
    experiment = hearsim.load_scenario(STAR, {"allreduce.input": str(data)})
    assert [reused(experiment, out), reused(experiment, out)] == [0, 1]
    assert np.load(out / "output.npy").tolist() == [4, 4, 4]
    np.save(data, np.full((4, 3), 2, np.int32))
    assert reused(experiment, out) == 0
    np.save(out / "output.npy", np.zeros(3))
    assert reused(experiment, out) == 0
    assert np.load(out / "output.npy").tolist() == [8, 8, 8]
    monkeypatch.setattr(run_store, "_build", lambda engine: ["another"])
    assert reused(experiment, out) == 0


def test_the_command_says_what_it_reuses(hear):
    first, again = (hear.simulate(flags=["--json", "--out", "out"]) for _ in range(2))
    assert (first.stderr, first.stdout) == ("", again.stdout)
    assert "reusing 1 of 1 runs" in again.stderr
    assert "--jobs" in hear.refusal(flags=["--jobs", "0"])


@pytest.mark.parametrize(("jobs", "memory_bytes", "at_once"), [(3, None, 3), (6, 25, 2), (6, 5, 1)])
def test_tasks_fill_the_cores_and_memory_and_no_more(jobs, memory_bytes, at_once):
    together, running, counts = Barrier(at_once, timeout=60), set(), []

    def on_progress(index, fraction):
        (running.discard if fraction else running.add)(index)
        counts.append(len(running))

    tasks = [Task(index, 10, lambda report, stop: together.wait()) for index in range(6)]
    run_tasks(tasks, jobs, memory_bytes, on_progress, lambda index, outcome: None)
    assert (max(counts), len(counts)) == (at_once, 12)


def test_a_failure_stops_later_tasks_and_lets_earlier_ones_finish():
    stopped, finished = Event(), {}

    def fail(report, stop):
        raise hearsim.RunError("second")

    def linger(report, stop):
        if stop.wait(60):
            stopped.set()
        raise Stopped

    works = [lambda report, stop: stopped.wait(60), fail, linger, lambda report, stop: True]
    tasks = [Task(index, 0, work) for index, work in enumerate(works)]
    with pytest.raises(hearsim.RunError, match="second"):
        run_tasks(tasks, 3, None, lambda index, fraction: None, finished.__setitem__)
    assert finished == {0: True}


def test_a_quota_limits_the_cores(tmp_path):
    unlimited, quota = usable_cores(tmp_path), tmp_path / "sys/fs/cgroup/cpu.max"
    quota.parent.mkdir(parents=True)
    quota.write_text("max 100000\n")
    assert usable_cores(tmp_path) == unlimited
    quota.write_text("50000 100000\n")
    assert usable_cores(tmp_path) == 1
