"""Communicators, requests, threads and memory under the shim."""

import pytest

from mpi_jobs import MPIS
from test_shim_harness import calls_by_scheme, passes, report_of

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
    env = {"OMPI_MCA_io": "romio321", "HEAR_UNPROTECTED": "io=allow"}
    passes(mpi, 2, "reentry_from_file_io", env=env, cwd=tmp_path)


def test_keys_outlive_callbacks_in_finalize(mpi, tmp_path):
    assert calls_by_scheme(report_of(tmp_path, mpi, 2, "callback_in_finalize")) == {"aligned": 4}


def test_spawned_processes(mpi):
    if mpi == "mpich":
        pytest.skip("MPICH over UCX cannot spawn")
    assert (
        passes(mpi, 2, "spawn", env={"HEAR_UNPROTECTED": "spawn=allow"}).stdout.count("passed") == 3
    )


def test_sessions(mpi):
    if mpi != "mpich":
        pytest.skip("Open MPI 4 has no sessions")
    assert "hear: " in passes(mpi, 2, "session").stderr


def test_no_pad_is_used_twice(mpi):
    passes(mpi, 4, "distinct_pads", env={"HEAR_PIPELINING_BLOCK_SIZE": 32}, preloads=["spy"])


@pytest.mark.parametrize("cases", ["many_communicators many_persistent_requests", "many_calls"])
def test_memory_stays_flat(mpi, cases):
    passes(mpi, 2, cases, env={"NAP_POLLS": 2048}, timeout=600)


def test_extra_memory_is_bounded(mpi):
    passes(mpi, 2, "huge_message", env={"HEAR_MPOOL_SIZE": 4})


def test_a_count_beyond_int(mpi):
    if mpi != "mpich":
        pytest.skip("Open MPI 4 has no large counts")
    passes(mpi, 2, "count_beyond_int")
