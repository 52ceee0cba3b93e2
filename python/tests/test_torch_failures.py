"""Ranks that disagree, stall or die give errors: no garbage, no crash and no hang."""

import os
import sys
import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

from torch_jobs import attempt, errors, run_command, torchrun_command

# Far beyond the harness's own limit, so an error that waited for it would fail the test.
NEVER_S = 3600

DISAGREEMENTS = {
    "size": lambda odd: dist.all_reduce(torch.ones(10**6 if odd else 10)),
    "empty": lambda odd: dist.all_reduce(torch.ones(0 if odd else 10)),
    "shape": lambda odd: dist.all_reduce(torch.ones((2, 3) if odd else (3, 2))),
    "dtype": lambda odd: dist.all_reduce(torch.ones(8, dtype=torch.int32 if odd else None)),
    "operation": lambda odd: dist.all_reduce(torch.ones(8), ReduceOp.AVG if odd else ReduceOp.SUM),
    "root": lambda odd: dist.broadcast(torch.ones(8), int(odd)),
    "order": lambda odd: (
        dist.broadcast(torch.ones(8), 0) if odd else dist.all_reduce(torch.ones(8))
    ),
    "barrier": lambda odd: dist.barrier() if odd else dist.all_gather_object([None] * 3, 1),
    "scatter": lambda odd: dist.reduce_scatter_tensor(torch.ones(2 + odd), torch.ones(6 + 3 * odd)),
}


def disagree(rank, ranks, name):
    with pytest.raises(RuntimeError, match="ranks disagree") as first:
        DISAGREEMENTS[name](rank == 2)
    assert "rank 2" in str(first.value)
    dist.barrier()


@pytest.mark.parametrize("name", DISAGREEMENTS)
def test_every_rank_learns_of_a_disagreement_and_the_group_stays_failed(name):
    for error in errors(disagree, 3, name, timeout_s=NEVER_S):
        assert error.startswith("RunError: barrier cannot run: ranks disagree")


def wrong_receive(rank, ranks, shape, dtype):
    if rank == 0:
        dist.send(torch.ones(6, 100), 1)
    else:
        dist.recv(torch.ones(shape, dtype=dtype), 0)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((1,), None), ((9000,), None), ((100, 6), None), ((6, 100), torch.int32)]
)
def test_a_message_that_does_not_fit_fails_at_both_ends(shape, dtype):
    _, receiver = errors(wrong_receive, 2, shape, dtype, timeout_s=NEVER_S)
    assert "rank 0 sends float32 [6, 100], and rank 1 expects" in receiver


def wrong_split(rank, ranks):
    dist.all_to_all_single(torch.ones(4), torch.ones(4 + rank), [2, 2], [2 + rank, 2])


def test_all_to_all_blocks_that_do_not_fit():
    first, _ = errors(wrong_split, 2, timeout_s=NEVER_S)
    assert "rank 1 sends float32 [3], and rank 0 expects float32 [2]" in first


def unrepresentable(rank, ranks):
    dist.all_reduce(torch.full((10**5,), 1e30 if rank == 1 else 1.0))


def test_a_value_that_the_scheme_cannot_hold_fails_on_every_rank():
    raised = errors(unrepresentable, 4, timeout_s=NEVER_S, HEAR_FLOAT="fixed")
    assert raised[1].startswith("InputError: all_reduce (SUM) of float32 [100000]: ")


def one_dies(rank, ranks, moment):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1000, 1000))
    loss = model(torch.ones(1000)).sum()
    if rank == 2:
        if moment == "during a call":
            dist.all_reduce(torch.ones(10**7), async_op=True)
            time.sleep(0.02)
        os._exit(9)
    if moment == "before a message":
        dist.recv(torch.ones(1), 2)
    if moment == "in training":
        loss.backward()
    while moment == "during a call":
        dist.all_reduce(torch.ones(10**7))


@pytest.mark.parametrize("moment", ["during a call", "before a message", "in training"])
def test_a_worker_that_dies(moment):
    outcomes = attempt(one_dies, 4, moment, timeout_s=NEVER_S, HEAR_FLOAT="scaled")
    for survivor in (outcomes[0], outcomes[1], outcomes[3]):
        assert survivor.status == 0
        assert "RunError" in survivor.error


def last_sender_dies(rank, ranks):
    dist.recv(torch.ones(1)) if rank == 0 else os._exit(9)


def test_a_receive_from_any_rank_fails_once_none_is_left():
    assert "still connected" in attempt(last_sender_dies, 3, timeout_s=NEVER_S)[0].error


def one_stalls(rank, ranks, call):
    dist.barrier()
    dist.group.WORLD.set_timeout(timedelta(seconds=0.5))
    if rank == 1:
        # It outlasts rank 0's wait, and learns of its end through the store.
        dist.group.WORLD.get_group_store().wait(["gave up"])
        return
    try:
        {
            "all_reduce": lambda: dist.all_reduce(torch.ones(4)),
            "send": lambda: dist.send(torch.ones(4), 1),
            "recv": lambda: dist.recv(torch.ones(4)),
        }[call]()
    finally:
        dist.group.WORLD.get_group_store().set("gave up", "")


@pytest.mark.parametrize("call", ["all_reduce", "send", "recv"])
def test_a_worker_that_stalls(call):
    waiting, _ = attempt(one_stalls, 2, call)
    assert waiting.error.startswith(f"RunError: {call}")
    assert "Timed out" in waiting.error or "not answered within 0.5 s" in waiting.error


RAISES_WITH_CALLS_PENDING = """
import torch, torch.distributed as dist, hearsim.torch
dist.init_process_group("hear")
if dist.get_rank() == 0:
    pending = dist.all_reduce(torch.ones(4), async_op=True).get_future()
    raise KeyError("the program's own")
dist.recv(torch.ones(4), 0)
"""


def test_a_program_that_raises_does_not_wait_for_its_calls(tmp_path):
    command = torchrun_command(2, "--no-python", sys.executable, "-c", RAISES_WITH_CALLS_PENDING)
    done = run_command(command, tmp_path, HEAR_REPORT="report.json")
    assert done.returncode == 1
    assert "the program's own" in done.stderr
    assert "SIGABRT" not in done.stderr
    assert not (tmp_path / "report.json").exists()
