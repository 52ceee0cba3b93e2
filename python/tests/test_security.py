"""The security study against closed forms, independent counts and planted leaks."""

import json
import math
import os
import signal
import time

import ml_dtypes
import numpy as np
import pytest

from hearsim import InputError, security
from hearsim.security.products import predicted_advantage


def rounded_fractions(products, bits):
    return np.rint(np.ldexp(np.frexp(products)[0], bits + 1)).astype(int) % 2**bits


def likelihood_table(plain_bits, cipher_bits, noises, weights):
    """P(ciphertext | plaintext) by trying every noise. Doubles hold these products exactly."""
    return np.array(
        [
            np.bincount(rounded_fractions(x * noises, cipher_bits), weights, 2**cipher_bits)
            for x in 1 + np.arange(2**plain_bits) / 2**plain_bits
        ]
    )


@pytest.fixture(scope="module")
def uniform_float16():
    return likelihood_table(10, 8, 1 + np.arange(256) / 256, np.full(256, 1 / 256))


def save(folder, values):
    np.save(folder / "data.npy", values)
    return folder / "data.npy"


def rows_of(report):
    return {(row["observer"], row["scheme"]): row for row in report["rows"]}


@pytest.mark.parametrize(("dtype", "advantage"), [("float16", 1.9570), ("e5m14", 1.9890)])
def test_known_counts_hold_at_the_default_delta(dtype, advantage):
    report = security.map_adversary(dtype, 0)
    assert (report["delta"], report["method"]) == (2, "counted")
    assert report["advantage"] == pytest.approx(advantage, abs=5e-5)


def test_mean_and_extremes_equal_brute_force(uniform_float16):
    scores = uniform_float16.max(axis=0) * 256 / 1024
    report = security.map_adversary("float16")
    found = report["mean"], report["minimum"], report["maximum"]
    assert found == (scores.mean(), scores.min(), scores.max())


def test_float32_is_counted_and_differs_from_the_paper():
    report = security.map_adversary("float32")
    assert (report["method"], report["ciphertexts_visited"]) == ("counted", 2**21)
    assert 1.999 < report["advantage"] < 2
    assert report["maximum"] == 2 * report["blind"] < report["paper"]["mean"]


def test_wide_formats_are_labelled():
    exact = security.map_adversary("float64")
    assert (exact["method"], exact["advantage"], exact["minimum"]) == ("bounded", 2, None)
    bound = security.map_adversary("float32", noise="log-uniform")
    assert bound["method"] == "bounded"
    for dtype in ("float16", "bfloat16"):
        assert security.map_adversary(dtype, noise="log-uniform")["advantage"] < bound["advantage"]
    sampled = security.distinguish("float64", pair=(1, math.sqrt(2)))
    assert sampled["method"] == "estimated"
    assert abs(sampled["advantage"] - (3 - 2 * math.sqrt(2))) < 4 * sampled["standard_error"] < 0.01


def test_a_prior_equals_brute_force(tmp_path, uniform_float16):
    values = np.random.default_rng(1).lognormal(0, 0.1, (4, 500)).astype(np.float16)
    prior = np.bincount(values.view(np.uint16).ravel() % 1024, minlength=1024) / values.size
    report = security.map_adversary("float16", prior=save(tmp_path, values))
    assert report["mean"] == pytest.approx((prior[:, None] * uniform_float16).max(axis=0).sum())
    assert report["blind"] == prior.max()


@pytest.mark.parametrize("dtype", ["float16", "e5m14", "e8m20"])
@pytest.mark.parametrize("second", [1.1, math.sqrt(2), 1.5])
def test_distinguishing_meets_its_closed_form(dtype, second):
    report = security.distinguish(dtype, pair=(1, second))
    assert report["advantage"] == pytest.approx((second - 1) * (2 / second - 1), abs=0.005)


