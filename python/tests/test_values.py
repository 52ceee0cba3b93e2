"""Decrypted values, against NumPy."""

import json
import math

import ml_dtypes
import numpy as np
import pytest

TREE = ("network.topology=fat-tree", "network.radix=8")


def reduce(hear, values, *settings):
    np.save(hear.folder / "in.npy", values)
    data = ("allreduce.input=in.npy", f"network.hosts={len(values)}")
    run = hear.run(*data, *TREE, *settings, out="out")
    assert run["check"]["elements"] == values.shape[1]
    return np.load(hear.folder / "out/output.npy")


def gradients(ranks=32, count=5003):
    """Columns over eight decades of scale, a fifth of the values zero, and some dead columns."""
    rng = np.random.default_rng(7)
    values = rng.standard_normal((ranks, count)) * 10.0 ** rng.uniform(-9, -1, count)
    values[rng.random(values.shape) < 0.2] = 0
    values[:, ::11] = 0
    return values.astype(np.float32)


def worst_error(values, result):
    wide = values.astype(np.float64)
    exact, scale = np.array([math.fsum(column) for column in wide.T]), np.abs(wide).sum(axis=0)
    return np.max(np.abs(result.astype(np.float64) - exact)[scale > 0] / scale[scale > 0])


@pytest.mark.parametrize(
    ("dtype", "op", "ranks", "count"),
    [
        ("int8", "sum", 1, 4099),
        ("uint8", "bxor", 3, 1),
        ("int16", "sum", 33, 2049),
        ("uint16", "bxor", 2, 7),
        ("int32", "sum", 7, 3001),
        ("uint32", "sum", 2, 1025),
        ("int64", "bxor", 1, 513),
        ("uint64", "sum", 13, 1031),
        ("int32", "sum", 3, 0),
    ],
)
def test_integers_are_exact(hear, dtype, op, ranks, count):
    limits = np.iinfo(dtype)
    values = np.random.default_rng(1).integers(limits.min, limits.max, (ranks, count), dtype, True)
    expected = {"sum": np.add, "bxor": np.bitwise_xor}[op].reduce(values, axis=0, dtype=dtype)
    result = reduce(hear, values, f"allreduce.op={op}")
    np.testing.assert_array_equal(result, expected, strict=True)


def test_gradients_keep_their_precision_and_their_zeros(hear):
    values, errors = gradients(), []
    for gamma in (0, 2):
        result = reduce(hear, values, "allreduce.scheme=hfp", f"allreduce.gamma={gamma}")
        assert not result[::11].any()
        errors.append(worst_error(values, result))
        (run,) = json.loads((hear.folder / "out/result.json").read_text())["runs"]
        assert run["check"]["max_error"] == pytest.approx(errors[-1], rel=0.01)
    assert 0 < errors[1] < errors[0] < 3e-6


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_other_float_types(hear, dtype):
    values = np.random.default_rng(2).standard_normal((5, 1001)).astype(dtype)
    result = reduce(hear, values, "allreduce.scheme=hfp", "allreduce.gamma=2").view(dtype)
    # Half a unit each for encryption, four additions and decryption; half for the reference.
    assert worst_error(values, result) <= 3.5 * float(ml_dtypes.finfo(dtype).eps)


@pytest.mark.parametrize(
    "store",
    [
        lambda values: values.astype(">i4"),
        np.asfortranarray,
        lambda values: np.asfortranarray(values.astype(">i4")),
    ],
    ids=["big-endian", "fortran", "both"],
)
def test_storage_order_does_not_matter(hear, store):
    values = np.random.default_rng(3).integers(-(10**6), 10**6, (4, 1500), np.int32)
    np.testing.assert_array_equal(reduce(hear, store(values)), values.sum(axis=0))


@pytest.mark.parametrize("dtype", [">c8", ">c16", ">f2"])
def test_big_endian_floats_and_complex_parts(hear, dtype):
    parts = np.random.default_rng(4).integers(-99, 99, (2, 3, 50))
    values = (parts[0] + 1j * parts[1] if "c" in dtype else parts[0]).astype(dtype)
    result = reduce(hear, values, "allreduce.scheme=plain")
    np.testing.assert_array_equal(result, values.sum(axis=0))


@pytest.mark.parametrize(
    ("scheme", "dtype"), [("masked", "int32"), ("hfp", "float32"), ("plain", "float32")]
)
def test_a_corrupted_packet_fails_the_check(hear, scheme, dtype):
    settings = (f"allreduce.scheme={scheme}", f"allreduce.dtype={dtype}", "fault.corrupt_packet=2")
    done = hear.simulate(*settings, flags=["--json"])
    assert done.returncode == 1
    assert json.loads(done.stdout)["runs"][0]["check"]["wrong"] > 0
    assert "check failed" in done.stderr
    assert "WRONG" in hear.simulate(*settings).stdout
