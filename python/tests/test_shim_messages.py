"""Point-to-point messages and the collectives that do not reduce, under the shim."""

import os

import pytest

from mpi_jobs import MPIS, is_intel, version_of
from shim_cases import passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)

SENDS = (
    "standard_sends other_send_modes exchanges synchronous_sends_wait buffered_sends"
    " two_small_sends progress_inside_barrier freed_sends"
)
RECEIVES = (
    "wildcards_and_order probes null_peers cancelled_receives mixed_requests truncation"
    " bad_message_arguments messages_from_threads"
)
DATATYPES = "derived_datatypes predefined_type_with_a_gap"
COLLECTIVES = "broadcasts gathers_and_scatters all_to_alls neighbourhoods"


def test_two_ranks(mpi):
    passes(mpi, 2, f"{SENDS} {RECEIVES} {DATATYPES}")


def test_one_rank(mpi):
    passes(mpi, 1, f"standard_sends exchanges {RECEIVES}")


def test_three_ranks_over_tcp(mpi):
    cases = "exchanges wildcards_and_order progress_inside_barrier messages_between_groups"
    passes(mpi, 3, cases, env={"HEAR_KEY_BITS": 256}, tcp=True)


@pytest.mark.parametrize(
    ("settings", "bound"),
    [
        ({"HEAR_THREADS": 2, "HEAR_KEY_BITS": 256}, False),
        ({"HEAR_THREADS": 3, "HEAR_CHUNKS": 1, "HEAR_KEY_BITS": 128}, False),
        ({"HEAR_THREADS": 8, "HEAR_CHUNKS": 7, "HEAR_CHOP_ABOVE": 0}, True),
    ],
    ids=["auto-2", "1-3", "7-8-bound"],
)
def test_chopping(mpi, settings, bound):
    wrapper = ["taskset", "-c", min(os.sched_getaffinity(0))] if bound else []
    cases = "chopping_threads standard_sends predefined_type_with_a_gap"
    passes(mpi, 1 if bound else 2, cases, env=settings, wrapper=wrapper)


@pytest.mark.parametrize("shim", [True, False], ids=["shim", "control"])
def test_eager_sends_complete_unmatched(mpi, shim, tmp_path):
    # The most that goes eagerly through shared memory.
    limit = 4016 if mpi == "openmpi" and version_of(mpi) >= (5, 0) else 4040
    passes(mpi, 2, "eager_sends", env={"EAGER_BYTES": limit}, cwd=tmp_path, shim=shim)


def test_a_callback_sends_inside_finalize(mpi, tmp_path):
    report = report_of(tmp_path, mpi, 2, "messages_in_finalize")
    assert report["point_to_point"]["calls"] == 2 * 3 * 9  # ranks, calls and sizes


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 5])
def test_collectives(mpi, ranks):
    passes(mpi, ranks, COLLECTIVES + (" collectives_between_groups" if ranks in (2, 5) else ""))


def test_tampering_is_an_error_and_leaves_no_data(mpi):
    job = passes(mpi, 3, "tampered_bodies tampered_chunks", preloads=["spy"])
    assert "a message from rank 0 failed authentication" in job.stderr


@pytest.mark.parametrize("change", ["altered", "replayed", "reordered", "truncated", "redirected"])
def test_a_forged_frame_fails_all_later_receives_from_its_sender(mpi, change):
    number = ["altered", "replayed", "reordered", "truncated", "redirected"].index(change) + 1
    job = passes(mpi, 3, "tampered_frames", preloads=["spy"], env={"CHANGE": number})
    assert "a message from rank 0 failed authentication" in job.stderr


def test_memory_is_bounded(mpi):
    # The peak only rises, so the case with the smaller buffers goes first.
    # It varies with timing, up to about 96 MiB. A sender without a budget would take 367 MiB.
    # Intel MPI touches more of its own shared memory: over 350 MiB without the shim.
    env = {"NAP_POLLS": 2048, "PENDING_MIB": 192 if is_intel(mpi) else 128}
    passes(mpi, 2, "many_pending_messages gibibyte_message", env=env, timeout=600)
