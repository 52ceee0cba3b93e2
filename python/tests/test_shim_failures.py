"""Start-up, refusals and tampering: a clear error, and never a hang or a wrong answer."""

import secrets

import pytest

from mpi_jobs import MPIS, installed_shim_path, run_job, version_of
from shim_cases import assert_stopped, built, launch, on_rank, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def key_file(path, mode=0o600):
    path.write_text(secrets.token_hex(32))
    path.chmod(mode)
    return path


def messages(job):
    return [line for line in job.stderr.splitlines() if line.startswith("hear: ")]


def test_one_start_up_line(mpi):
    (line,) = messages(passes(mpi, 3, "masked_sum"))
    assert "messages and collectives are encrypted" in line
    assert "Keys are not authenticated" in line


def test_quiet_leaves_only_the_warning_of_an_unknown_name(mpi):
    (line,) = messages(passes(mpi, 2, "masked_sum", env={"HEAR_QUIET": 1, "HEAR_VERFY": 1}))
    assert "warning: HEAR_VERFY" in line


def test_the_shim_of_the_other_mpi_names_the_mismatch(mpi):
    other = installed_shim_path("mpich" if mpi == "openmpi" else "openmpi")
    if not other.exists():
        pytest.skip("only one MPI is installed")
    command = [built(mpi, "cases"), "masked_sum"]
    job = run_job(mpi, 1, command, env={"LD_PRELOAD": other}, shim=False)
    assert_stopped(job, f"--mpi {mpi}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HEAR_FLOAT", "plain"),
        ("HEAR_GAMMA", "33"),
        ("HEAR_VERIFY", "yes"),
        ("HEAR_MPOOL_SIZE", "0"),
        ("HEAR_PIPELINING_BLOCK_SIZE", "8k"),
    ],
)
def test_a_bad_value_on_one_rank(mpi, name, value):
    job = launch(mpi, 2, "masked_sum", wrapper=on_rank(1, f"{name}={value}"))
    assert_stopped(job, "rank 1", name, value)


@pytest.mark.parametrize(
    "assignment", ["HEAR_FLOAT=exact", "HEAR_VERIFY=1", "HEAR_TRUST=node", "HEAR_MPOOL_SIZE=2"]
)
def test_ranks_that_disagree(mpi, assignment):
    job = launch(mpi, 3, "masked_sum", wrapper=on_rank(1, assignment))
    assert_stopped(job, "disagree", assignment)


def test_a_shared_key_file(mpi, tmp_path):
    env = {"HEAR_KEY_FILE": key_file(tmp_path / "key")}
    assert report_of(tmp_path, mpi, 3, "masked_sum", env=env)["authenticated"]


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("other", "failed authentication"),
        ("", "failed authentication"),
        ("readable", "open to other users"),
        ("missing", "cannot be read"),
    ],
)
def test_a_bad_key_file_on_one_rank(mpi, name, phrase, tmp_path):
    key_file(tmp_path / "other")
    key_file(tmp_path / "readable", 0o644)
    env = {"HEAR_KEY_FILE": key_file(tmp_path / "key")}
    wrapper = on_rank(1, f"HEAR_KEY_FILE={name and tmp_path / name}")
    assert_stopped(launch(mpi, 2, "masked_sum", env=env, wrapper=wrapper), "HEAR_KEY_FILE", phrase)


# Of two ranks, each makes one Sendrecv in the key exchange, and rank 0 one Send.
@pytest.mark.parametrize(
    ("case", "tampering", "verify", "call", "phrase"),
    [
        ("masked_sum", "Sendrecv 1 0", 0, "MPI_Init", "tampered"),
        ("masked_sum", "Send 0 0", 0, "MPI_Init", "tampered"),
        ("masked_sum", "Allreduce 1 0", 1, "MPI_Allreduce", "verification"),
        ("masked_reduce", "Reduce 0 0", 1, "MPI_Reduce", "verification"),
        ("pending_float_sum", "Iallreduce 0 0", 1, "MPI_Iallreduce", "verification"),
        ("pending_float_sum", "Isend 0 0", 0, "MPI_Iallreduce", "authentication"),
        ("sealed_maximum", "Sendrecv 1 1", 0, "MPI_Allreduce", "authentication"),
    ],
)
def test_tampering(mpi, case, tampering, verify, call, phrase):
    env = {"SPY_TAMPER": tampering, "HEAR_VERIFY": verify, "HEAR_FLOAT": "aligned"}
    assert_stopped(launch(mpi, 2, case, env=env, preloads=["spy"]), call, phrase)


def test_bad_arguments_reach_the_error_handler(mpi):
    passes(mpi, 3, "bad_arguments")


def test_a_refusing_scheme_reaches_the_error_handler(mpi):
    job = passes(mpi, 3, "refused_scheme", env={"HEAR_FLOAT": "hfp", "HEAR_DELTA": 0})
    assert "HEAR_* settings" in job.stderr


@pytest.mark.parametrize(
    ("case", "call"),
    [("abort_on_own_value", "MPI_Allreduce"), ("abort_on_own_value_later", "MPI_Iallreduce")],
)
def test_a_value_that_the_scheme_cannot_hold(mpi, case, call):
    job = launch(mpi, 2, case, env={"HEAR_FLOAT": "fixed"})
    assert_stopped(job, "rank 1", call, "HEAR_FLOAT")


@pytest.mark.parametrize("handler", ["MPI_ERRORS_ARE_FATAL", "MPI_ERRORS_ABORT"])
def test_a_freed_communicator_keeps_its_fatal_handler(mpi, handler):
    if handler == "MPI_ERRORS_ABORT" and version_of(mpi) < (5, 0):
        pytest.skip("Open MPI 4 lacks this handler, and MPICH 4.0 crashes when it is set")
    env = {"ERRORS_ABORT": int(handler == "MPI_ERRORS_ABORT")}
    job = launch(mpi, 2, "abort_after_freeing_the_communicator", env=env)
    assert_stopped(job, "rank 0", "MPI_Wait")


def test_gpu_buffers(mpi):
    passes(mpi, 2, "managed_gpu_buffer", preloads=["gpu_mock"])
    job = launch(mpi, 2, "abort_on_gpu_buffer", preloads=["gpu_mock"])
    assert_stopped(job, "rank 1", "MPI_Allreduce", "GPU buffers", "host memory")
