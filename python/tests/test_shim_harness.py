"""The harness of libhear-compat/tests notices a wrong result."""

import pytest

from mpi_jobs import MPIS
from shim_cases import launch


@pytest.mark.parametrize("mpi", MPIS)
def test_an_altered_result_fails_its_case(mpi):
    job = launch(mpi, 2, "masked_sum", env={"SPY_TAMPER": "Allreduce 1 0"}, preloads=["spy"])
    assert job.returncode != 0
    assert "FAILED masked_sum" in job.stdout
    assert "wrong at element 50" in job.stderr
