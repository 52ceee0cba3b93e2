"""PyTorch's tensors in the Python API."""

import pytest
import torch

import hearsim
from hearsim import InputError, Plan, combine, local_communicators


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float16, torch.float32, torch.int64, torch.complex64], ids=str
)
@pytest.mark.parametrize("shape", [(), (0,), (5, 7)], ids=str)
def test_a_sum_in_place(dtype, shape):
    tensors = [torch.full(shape, value, dtype=dtype) for value in (1, 2, 3)]
    assert (hearsim.allreduce(tensors) == 6).all()
    plan = Plan(dtype, tensors[0].shape, 3)
    pairs = [
        (comm.start(plan), each) for comm, each in zip(local_communicators(3), tensors, strict=True)
    ]
    for _ in plan.rounds:
        total = combine([call.encrypt(tensor) for call, tensor in pairs])
        for call, tensor in pairs:
            call.decrypt(total, out=tensor)
    assert all((tensor == 6).all() for tensor in tensors)


@pytest.mark.parametrize(
    ("message", "make"),
    [
        ("detach", lambda: torch.ones(4, requires_grad=True)),
        ("conjugate", lambda: torch.ones(4, dtype=torch.complex64).conj()),
        ("contiguous", lambda: torch.ones(4, 4).t()),
        ("negated", lambda: torch.tensor([1 + 2j]).conj().imag),
        ("its dtype must be one of|DLPack: float8", lambda: torch.ones(4).to(torch.float8_e5m2)),
        ("DLPack", lambda: torch.ones(4).to_sparse()),
        ("DLPack", lambda: torch.ones(4, device="meta")),
    ],
)
def test_what_is_refused(message, make):
    with pytest.raises(InputError, match=message):
        hearsim.allreduce([make(), make()])
