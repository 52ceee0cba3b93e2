"""Train a small transformer on the bytes of Python's language reference.

    torchrun --standalone --nproc-per-node 2 examples/train.py

Apart from the import of hearsim.torch and the backend's name, this is an ordinary PyTorch program.
"""

import argparse
from collections.abc import Iterator
from contextlib import nullcontext
from pydoc_data.topics import topics

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

import hearsim.torch

TEXT = torch.frombuffer(bytearray("".join(topics.values()).encode()), dtype=torch.uint8).long()


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, context: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(256, width)
        self.places = nn.Embedding(context, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """A row of scores for each token's successor."""
        length = tokens.shape[1]
        state = self.tokens(tokens) + self.places(torch.arange(length, device=tokens.device))
        mask = nn.Transformer.generate_square_subsequent_mask(length, state.device, state.dtype)
        for layer in self.layers:
            state = layer(state, mask, is_causal=True)
        return self.head(state.flatten(0, 1))


def distribute(
    model: Transformer, parallel: str, dtype: torch.dtype, group: dist.ProcessGroup | None
) -> nn.Module:
    """The ranks add up their gradients in `dtype`."""
    if parallel == "fsdp":
        mesh = init_device_mesh(model.tokens.weight.device.type, (dist.get_world_size(),))
        for part in [*model.layers, model]:
            fully_shard(part, mesh=mesh, mp_policy=MixedPrecisionPolicy(dtype, dtype))
        return model
    if dtype == torch.bfloat16:
        model.to(dtype)
    replicated = nn.parallel.DistributedDataParallel(model, process_group=group)
    if dtype == torch.float16:
        replicated.register_comm_hook(group, fp16_compress_hook)
    return replicated


class Training:
    def __init__(self, options: argparse.Namespace, group: dist.ProcessGroup | None = None) -> None:
        self.options, self.dtype = options, getattr(torch, options.dtype)
        torch.manual_seed(0)
        if options.device == "cuda":
            torch.cuda.set_device(dist.get_rank() % torch.cuda.device_count())
        model = Transformer(options.width, options.layers, options.context).to(options.device)
        self.model = distribute(model, options.parallel, self.dtype, group)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=3e-3)
        self.scaler = torch.amp.GradScaler(
            options.device, options.loss_scale, enabled=self.dtype == torch.float16
        )
        self.sampler = torch.Generator().manual_seed(dist.get_rank())

    def step(self, gradients_folder: str | None = None) -> torch.Tensor:
        """Returns this rank's loss."""
        batch, context, device = self.options.batch, self.options.context, self.options.device
        starts = torch.randint(len(TEXT) - context, (batch, 1), generator=self.sampler)
        text = TEXT[starts + torch.arange(context + 1)].to(device)
        with torch.autocast(device, torch.float16, enabled=self.dtype == torch.float16):
            scores = self.model(text[:, :-1])
        loss = nn.functional.cross_entropy(scores.float(), text[:, 1:].flatten())
        self.optimizer.zero_grad()
        with hearsim.torch.save_gradients(gradients_folder) if gradients_folder else nullcontext():
            self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def losses(self) -> Iterator[float]:
        """Each step's, as the mean over the ranks."""
        for step in range(1, self.options.steps + 1):
            loss = self.step(self.options.save_gradients if step == self.options.steps else None)
            dist.all_reduce(loss)
            yield loss.item() / dist.get_world_size()


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="hear")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--parallel", choices=["ddp", "fsdp"], default="ddp")
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="float32")
    parser.add_argument("--loss-scale", type=float, default=2.0**16, help="the first, in float16")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--context", type=int, default=32)
    parser.add_argument("--batch", type=int, default=8, help="sequences for each rank")
    parser.add_argument("--save-gradients", metavar="FOLDER", help="those of the last step")
    return parser.parse_args(arguments)


def main() -> None:
    options = parse()
    dist.init_process_group(options.backend)
    for step, loss in enumerate(Training(options).losses(), 1):
        if dist.get_rank() == 0 and (step % 10 == 0 or step == options.steps):
            print(f"step {step}: loss {loss:.4f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
