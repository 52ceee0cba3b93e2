"""Communicators, requests, threads and memory under the shim."""

import pytest

import hearsim
from mpi_jobs import MPIS, is_intel, launcher, require_unsanitized, run_job, run_launcher, shim_path
from mpi_programs import require_function, require_sessions_of_subsets
from shim_cases import assert_stopped, built, calls_by_scheme, launch, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)


@pytest.mark.parametrize(
    ("ranks", "cases"),
    [
        (4, "communicators topologies"),
        (4, "pending_duplicates collectives_behind_a_duplicate duplicating_does_not_block"),
        (2, "intercommunicators"),
        (5, "intercommunicators"),
        (3, "completion persistent_in_any_order start_all many_pending freed_before_the_wait"),
        (3, "progress_inside_receive starting_does_not_block wildcard_receive"),
        (2, "threads completed_by_another_thread"),
        (3, "attribute_callbacks ignored_arguments unusual_layouts fortran_kinds"),
    ],
)
def test_cases(mpi, ranks, cases):
    passes(mpi, ranks, cases, env={"HEAR_PIPELINING_BLOCK_SIZE": 32})


def test_a_constructor_does_not_stall_the_split_into_nodes(mpi):
    passes(mpi, 3, "constructing_while_a_reduction_is_pending", env={"HEAR_TRUST": "node"})


def test_the_library_may_reenter(mpi, tmp_path):
    env = {"OMPI_MCA_io": "^ompio", "HEAR_UNPROTECTED": "io=allow"}
    passes(mpi, 2, "reentry_from_file_io", env=env, cwd=tmp_path)


@pytest.mark.parametrize(
    "case",
    ["overlap_in_finalize", "buffered_send_left_to_finalize", "callbacks_run_once_in_reverse"],
)
def test_finalize_has_the_library_to_itself(mpi, case):
    # Open MPI keeps its locks during the callbacks, so other threads may call it then.
    passes(mpi, 2, case, preloads=[] if mpi == "openmpi" else ["lone_finalize"])


def test_a_message_advances_during_a_fortran_callback_in_finalize(mpi):
    job = run_job(mpi, 2, [built(mpi, "fortran_finalize")], timeout=30)
    assert (job.returncode, job.stdout.split()) == (0, ["called"] * 2), job.stderr


def test_a_session_may_outlast_callbacks_in_finalize(mpi):
    require_function(mpi, "MPI_Session_init")
    passes(mpi, 2, "overlap_in_finalize_before_a_session_ends")


def test_a_failed_callback_in_finalize_stops_the_job(mpi):
    if mpi == "openmpi":
        pytest.skip("Open MPI runs the callbacks itself")
    assert_stopped(launch(mpi, 2, "failing_callback_in_finalize"), "MPI_Finalize", "callback")


def test_keys_outlive_callbacks_in_finalize(mpi, tmp_path):
    assert calls_by_scheme(report_of(tmp_path, mpi, 2, "callback_in_finalize")) == {"sealed": 4}


def test_spawned_processes_get_the_shim_from_hear_launch(mpi, monkeypatch):
    if mpi == "mpich" and not is_intel(mpi):
        pytest.skip("MPICH over UCX cannot spawn")
    require_unsanitized()
    monkeypatch.setenv("HEAR_UNPROTECTED", "spawn=allow")
    command = [*launcher(mpi, tcp=True), "-np", "2", built(mpi, "cases"), "spawn"]
    job = hearsim.prepare_launch(command, shim=shim_path(mpi))
    done = run_launcher(job.command, env=job.environment)
    assert (done.stdout.count("passed"), done.stderr.count("are encrypted")) == (3, 2), done.stderr


@pytest.mark.parametrize(
    ("ranks", "case"),
    [
        (3, "session"),
        (1, "session_of_one_process"),
        (2, "intercommunicators_of_a_session"),
        (2, "session_that_starts_with_an_intercommunicator"),
        (2, "session_inside_the_world"),
        (2, "sessions_beside_the_world"),
        (2, "session_ends_with_a_message_pending"),
    ],
)
def test_sessions(mpi, ranks, case, tmp_path):
    require_function(mpi, "MPI_Session_init")
    if "starts_with" in case:
        require_sessions_of_subsets(mpi)
    assert (
        "are encrypted"
        in passes(mpi, ranks, case, env={"HEAR_REPORT": tmp_path / "report.json"}).stderr
    )


@pytest.mark.parametrize(
    ("function", "cases"),
    [
        ("MPI_Request_get_status_all", "statuses_of_many_requests status_of_a_failed_request"),
        ("MPI_Comm_attach_buffer", "automatic_buffer communicator_buffers"),
        ("MPI_Session_attach_buffer", "session_buffers"),
        ("MPIX_Stream_send", "streams"),
    ],
)
def test_calls_newer_than_mpi_4_0(mpi, function, cases):
    require_function(mpi, function)
    passes(mpi, 2, cases, env={"MPIR_CVAR_CH4_RESERVE_VCIS": 1})


@pytest.mark.parametrize(
    ("function", "case", "remedy"),
    [
        ("MPIX_Send_enqueue", "abort_on_enqueue", "without _enqueue"),
        ("MPIX_Threadcomm_init", "abort_on_threads_as_ranks", "parent communicator"),
    ],
)
def test_refused_calls_stop_the_job(mpi, function, case, remedy):
    require_function(mpi, function)
    assert_stopped(launch(mpi, 2, case, env={"HEAR_UNPROTECTED": "allow"}), function, remedy)


def test_a_shrunk_communicator_has_keys(mpi):
    require_function(mpi, "MPIX_Comm_shrink")
    if mpi == "mpich":
        pytest.skip("MPICH crashes in MPIX_Comm_shrink, with or without the shim")
    passes(mpi, 3, "shrunk_communicator")


def test_no_pad_is_used_twice(mpi):
    passes(mpi, 4, "distinct_pads", env={"HEAR_PIPELINING_BLOCK_SIZE": 32}, preloads=["spy"])


@pytest.mark.parametrize("cases", ["many_communicators many_persistent_requests", "many_calls"])
def test_memory_stays_flat(mpi, cases):
    passes(mpi, 2, cases, env={"NAP_POLLS": 2048}, timeout=600)


def test_extra_memory_is_bounded(mpi):
    passes(mpi, 2, "huge_message", env={"HEAR_MPOOL_SIZE": 4})


def test_a_count_beyond_int(mpi):
    require_function(mpi, "MPI_Allreduce_c")
    passes(mpi, 2, "count_beyond_int")
