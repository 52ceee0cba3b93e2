"""Results of the Python API, against NumPy, fractions and Python integers."""

import math
import operator
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import reduce

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import hearsim
from hearsim import Ciphertext, Plan, combine

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
OPS = {
    "sum": sum,
    "prod": math.prod,
    "bxor": lambda column: reduce(operator.xor, column),
    "band": lambda column: reduce(operator.and_, column),
    "bor": lambda column: reduce(operator.or_, column),
    "lxor": lambda column: sum(map(bool, column)) % 2,
    "land": all,
    "lor": any,
    "min": min,
    "max": max,
}


def start(plan):
    return [comm.start(plan) for comm in hearsim.local_communicators(plan.ranks)]


def reduce_in_ranges(plan, data, ranks, random):
    """Over `ranks` alone, in shuffled ranges and a random tree, with ciphertexts sent as bytes."""
    calls, result = start(plan), np.zeros(plan.count, plan.dtype)
    for round in plan.rounds:
        step = round.granule * random.randint(1, 9)
        offsets = list(range(0, plan.count, step))
        random.shuffle(offsets)
        for offset in offsets:
            part = slice(offset, offset + step)
            sent = [calls[rank].encrypt(data[rank, part], offset=offset) for rank in ranks]
            while len(sent) > 1:
                i = random.randrange(len(sent) - 1)
                sent[i : i + 2] = [combine([sent[i + 1], sent[i]])]
            total = Ciphertext.from_bytes(plan, sent[0].to_bytes())
            for call in calls:
                call.decrypt(total, partial=True, out=result[part])
    return result


@st.composite
def jobs(draw):
    ranks = draw(st.integers(1, 6))
    first = draw(st.integers(0, ranks - 1))
    run = range(first, draw(st.integers(first + 1, ranks)))
    return ranks, draw(st.integers(1, 40)), run, draw(st.randoms(use_true_random=True))


@pytest.mark.parametrize("op", OPS)
@seeded
@given(st.data(), jobs(), st.sampled_from(INTEGERS), st.booleans())
def test_integers(op, source, job, dtype, verify):
    ranks, count, run, random = job
    data = source.draw(arrays(dtype, (ranks, count)))
    data.flags.writeable = False
    result = reduce_in_ranges(Plan(dtype, count, ranks, op=op, verify=verify), data, run, random)
    ring = 256**data.itemsize
    expected = [OPS[op](column) % ring for column in data[run].T.tolist()]
    assert [value % ring for value in result.tolist()] == expected


@pytest.mark.parametrize("scheme", ["exact", "aligned", "sealed", "hfp"])
@seeded
@given(jobs(), st.sampled_from(FLOATS), st.booleans())
def test_float_sums(scheme, job, dtype, flag):
    ranks, count, run, random = job
    options = {"gamma": 2 + flag} if scheme == "hfp" else {"verify": flag}
    plan = Plan(dtype, count, ranks, scheme=scheme, **options)
    values = [random.choice([-1, 1]) * 2 ** random.uniform(-3, 8) for _ in range(ranks * count)]
    data = np.array(values).astype(dtype).reshape(ranks, count)
    result = reduce_in_ranges(plan, data, run, random)
    rounding = Fraction(float(ml_dtypes.finfo(dtype).eps)) / 2
    for got, column in zip(result, data[run].astype(float).T.tolist(), strict=True):
        total = sum(map(Fraction, column))
        scale = abs(total) if scheme == "exact" else (ranks + 2) * Fraction(sum(map(abs, column)))
        assert abs(Fraction(float(got)) - total) <= rounding * scale


@pytest.mark.parametrize(
    ("dtype", "op", "options"),
    [
        ("float32", "sum", {"scheme": "fixed", "scale_bits": 20}),
        ("float64", "prod", {"scheme": "fixed", "scale_bits": 17}),
        ("float32", "sum", {"scheme": "aligned", "exponent_block": 8}),
        ("float32", "sum", {"scheme": "hfp", "noise": "log-uniform", "delta": 3}),
        ("float32", "prod", {"scheme": "hfp"}),
        ("float64", "sum", {"scheme": "hfp-log"}),
        ("complex64", "sum", {}),
        ("complex128", "prod", {}),
    ],
)
def test_other_schemes(dtype, op, options):
    real, imaginary = np.random.default_rng(1).uniform(0.5, 2, (2, 3, 5, 7))
    data = (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)
    result = hearsim.allreduce(data, op=op, **options)
    np.testing.assert_allclose(result, getattr(data, op)(axis=0), rtol=5e-5, strict=True)


@seeded
@given(array_shapes(min_dims=0, min_side=0), st.sampled_from(["auto", "aligned", "sealed"]))
def test_shapes_are_preserved(shape, scheme):
    data = np.arange(2.0 * math.prod(shape)).reshape(2, *shape)
    np.testing.assert_array_equal(hearsim.allreduce(data, scheme=scheme), data.sum(0), strict=True)


def test_exact_survives_cancellation():
    assert hearsim.allreduce([1e300, 1.0, -1e300]) == 1


def test_everything_can_work_in_place():
    data = np.arange(20, dtype=np.int32).reshape(2, 10)
    expected, calls = data.sum(0), start(Plan("int32", 10, 2))
    sent = [call.encrypt(row, out=row) for call, row in zip(calls, data, strict=True)]
    total = combine(sent, out=data[1])
    assert np.shares_memory(total.data, data[1])
    calls[0].decrypt(total, out=data[1])
    assert (data[1] == expected).all()


def test_planes_suit_another_reduction():
    data = np.array([[3, 0, -8], [5, 7, 6]], np.int32)
    plan = Plan("int32", 3, 2, op="prod")
    first, second = start(plan)

    def exchange(own):
        other, total = second.encrypt(data[1]), own.data.copy()
        for plane in plan.planes():
            part, lane = (
                slice(plane.offset, plane.offset + plane.nbytes),
                f"u{plane.lane_bits // 8}",
            )
            lanes = total[part].view(lane)
            getattr(np, plane.lane_op)(lanes, other.data[part].view(lane), out=lanes)
        return own.with_data(total)

    assert first.allreduce(data[0], exchange).tolist() == [15, 0, -48]


def test_threads_share_a_call():
    data = np.random.default_rng(1).normal(size=(3, 8, 8192)).astype(np.float32)
    calls = start(Plan("float32", data.shape[1:], 3))

    def work(row):
        for _ in calls[0].plan.rounds:
            sent = [call.encrypt(data[r, row], offset=row * 8192) for r, call in enumerate(calls)]
            results = [call.decrypt(combine(sent)) for call in calls]
        return results[0]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(work, range(8))), hearsim.allreduce(data))
