"""The backend's reductions, against PyTorch's own arithmetic and against the host library."""

import functools

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

import hearsim
from hearsim.torch.transport import Transport
from torch_jobs import SMALL_BLOCKS, run, same_bits, seeded

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
FOLDS = {
    "SUM": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


def reduced(tensor, op="SUM"):
    tensor = tensor.clone()
    dist.all_reduce(tensor, getattr(ReduceOp, op))
    return tensor


def every_operation(rank, ranks):
    for count in (0, 1, 13, 1201):
        for dtype in [torch.bool, *INTEGERS]:
            inputs = [seeded(each, count, dtype) for each in range(ranks)]
            for op, fold in FOLDS.items():
                expected = functools.reduce(fold, inputs)
                assert torch.equal(reduced(inputs[rank], op), expected), (count, dtype, op)
        for dtype in FLOATS:
            inputs = [seeded(each, count, dtype) for each in range(ranks)]
            wide, tolerance = torch.stack(inputs).double(), 4 * ranks * torch.finfo(dtype).eps
            for op, expected in {
                "SUM": wide.sum(0),
                "AVG": wide.mean(0),
                "PRODUCT": wide.prod(0),
                "MIN": wide.amin(0),
                "MAX": wide.amax(0),
            }.items():
                result = reduced(inputs[rank], op).double()
                assert torch.allclose(result, expected, tolerance, tolerance), (count, dtype, op)
    assert reduced(torch.tensor(1 + 2j)) == ranks * (1 + 2j)
    for factor in (0.25, torch.tensor([0.25])):
        tensor = torch.full((3,), 8.0)
        dist.all_reduce(tensor, dist._make_nccl_premul_sum(factor))
        assert tensor.tolist() == [2 * ranks] * 3


@pytest.mark.parametrize(("ranks", "verify"), [(1, 0), (2, 0), (3, 1), (4, 0)])
def test_every_operation_on_every_type(ranks, verify):
    run(every_operation, ranks, HEAR_VERIFY=verify, **SMALL_BLOCKS)


COUNT = 40_003


def float_sums(rank, ranks, dtype, agree=same_bits):
    """The same vector by all_reduce, by reduce, and by an uneven reduce_scatter."""
    own = seeded(rank, COUNT, dtype)
    total = reduced(own)
    at_root = own.clone()
    dist.reduce(at_root, dst=1)
    assert agree(at_root, total if rank == 1 else own)
    edges = [COUNT * each**2 // ranks**2 for each in range(1, ranks)]
    part = torch.empty_like(own.tensor_split(edges)[rank])
    dist.reduce_scatter(part, list(own.tensor_split(edges)))
    assert agree(part, total.tensor_split(edges)[rank])
    return total


@pytest.mark.parametrize(
    "blocks", [{}, {"HEAR_MPOOL_SBUF_LEN": 3000, "HEAR_MPOOL_SIZE": 3}], ids=len
)
@pytest.mark.parametrize(
    ("scheme", "dtype", "options"),
    [
        ("scaled", torch.float32, {}),
        ("scaled", torch.float32, {"gamma": 16, "verify": 1}),
        ("scaled", torch.bfloat16, {"gamma": 5, "scale_block": 100}),
        ("scaled", torch.float16, {}),
        ("scaled", torch.float64, {"gamma": 8}),
        ("aligned", torch.float32, {"verify": 1}),
        ("aligned", torch.bfloat16, {}),
        ("exact", torch.float32, {}),
        ("fixed", torch.float32, {}),
    ],
    ids=str,
)
def test_integer_schemes_give_the_bits_of_the_host_library(scheme, dtype, options, blocks):
    ranks = 3
    settings = {f"HEAR_{name.upper()}": value for name, value in options.items()}
    totals = run(float_sums, ranks, dtype, HEAR_FLOAT=scheme, **settings, **blocks)
    inputs = [seeded(rank, COUNT, dtype) for rank in range(ranks)]
    expected = torch.empty(COUNT, dtype=dtype)
    expected.view(torch.uint8).numpy()[:] = hearsim.allreduce(
        inputs, scheme=scheme, **options
    ).view(np.uint8)
    assert all(same_bits(total, expected) for total in totals)


@pytest.mark.parametrize(
    ("scheme", "gamma", "ranks", "error"),
    [("sealed", 0, 5, 2e-6), ("hfp", 0, 2, 2e-5), ("hfp", 3, 5, 4e-6), ("hfp-log", 8, 3, 1e-6)],
)
def test_schemes_that_the_hosts_reduce(scheme, gamma, ranks, error):
    settings = {"HEAR_FLOAT": scheme, "HEAR_GAMMA": gamma, "HEAR_MPOOL_SBUF_LEN": 9000}
    # HFP rounds under new noise in each call.
    agree = functools.partial(torch.allclose, rtol=0, atol=2 * error)
    totals = run(float_sums, ranks, torch.float32, agree, **settings)
    expected = sum(seeded(rank, COUNT).double() for rank in range(ranks))
    assert all(same_bits(total, totals[0]) for total in totals)
    assert 0 < (totals[0] - expected).abs().max() < error


def awkward_values(rank, ranks):
    zeros = torch.tensor([0.0, -0.0] if rank % 2 else [-0.0, 0.0])
    overflowed = torch.ones(5000, dtype=torch.float16)
    overflowed[4000] = float("inf") if rank == 1 else 1
    return reduced(zeros, "MAX"), reduced(zeros, "MIN"), reduced(overflowed)


@pytest.mark.parametrize("scheme", ["auto", "scaled", "hfp"])
def test_ranks_get_the_same_bits_and_see_an_overflow(scheme):
    first, *others = run(awkward_values, 4, HEAR_FLOAT=scheme)
    assert all(same_bits(*pair) for other in others for pair in zip(first, other, strict=True))
    assert not first[2][4000].isfinite()
    assert first[2][:3000].isfinite().all()


def layouts(rank, ranks):
    def total(shape):
        return sum(seeded(each, shape, torch.int32) for each in range(ranks))

    matrix = seeded(rank, (30, 40), torch.int32)
    columns = matrix.t().contiguous().t() if rank == 0 else matrix.clone()
    dist.all_reduce(columns)
    assert torch.equal(columns, total((30, 40)))

    strided = matrix.clone()
    dist.all_reduce(strided[:, ::2])
    assert torch.equal(strided[:, ::2], total((30, 40))[:, ::2])
    assert torch.equal(strided[:, 1::2], matrix[:, 1::2])

    weight = torch.nn.Parameter(torch.ones(3, 2).t())
    dist.all_reduce(weight)
    assert (weight == ranks).all()
    with torch.inference_mode():
        inferred = torch.ones(3, 2).t()
        dist.all_reduce(inferred)
    assert (inferred == ranks).all()

    rows = [[1.0, 2], [3, 4], [0, 0]]
    sparse = torch.sparse_coo_tensor([[rank, 9, 7]], rows, (10, 2), check_invariants=True)
    (result,) = dist.all_reduce(sparse, async_op=True).get_future().wait()
    assert result is sparse
    assert sparse.indices().tolist() == [[*range(ranks), 7, 9]]
    assert sparse.values().tolist() == [[1, 2]] * ranks + [[0, 0], [3 * ranks, 4 * ranks]]

    # The output is a part of the input: its own part, and then another's.
    for place in (rank, (rank + 1) % ranks):
        whole = seeded(rank, (ranks, 700), torch.int32)
        dist.reduce_scatter_tensor(whole[place], whole.view(-1))
        assert torch.equal(whole[place], total((ranks, 700))[rank])
    whole.untyped_storage().resize_(0)  # as FSDP does

    pair = [torch.ones(3), torch.ones(2, dtype=torch.int64)]
    with dist._coalescing_manager():
        for tensor in pair:
            dist.all_reduce(tensor)
    assert [tensor.tolist() for tensor in pair] == [[ranks] * 3, [ranks] * 2]


def test_layouts_and_aliases():
    run(layouts, 3, **SMALL_BLOCKS)


def spy_on(name, calls):
    method = getattr(Transport, name)

    def spy(self, data, *rest):
        calls.append((data.dtype.kind, data.nbytes, rest[0]))
        return method(self, data, *rest)

    setattr(Transport, name, spy)


def given_to_gloo(rank, ranks, dtype):
    """The bytes that Gloo adds as integers, and those of the sealed messages."""
    seen = {"allreduce": [], "send": []}
    for name, calls in seen.items():
        spy_on(name, calls)
    dist.all_reduce(torch.ones(2**20, dtype=dtype))
    assert {(kind, op) for kind, _, op in seen["allreduce"]} == {("i", "add")}
    return [sum(size for _, size, _ in calls) / (2**20 * dtype.itemsize) for calls in seen.values()]


@pytest.mark.parametrize(
    ("scheme", "dtype", "added", "sealed"),
    [
        ("auto", torch.int32, 1, 0),
        ("scaled", torch.float32, 1.04, 0),
        ("scaled", torch.bfloat16, 1.04, 0),
        ("auto", torch.float32, 1, 0.47),
    ],
    ids=str,
)
def test_sums_reach_gloo_as_integer_additions(scheme, dtype, added, sealed):
    for shares in run(given_to_gloo, 4, dtype, HEAR_FLOAT=scheme):
        assert shares == pytest.approx([added, sealed], abs=0.02)
