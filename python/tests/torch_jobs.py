"""Runs a function on the ranks of a PyTorch job, on loopback and with a time-out."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import time
import traceback
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import torch
import torch.distributed as dist

import hearsim.torch  # noqa: F401

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
TIMEOUT_S = 180
# Blocks and chunks of a few hundred bytes, so that short tensors fill the pipeline.
SMALL_BLOCKS = {"HEAR_MPOOL_SBUF_LEN": 400}

# Importing PyTorch takes seconds, so ranks are forked from a process that has done so.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "hearsim.torch",
        "torch._dynamo",
        "torch.distributed.fsdp",
        "torch.distributed.tensor",
        "pytest",
    ]
)


class Outcome(NamedTuple):
    value: object
    error: str | None  # its type and message
    stderr: str
    status: int


def join(folder, rank, ranks, backend="hear", timeout_s=60):
    store = dist.FileStore(str(Path(folder, "store")), -1)
    timeout = timedelta(seconds=timeout_s)
    dist.init_process_group(backend, store=store, rank=rank, world_size=ranks, timeout=timeout)


def _be_rank(function, arguments, folder, rank, ranks, backend, timeout_s, environment):
    os.dup2(os.open(folder / f"stderr{rank}", os.O_WRONLY | os.O_CREAT), 2)
    os.environ.update(ENVIRONMENT | {name: str(value) for name, value in environment.items()})
    os.chdir(folder)
    torch.set_num_threads(1)
    value = error = None
    try:
        if backend:
            join(folder, rank, ranks, backend, timeout_s)
        value = function(rank, ranks, *arguments)
        if dist.is_initialized():
            dist.destroy_process_group()
    except BaseException as raised:
        traceback.print_exc()
        error = f"{type(raised).__name__}: {raised}"
    (folder / f"outcome{rank}").write_bytes(pickle.dumps((value, error)))


def attempt(function, ranks, *arguments, backend="hear", timeout_s=60, of_rank=None, **settings):
    """Each rank's Outcome of `function(rank, ranks, *arguments)`.

    `settings` are environment variables, and `of_rank` gives some ranks others. Without a
    `backend`, the function joins a group itself.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        processes = []
        for rank in range(ranks):
            environment = settings | (of_rank or {}).get(rank, {})
            job = (function, arguments, folder, rank, ranks, backend, timeout_s, environment)
            processes.append(PROCESSES.Process(target=_be_rank, args=job))
            processes[-1].start()
        deadline = time.monotonic() + TIMEOUT_S
        try:
            for process in processes:
                process.join(max(deadline - time.monotonic(), 0))
            assert [process.pid for process in processes if process.is_alive()] == [], "it hangs"
        finally:
            for process in processes:
                process.kill()
        outcomes = []
        for rank, process in enumerate(processes):
            file = folder / f"outcome{rank}"
            ending = pickle.loads(file.read_bytes()) if file.exists() else (None, "it died")
            outcomes.append(
                Outcome(*ending, (folder / f"stderr{rank}").read_text(), process.exitcode)
            )
        return outcomes


def succeed(function, ranks, *arguments, **options):
    outcomes = attempt(function, ranks, *arguments, **options)
    failures = [each.stderr or str(each) for each in outcomes if each.error or each.status]
    assert not failures, "\n".join(failures)
    return outcomes


def run(function, ranks, *arguments, **options):
    """What each rank returns."""
    return [outcome.value for outcome in succeed(function, ranks, *arguments, **options)]


def errors(function, ranks, *arguments, **options):
    """What each rank raises. None may end in any other way."""
    outcomes = attempt(function, ranks, *arguments, **options)
    assert all(each.error and each.status == 0 for each in outcomes), outcomes
    return [outcome.error for outcome in outcomes]


def torchrun_command(ranks, *arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    return [*launcher, "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}", *map(str, arguments)]


def run_command(command, folder, **settings):
    environment = os.environ | ENVIRONMENT | {name: str(value) for name, value in settings.items()}
    # On SIGTERM torchrun ends its workers.
    return subprocess.run(
        ["timeout", "--kill-after=40", str(TIMEOUT_S), *map(str, command)],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )


def seeded(seed, shape, dtype=torch.float32):
    """Values that differ for each seed, and that any rank can make again."""
    generator = torch.Generator().manual_seed(seed)
    shape = [shape] if isinstance(shape, int) else shape
    if dtype.is_floating_point or dtype.is_complex:
        wide = torch.complex128 if dtype.is_complex else torch.float64
        return torch.randn(shape, generator=generator, dtype=wide).to(dtype)
    high = 2 if dtype == torch.bool else 2**62
    return torch.randint(0, high, shape, generator=generator).to(dtype)


def same_bits(left, right):
    def bits(tensor):
        return (
            tensor.detach()
            .clone(memory_format=torch.contiguous_format)
            .reshape(-1)
            .view(torch.uint8)
        )

    alike = (left.dtype, left.shape) == (right.dtype, right.shape)
    return alike and (left.numel() == 0 or torch.equal(bits(left), bits(right)))
