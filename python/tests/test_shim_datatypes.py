"""Typemaps against the library's packing, and datatypes that are too large to copy."""

import pytest

from mpi_jobs import MPIS, run_job
from shim_cases import built, passes

pytestmark = pytest.mark.parametrize("mpi", MPIS)

TYPEMAP_CASES = [
    "random_types_and_ranges",
    "contiguous_types",
    "basic_types_and_bounds",
    "damaged_typemaps",
    "checks_of_arguments",
]


def test_typemaps_agree_with_the_library(mpi):
    job = run_job(mpi, 1, [built(mpi, "typemap_test"), *TYPEMAP_CASES], shim=False)
    assert job.returncode == 0, job.stdout + job.stderr
    assert job.stdout.splitlines() == [f"passed {case}" for case in TYPEMAP_CASES]


def test_a_message_that_ends_inside_an_element_is_treated_as_by_the_library(mpi):
    passes(mpi, 2, "message_ends_inside_an_element")


def test_large_elements_take_no_memory(mpi):
    passes(mpi, 2, "element_over_two_gibibytes large_subarray")
