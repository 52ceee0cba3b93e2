"""HEAR_RECORD: a program's calls as a scenario."""

import re
import tomllib

import pytest

import hearsim
from mpi_jobs import MPIS, run_job
from mpi_programs import compiled, preload


def record(mpi, folder, path, *words, ranks=4):
    env = {"HEAR_RECORD": path}
    if mpi == "mpich":
        env["LD_PRELOAD"] = preload("yielding", folder)
    done = run_job(mpi, ranks, [compiled("recorded", mpi, folder), *words], env=env)
    assert done.returncode == 0, done.stderr
    assert list(folder.glob("*.part")) == []
    return done.stderr


def without_compute(steps):
    return [
        step | {"step": without_compute(step["step"])} if "step" in step else step
        for step in steps
        if step.get("kind") != "compute"
    ]


def allreduce(elements, dtype, op, **more):
    return {"kind": "allreduce", "elements": elements, "dtype": dtype, "op": op, **more}


def send(size, offset):
    return {"kind": "send", "size": f"{size} B", "offset": offset, "wrap": True}


@pytest.fixture(scope="module", params=MPIS)
def recording(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    assert "HEAR_RECORD" not in record(request.param, folder, folder / "job.toml")
    return folder / "job.toml"


def test_the_steps_are_the_programs_calls(recording):
    workload = tomllib.loads(recording.read_text())["workload"]
    assert workload["group"] == [
        {"name": "group 1", "size": 2, "stride": 2},
        {"name": "group 2", "ranks": [[0, 1, 3]]},
    ]
    sums = {"repeat": 3, "step": [allreduce(1000, "float64", "sum")]}
    assert without_compute(workload["step"]) == [
        send(24, 1),
        {"repeat": 5, "step": [sums, send(102, 3)]},
        allreduce(7, "int32", "max", group="group 1", overlap=True),
        {"kind": "wait"},
        {"kind": "all-gather", "group": "group 2", "size": "16 B"},
        {"kind": "all-to-all", "size": "24 B"},
        {"kind": "all-gather", "size": "40 B"},
        {"kind": "reduce-scatter", "size": "16 B"},
        allreduce(16, "uint8", "max", algorithm="hosts"),
        {"repeat": 2, "step": [allreduce(9, "int64", "bxor", overlap=True), {"kind": "wait"}]},
        allreduce(1, "uint8", "max", algorithm="hosts"),
    ]
    assert "no other rank: 1 calls" in recording.read_text()


def test_no_data_is_recorded(recording):
    text = recording.read_text()
    assert text.isascii()
    assert "Private" not in text
    assert len(text) < 5000  # of 120,000 bytes that were reduced


def test_the_file_runs_as_it_stands(recording, hear):
    runs = hear.runs(scenario=recording)
    names = ["plain, on hosts", "sealed, on hosts", "encrypted, in switches"]
    assert [run["name"] for run in runs] == names
    assert min(run["time_s"] for run in runs) >= 5 * 0.002  # the program's sleeps
    assert runs[0]["time_s"] < runs[1]["time_s"]


@pytest.mark.parametrize("mpi", MPIS[:1])
def test_a_long_irregular_program_is_cut_short_and_says_so(mpi, tmp_path):
    path = tmp_path / "job.toml"
    stderr = record(mpi, tmp_path, path, "irregular", ranks=2)
    notice = re.search(r"HEAR_RECORD: (.*first \d+ of 4000 steps)", stderr)[1]
    assert f"# NOTE: {notice}" in path.read_text()
    assert path.read_text().count('"send"') == 2000
    hearsim.load_scenario(path)


@pytest.mark.parametrize("mpi", MPIS[:1])
def test_a_file_that_cannot_be_written_leaves_nothing(mpi, tmp_path):
    (tmp_path / "taken").mkdir()
    stderr = record(mpi, tmp_path, tmp_path / "taken", "irregular", ranks=2)
    assert f"HEAR_RECORD: cannot write {tmp_path / 'taken'}" in stderr
