"""Keys: one for each communicator, agreed only among the ranks of one job that have the shim."""

import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import hearsim
from mpi_jobs import MPIS, is_intel, require_unsanitized, run_job
from mpi_programs import compiled, require_function, require_sessions_of_subsets
from shim_cases import assert_stopped, launch, on_rank, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)

WITHOUT_LAUNCHER_ID = ["env", "-u", "I_MPI_HYDRA_UUID"]


@pytest.fixture
def key(tmp_path):
    return hearsim.keygen(tmp_path / "key")


def test_thousands_of_communicators_have_distinct_keys(mpi):
    job = passes(mpi, 4, "distinct_keys", preloads=["spy"], timeout=600)
    assert int(re.search(r"^(\d+) communicators", job.stderr, re.M)[1]) > 2000


def crossing_network(mpi, folder):
    for pipe in ("a0", "a1", "b0", "b1"):
        os.mkfifo(folder / pipe)
    return compiled("cross_wire", mpi, folder, "-shared", "-fPIC")


def cross_wired(mpi, folder, key, settings, wrapper=()):
    """Runs two jobs with one key file, whose key exchanges go to each other."""
    program = compiled("start_only", mpi, folder)
    relay = crossing_network(mpi, folder)

    def run(own, other, env):
        pipes = {"OWN_PIPES": folder / own, "OTHER_PIPES": folder / other}
        env = {"HEAR_KEY_FILE": key, "LD_PRELOAD": relay, **pipes, **env}
        return run_job(mpi, 2, [*wrapper, program], env=env, timeout=60)

    with ThreadPoolExecutor() as pool:
        return list(pool.map(run, "ab", "ba", settings))


@pytest.mark.parametrize("variable", ["HEAR_JOB_ID", "HEAR_LAUNCH_ID", "SLURM_JOB_ID"])
def test_two_jobs_with_one_key_file_cannot_be_cross_wired(mpi, variable, key, tmp_path):
    for job in cross_wired(mpi, tmp_path, key, [{variable: 11}, {variable: 12}]):
        assert_stopped(job, "belongs to another job", "11", "12")
        assert "started" not in job.stdout


def test_the_launchers_own_id_binds_the_exchange(mpi, key, tmp_path):
    if mpi == "mpich" and not is_intel(mpi):
        pytest.skip("MPICH's launcher exports no id")
    for job in cross_wired(mpi, tmp_path, key, [{}, {}]):
        assert_stopped(job, "belongs to another job", "launcher's id")


def test_jobs_without_any_id_can_be_cross_wired_and_say_so(mpi, key, tmp_path):
    if mpi == "openmpi":
        pytest.skip("Open MPI cannot run without its id")
    for job in cross_wired(mpi, tmp_path, key, [{}, {}], WITHOUT_LAUNCHER_ID):
        assert job.stdout.count("started") == 2
        assert "not bound to this job (set HEAR_JOB_ID)" in job.stderr


def test_two_communicators_of_one_job_cannot_be_cross_wired(mpi, key, tmp_path):
    require_sessions_of_subsets(mpi)
    passes(mpi, 4, "pairs_from_groups", env={"HEAR_KEY_FILE": key})
    env = {"HEAR_KEY_FILE": key, "LD_PRELOAD": crossing_network(mpi, tmp_path)}
    job = launch(mpi, 4, "pairs_from_groups", env=env, cwd=tmp_path, timeout=60)
    assert_stopped(job, "MPI_Comm_create_from_group", "failed authentication")


def test_the_schedulers_id_need_not_reach_every_rank(mpi, key, tmp_path):
    env = {"HEAR_KEY_FILE": key, "HEAR_LAUNCH_ID": "one"}
    report = report_of(tmp_path, mpi, 3, "masked_sum", env=env, wrapper=on_rank(0, "PBS_JOBID=7.a"))
    assert (report["job_id"], report["bound_to_job"]) == ("7.a", True)


def test_a_key_file_can_be_required(mpi, key):
    env = {"HEAR_REQUIRE_KEY_FILE": 1}
    assert_stopped(launch(mpi, 2, "masked_sum", env=env), "HEAR_KEY_FILE is not set", "hear keygen")
    passes(mpi, 2, "masked_sum", env={**env, "HEAR_KEY_FILE": key})


def test_openssl_without_x25519_stops_the_job(mpi, tmp_path):
    config = tmp_path / "openssl.cnf"
    config.write_text(
        "openssl_conf = init\n[init]\nalg_section = algorithms\n"
        "[algorithms]\ndefault_properties = fips=yes\n"
    )
    job = launch(mpi, 2, "masked_sum", env={"OPENSSL_CONF": config})
    assert_stopped(job, "MPI_Init", "OpenSSL failed", "FIPS")


@pytest.mark.parametrize(("ranks", "bare"), [(2, 0), (2, 1), (4, 3)])
def test_a_rank_without_the_shim_is_named(mpi, ranks, bare, tmp_path):
    command = [*on_rank(bare, "LD_PRELOAD="), compiled("sum", mpi, tmp_path)]
    job = run_job(mpi, ranks, command, env={"HEAR_START_TIMEOUT": 1}, timeout=60)
    cause = f"rank {bare} did not answer in 1 s, so it runs without the shim"
    assert_stopped(job, cause, "LD_PRELOAD", f"(host {socket.gethostname()})")


def test_a_rank_of_a_session_without_the_shim_is_named(mpi):
    require_function(mpi, "MPI_Session_init")
    require_unsanitized()
    options = {"env": {"HEAR_START_TIMEOUT": 1}, "wrapper": on_rank(1, "LD_PRELOAD=")}
    assert_stopped(launch(mpi, 2, "session", **options), "rank 1", "without the shim")


@pytest.mark.parametrize("case", ["masked_sum", "session"])
def test_a_rank_that_starts_late_is_not_taken_for_one_without_the_shim(mpi, case):
    if case == "session":
        require_function(mpi, "MPI_Session_init")
    late = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 1 ] && sleep 4; exec "$@"'
    passes(mpi, 2, case, env={"HEAR_START_TIMEOUT": 2}, wrapper=["sh", "-c", late, "sh"])
