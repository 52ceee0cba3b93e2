"""`scaled` in the shim, the pipeline of two rounds, and the settings that choose a float sum."""

import re

import pytest

from hearsim import _native
from hearsim._base.schemes import SCHEMES
from mpi_jobs import MPIS, is_intel, version_of
from shim_cases import assert_stopped, calls_by_scheme, launch, on_rank, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)

SCALED = {"HEAR_FLOAT": "scaled", "HEAR_PIPELINING_BLOCK_SIZE": 1024}
BLOCK_CASES = "scaled_error_bound scaled_non_finite_blocks scaled_same_bits"


def settings_id(value: object) -> str | None:
    return "-".join(map(str, value.values())) if isinstance(value, dict) else None


@pytest.mark.parametrize(
    ("ranks", "settings"),
    [
        (2, {"LONG_COUNT": 3001}),
        (3, {"LONG_COUNT": 3001, "HEAR_SCALE_BLOCK": 100, "HEAR_GAMMA": 16, "HEAR_MPOOL_SIZE": 2}),
        # A verified block is at least 64 KiB.
        (2, {"LONG_COUNT": 17_001, "HEAR_SCALE_BLOCK": 77, "HEAR_GAMMA": 5, "HEAR_VERIFY": 1}),
    ],
    ids=settings_id,
)
def test_every_type_collective_and_form(mpi, ranks, settings, tmp_path):
    cases = f"float_forms {BLOCK_CASES} prefixes_keep_small_values masked_sum"
    report = report_of(tmp_path, mpi, ranks, cases, env={**SCALED, **settings})
    assert set(calls_by_scheme(report)) == {"scaled", "exact", "sealed", "masked"}


@pytest.mark.parametrize(
    "settings", [{}, {"HEAR_VERIFY": 1, "HEAR_MPOOL_SIZE": 3}], ids=settings_id
)
def test_only_masked_integer_sums_reach_the_library(mpi, settings, tmp_path):
    env = {**SCALED, **settings}
    report = report_of(tmp_path, mpi, 2, "scaled_wire", env=env, preloads=["spy"])
    assert set(calls_by_scheme(report)) == {"scaled"}
    assert report["offloadable_share"] == 1


def test_the_check_for_integer_sums_fails_under_hfp(mpi):
    env = {"HEAR_FLOAT": "hfp", "TOLERANCE": 1e-5}
    job = launch(mpi, 2, "scaled_wire", env=env, preloads=["spy"])
    assert "is no built-in integer sum" in job.stderr


@pytest.mark.parametrize(
    ("scheme", "case"),
    [("scaled", "scaled_adds_one_call"), ("aligned", "aligned_exponents_travel_beside_data")],
)
def test_the_first_round_runs_ahead_in_bounded_memory(mpi, scheme, case):
    passes(mpi, 2, case, env={**SCALED, "HEAR_FLOAT": scheme}, preloads=["spy"])
    passes(mpi, 2, "huge_float_sum", env={"HEAR_FLOAT": scheme, "HEAR_MPOOL_SIZE": 4})


@pytest.mark.parametrize("round_index", [0, 1])
def test_both_rounds_are_verified(mpi, round_index):
    env = {**SCALED, "HEAR_VERIFY": 1, "SPY_TAMPER": f"Iallreduce 1 {round_index}"}
    job = launch(mpi, 2, "pending_float_sum", env=env, preloads=["spy"])
    assert_stopped(job, "MPI_Iallreduce", "verification")


@pytest.mark.parametrize(
    ("settings", "scheme"),
    [({"HEAR_FLOAT": "scaled", "HEAR_GAMMA": 5}, "scaled"), ({"HEAR_FLOAT": "aligned"}, "aligned")],
    ids=settings_id,
)
def test_16_bit_floats(mpi, settings, scheme, tmp_path):
    if mpi == "openmpi" and version_of(mpi) < (5, 0):
        pytest.skip("this MPI has no 16-bit float")
    report = report_of(tmp_path, mpi, 2, "short_floats", env={**SCALED, **settings})
    assert set(calls_by_scheme(report)) == {scheme, "sealed"}


def test_shares_of_a_node_keep_the_scale_blocks(mpi, tmp_path):
    if mpi != "mpich" or is_intel(mpi):
        pytest.skip("only MPICH can treat one machine as several nodes")
    env = {**SCALED, "HEAR_SCALE_BLOCK": 100, "HEAR_TRUST": "node", "MPIR_CVAR_NUM_CLIQUES": 2}
    report = report_of(tmp_path, mpi, 4, "scaled_non_finite_blocks", env=env)
    assert 2 * report["schemes"]["scaled"]["bytes"] == 4 * 5003 * (4 + 8 + 8 + 16)


# A float64 costs a link 8 + 2.25 h bytes under `aligned` and 8 h sealed, with h = 2 (P - 1) / P.
@pytest.mark.parametrize(("ranks", "scheme"), [(3, "sealed"), (4, "aligned")])
def test_auto_puts_the_fewer_bytes_on_a_link(mpi, ranks, scheme, tmp_path):
    assert calls_by_scheme(report_of(tmp_path, mpi, ranks, "pending_float_sum")) == {scheme: ranks}


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"HEAR_GAMMA": 3}, "HEAR_GAMMA=3 has no effect on float sums under auto"),
        ({"HEAR_FLOAT": "hfp", "HEAR_SCALE_BLOCK": 64}, "HEAR_SCALE_BLOCK=64 has no effect"),
        ({"HEAR_FLOAT": "scaled", "HEAR_SCALE_BLOCK": 0}, "HEAR_SCALE_BLOCK: '0' is not"),
    ],
    ids=settings_id,
)
def test_a_parameter_that_cannot_apply_stops_the_job(mpi, settings, phrase):
    assert_stopped(launch(mpi, 1, "masked_sum", env=settings), phrase)


def test_start_up_names_the_weakness_and_an_unused_parameter(mpi):
    job = passes(mpi, 1, "masked_sum", env={**SCALED, "HEAR_DELTA": 3})
    assert "warning: HEAR_DELTA=3 has no effect on float sums under scaled" in job.stderr
    assert "Float sums: scaled, which loses elements far below the largest" in job.stderr


def test_ranks_with_different_scale_blocks(mpi):
    job = launch(mpi, 2, "masked_sum", env=SCALED, wrapper=on_rank(1, "HEAR_SCALE_BLOCK=64"))
    assert_stopped(job, "disagree", "HEAR_SCALE_BLOCK=auto", "HEAR_SCALE_BLOCK=64")


def test_the_choices_and_their_help_follow_the_table(mpi):
    names = [name for name, row in SCHEMES.items() if row.encrypts and row.fits("float32")]
    assert_stopped(launch(mpi, 1, "masked_sum", env={"HEAR_FLOAT": "masked"}), ", ".join(names))
    (text,) = (row["help"] for row in _native.settings() if row["name"] == "HEAR_FLOAT")
    assert re.split(", | or ", text.rpartition(": ")[2]) == names
