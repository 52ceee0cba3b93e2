"""HEAR_RECORD: every rank's own program, from real jobs."""

import os
import re
import tomllib

import pytest

import hearsim
from hearsim.traces.replay import open_trace, replay_on
from mpi_jobs import BUILD, MPIS, is_intel, run_job
from mpi_programs import compiled, preload, require_function
from recordings import compute_s, program_of, traces_in


class Recorder:
    def __init__(self, mpi, folder):
        self.mpi = mpi
        self.program = compiled("recorded", mpi, folder, "-pthread")
        self.env = {"LD_PRELOAD": preload("yielding", folder)} if mpi == "mpich" else {}

    def run(self, path, what, ranks, env=None, cwd=None):
        env = self.env | {"HEAR_RECORD": path} | (env or {})
        return run_job(self.mpi, ranks, [self.program, what], env=env, timeout=60, cwd=cwd)

    def __call__(self, path, what, ranks, env=None):
        """Returns the folder of the ranks' files."""
        done = self.run(path, what, ranks, env)
        assert done.returncode == 0, done.stderr
        assert "HEAR_RECORD" not in done.stderr
        return folder_of(path)


def folder_of(path):
    return path.parent / tomllib.loads(path.read_text())["workload"]["trace"]


def simulated(path, **overrides):
    return hearsim.simulate(hearsim.load_scenario(path, overrides))["runs"]


@pytest.fixture(scope="module", params=MPIS)
def record(request, tmp_path_factory):
    return Recorder(request.param, tmp_path_factory.mktemp("program"))


@pytest.fixture(scope="module", params=MPIS[:1])
def record_once(request, tmp_path_factory):
    """For what does not depend on the MPI."""
    return Recorder(request.param, tmp_path_factory.mktemp("program"))


@pytest.fixture(scope="module")
def collectives(record, tmp_path_factory):
    path = tmp_path_factory.mktemp("collectives") / "job.toml"
    record(path, "collectives", 4)
    return path


def test_collectives_keep_their_kinds_roots_members_and_sizes(collectives):
    barrier = "barrier 4 int32 sum on 0123"
    program = program_of(traces_in(folder_of(collectives))[1])
    assert [line for line in program if not line.startswith("wait")] == [
        *["new communicator 4 int32 sum on 0123"] * 4,
        "broadcast 24 root 2 on 0123",
        "allreduce 8000 float64 sum on 0123",
        "reduce 20 int32 min root 3 on 3210",
        "start allreduce 28 int32 max on 13",
        f"start {barrier}",
        "all-gather 16 on 0123",
        "all-to-all 96 on 0123",
        "reduce-scatter 64 int32 sum on 0123",
        "allreduce 16 uint8 max on 0123",
        "scan 12 int32 sum on 0123",
        *["start scatter 40 to 2", "start scatter 40 to 3", "scatter 40 to 0"],
        *["start gather from 3", "gather from 0"],
        *["start all-gather 8 to 2", "start all-gather 8 to 3", "start all-gather from 3"],
        *["start all-gather 8 to 0", "all-gather from 0"],
        *["start all-to-all from 2", "start all-to-all 16 to 3", "start all-to-all from 3"],
        *["start all-to-all 4 to 0", "all-to-all from 0"],
        *["start neighbours 6 to 0", "start neighbours 6 to 2"],
        *["start neighbours from 0", "neighbours from 2"],
        *["start broadcast 9 to 0", "broadcast 9 to 2"],
        *["start allreduce 72 int64 bxor on 0123"] * 2,
        f"start {barrier}",
    ]
    assert program[9:11] == [f"wait({barrier})", "wait(allreduce 28 int32 max on 13)"]


def test_a_duplicate_is_another_communicator_with_one_name_on_all_ranks(collectives):
    of_all = [
        [name for name, members in trace.communicators if members == range(4)]
        for trace in traces_in(folder_of(collectives)).values()
    ]
    assert len(set(of_all[0])) == 5  # the world, its copy, the grid and two persistent calls
    assert of_all == [of_all[0]] * 4


def test_no_data_is_recorded(collectives):
    files = [collectives, *folder_of(collectives).iterdir()]
    assert len(files) == 5
    for text in (file.read_text("ascii") for file in files):
        assert "Private" not in text
        assert len(text) < 4000  # of 8,000 bytes in one call


