"""One transport and one progress engine: many communicators and many pending requests."""

import pytest

from mpi_jobs import MPIS, is_intel
from mpi_programs import require_function
from shim_cases import assert_stopped, launch, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def test_pending_operations_and_communicators(mpi, tmp_path):
    cases = (
        "nonblocking_calls_do_not_block a_hundred_thousand_pending_sends"
        " a_burst_of_sends_is_not_held_back messages_left_on_a_freed_communicator"
        " nearly_all_the_librarys_communicators a_freed_communicator_is_invalid"
        " blocking_and_nonblocking_collectives_in_either_order"
    )
    passes(mpi, 2, cases, cwd=tmp_path, env={"NAP_POLLS": 2048})


def test_a_long_user_reduction_ends_before_a_blocking_call(mpi):
    passes(mpi, 2, "a_long_user_reduction_ends_before_a_blocking_call", timeout=60)


def test_a_fatal_error_names_the_call_and_the_class(mpi):
    job = launch(mpi, 2, "a_fatal_error_names_its_call")
    # Intel's wheels have no names for the classes.
    assert_stopped(job, "MPI_Ssend", "error class" if is_intel(mpi) else "nvalid rank")
    assert "call_errhandler" not in job.stderr


def test_a_callback_of_the_world_communicates_in_finalize(mpi):
    if mpi == "openmpi":
        pytest.skip("Open MPI has closed when it runs these callbacks")
    passes(mpi, 2, "world_attribute_communicates_in_finalize")


def test_an_agreement_needs_no_permission(mpi):
    require_function(mpi, "MPIX_Comm_agree")
    passes(mpi, 3, "agreements")


def test_a_session_starts_on_self(mpi):
    require_function(mpi, "MPI_Session_init")
    passes(mpi, 2, "session_starts_on_self")


def test_messages_inside_a_trusted_node_are_not_sealed(mpi, tmp_path):
    cases = "standard_sends other_send_modes exchanges truncation derived_datatypes"
    report = report_of(tmp_path, mpi, 2, cases, env={"HEAR_TRUST": "node"})
    assert report["node_local"]["bytes"] >= report["point_to_point"]["bytes"] > 0
