"""PyTorch profiles."""

import random

import pytest

from hearsim import InputError
from hearsim.traces import pytorch
from trace_files import Profile, allreduce_us, repeats, replayed, training_step

MIB = 1 << 20


def time_us(path, gigabits=100, **settings):
    return replayed(path, network_bandwidth=f"{gigabits} Gb/s", **settings)["time_s"] * 1e6


@pytest.mark.parametrize("gigabits", [1, 10, 100])
def test_the_network_and_not_the_recorded_wait_decides(tmp_path, gigabits):
    expected = 100 + max(500, allreduce_us(4 * MIB, gigabits)) + 50 + 7
    assert time_us(training_step().save(tmp_path), gigabits) == pytest.approx(expected)


def test_the_result_gives_the_calls_the_recorded_time_and_the_filling(tmp_path):
    run = replayed(training_step().save(tmp_path))
    assert (run["model"]["ranks"], repeats(run)["allreduce"]) == (2, 1)
    assert "rank 0: 1 allreduce. The recorded run took 3.057 ms (measured)." in run["notes"][0]
    assert any("only rank 0 of 2" in note for note in run["notes"])


def overlapped(states_waits):
    """Two allreduces were over before a kernel needed one of them, so no gap shows which."""
    profile = Profile()
    profile.kernel(0, 0, 100)
    profile.collective(10, 100, 110, profile.describe("allreduce", MIB), stream=20)
    profile.collective(20, 100, 120, profile.describe("allreduce", 1024, group="1"), stream=24)
    recorded = profile.call("cudaEventRecord", 21)
    profile.kernel(30, 100, 200)
    waiting = profile.call("cudaStreamWaitEvent", 40)
    if states_waits:
        wait = {"wait_on_stream": 24, "wait_on_cuda_event_record_corr_id": recorded}
        wait |= {"correlation": waiting, "stream": 7}
        profile.event("cuda_sync", "Stream Wait Event", 40, 41, wait, (0, 7))
    profile.kernel(50, 200, 5200)
    return profile


def test_a_wait_that_took_no_time_holds_on_a_slower_network(tmp_path):
    path = overlapped(states_waits=False).save(tmp_path)
    assert time_us(path, 10) == pytest.approx(100 + allreduce_us(4 * MIB, 10) + 5000, rel=1e-3)


def test_stated_waits_replace_the_guess(tmp_path):
    assert time_us(overlapped(states_waits=True).save(tmp_path), 10) == pytest.approx(5200)


def test_a_stream_that_stood_idle_until_a_collective_ended_waits_for_it(tmp_path):
    profile = Profile()
    profile.collective(0.5, 1, 4000, profile.describe("allreduce", MIB))
    profile.kernel(5, 4000, 4010)
    assert time_us(profile.save(tmp_path)) == pytest.approx(10.5 + allreduce_us(4 * MIB))


def test_kernels_without_launches_follow_those_that_ended_before_them(tmp_path):
    profile, described = Profile(), Profile().describe("allreduce", MIB)
    profile.event("kernel", "gemm", 0, 1000, thread=(0, 7))
    profile.event("kernel", "ncclKernel_AllReduce", 1000, 9000, described, (0, 20))
    profile.event("kernel", "gemm", 9000, 9500, thread=(0, 7))
    assert time_us(profile.save(tmp_path)) == pytest.approx(1500 + allreduce_us(4 * MIB))


@pytest.mark.parametrize("call", ["cudaStreamSynchronize", "cudaEventSynchronize", "cudaMemcpy"])
def test_a_blocked_host_does_not_compute(tmp_path, call):
    profile = Profile()
    profile.collective(0.5, 1, 4000, profile.describe("allreduce", MIB))
    correlation = profile.call(call, 5, 4003)
    if call == "cudaMemcpy":
        profile.event("gpu_memcpy", "Memcpy DtoH", 4000, 4000, {"correlation": correlation}, (0, 7))
    profile.event("cpu_op", "aten::add", 4003, 4020)
    assert time_us(profile.save(tmp_path)) == pytest.approx(20.5 + allreduce_us(4 * MIB))