def test_the_file_runs_as_it_stands_and_says_what_it_approximates(collectives, hear):
    runs = hear.runs(scenario=collectives)
    names = ["plain, on hosts", "sealed, on hosts", "encrypted, in switches"]
    assert [run["name"] for run in runs] == names
    assert (runs[0]["scenario"]["network"]["hosts"], runs[0]["scenario"]["host"]["ranks"]) == (1, 4)
    assert 0.01 <= runs[0]["time_s"] < runs[1]["time_s"]  # the program sleeps for that long
    notes = " ".join(runs[0]["notes"])
    for words in ("Scans run", "MPI_MAXLOC", "for each block", "on intercommunicators are left"):
        assert words in notes


def test_a_program_with_a_gather_is_not_scaled(collectives):
    with pytest.raises(hearsim.InputError, match="cannot be scaled to 8"):
        simulated(collectives, **{"network.hosts": 2})


def test_messages_keep_their_true_partners_and_their_waits(record, tmp_path):
    folder = record(tmp_path / "job.toml", "messages", 2)
    waits = re.findall(r"^wait (.*)", (folder / "rank-1.txt").read_text(), re.MULTILINE)
    assert sorted(map(int, " ".join(waits).split())) == list(range(1, 12))  # each of them once
    traces = traces_in(folder)
    persistent = ["start receive from 0 tag 8", "wait(receive from 0 tag 8)"]
    assert program_of(traces[1]) == [
        *["start send 101 to 0 tag 1", "receive from 0 tag 1", "wait(send 101 to 0 tag 1)"],
        *["start receive from 0 tag 2", "start receive from 0 tag 3"],
        *["wait(receive from 0 tag 3)", "send 104 to 0 tag 4", "wait(receive from 0 tag 2)"],
        *["probe from 0 tag 5", "receive from 0 tag 6", "receive from 0 tag 7"],
        *persistent * 2,
    ]
    assert program_of(traces[0])[3:7] == [
        "send 103 to 1 tag 3",
        "receive from 1 tag 4",
        "start send 102 to 1 tag 2",
        "send 105 to 1 tag 5",
    ]
    assert simulated(tmp_path / "job.toml")[0]["time_s"] > 0


def test_a_busy_wait_is_no_computation_and_work_between_polls_is(record, tmp_path):
    folder = record(tmp_path / "job.toml", "polls", 2)
    lines = [line.split() for line in (folder / "rank-1.txt").read_text().splitlines()]
    polls = [(int(line[1]), line[4]) for line in lines if line[0] == "polls"]
    assert polls[0][0] > 10
    assert polls[0][1] == "awaited"
    assert polls[1:] == [(10, "passing")] * 3
    traces = traces_in(folder)
    assert compute_s(traces[0]) >= 0.3
    assert compute_s(traces[1]) >= 0.03


def test_threads_make_a_program_that_can_finish(record, tmp_path):
    traces = traces_in(record(tmp_path / "job.toml", "threads", 2))
    assert sum("send 4 to" in line and "wait" not in line for line in program_of(traces[1])) == 60
    run = simulated(tmp_path / "job.toml")[0]
    assert any("Several threads" in note for note in run["notes"])


def test_a_session_may_begin_before_the_recording_and_outlast_it(record, tmp_path):
    require_function(record.mpi, "MPI_Session_init")
    if is_intel(record.mpi):
        pytest.skip("Intel MPI refuses MPI_Init after a session has begun")
    text = (record(tmp_path / "job.toml", "session", 2) / "rank-0.txt").read_text()
    assert re.findall(r"^(barrier|send|receive|allreduce) ", text, re.MULTILINE) == [
        "barrier",
        "send",
    ]
    assert simulated(tmp_path / "job.toml")[0]["time_s"] > 0


@pytest.mark.parametrize("mpi", MPIS)
def test_fortran_is_recorded(mpi, tmp_path):
    program = BUILD / "tests" / mpi / "fortran_mpif_h"
    if not program.exists():
        pytest.skip("the Fortran test programs are not built")
    path = tmp_path / "job.toml"
    assert run_job(mpi, 2, [program], env={"HEAR_RECORD": path}, timeout=60).returncode == 0
    assert program_of(traces_in(folder_of(path))[1])[1:4] == [
        *["allreduce 4 int32 sum on 01"] * 2,
        "reduce 4 int32 sum root 0 on 01",
    ]
    assert simulated(path)[0]["time_s"] > 0


