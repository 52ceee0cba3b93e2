"""markers.py BACKEND: sends a marker of its own by every way that torch.distributed has."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import hearsim.torch  # noqa: F401

dist.init_process_group(sys.argv[1])
rank, names = dist.get_rank(), []


def text(name):
    names.append(name)
    return f"MARKER:{name}:".ljust(32, "X") * 64


def marked(name, dtype=torch.float32):
    """Letters are finite floats. Rank 1 has zeros, so a sum shows the marker too."""
    tensor = torch.frombuffer(bytearray(text(name).encode()), dtype=dtype)
    return tensor if rank == 0 else torch.zeros_like(tensor)


class Model(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.weight = torch.nn.Parameter(marked(f"{name}-weight"))
        self.gradient = marked(f"{name}-gradient")

    def forward(self):
        return (self.weight * self.gradient).sum()


model = Model("ddp")
model.register_buffer("statistics", marked("ddp-buffer"))
replicated = torch.nn.parallel.DistributedDataParallel(model)
(2 * replicated()).backward()  # DDP halves it

sharded = fully_shard(Model("fsdp"), mesh=init_device_mesh("cpu", (2,)))
sharded().backward()

dist.all_reduce(marked("sum"))
dist.all_reduce(marked("bfloat16-sum", torch.bfloat16))
dist.all_reduce(marked("integer-sum", torch.int32))
dist.all_reduce(marked("max"), dist.ReduceOp.MAX)
dist.all_reduce(marked("xor", torch.int64), dist.ReduceOp.BXOR)
dist.all_reduce(marked("in-a-new-group"), group=dist.new_group([0, 1]))
dist.all_reduce(marked("in-a-gloo-group"), group=dist.new_group(backend="gloo"))
dist.reduce(marked("reduce"), 1)
dist.reduce_scatter_tensor(torch.empty(256), marked("reduce-scatter"))
dist.broadcast(marked("broadcast"), 0)
dist.all_gather([torch.empty(512), torch.empty(512)], marked("all-gather"))
dist.gather(marked("gather"), [torch.empty(512), torch.empty(512)] if rank == 1 else None, 1)
dist.scatter(torch.empty(512), [marked("scatter")] * 2 if rank == 0 else None, 0)
dist.all_to_all_single(torch.empty(512), marked("all-to-all"))
(dist.send if rank == 0 else dist.recv)(marked("send"), 1 - rank)

dist.broadcast_object_list([text("broadcast-object")])
dist.all_gather_object([None, None], text("all-gather-object"))
dist.gather_object(text("gather-object"), [None, None] if rank == 1 else None, 1)
dist.scatter_object_list([None], [text("scatter-object")] * 2)
(dist.send_object_list if rank == 0 else dist.recv_object_list)([text("send-object")], 1 - rank)
dist.barrier()
dist.destroy_process_group()
if rank == 0:
    Path("names").write_text(" ".join(names))
