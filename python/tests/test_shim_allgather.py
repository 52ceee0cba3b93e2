"""The all-gather algorithms on real MPI libraries; the cases are in allgather_cases.cpp."""

import pytest

from mpi_jobs import MPIS, is_intel
from shim_cases import assert_stopped, launch, passes, report_of

OPENMPI, MPICH = MPIS
TRUST = {"HEAR_TRUST": "node"}
CHECKS = "allgather_results allgather_secrecy allgather_tampering"


def on_nodes(count, *, by_block=False):
    if is_intel("mpich"):
        pytest.skip("Intel MPI cannot treat one machine as several nodes")
    return {
        "MPIR_CVAR_NUM_CLIQUES": count,
        "MPIR_CVAR_CLIQUES_BY_BLOCK": int(by_block),
        "NODES": count,
    }


@pytest.mark.parametrize("mpi", [MPICH])
@pytest.mark.parametrize(
    ("ranks", "nodes", "by_block"), [(4, 2, True), (5, 3, False), (5, 2, True), (6, 3, False)]
)
def test_every_algorithm_on_several_nodes(mpi, ranks, nodes, by_block):
    passes(mpi, ranks, CHECKS, env=TRUST | on_nodes(nodes, by_block=by_block), preloads=["tap"])


@pytest.mark.parametrize("mpi", [MPICH])
def test_nodes_of_three_ranks_and_one(mpi):
    passes(mpi, 5, "allgather_lopsided", env=TRUST | on_nodes(2))


@pytest.mark.parametrize("mpi", [OPENMPI])
def test_every_algorithm_on_one_node(mpi):
    cases = "allgather_results allgather_secrecy allgather_windows_are_freed_alone"
    passes(mpi, 3, cases, env=TRUST, preloads=["tap"])


@pytest.mark.parametrize("mpi", MPIS)
def test_without_trust_no_rank_is_sent_plaintext(mpi, tmp_path):
    report = report_of(tmp_path, mpi, 8 if mpi == "openmpi" else 3, CHECKS, preloads=["tap"])
    assert report["node_local"]["bytes"] == 0


@pytest.mark.parametrize("mpi", [MPICH])
def test_windows_are_freed_alone_and_auto_can_do_without(mpi):
    cases = "allgather_without_room_for_a_window allgather_windows_are_freed_alone"
    passes(mpi, 4, cases, env=TRUST | on_nodes(2), preloads=["tap"])


@pytest.mark.parametrize("mpi", [MPICH])
def test_a_forced_algorithm_without_its_window_stops_the_job(mpi):
    env = TRUST | on_nodes(2) | {"HEAR_ALLGATHER": "hs2"}
    job = launch(mpi, 3, "allgather_without_room_for_a_window", env=env, preloads=["tap"])
    assert_stopped(job, "HEAR_ALLGATHER", "shared memory")


@pytest.mark.parametrize("mpi", [MPICH])
def test_extra_memory_is_less_than_a_block(mpi):
    passes(mpi, 2, "allgather_memory", env=TRUST | on_nodes(2))


# Each rank's blocks add up to 44 bytes, with the harness's own all-gather. Of the four ranks, two
# seal three blocks each in O-Ring, and two seal two each in HS1.
@pytest.mark.parametrize("mpi", [MPICH])
@pytest.mark.parametrize(("algorithm", "rounds", "sealed"), [("o-ring", 3, 6), ("hs1", 1, 4)])
def test_the_setting_chooses_the_algorithm(mpi, algorithm, rounds, sealed, tmp_path):
    env = TRUST | on_nodes(2) | {"HEAR_ALLGATHER": algorithm, "ROUNDS": rounds}
    report = report_of(tmp_path, mpi, 4, "allgather_setting", env=env, preloads=["tap"])
    assert report["collectives"]["bytes"] == 44 * sealed
    assert report["node_local"]["bytes"] > 0


@pytest.mark.parametrize("mpi", MPIS)
def test_sharing_plaintext_needs_trust(mpi):
    job = launch(mpi, 2, "allgather_results", env={"HEAR_ALLGATHER": "c-ring"})
    assert_stopped(job, "HEAR_ALLGATHER", "HEAR_TRUST=node")