def test_a_ring_scales_with_its_neighbours_and_its_broadcast(record_once, tmp_path):
    folder = record_once(tmp_path / "job.toml", "ring", 4)
    job = replay_on(open_trace(folder), 1024).job
    for rank in (0, 3, 700):
        everyone, sent_to, received_from = job.ranks[rank].links
        assert everyone.group.ranks == range(1024)
        assert (sent_to.partner, received_from.partner) == ((rank - 1) % 1024, rank + 1)
    machine = {"network": {"hosts": 64}, "allreduce": {"scheme": "plain", "algorithm": "hosts"}}
    (run,) = simulated(machine, **{"workload.trace": folder, "allreduce.payload": "none"})
    assert run["wire_bytes"] > 63 * 2**20
    assert any("from 4 to 64 ranks" in note and "neighbours" in note for note in run["notes"])


def test_a_second_recording_neither_mixes_with_the_first_nor_removes_it(record_once, tmp_path):
    path = tmp_path / "my [job].toml"
    first = record_once(path, "ring", 3)
    kept = {file: file.read_bytes() for file in first.iterdir()}
    second = record_once(path, "ring", 2)
    assert (list(traces_in(first)), list(traces_in(second))) == ([0, 1, 2], [0, 1])
    assert {file: file.read_bytes() for file in first.iterdir()} == kept
    assert set(tmp_path.iterdir()) == {path, first, second}


@pytest.mark.parametrize("mpi", MPIS[1:])
@pytest.mark.parametrize(
    ("ranks", "by_block", "hosts", "host"),
    [
        (4, 1, 2, {"ranks": 2}),
        (4, 0, 2, {"ranks": 2, "placement": "cyclic"}),
        (3, 0, 3, {"ranks": 1}),
    ],
)
def test_the_scenario_has_the_jobs_hosts(mpi, ranks, by_block, hosts, host, tmp_path):
    if is_intel(mpi):
        pytest.skip("only MPICH can treat one machine as several nodes")
    env = {"MPIR_CVAR_NUM_CLIQUES": 2, "MPIR_CVAR_CLIQUES_BY_BLOCK": by_block}
    done = Recorder(mpi, tmp_path).run(tmp_path / "%j.toml", "nothing", ranks, env)
    assert done.returncode == 0, done.stderr
    assert ("not dealt evenly" in done.stderr) == (ranks == 3)
    (path,) = tmp_path.glob("*.toml")
    tables = tomllib.loads(path.read_text())
    assert (tables["network"]["hosts"], tables["host"]) == (hosts, host)
    assert len(traces_in(folder_of(path))) == ranks  # though each has another %j


def test_a_job_that_died_is_refused_as_cut_off(record_once, tmp_path, hear):
    path = tmp_path / "job.toml"
    assert record_once.run(path, "dies", 2).returncode != 0
    assert "this recording is cut off" in hear.refusal(scenario=path)


def test_a_long_job_is_cut_short_on_all_ranks_and_says_so(record_once, tmp_path):
    path = tmp_path / "job.toml"
    done = record_once.run(path, "many", 2)
    assert "cut short, and holds the first 999999 of rank 0's 1000104 operations" in done.stderr
    first = folder_of(path) / "rank-0.txt"
    assert first.read_bytes()[-200:].splitlines()[-2] == b"omitted later 105"


def test_a_file_that_cannot_be_written_leaves_nothing(record_once, tmp_path):
    (tmp_path / "taken").mkdir()
    done = record_once.run(tmp_path / "taken", "ring", 2)
    assert done.returncode == 0
    assert f"HEAR_RECORD: cannot write {tmp_path / 'taken'}" in done.stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "taken"]


def test_the_job_goes_on_if_its_working_directory_is_gone(record_once, tmp_path):
    done = record_once.run("job.toml", "removed-folder", 2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "HEAR_RECORD: cannot write job.toml" in done.stderr


def test_a_pipe_or_a_device_is_not_replaced_by_the_file(record_once, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    done = record_once.run(path, "nothing", 2)
    assert done.returncode == 0, done.stderr
    assert path.is_fifo()
    assert f"HEAR_RECORD: cannot write {path}" in done.stderr
