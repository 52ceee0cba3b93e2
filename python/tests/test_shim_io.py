"""Collective and ordered I/O, through each library's own I/O layer."""

import pytest

from captures import ISOLATED, require_capturing, tcp_streams
from mpi_jobs import MPIS, run_job, version_of
from mpi_programs import preload
from shim_cases import built, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)

CASES = (
    "io_contiguous_views io_coarse_views io_fine_views io_left_to_the_library io_mixed_views"
    " io_in_the_background io_past_the_end io_ordered io_sequential io_mistakes"
    " io_failure_reaches_all_ranks io_irregular_views"
)


def test_files_hold_what_was_written(mpi, tmp_path):
    passes(mpi, 3, CASES, cwd=tmp_path)


def test_romio_inside_open_mpi(mpi, tmp_path):
    if mpi != "openmpi":
        pytest.skip("MPICH has no other I/O layer")
    romio = "romio321" if version_of(mpi) < (5, 0) else "romio341"
    passes(mpi, 2, CASES, cwd=tmp_path, env={"OMPI_MCA_io": romio})


def test_only_fine_views_pass_data_between_ranks(mpi, tmp_path):
    cases = "io_contiguous_views io_coarse_views io_ordered io_mixed_views"
    env = {"HEAR_UNPROTECTED": "io=allow"}
    report = report_of(tmp_path, mpi, 2, cases, cwd=tmp_path, env=env)
    assert report["io"]["bytes"] == 0
    assert report["unprotected"] == {}
    report = report_of(tmp_path, mpi, 2, "io_in_the_background", cwd=tmp_path)
    assert report["io"]["bytes"] == 4 * 4 * 2000  # rank 1's ints, to rank 0


def test_only_the_job_without_the_shim_shows_the_data(mpi, tmp_path):
    require_capturing(tmp_path)

    def wire(shim):
        capture = tmp_path / f"{shim}.pcap"
        env = {"OMPI_MCA_fcoll": "vulcan", "LD_PRELOAD": preload("hang_up", tmp_path)}
        options = {"shim": shim, "tcp": True, "prefix": [*ISOLATED, capture], "cwd": tmp_path}
        job = run_job(mpi, 2, [built(mpi, "cases"), "io_markers"], env=env, **options)
        assert job.stdout == "passed io_markers\n", job.stdout + job.stderr
        return b"".join(tcp_streams(capture))

    assert b"MarkInFile" in wire(shim=False)
    sealed = wire(shim=True)
    assert len(sealed) > 8 * 128_000, "the data went another way"
    assert b"MarkInFile" not in sealed


def test_tampering_is_an_error_on_every_rank(mpi, tmp_path):
    env = {"SPY_TAMPER": "Issend 1 0"}
    job = passes(mpi, 2, "io_tampered_write", cwd=tmp_path, env=env, preloads=["spy"])
    assert "failed authentication" in job.stderr