def test_the_worst_pair_is_twice_as_easy(uniform_float16):
    worst = max(np.abs(uniform_float16 - row).sum(axis=1).max() / 2 for row in uniform_float16)
    assert security.distinguish("float16")["worst"]["advantage"] == worst > 1 / 3


def test_log_uniform_noise_is_close_to_the_ideal():
    noises = 1 + np.arange(2**16 + 1) / 2**16
    weights = np.log2(np.minimum(noises + 2**-17, 2) / np.maximum(noises - 2**-17, 1))
    ideal = likelihood_table(10, 8, noises, weights)
    uniform, logarithmic = security.compare_noise()["rows"]
    assert logarithmic["map"]["advantage"] == pytest.approx(ideal.max(axis=0).sum(), abs=2e-4)
    apart = logarithmic["distinguish"]["advantage"]
    assert apart == pytest.approx(np.abs(ideal[0] - ideal[512]).sum() / 2, abs=2e-5)
    assert apart == pytest.approx(0.0012, abs=1e-4)
    assert uniform["encrypt_bytes_per_s"] > logarithmic["encrypt_bytes_per_s"] > 0


def test_products_leak_more_with_every_rank():
    predicted = [predicted_advantage(ranks, 1, 1.5) for ranks in (1, 32, 1024)]
    assert predicted == pytest.approx([1 / 6, 0.66, 1], abs=0.01)
    for row in security.product_growth(ranks=[1, 32, 1024], trials=1000)["rows"]:
        assert abs(row["advantage"] - (row["predicted"] or 0)) < 4 * row["standard_error"]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_the_audit_finds_planted_leaks_and_no_others(tmp_path, dtype):
    random = np.random.default_rng(2)
    values = random.uniform(0.5, 4, (5, 4000)) * random.choice([-1, 1], (5, 4000))
    values[3, :1000] = 0
    report = security.audit(save(tmp_path, values.astype(dtype)), known_rank=3)
    rows = rows_of(report)
    assert rows.pop(("known rank", "hfp"))["recovered"] == 4 * 4000
    assert rows.pop(("zeros", "hfp"))["recovered"] == 4 * 1000
    assert report["share_beside_a_zero"] == 4000 / 19000
    paper = rows.pop(("trailing zeros", "paper product"))
    assert (paper["share"], paper["zeros_found"]) == (1, 1000)
    controls = {"fixed", "exact", "aligned", "scaled", "scaled round 0"}
    for observer in ("known rank", "zeros", "equality", "trailing zeros"):
        assert controls < {scheme for who, scheme in rows if who == observer}
    for row in rows.values():
        assert row["share"] <= row["chance"] + 0.002, row


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_equal_ciphertexts_give_away_all_zero_columns_under_hfp_alone(tmp_path, dtype):
    values = np.random.default_rng(4).normal(size=(6, 3000))
    values[:, :2100] = 0  # whole blocks, whose scales are zero too
    values[2, :50] = -0.0
    values[:, 2500:2507] = 1.5
    values[:5, 2600:2700] = 0
    report = security.audit(save(tmp_path, values.astype(dtype)), 2)
    assert (report["zero_columns"], report["control_gammas"]) == (2100, {"scaled": 2})
    found = {
        row["scheme"]: (row["share"], row["zeros_found"], row["false_alarms"])
        for row in report["rows"]
        if row["observer"] == "equality"
    }
    assert found.pop("hfp") == (1, 2100, 7)
    assert {"scaled", "scaled round 0"} < set(found)
    assert set(found.values()) == {(0, 0, 0)}


def test_the_audit_takes_each_type_of_a_mixed_file(hear):
    half = np.random.default_rng(5).normal(size=(3, 40)).astype(np.float16)
    tensors = {"weight": half, "norm": np.zeros((3, 9), np.float32), "step": np.ones((3, 1), int)}
    np.savez(hear.folder / "mixed.npz", **tensors)
    report = security.audit(hear.folder / "mixed.npz")
    parts = [report, *report["other_types"]]
    found = [(p["dtype"], p["elements"], rows_of(p)["equality", "hfp"]["recovered"]) for p in parts]
    assert found == [("float16", 40, 0), ("float32", 9, 9)]
    assert "step (int64)" in report["notes"][1]
    assert (
        security.map_adversary("float16", prior=hear.folder / "mixed.npz")["prior"]["values"] == 120
    )


