"""A call's tensors as flat bytes in host memory."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch.utils.dlpack import to_dlpack

from hearsim import _native
from hearsim.errors import InputError
from hearsim.host.arguments import Bytes


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def describe(tensor: torch.Tensor) -> str:
    """What ranks must agree on. Dimensions of size 1 are left out, as they move no element."""
    return f"{dtype_name(tensor)} {[size for size in tensor.shape if size != 1] or [1]}"


def describe_all(tensors: Sequence[torch.Tensor]) -> str:
    """Describes the ranks' tensors: once if they are all alike, and otherwise one by one."""
    descriptions = [describe(tensor) for tensor in tensors]
    return descriptions[0] if len(set(descriptions)) == 1 else ", ".join(descriptions)


def require_tensor_for_each_rank(
    name: str,
    tensors: Sequence[torch.Tensor],
    ranks: int,
    like: torch.Tensor,
    only_rank: int | None = None,
) -> None:
    """Each tensor must have `like`'s dtype and size; with `only_rank`, only that one its size."""
    if len(tensors) != ranks:
        raise InputError(f"{name}: it must have {ranks} tensors, one a rank, not {len(tensors)}")
    for rank, tensor in enumerate(tensors):
        has_size = only_rank not in (None, rank) or tensor.numel() == like.numel()
        if tensor.dtype != like.dtype or not has_size:
            raise InputError(
                f"{name}: tensor {rank} is {describe(tensor)}, which does not fit {describe(like)}"
            )


def require_one_part_a_rank(
    whole_name: str, whole: torch.Tensor, part_name: str, part: torch.Tensor, ranks: int
) -> None:
    if whole.dtype != part.dtype or whole.numel() != part.numel() * ranks:
        raise InputError(
            f"{whole_name}: it must hold {ranks} times the {part_name}'s {describe(part)}, "
            f"not {describe(whole)}"
        )


def split_bytes(data: Bytes, sizes: Sequence[int]) -> list[Bytes]:
    """Views of the consecutive parts of `data` that have these sizes."""
    ends = itertools.accumulate(sizes)
    return [data[end - size : end] for size, end in zip(sizes, ends, strict=True)]


def bytes_of(tensor: torch.Tensor) -> Bytes:
    """The memory of a contiguous tensor on the host."""
    if tensor.numel() == 0:
        return np.empty(0, np.uint8)
    flat = tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)
    # Tensor.numpy would forbid resizing the storage, which FSDP does.
    return _native.view_of_capsule(to_dlpack(flat))[0]


@functools.cache
def _staging_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device, priority=-1)


class Staged:
    """A tensor of a call. It is made on the program's thread, and used on the call's.

    A contiguous tensor on the host is used in place. Any other is copied there and back.
    """

    def __init__(self, tensor: torch.Tensor) -> None:
        if not (tensor.is_cpu or tensor.is_cuda):
            raise InputError(f'the backend "hear" takes CPU and CUDA tensors, not {tensor.device}')
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
            raise InputError(
                'the backend "hear" takes no nested or quantized tensors, and sparse ones only '
                "in all_reduce and in COO layout; make the tensor dense"
            )
        self.tensor = tensor
        # Writing to `data` is not an in-place change in autograd's eyes, and nor is Gloo's writing.
        self._data = tensor.data
        self._is_in_place = (
            type(self._data) is torch.Tensor
            and tensor.is_cpu
            and tensor.is_contiguous()
            and not (tensor.is_conj() or tensor.is_neg())
        )
        self._is_written = False
        self._host: torch.Tensor | None = self._data if self._is_in_place else None
        is_on_gpu = tensor.is_cuda
        self._ready = torch.cuda.current_stream(tensor.device).record_event() if is_on_gpu else None

    @property
    def host(self) -> torch.Tensor:
        """Where the call reads and writes. Only `read` fills it."""
        if self._host is None:
            like = self._data
            self._host = torch.empty(
                like.shape, dtype=like.dtype, device="cpu", pin_memory=like.is_cuda
            )
        return self._host

    def room(self) -> Bytes:
        """The buffer for a result, which `write_back` then copies to the tensor."""
        self._is_written = True
        return bytes_of(self.host)

    def read(self) -> Bytes:
        if not self._is_in_place:
            with self._after_earlier_kernels():
                self.host.copy_(self._data)
        return bytes_of(self.host)

    def write_back(self) -> None:
        """On return the tensor holds the result, for every CUDA stream."""
        if self._is_in_place or not self._is_written:
            return
        with torch.inference_mode(self._data.is_inference()), self._after_earlier_kernels():
            self._data.copy_(self.host)

    @contextmanager
    def _after_earlier_kernels(self) -> Iterator[None]:
        """CUDA copies take a stream of their own, which waits only for what preceded the call."""
        if self._ready is None:
            yield
            return
        stream = _staging_stream(self.tensor.device)
        stream.wait_event(self._ready)
        with torch.cuda.device(self.tensor.device), torch.cuda.stream(stream):
            yield
        stream.synchronize()


class StagedSparse(Staged):
    """A COO tensor as a dense one. `present` says where it has entries, even if they are zero."""

    def __init__(self, tensor: torch.Tensor) -> None:
        super().__init__(tensor.detach().to_dense())
        self.tensor = tensor
        present = torch.zeros(tensor.shape[: tensor.sparse_dim()], dtype=torch.bool, device="cpu")
        present[tuple(tensor._indices().cpu())] = True
        self.present = Staged(present)
        self._callers_stream = torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None

    def write_back(self) -> None:
        present = self.present.host
        result = torch.sparse_coo_tensor(
            present.nonzero().t(),
            self.host[present],
            self.host.shape,
            check_invariants=False,
            is_coalesced=True,
        )
        may_write = torch.inference_mode(self.tensor.is_inference())
        with may_write, torch.no_grad(), self._after_earlier_kernels():
            self.tensor.copy_(result)
        if self._callers_stream is not None:  # the copy has allocated these on the staging stream
            self.tensor._indices().record_stream(self._callers_stream)
            self.tensor._values().record_stream(self._callers_stream)
