"""One-sided calls under the shim. The cases are in libhear-compat/tests/one_sided_*cases.cpp."""

import re
import subprocess

import pytest

from captures import ISOLATED, require_capturing, tcp_streams
from mpi_jobs import MPIS, require_unsanitized, run_job, version_of
from mpi_programs import FOLDER, preload, require, require_function
from shim_cases import assert_stopped, built, launch, passes, report_of

DATA = (
    "puts_and_gets accesses_with_datatypes accumulates_keep_their_order accesses_with_requests"
    " compare_and_swap_has_one_winner allocated_window_outlives_its_communicator"
    " window_keeps_names_and_attributes dynamic_window"
)
OPERATIONS = "accumulate_operations accumulate_edge_values"
EPOCHS = "post_start_complete_wait locks_exclude threads_draw_tickets threads_make_windows"
PROGRESS = "target_computes target_waits_in_allreduce"
MISTAKES = "accesses_out_of_range wrong_synchronisation wrong_window_arguments"

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def preloads_for_tcp(mpi, folder):
    return f"{preload('hang_up', folder)} {built(mpi, 'libnap.so')}"


def test_three_ranks(mpi):
    cases = (
        f"{DATA} {EPOCHS} {PROGRESS} {MISTAKES} shared_window locks_are_fair window_is_never_freed"
    )
    spied = "lock_all_leaves_other_ranks_alone library_gets_no_window_marker"
    passes(mpi, 3, f"{cases} {spied}", preloads=["spy"])


def test_one_rank(mpi):
    passes(mpi, 1, f"{DATA} locks_exclude post_start_complete_wait shared_window")


def test_a_session(mpi):
    require_function(mpi, "MPI_Session_init")
    passes(mpi, 2, "window_in_a_session")


def test_over_tcp(mpi, tmp_path):
    # Open MPI 4's pt2pt refuses the thread level that the shim needs.
    component = "pt2pt" if version_of(mpi) < (5, 0) else "rdma"
    env = {"OMPI_MCA_osc": component, "HEAR_UNPROTECTED": "one-sided=allow"}
    env |= {"LD_PRELOAD": preloads_for_tcp(mpi, tmp_path), "HEAR_RECORD": tmp_path / "job.toml"}
    cases = f"{DATA} {OPERATIONS} {PROGRESS}"
    report = report_of(tmp_path, mpi, 2, cases, env=env, tcp=True)
    assert report["unprotected"] == {}


def test_memory_is_bounded(mpi, tmp_path):
    require_unsanitized()
    report = report_of(tmp_path, mpi, 2, "pending_accesses_take_bounded_memory")
    assert report["one_sided"] == {"calls": 60_000, "bytes": 180_000_000}


def test_a_shared_window_is_node_local_and_a_recording_counts_its_calls(mpi, tmp_path):
    env = {"HEAR_RECORD": tmp_path / "job.toml"}
    report = report_of(tmp_path, mpi, 2, "shared_window", env=env)
    assert report["node_local"]["bytes"] == 2 * (12 + 4)  # the memory, and the put
    assert report["one_sided"]["bytes"] == 2 * 4  # the accumulate
    files = (path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert re.findall(r"^omitted unprotected (\d+)$", "".join(files), re.M) == ["3", "3"]


def test_the_spy_finds_the_marker_in_what_is_not_sealed(mpi):
    env = {"HEAR_TRUST": "node", "SHOWS_MARKER": 1}
    passes(mpi, 2, "library_gets_no_window_marker", env=env, preloads=["spy"])


def test_only_the_job_without_the_shim_sends_the_marker(mpi, tmp_path):
    require_capturing(tmp_path)
    capture = tmp_path / "job.pcap"

    def wire(shim, **more):
        env = {"LD_PRELOAD": preloads_for_tcp(mpi, tmp_path), **more}
        options = {"shim": shim, "tcp": True, "prefix": [*ISOLATED, capture]}
        passes(mpi, 2, "window_markers", env=env, **options)
        return b"".join(tcp_streams(capture))

    plain = wire(shim=False, OMPI_MCA_osc="^ucx")  # Debian also leaves out the one that serves TCP
    assert b"one-sided secret" in plain
    sealed = wire(shim=True)
    assert len(sealed) > 5_000_000, "the data went another way"
    assert b"one-sided secret" not in sealed


@pytest.mark.parametrize(("gets", "size"), [(0, 8), (0, 600_000), (1, 30_000)])
def test_tampering_ends_the_job(mpi, gets, size):
    env = {"SPY_TAMPER": f"Isend {gets} 101", "GETS": gets, "ACCESS_BYTES": size}
    job = launch(mpi, 2, "window_traffic_is_altered", env=env, preloads=["spy"], timeout=60)
    assert_stopped(job, "one-sided", "failed authentication")


def test_a_fatal_error_names_the_call(mpi):
    assert_stopped(launch(mpi, 2, "put_outside_an_epoch_is_fatal"), "MPI_Put:")


@pytest.mark.parametrize("module", ["mpi", "mpi_f08"])
def test_fortran_reads_the_attributes(mpi, module, tmp_path):
    require(f"mpif90.{mpi}", "gfortran")
    if (built(mpi, "cases").parent / f"fortran_{module}.unavailable").exists():
        pytest.skip(f"gfortran cannot read this MPI's module {module}")
    window = "type(MPI_Win)" if module == "mpi_f08" else "integer"
    words = [
        f"mpif90.{mpi}",
        f"-DBINDING={module}",
        f"-DWINDOW={window}",
        "-o",
        tmp_path / "window",
    ]
    subprocess.run([*words, FOLDER / "window.F90"], check=True, timeout=120)
    job = run_job(mpi, 2, [tmp_path / "window"])
    assert (job.returncode, job.stdout.split()) == (0, ["passed", "passed"]), job.stderr
