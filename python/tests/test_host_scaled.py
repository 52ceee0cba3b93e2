"""`scaled` in the Python API, and the parameters that `auto` takes."""

import math
import random
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import hearsim
from hearsim import AuthenticationError, InputError, Plan, combine
from hearsim._base.schemes import SCHEMES
from test_host_values import FLOATS, reduce_in_ranges, start


def reals(array):
    return array.view(array.real.dtype) if array.dtype.kind == "c" else array


@pytest.mark.parametrize("dtype", [*FLOATS, "complex64", "complex128"])
@pytest.mark.parametrize("gamma", [0, 5, 16])
def test_any_ranges_give_the_same_bits_within_half_a_quantum_a_rank(dtype, gamma):
    rng, parts = random.Random(f"{dtype} {gamma}"), 2 if "complex" in dtype else 1
    for block in (1, 7, 64):
        ranks, count = rng.randint(1, 6), rng.randint(1, 300)
        data = np.empty((ranks, count), dtype)
        values = [rng.gauss() * 2 ** rng.uniform(-3, 6) for _ in range(ranks * count * parts)]
        reals(data)[:] = np.reshape(values, (ranks, -1))
        options = {"scheme": "scaled", "gamma": gamma, "scale_block": block}
        result = reduce_in_ranges(Plan(dtype, count, ranks, **options), data, range(ranks), rng)
        assert result.tobytes() == hearsim.allreduce(data, verify=True, **options).tobytes()

        info, inputs = ml_dtypes.finfo(reals(data).dtype), reals(data).astype(float)
        for place, got in enumerate(reals(result).astype(float)):
            first = place - place % (block * parts)
            scale = abs(inputs[:, first : first + block * parts]).max(axis=1).sum()
            quantum = Fraction(2.01 * scale) / 2 ** (info.bits + gamma - 1)
            exact = sum(map(Fraction, inputs[:, place]))
            rounding = Fraction(max(abs(got) * float(info.eps), float(info.smallest_subnormal)))
            assert abs(Fraction(got) - exact) <= (ranks * quantum + rounding) / 2


def test_verified_ranges_and_some_of_the_ranks():
    data = np.random.default_rng(1).integers(-99, 99, (4, 200_000)).astype(np.float32)
    plan = Plan("float32", 200_000, 4, scheme="scaled", verify=True, scale_block=100)
    result = reduce_in_ranges(plan, data, range(1, 3), random.Random(1))
    np.testing.assert_array_equal(result, data[1:3].sum(0))


def test_the_plan_tells_its_block_and_has_only_integer_lanes():
    blocks = {"float16": 512, "bfloat16": 512, "float32": 256, "float64": 1024, "complex64": 128}
    for dtype, block in blocks.items():
        plan = Plan(dtype, 4096, 8, scheme="scaled")
        assert (plan.scale_block, plan.leak) == (block, "nothing")
        assert plan.rounds == ((False, block), (False, block))
        assert {plane.lane_op for round in (0, 1) for plane in plan.planes(round)} == {"add"}
    assert Plan("complex64", 9, 2, scheme="scaled", scale_block=3).scale_block == 3
    assert Plan("float32", 4096, 8).scale_block is None


def test_the_block_tells_plans_apart():
    plans = [Plan("float32", 8, 2, scheme="scaled", scale_block=size) for size in (2, 4, 4)]
    assert plans[0] != plans[1] == plans[2]


def test_a_non_finite_value_spoils_its_block_alone():
    data = np.ones((3, 12), np.float32)
    data[1, 5] = math.inf
    result = hearsim.allreduce(data, scheme="scaled", scale_block=4)
    np.testing.assert_array_equal(result, [3] * 4 + [math.nan] * 4 + [3] * 4)


@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "complex64"])
@pytest.mark.parametrize("verify", [False, True])
@pytest.mark.parametrize("larger", [-3, math.inf, math.nan])
def test_values_that_outgrow_their_scale_are_refused(dtype, verify, larger):
    calls = start(Plan(dtype, 10, 2, scheme="scaled", scale_block=4, verify=verify))
    ones, out = np.ones(10, dtype), bytearray(4096)
    scales = combine(call.encrypt(ones) for call in calls)
    for call in calls:
        call.decrypt(scales)
    grown = ones.copy()
    grown[9] = larger
    with pytest.raises(InputError, match="element 8 is larger than in the first round"):
        calls[0].encrypt(grown, out=out)
    assert not any(out)
    assert (calls[0].decrypt(combine(call.encrypt(ones) for call in calls)) == 2).all()


@pytest.mark.parametrize("altered", [0, 1])
def test_verification_covers_both_rounds(altered):
    calls, ones = start(Plan("float32", 8, 2, scheme="scaled", verify=True)), np.ones(8, "f4")
    for _ in range(altered):
        scales = combine(call.encrypt(ones) for call in calls)
        for call in calls:
            call.decrypt(scales)
    total = combine(call.encrypt(ones) for call in calls)
    total.data[0] ^= 1
    with pytest.raises(AuthenticationError):
        calls[0].decrypt(total)


def test_a_range_must_hold_whole_blocks():
    (call,) = start(Plan("float32", 12, 1, scheme="scaled", scale_block=4))
    for offset, count in [(2, 4), (0, 6), (10, 2)]:
        with pytest.raises(InputError, match="multiple of 4"):
            call.encrypt(np.ones(count, np.float32), offset=offset)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "scaled", "scale_block": 0}, "scale_block"),
        ({"scheme": "scaled", "scale_block": 1.5}, "scale_block"),
        ({"scheme": "scaled", "prefix": True}, "prefix"),
        ({"scheme": "scaled", "gamma": 99}, "gamma"),
        ({"scheme": "aligned", "scale_block": 64}, "use scaled"),
        ({"gamma": 99}, "gamma: auto takes"),
        ({"delta": 3}, "delta: auto takes"),
        ({"noise": "uniform"}, "noise: auto takes"),
        ({"scale_bits": 8}, "scale_bits: auto takes"),
        ({"input_range": (0, 1)}, "input_range: auto takes"),
        ({"scale_block": 64}, "scale_block: auto takes"),
        ({"exponent_block": 256, "op": "max"}, "exponent_block: auto takes"),
    ],
)
def test_a_parameter_that_cannot_apply_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Plan("float32", 1024, 4, **options)


def test_auto_applies_the_exponent_block():
    plan = Plan("float32", 1024, 4, exponent_block=256)
    assert (plan.scheme, plan.rounds[1].granule) == ("aligned", 256)
    assert plan.wire_bytes(0) == 8 + 4 + 256 + 16


@pytest.mark.parametrize("ranks", [1, 2, 256, 65536])
def test_auto_does_not_depend_on_the_ranks(ranks):
    for dtype in FLOATS:
        assert Plan(dtype, 16, ranks).scheme == "exact"
        assert Plan(dtype, 2**20, ranks).scheme == "aligned"
        assert Plan(dtype, 17, ranks, prefix=True).scheme == "sealed"
    assert Plan("int32", 17, ranks).scheme == "masked"


def test_the_manual_lists_every_scheme(request):
    manual = (request.config.rootpath / "docs/python-api.md").read_text("utf-8")
    (row,) = [line for line in manual.splitlines() if line.startswith("| `scheme` |")]
    named = [name for name, traits in SCHEMES.items() if traits.encrypts and not traits.automatic]
    assert [name for name in named if f"`{name}`" not in row] == []
