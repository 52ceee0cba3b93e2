"""What a program can call in the simulator, and what is reported when it fails."""

import ctypes

import pytest

import hearsim
from hearsim.engines.smpi.program import most_ranks
from smpi_programs import FOLDER, built, output_of, run_with


@pytest.fixture(scope="module")
def reductions(tmp_path_factory):
    return built("reductions.c", tmp_path_factory.mktemp("reductions"))


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    return built("failing.c", tmp_path_factory.mktemp("failing"))


@pytest.mark.parametrize(
    "settings",
    [
        {"network.hosts": 5, "allreduce.scheme": "hfp", "allreduce.gamma": 2},
        {
            "network.hosts": 8,
            "network.radix": 4,
            "switch.memory": "16 KiB",
            "workload.algorithm": "inc",
        },
        {
            "network.hosts": 3,
            "host.ranks": 2,
            "allreduce.local": True,
            "allreduce.scheme": "scaled",
        },
        {
            "allreduce.scheme": "plain",
            "allreduce.algorithm": "ring",
            "program.computation": "measured",
        },
    ],
)
def test_every_reduction(reductions, settings):
    run = run_with(settings, reductions)
    assert (run["program"]["stdout"], run["program"]["stderr"]) == ("ok\n", "")
    assert run["check"]["elements"] > 80_000
    assert run["check"]["wrong"] == 0
    notes = " ".join(run["notes"])
    assert "MPI_MINLOC and MPI_MAXLOC; scans; the program's own operations" in notes
    assert (run["leak"] == "everything") == (settings.get("allreduce.scheme") == "plain")


def test_messages_in_the_clear_are_reported_as_a_leak(reductions):
    run = run_with({"workload.seal": False}, reductions)
    assert run["leak"] == "all data of the plain steps"


@pytest.mark.parametrize(
    ("way", "status", "message"),
    [
        ("crash", 139, "rank 1 died of signal 11"),
        ("assert", 134, "rank 1 died of signal 6"),
        ("abort", 7, "rank 1 called MPI_Abort with code 7"),
        ("exit", 5, "rank 1 ended without MPI_Finalize; rank 0 and 2 more waited in MPI_Allreduce"),
        ("deadlock", None, "rank 1 waited in MPI_Recv from rank 2 with tag 42"),
        ("bad-root", 134, "MPI_Reduce - returned MPI_ERR_ROOT"),
        ("missing", 134, "Not yet implemented: PMPI_Comm_get_parent"),
        ("file", None, "rank 1 called MPI_File_open"),
        ("wait-any", None, "may poll for what never comes"),
        ("count", None, "sum of float32 with count 2"),
        ("infinity", None, "on rank 1, "),
    ],
)
def test_failures(failing, way, status, message):
    run = run_with({"allreduce.scheme": "fixed"}, failing, way)
    assert message in run["program"]["failure"]
    assert (run["program"]["exit_status"], run["program"]["stdout"]) == (status, "began\n")
    assert run["speedup"] is None


def test_a_failed_run_claims_no_secrecy_that_it_may_not_have_had(failing):
    assert run_with({"workload.seal": False}, failing, "abort")["leak"] == "everything"


def test_endless_polling_is_stopped(failing):
    run = run_with({"program.cfg": "smpi/iprobe:100"}, failing, "poll")
    assert "may poll for what never comes" in run["program"]["failure"]


def test_each_rank_has_its_own_host_name_random_state_and_globals(tmp_path):
    libc = ctypes.CDLL(None)

    def first_random_number(seed):
        libc.srand(seed)
        return libc.rand()

    program = built("surroundings.cpp", tmp_path)
    lines = output_of({"network.hosts": 2, "host.ranks": 2}, program, "--help", "--", "a b")
    assert sorted(lines.splitlines()) == [
        f"{rank} host{rank // 2} 2 {first_random_number(rank + 1)} 100 [--help] [--] [a b]"
        for rank in range(4)
    ]


def test_a_library_of_the_programs_own_and_a_profiling_layer(tmp_path):
    folder = tmp_path / "a b"
    folder.mkdir()
    hearsim.cc("-shared", FOLDER / "counting_layer.c", "-o", folder / "libcounting.so")
    links = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lcounting"]
    hearsim.cc(FOLDER / "counted.c", "-o", folder / "my program", *links)
    run = run_with({}, folder / "my program")
    assert (run["program"]["stdout"], run["check"]["elements"]) == ("1 call gave 4\n" * 4, 1)


def test_fortran(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"allreduce.scheme": "scaled", "switch.slots": 8}
    run = run_with(settings, built("modern.f90", tmp_path), "word")
    assert (run["program"]["stdout"], run["program"]["exit_status"]) == (" 8.0 T F T 3 word\n", 0)
    assert run["steps"][0]["scheme"] == "scaled"
    assert run["check"]["elements"] == 5 + 50
    assert [(tmp_path / f"rank{rank}").read_text() for rank in range(4)] == list("0123")
    assert output_of({}, built("fixed.f", tmp_path)) == "8.0\n" * 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network.hosts": most_ranks() + 1}, "network.hosts: this program runs on at most"),
        ({"engine": "sst"}, "engine: programs run on SimGrid"),
        ({"network.fabric": "merlin"}, "network.fabric: programs run on SimGrid"),
        ({"background.load": 0.1}, "background.load: SimGrid moves"),
        ({"fault.loss": 0.1}, "fault.loss: SimGrid moves"),
        ({"jobs.count": 2}, "jobs.count: one copy"),
        ({"allreduce.gamma": 4}, "allreduce.gamma"),
        ({"program.cfg": ["smpi/np:2"]}, "smpi/np cannot be set"),
        ({"program.cfg": ["smpi/np"]}, "is not one SimGrid option"),
        ({"program.cfg": ["smpi/nonsense:1"]}, "program.cfg: .*smpi/nonsense"),
        ({"program.cfg": ["smpi/bcast:nonsense"]}, "program.cfg: .*nonsense"),
        ({"program.cfg": ["network/model:nonsense"]}, "program.cfg: .*nonsense"),
    ],
)
def test_scenarios_that_a_program_cannot_run(failing, settings, message):
    with pytest.raises(hearsim.InputError, match=message):
        run_with(settings, failing, "none")


def test_a_switch_that_lacks_what_a_later_call_needs(reductions):
    with pytest.raises(hearsim.InputError, match=r"bxor of int64.*switch\.alu\.xor"):
        run_with({"switch.alu.xor.rate": "none", "allreduce.scheme": "masked"}, reductions)
