"""The shim under MPI_THREAD_MULTIPLE, and beside its own threads. scripts/test-threads runs these
under ThreadSanitizer, and repeats them THREAD_TEST_RUNS times."""

import os

import pytest

from mpi_jobs import MPIS
from mpi_programs import functions_of
from shim_cases import passes

CASES = (
    "threads_make_communicators threads_make_intercommunicators threads_share_a_link"
    " messages_from_threads threads completed_by_another_thread progress_inside_barrier"
    " threads_draw_tickets threads_make_windows"
)


@pytest.mark.parametrize("mpi", MPIS)
def test_threads(mpi):
    cases = CASES + (" partitioned_from_threads" if "MPI_Psend_init" in functions_of(mpi) else "")
    for _ in range(int(os.environ.get("THREAD_TEST_RUNS", "1"))):
        passes(mpi, 2, cases, env={"HEAR_THREADS": 2})
