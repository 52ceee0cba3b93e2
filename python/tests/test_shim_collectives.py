"""Collectives under the shim: trees, unequal counts, refusals, and who waits for whom."""

import pytest

from mpi_jobs import MPIS, is_intel
from shim_cases import launch, passes

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def test_the_shim_refuses_what_the_library_does(mpi):
    native, shimmed = (
        launch(mpi, 1, "error_classes_for_arguments", shim=on) for on in (False, True)
    )
    assert native.returncode == 0, native.stderr
    assert {line.endswith(": 0") for line in native.stdout.splitlines()} == {False, True}
    assert shimmed.stdout.splitlines() == native.stdout.splitlines(), shimmed.stderr


def test_aliases_pass_if_the_librarys_check_is_off(mpi):
    env = {"MPIR_CVAR_COLL_ALIAS_CHECK": 0, "OMPI_MCA_mpi_param_check": 0}
    passes(mpi, 2, "aliases_that_the_user_allows", env=env)


def test_mistakes_are_not_called_tampering(mpi):
    cases = (
        "broadcasts_of_unequal_counts gathers_and_scatters_of_unequal_counts "
        "exchanges_of_unequal_counts null_buffers_go_to_the_handler"
    )
    job = passes(mpi, 4, cases, timeout=60)
    assert "do not give the same lengths" in job.stderr
    # Only a persistent broadcast, here of four lengths on two ranks, explains a handled error.
    assert job.stderr.count("a broadcast") == (8 if mpi == "mpich" else 0)
    assert "authentication" not in job.stderr


def test_trees(mpi):
    cases = (
        "gathers_and_scatters_in_trees short_gathers_and_scatters_take_trees tampered_trees "
        "long_nonblocking_broadcasts"
    )
    passes(mpi, 9, cases, preloads=["spy"], timeout=60)


def test_every_form_combines_in_one_order(mpi):
    passes(mpi, 7, "one_order_of_operations one_order_of_operations_between_groups", timeout=60)


def test_who_waits_and_on_which_thread(mpi):
    cases = (
        "many_pending_collectives_need_no_more_threads persistent_collectives_take_no_communicator"
    )
    if not is_intel(mpi):  # whose own reduce waits for the root
        cases += " reduces_and_scans_do_not_wait_for_the_root"
    passes(mpi, 4, cases, timeout=60)
    passes(mpi, 4, "user_operations", timeout=60)


def test_a_tampered_broadcast_fails_on_its_rank(mpi):
    assert "authentication" in passes(mpi, 3, "tampered_broadcasts", preloads=["spy"]).stderr
