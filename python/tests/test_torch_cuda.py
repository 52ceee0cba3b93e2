"""CUDA tensors, which the backend stages through host memory. The ranks may share one GPU."""

import pytest
import torch
import torch.distributed as dist

from test_torch_calls import move
from test_torch_training import train
from torch_jobs import SMALL_BLOCKS, run, same_bits, seeded

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")


def delay_the_stream():
    torch.cuda._sleep(10**8)


def movements(rank, ranks):
    for shape, dtype in [((7, 301), torch.float32), ((0,), torch.int64), ((), torch.bfloat16)]:
        move(rank, ranks, shape, dtype, "cuda")

    right, left = (rank + 1) % ranks, (rank - 1) % ranks
    sending = dist.isend(seeded(rank, (40, 30)).cuda().t(), right)
    dist.recv(received := torch.empty(40, 30, device="cuda").t(), left)
    sending.wait()
    assert same_bits(received.cpu(), seeded(left, (40, 30)).t())


def test_calls_that_move_data():
    run(movements, 3, **SMALL_BLOCKS)


def reductions(rank, ranks):
    for dtype in (torch.int32, torch.float16, torch.bfloat16, torch.float32):
        on_host = seeded(rank, (ranks * 20, 50), dtype)
        on_gpu = on_host.cuda()
        for tensor in (on_host, on_gpu):
            dist.all_reduce(tensor.t())
        assert same_bits(on_gpu.cpu(), on_host)

        parts = [whole.new_empty(20, 50) for whole in (on_host, on_gpu)]
        for part, whole in zip(parts, (on_host, on_gpu), strict=True):
            dist.reduce_scatter_tensor(part, whole)
        assert same_bits(parts[1].cpu(), parts[0])

    sparse = torch.eye(ranks + 1, device="cuda")[rank].to_sparse()
    dist.all_reduce(sparse)
    assert sparse.to_dense().tolist() == [1] * ranks + [0]


@pytest.mark.parametrize("scheme", ["auto", "scaled"])
def test_reductions_give_the_bits_that_they_give_on_the_host(scheme):
    run(reductions, 3, HEAR_FLOAT=scheme, **SMALL_BLOCKS)


def behind_slow_kernels(rank, ranks):
    tensor = torch.zeros(10**6, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        delay_the_stream()
        tensor.fill_(rank + 1)
        work = dist.all_reduce(tensor, async_op=True)
    work.wait()
    assert (tensor == 3).all()

    def doubled_late(future):
        delay_the_stream()
        return future.value()[0].mul_(2)

    dist.all_reduce(tensor, async_op=True).get_future().then(doubled_late).wait()
    assert (tensor == 12).all()


def test_a_call_waits_for_earlier_kernels_and_later_kernels_for_its_callback():
    run(behind_slow_kernels, 2)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 2e-2), ("float16", 5e-3)]
)
@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
def test_training_follows_gloo_and_replicas_are_identical(parallel, dtype, tolerance):
    arguments = ["--parallel", parallel, "--dtype", dtype, "--device", "cuda"]
    (losses, _, weights), other = run(train, 2, *arguments, HEAR_FLOAT="scaled")
    assert same_bits(other[2], weights)
    # FSDP's reference runs on CPUs, so as not to rely on Gloo's support for CUDA tensors.
    reference = arguments if parallel == "ddp" else arguments[:-2]
    plain_losses, _, _ = run(train, 2, *reference, backend="gloo")[0]
    assert losses == pytest.approx(plain_losses, abs=tolerance)
