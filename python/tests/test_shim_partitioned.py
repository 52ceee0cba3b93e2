"""Partitioned messages. test_mpi_capture.py looks for them on the wire."""

import pytest

from mpi_jobs import MPIS
from mpi_programs import require_function
from shim_cases import assert_stopped, launch, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)


@pytest.fixture(autouse=True)
def partitioned_calls(mpi):
    require_function(mpi, "MPI_Psend_init")


def test_partitioned_messages(mpi):
    cases = "arrival match_in_order_of_init from_threads with_nobody mistakes"
    passes(mpi, 3, " ".join(f"partitioned_{case}" for case in cases.split()))


def test_the_report_counts_their_bytes(mpi, tmp_path):
    report = report_of(tmp_path, mpi, 2, "partitioned_restarts")
    assert report["point_to_point"]["bytes"] == 2 * 3 * (24 + 60_000 + 960_000)
    assert report["unprotected"] == {}


def test_tampering_is_an_error(mpi):
    job = launch(mpi, 2, "partitioned_restarts", env={"SPY_TAMPER": "Issend 1 0"}, preloads=["spy"])
    assert_stopped(job, "failed authentication")