def test_the_audit_takes_complex_values_as_their_parts(tmp_path):
    values = np.random.default_rng(6).normal(size=(3, 50)).astype(np.complex64)
    report = security.audit(save(tmp_path, values))
    assert (report["dtype"], report["elements"]) == ("float32", 100)
    assert rows_of(report)["equality", "hfp"]["recovered"] == 50


def test_the_audit_takes_integers_in_any_layout(tmp_path):
    values = np.asfortranarray(np.random.default_rng(3).integers(-8, 8, (3, 999)), ">i4")
    rows = rows_of(security.audit(save(tmp_path, values)))
    assert rows["trailing zeros", "paper product"]["zeros_found"] == (values == 0).sum()
    assert rows["trailing zeros", "masked product"]["zeros_found"] == 0


def test_results_depend_on_the_seed_and_not_on_the_cores(monkeypatch):
    def play(cores, seed):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
        return security.product_growth(ranks=[2, 16], trials=40000, seed=seed)["rows"]

    assert play(1, 7) == play(5, 7) != play(5, 8)


@pytest.mark.parametrize(
    ("study", "options", "remedy"),
    [
        (security.map_adversary, {"dtype": "int32"}, "--dtype"),
        (security.map_adversary, {"dtype": "e5m0"}, "--dtype"),
        (security.map_adversary, {"gamma": -1}, "--gamma"),
        (security.map_adversary, {"gamma": 10**30}, "--gamma"),
        (security.map_adversary, {"dtype": "bfloat16", "delta": 7}, "raise gamma"),
        (security.map_adversary, {"dtype": "float64", "exhaustive": True}, "drop the flag"),
        (security.map_adversary, {"noise": "pink"}, "log-uniform"),
        (security.map_adversary, {"seed": -1}, "--seed"),
        (security.distinguish, {"pair": (1, 2)}, "one mantissa"),
        (security.distinguish, {"pair": (0, math.nan)}, "finite"),
        (security.product_growth, {"trials": 10**12}, "--trials"),
        (security.product_growth, {"ranks": [0]}, "--ranks"),
    ],
)
def test_bad_requests_are_refused(study, options, remedy):
    with pytest.raises(InputError, match=remedy):
        study(**options)


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        (np.array([[1.0], [np.inf]]), "element 0 of rank 1 is not finite"),
        (np.ones((1, 4)), "rank count"),
        (np.ones((2, 0)), "no values"),
        (np.ones((2, 2), bool), "integers or floats"),
        (np.ones((2048, 1), np.float16), "use delta = 3"),
    ],
)
def test_bad_data_gets_one_message(hear, values, remedy):
    done = hear("security", "audit", save(hear.folder, values))
    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert remedy in message


def test_the_command_prints_what_it_writes(hear):
    done = hear("security", "map", "--dtype", "float16", "--gamma", 0, "--json", "--out", "out")
    report = json.loads(done.stdout)
    assert (report["format"], report["advantage"]) == (1, 501 / 256)
    assert (hear.folder / "out/security-map.json").read_text() == done.stdout
    assert "1.95703125" in (hear.folder / "out/security-map.csv").read_text()
    assert (hear.folder / "out/security-map.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupt_ends_a_long_count(hear):
    with hear.start("security", "map", "--gamma", 10, "--exhaustive", "--out", "out") as process:
        try:
            while process.poll() is None and not (hear.folder / "out").exists():
                time.sleep(0.05)
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=10) == ("", "hear: interrupted\n")
        finally:
            process.kill()
