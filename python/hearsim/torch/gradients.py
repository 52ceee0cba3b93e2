"""Saves each rank's own gradients, for `hear precision`."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import safetensors.torch
import torch
import torch.distributed as dist

from hearsim._base.output_folder import OutputFolder
from hearsim.errors import InputError

_Saved = dict[str, torch.Tensor]
_SumsByGroup = defaultdict[str, list[torch.Tensor]]
_taking_sums: dict[int, _SumsByGroup] = {}  # by id


def _copy_on_host(tensor: torch.Tensor) -> torch.Tensor:
    dense = tensor.detach().to_dense()
    return dense.to("cpu", copy=True, memory_format=torch.contiguous_format)


def note_sum(group_name: str, inputs: Sequence[torch.Tensor]) -> None:
    """The backend calls this with what the rank gives to each float sum."""
    for sums in list(_taking_sums.values()):
        sums[group_name].append(torch.cat([_copy_on_host(each).reshape(-1) for each in inputs]))


@contextmanager
def _sums_into(saved: _Saved, group: dist.ProcessGroup | None) -> Iterator[None]:
    sums: _SumsByGroup = defaultdict(list)
    _taking_sums[id(sums)] = sums
    try:
        yield
    finally:
        del _taking_sums[id(sums)]
    # One group's sums may be of what another has summed already.
    if group is None and len(sums) > 1:
        raise InputError(
            "save_gradients: several groups summed floats here; name the one that sums each "
            "rank's own gradients with group="
        )
    chosen = next(iter(sums.values()), []) if group is None else sums[group.group_name]
    if not chosen:
        raise InputError(
            'save_gradients: the backend "hear" summed no floats here; put the backward pass '
            "inside, or under another backend give the model as well"
        )
    saved.update((f"sum{number:06}", tensor) for number, tensor in enumerate(chosen))


@contextmanager
def _parameters_into(saved: _Saved, model: torch.nn.Module) -> Iterator[None]:
    def add(name: str, gradient: torch.Tensor) -> None:
        copy = _copy_on_host(gradient)
        saved[name] = saved[name] + copy if name in saved else copy

    parameters = {name: each for name, each in model.named_parameters() if each.requires_grad}
    with ExitStack() as hooks:
        for name, parameter in parameters.items():
            hooks.enter_context(parameter.register_hook(functools.partial(add, name)))
        yield
    if not saved:
        raise InputError(
            "save_gradients: no parameter got a gradient here; put the backward pass inside, "
            "or under FSDP leave the model out"
        )
    # Another rank may have used these, and all files must have the same tensors.
    for name in parameters.keys() - saved.keys():
        saved[name] = torch.zeros(parameters[name].shape, dtype=parameters[name].dtype)


@contextmanager
def save_gradients(
    folder: str | os.PathLike[str],
    model: torch.nn.Module | None = None,
    *,
    group: dist.ProcessGroup | None = None,
) -> Iterator[None]:
    """Writes this rank's gradients from the backward pass inside to `folder/rankN.safetensors`.

    They are taken before any rank's are added to them, and saved in the clear. Without `model`,
    they are the buffers that the backend "hear" is given to sum, under DDP and FSDP alike; `group`
    chooses among several that sum. With `model`, they are its parameters' gradients by name, under
    any backend but not under FSDP.
    """
    if model is not None and group is not None:
        raise InputError("save_gradients: give the model or the group, not both")
    name = f"rank{dist.get_rank() if dist.is_initialized() else 0}.safetensors"
    if (path := Path(folder, name)).exists():
        raise InputError(f"save_gradients: {path} exists; remove the folder, or name another")
    output = OutputFolder(Path(folder), "save_gradients")
    saved: _Saved = {}
    with _sums_into(saved, group) if model is None else _parameters_into(saved, model):
        yield
    output.save(name, safetensors.torch.save(saved))
