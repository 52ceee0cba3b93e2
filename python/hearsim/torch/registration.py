"""Makes "hear" a backend, and keeps a job that uses it from making groups in the clear."""

import functools
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d

from hearsim.errors import InputError
from hearsim.torch.job import Job
from hearsim.torch.notices import say
from hearsim.torch.process_group import NAME, HearProcessGroup, default_job


def _create_group(options: Any, _backend_options: object) -> HearProcessGroup:
    members = list(options.global_ranks_in_group or range(options.group_size))
    return HearProcessGroup(
        options.store, options.group_rank, members, options.timeout, options.group_id
    )


def _backend_for_new_group(job: Job, asked_for: str, is_first_member: bool) -> str:
    """`asked_for` is a name, or pairs such as "cpu:gloo,cuda:nccl"."""
    backends = {pair.rpartition(":")[2] for pair in asked_for.lower().split(",")}
    # PyTorch gives every device's tensors to a group that is written in Python.
    if NAME in backends:
        return NAME
    if backends == {"fake"}:  # it sends nothing
        return asked_for
    call, policy = f"new_group(backend={asked_for!r})", job.settings.unprotected_policy
    if policy != "abort":
        job.tally.count_unprotected(call)
        if policy == "warn" and is_first_member:
            say(f"warning: the group from {call} sends its data in the clear")
        return asked_for
    if backends != {"gloo"}:
        raise InputError(
            f"{call}: this group would send its data in the clear; leave the backend out, "
            "or permit it with HEAR_UNPROTECTED=allow"
        )
    if is_first_member:
        say(f"{call} makes an encrypted group; HEAR_UNPROTECTED=allow would give plain Gloo")
    return NAME


def _guarded(make_group: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make_group)
    def guard(
        size: int, rank: int, members: list[int], backend: str, *rest: Any, **named: Any
    ) -> Any:
        if job := default_job():
            backend = _backend_for_new_group(job, backend, is_first_member=rank == 0)
        return make_group(size, rank, members, backend, *rest, **named)

    return guard


def register_backend() -> None:
    dist.Backend.register_backend(NAME, _create_group, extended_api=True, devices=["cpu", "cuda"])
    # PyTorch has no hook that is told which backend a new group asks for.
    make_group = distributed_c10d._new_process_group_helper
    distributed_c10d._new_process_group_helper = _guarded(make_group)