@pytest.mark.parametrize("seed", range(3))
def test_kernels_are_merged_without_changing_the_time(tmp_path, seed):
    """One stream, which is now ahead of the host and now behind it."""
    profile, draw, launch, end = Profile(world_size=1), random.Random(seed), 0, 0
    profile.event("cpu_op", "aten::mm", 0, 1)
    for number in range(600):
        launch += draw.randint(1, 40)
        begin = max(launch, end)
        profile.kernel(launch, begin, end := begin + draw.randint(1, 40))
        if number % 200 == 199:
            profile.call("cudaDeviceSynchronize", launch, end)
            launch = end
    (trace,) = pytorch.read(profile.data())
    assert len(trace) < 20
    assert time_us(profile.save(tmp_path)) == pytest.approx(end)


def test_groups_come_from_shortened_lists(tmp_path):
    profile = Profile(rank=1, world_size=128)
    profile.collective(1, 1, 2, profile.describe("allreduce", 1024, "4", range(1, 128, 2)))
    profile.collective(3, 3, 4, profile.describe("_allgather_base", 1024, "9", [0, 1]), stream=24)
    run = replayed(profile.save(tmp_path))
    assert run["wire_packets"] == 128 * 2 + 128 * 2
    assert run["check"]["elements"] == 2 * 1024 + 64 * 2 * 4096


def test_a_batch_of_messages_runs_side_by_side(tmp_path):
    for rank in range(3):
        profile = Profile(rank, 3)
        receive = profile.describe("recv", 1024, **{"Src Rank": (rank - 1) % 3})
        send = profile.describe("send", 1024, **{"Dst Rank": (rank + 1) % 3})
        profile.event("cpu_op", "record_param_comms", 0, 1, receive)
        profile.event("cpu_op", "record_param_comms", 1, 2, send)
        profile.kernel(3, 3, 900, "ncclDevKernel_SendRecv", 20)
        profile.save(tmp_path)
    assert time_us(tmp_path) == pytest.approx(3 + allreduce_us(4096))


def annotated(backend, shapes=True, streams=(20,)):
    """Of gloo, or of a PyTorch whose kernels say nothing of their collective."""
    profile = Profile()
    tensor = {"Input Dims": [[512, 512]], "Input type": ["c10::BFloat16"]} if shapes else {}
    for at, stream in zip((0, 10), streams, strict=False):
        profile.event("cpu_op", "c10d::allreduce_", at, at + 4)
        if backend == "gloo":
            profile.event("user_annotation", "gloo:all_reduce", 2, 7000, tensor, (100, 2))
        else:
            profile.event("user_annotation", "nccl:all_reduce", at + 1, at + 4, tensor)
            profile.kernel(at + 2, at + 2, 7000, "ncclKernel_AllReduce_RING_LL_Sum_half", stream)
            profile.call("cudaDeviceSynchronize", at + 4, 7000)
    profile.event("cpu_op", "aten::add", 7000, 7030)
    return profile


@pytest.mark.parametrize(("backend", "start_us"), [("gloo", 0), ("nccl", 2)])
def test_shapes_give_the_size_where_kernels_do_not(tmp_path, backend, start_us):
    path = annotated(backend).save(tmp_path)
    assert time_us(path) == pytest.approx(start_us + allreduce_us(MIB // 2) + 30)


def without_kernels():
    profile = Profile()
    profile.event("cpu_op", "record_param_comms", 0, 1, profile.describe("allreduce", 8))
    return profile


def with_irregular_group():
    profile = Profile(world_size=128)
    profile.collective(1, 1, 2, profile.describe("allreduce", 8, "1", [*range(40), 77]))
    return profile


@pytest.mark.parametrize(
    ("profile", "lack"),
    [
        (annotated("nccl", shapes=False), "does not give the size of nccl:all_reduce"),
        (annotated("gloo", shapes=False), "does not give the size of gloo:all_reduce"),
        (annotated("nccl", streams=(20, 24)), "several process groups whose members are unknown"),
        (without_kernels(), "has no NCCL kernels"),
        (with_irregular_group(), "members of the process group"),
    ],
)
def test_a_profile_that_lacks_something_says_how_to_record_it(tmp_path, profile, lack):
    with pytest.raises(InputError, match=f"{lack}.*record_shapes=True"):
        replayed(profile.save(tmp_path))
