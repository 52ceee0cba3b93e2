"""Every scheme and algorithm through the command, against answers from Python."""

import math

import numpy as np
import pytest

ALGORITHMS = ["inc", "ring", "recursive-doubling", "rabenseifner"]
FIVE = ("network.hosts=5", "network.topology=fat-tree", "network.radix=4")


def reduce(hear, values, *settings):
    np.save(hear.folder / "in.npy", values)
    run = hear.run(*FIVE, "allreduce.input=in.npy", *settings, out="out")
    return run, np.load(hear.folder / "out/output.npy")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_exact_equals_fsum(hear, algorithm):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(5, 77)) * 10.0 ** rng.integers(-200, 200, size=(5, 77))
    values[4] = -values[0]
    _, result = reduce(hear, values, "allreduce.scheme=exact", f"allreduce.algorithm={algorithm}")
    assert result.tolist() == [math.fsum(column) for column in values.T]


@pytest.mark.parametrize(
    ("scheme", "op", "function", "dtype", "tolerance"),
    [
        ("auto", "sum", np.sum, "complex64", 1e-6),
        ("auto", "min", np.min, "float32", 0),
        ("auto", "land", np.all, "bool", 0),
        ("masked", "prod", np.prod, "int64", 0),
        ("fixed", "sum", np.sum, "float64", 1e-15),
        ("fixed", "prod", np.prod, "float32", 1e-2),
        ("hfp", "prod", np.prod, "float32", 1e-5),
        ("hfp-log", "sum", np.sum, "float32", 1e-5),
        ("sealed", "bor", np.bitwise_or.reduce, "int16", 0),
    ],
)
def test_schemes_agree_with_numpy(hear, scheme, op, function, dtype, tolerance):
    rng = np.random.default_rng(2)
    if np.dtype(dtype).kind in "fc":
        values = rng.uniform(0.5, 1.5, (5, 3001)).astype(dtype) * (1 + 2j if "x" in dtype else 1)
    else:
        values = rng.integers(-3, 9, (5, 3001)).astype(dtype)
    _, result = reduce(hear, values, f"allreduce.scheme={scheme}", f"allreduce.op={op}")
    np.testing.assert_allclose(result, function(values, axis=0), rtol=tolerance)


@pytest.mark.parametrize(
    ("settings", "bytes_per_element"),
    [
        (["allreduce.scheme=hfp", "allreduce.gamma=2"], [4.25]),
        (["allreduce.scheme=exact"], [48]),
        (["allreduce.scheme=aligned"], [1.25, 4]),
        (["allreduce.scheme=aligned", "allreduce.exponent_block=4"], [0.5, 4]),
        (["allreduce.scheme=scaled"], [40 / 256, 4]),
        (["allreduce.scheme=fixed", "allreduce.verify=true"], [4 + 256 / 4096]),
    ],
)
def test_rounds_have_their_true_wire_size(hear, settings, bytes_per_element):
    run = hear.run("allreduce.dtype=float32", "network.header=0B", *settings)
    rounds = run["model"]["rounds"]
    assert [part["bytes_per_rank"] / 4096 for part in rounds] == bytes_per_element
    assert run["wire_bytes"] >= 8 * 4096 * sum(bytes_per_element)


def test_a_sealed_run_says_that_hosts_reduced_it(hear):
    run = hear.run("allreduce.scheme=sealed", "allreduce.host_algorithm=ring")
    assert any("hosts ran ring" in note for note in run["notes"])
    assert (
        run["time_s"] == hear.run("allreduce.scheme=sealed", "allreduce.algorithm=ring")["time_s"]
    )


def test_verification_stops_a_tampered_run(hear):
    done = hear.simulate("allreduce.verify=true", "fault.corrupt_packet=1")
    assert done.returncode == 1
    assert "verification failed" in done.stderr


def test_requests_that_a_scheme_cannot_serve_are_refused(hear):
    hfp = ("allreduce.scheme=hfp", "allreduce.dtype=float32")
    assert "allreduce.verify" in hear.refusal(*hfp, "allreduce.verify=true")
    np.save(hear.folder / "in.npy", np.zeros((4, 3), np.float32))
    assert "zero" in hear.refusal(*hfp, "allreduce.op=prod", "allreduce.input=in.npy")
