"""Rank 1 dies in the first attempt. Each attempt writes down what Gloo is given for one sum."""

import os
from pathlib import Path

import torch
import torch.distributed as dist

from hearsim.torch.transport import Transport

attempt, rank = os.environ["TORCHELASTIC_RESTART_COUNT"], os.environ["RANK"]
allreduce = Transport.allreduce


def spy(self, lanes, lane_op):
    Path(f"lanes-{attempt}-{rank}").write_bytes(lanes.tobytes())
    return allreduce(self, lanes, lane_op)


Transport.allreduce = spy
dist.init_process_group("hear")
dist.all_reduce(tensor := torch.ones(64, dtype=torch.int32))
assert (tensor == 2).all()
if (attempt, rank) == ("0", "1"):
    os._exit(1)
dist.barrier()
# The group is never destroyed, and a receive is left open.
unanswered = dist.irecv(tensor, 1 - int(rank))
