"""The precision study on a model's gradients: blocks, tensors, extrapolation and sampling."""

import csv
import io
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from hearsim import InputError, precision
from hearsim.data import open_input
from hearsim.precision import plots, recommendation, text
from hearsim.precision.summaries import summarise
from hearsim.precision.user_data import UserData


def normal(*shape, seed=1, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


@pytest.fixture
def saved(tmp_path):
    def save(values):
        """A matrix as one file, and named matrices as a file for each rank."""
        if not isinstance(values, dict):
            np.save(tmp_path / "data.npy", values)
            return tmp_path / "data.npy"
        (tmp_path / "model").mkdir()
        for rank, rows in enumerate(zip(*values.values(), strict=True)):
            tensors = {name: np.array(row) for name, row in zip(values, rows, strict=True)}
            safetensors.numpy.save_file(tensors, tmp_path / "model" / f"rank{rank}.safetensors")
        return tmp_path / "model"

    return save


def expected(values, results):
    """Trials, L2 error and worst error, from doubles, which are far finer than these types."""
    wide = values.astype(np.float64)
    live, truth = wide.any(axis=0), wide.sum(axis=0)
    errors = np.abs(results.astype(np.float64) - truth)
    worst = (errors[live] / np.abs(wide).sum(axis=0)[live]).max()
    return pytest.approx((live.sum(), np.linalg.norm(errors) / np.linalg.norm(truth), worst))


def figures(row):
    return row["trials"], row["l2_error"], row["error_of_magnitudes"]["worst"]


def chain(values):
    return sum(values[1:], values[0])


def scaled_sum(values, lane_bits, block):
    results = []
    for start in range(0, values.shape[1], block):
        part = values[:, start : start + block].astype(np.float64)
        bound = np.abs(part).max(axis=1).sum() or 1
        quantum = 2.0 ** math.ceil(math.log2(bound / (2 ** (lane_bits - 1) - 1 - len(part) / 2)))
        results.append(np.rint(part / quantum).sum(axis=0) * quantum)
    return np.concatenate(results).astype(values.dtype)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_l2_error_is_that_of_fractions_at_any_scale(saved, scale):
    values = normal(5, 60, dtype=np.float64) * scale
    truths = [sum(map(Fraction, column)) for column in values.T]
    errors = [Fraction(got) - truth for got, truth in zip(chain(values), truths, strict=True)]
    (row,) = precision.compare(input=saved(values), scheme="plain", shape="chain")["rows"]
    square = sum(e**2 for e in errors) / sum(t**2 for t in truths)
    assert row["l2_error"] == pytest.approx(math.sqrt(square), rel=1e-5, abs=0)


def test_blocks_are_those_of_the_whole_vector(saved):
    # Zero columns and a tensor's end lie inside blocks, and 300 divides no batch by itself.
    values = (normal(32, 2000) * 10 ** normal(2000, seed=2)).astype(ml_dtypes.bfloat16)
    values[:, 130:700] = 0
    path = saved({"a": values[:, :1111], "b": values[:, 1111:]})
    rows = precision.compare(input=path, scheme="scaled", gamma="0,5", scale_block="64,300")["rows"]
    assert [(r["gamma"], r["scale_block"]) for r in rows] == [(0, 64), (0, 300), (5, 64), (5, 300)]
    for row in rows:
        results = scaled_sum(values, 16 + row["gamma"], row["scale_block"])
        assert figures(row) == expected(values, results)
        a, b = row["tensors"]
        assert (a["name"], a["elements"], a["zero_columns"]) == ("a", 1111, 570)
        assert figures(a) == expected(values[:, :1111], results[:1111])
        assert figures(b) == expected(values[:, 1111:], results[1111:])


def test_a_larger_exponent_block_trades_precision_for_bytes():
    options = {"ranks": 8, "distribution": "exponential", "trials": 512}
    one, many = precision.compare(scheme="aligned", exponent_block="1,256", **options)["rows"]
    assert one["wire_bytes"] - many["wire_bytes"] == pytest.approx(1 - 1 / 256, abs=1e-3)
    assert one["error_of_magnitudes"]["worst"] < 1e-7
    assert (many["exponent_block"], many["error_of_magnitudes"]["worst"]) == (256, 1)


def test_all_zero_columns_are_not_trials(saved):
    values = normal(16, 256) / 1000
    values[:, 96:] = 0
    values[3, 100] = -0.0
    report = precision.recommend(1e-12, statistic="median", input=saved(values), gamma=0)
    assert report["cheapest"] is None
    assert {(row["trials"], row["zero_columns"]) for row in report["rows"]} == {(96, 160)}
    with pytest.raises(InputError, match="all zero"):
        precision.compare(input=saved(values[:, 96:]))


def test_fewer_ranks_and_another_type_are_the_first_rows_rounded(saved):
    values = normal(8, 300)
    values[:3, :2] = 1e-9
    options = {"ranks": 3, "dtype": "float16", "scheme": "plain", "shape": "chain"}
    report = precision.compare(input=saved(values), **options)
    rounded = values[:3].astype(np.float16)
    assert figures(report["rows"][0]) == expected(rounded, chain(rounded))
    assert "first 3 of the 8" in report["notes"][0]
    assert "made 6 zero and 0 infinite" in report["notes"][1]


def test_more_ranks_are_scaled_copies_that_every_scheme_is_fitted_to(saved):
    values = normal(4, 50)
    values[1, 7] = 15.9  # a copy exceeds the range that would hold the file itself
    path = saved(values)
    drawn = UserData(open_input(path), 64, 50, seed=1).read([slice(0, 20), slice(20, 50)])
    np.testing.assert_array_equal(drawn[:4], values)
    ratios = drawn[4:, None] / values
    factors = ratios[np.ptp(ratios, axis=2) < 1e-6][:, 0]
    assert len(set(factors)) == 60
    assert 0.75 <= factors.min() < factors.max() <= 1.25

    report = precision.compare(input=path, ranks=64, scheme="plain,fixed", shape="chain")
    plain, fixed = report["rows"]
    assert figures(plain) == expected(drawn, chain(drawn))
    assert fixed["largest_input"] / 2 < np.abs(drawn).max() <= fixed["largest_input"]
    assert "60 drawn from them" in report["notes"][0]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_a_copy_of_the_largest_value_stays_finite(saved, dtype):
    top = ml_dtypes.finfo(dtype).max
    drawn = UserData(open_input(saved(np.full((1, 2), top))), 20, 2, seed=1).read([slice(0, 2)])
    assert drawn[1:].max() == top


def test_a_complex_sum_is_that_of_its_parts(saved):
    parts = normal(6, 600)
    options = {"scheme": "scaled", "gamma": 0}
    (row,) = precision.compare(input=saved(parts.view(np.complex64)), **options)["rows"]
    assert figures(row) == expected(parts, scaled_sum(parts, 32, 256))
    with pytest.raises(InputError, match="no complex product"):
        precision.compare(dtype="complex64", op="prod")


def test_each_type_of_a_mixed_file_is_a_vector(saved):
    weights, norms = normal(4, 90, dtype=ml_dtypes.bfloat16), normal(4, 10, seed=2)
    path = saved({"h.norm": norms, "h.weight": weights, "step": np.ones((4, 1), np.int64)})
    options = {"scheme": "plain", "shape": "chain"}
    report = precision.compare(input=path, **options)
    for row, values in zip(report["rows"], (weights, norms), strict=True):
        assert (row["dtype"], figures(row)) == (values.dtype.name, expected(values, chain(values)))
    assert "step (int64)" in report["notes"][0]

    (row,) = precision.compare(input=f"{path}:h.*", dtype="float32", **options)["rows"]
    joined = np.hstack([norms, weights.astype(np.float32)])
    assert figures(row) == expected(joined, chain(joined))

    advice = precision.recommend(1e-6, input=path, scheme="exact")
    assert advice["cheapest"] is advice["by_dtype"]["bfloat16"]["cheapest"] is None
    assert advice["by_dtype"]["float32"]["cheapest"]["scheme"] == "exact"


def test_a_large_file_is_sampled_in_whole_blocks_from_every_tensor(saved, monkeypatch):
    monkeypatch.setattr(recommendation, "_SAMPLED_VALUES", 4 * 4096)
    # Every block of a tensor is alike, so any whole blocks have the errors of them all.
    even, uneven = normal(4, 256), normal(4, 256, seed=2) * 10 ** normal(256, seed=3)
    sparse = np.zeros((4, 256 * 100), np.float32)
    sparse[:, 256 * 77 : 256 * 78] = even * 1000
    path = saved({"a": np.tile(even, 200), "b": sparse, "c": np.tile(uneven, 40)})
    options = {"input": path, "scheme": "scaled,fixed", "gamma": 0}
    sampled, whole = precision.recommend(1, **options), precision.compare(**options)
    assert "sampled" in sampled["notes"][0]
    for part, full in zip(sampled["rows"], whole["rows"], strict=True):
        assert (part["sampled"], full["sampled"]) == (True, False)
        assert 2048 < part["trials"] <= 4096 + 256
        assert part["l2_error"] == pytest.approx(full["l2_error"], rel=1e-9, abs=0)
        for statistic in ("median", "mean", "p99", "worst"):
            ours, theirs = (row["error_of_magnitudes"][statistic] for row in (part, full))
            assert ours == pytest.approx(theirs, rel=1e-9, abs=0)


def test_a_sample_is_fitted_to_values_outside_it(saved):
    values = normal(2, 50_000)
    values[1, 43_210] = np.inf
    rows = precision.compare(input=saved(values), scheme="fixed,exact", sample=1)["rows"]
    assert "rank 1: element 43210 is not finite" in rows[0]["refused"]
    assert rows[1]["trials"] <= 256


def test_weights_count_as_repeats():
    errors, repeats = np.array([3, np.nan, 1, 2, 9]), np.array([30, 5, 120, 49, 1])
    weighted = summarise(errors, repeats.astype(float))
    assert weighted == pytest.approx(summarise(np.repeat(errors, repeats)) | {"trials": 4})


@pytest.mark.parametrize(
    ("options", "infinity"),
    [
        ({"ranks": 128, "scheme": "hfp", "delta": 2}, "refused"),
        ({"ranks": 64, "scheme": "hfp"}, "NaN"),
        ({"ranks": 128, "scheme": "hfp"}, "NaN"),
        ({"ranks": 8, "scheme": "fixed"}, "refused"),
        ({"ranks": 8, "scheme": "hfp-log"}, "refused"),
        ({"ranks": 8, "scheme": "scaled"}, "block of NaN"),
        ({"ranks": 8, "scheme": "aligned"}, "kept"),
    ],
)
def test_a_choice_that_refuses_an_infinity_has_a_warning(options, infinity):
    report = precision.recommend(1, dtype="float16", gamma=0, trials=8, **options)
    assert report["cheapest"]["infinity"] == infinity
    warned = any("cannot hold an infinity" in warning for warning in report["warnings"])
    assert warned == (infinity == "refused")


def test_a_cheaper_choice_is_not_given_up_for_an_infinity():
    options = {"dtype": "float16", "ranks": 128, "scheme": "hfp", "gamma": "0,1", "trials": 256}
    rows = {(r["gamma"], r["delta"]): r for r in precision.recommend(1, **options)["rows"]}
    budget = rows[0, 2]["error_of_magnitudes"]["mean"] * 1.3
    report = precision.recommend(budget, statistic="mean", **options)
    assert report["cheapest"] == rows[0, 2]
    assert report["warnings"][0].endswith("The cheapest that can is hfp γ=1 δ=3.")


def test_scaled_is_recommended_with_its_weakness(saved, capsys):
    path = saved({"large": normal(8, 500), "small": normal(8, 12, seed=2) * 1e-12})
    options = {"input": path, "scheme": "scaled,aligned,hfp", "gamma": "0,1"}
    report = precision.recommend(2e-7, statistic="l2", **options)
    assert report["cheapest_without_leak"]["scheme"] == "scaled"
    text.print_recommendation(report)
    printed = " ".join(capsys.readouterr().out.split())
    assert "small elements can be lost" in printed
    assert "not in 1 of its 2 tensors: small." in printed
    assert precision.recommend(2e-7, **options)["cheapest_without_leak"]["scheme"] == "aligned"

    (axes,) = plots.draw(report).axes
    marks = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    row = report["cheapest_without_leak"]
    label = "cheapest without a leak: scaled γ=0 block=256"
    assert marks[label] == [[row["wire_bytes"], row["l2_error"]]]


def test_tensor_names_stay_text(saved, tmp_path, capsys):
    names = ["$\\nothing{$", "=1+1", "[red]x\x1b[2J", 'a,"b"\nc']
    path = saved({name: normal(2, 8) for name in names})
    report = precision.compare(input=path, scheme="plain", out=tmp_path)
    assert [tensor["name"] for tensor in report["rows"][0]["tensors"]] == names
    table = csv.DictReader(io.StringIO((tmp_path / "precision-tensors.csv").read_text()))
    shown = [names[0], "'=1+1", "[red]x\\x1b[2J", 'a,"b"\\nc']
    assert [line["name"] for line in table] == shown
    assert (tmp_path / "precision-tensors.png").read_bytes().startswith(b"\x89PNG")
    text.print_comparison(report)
    assert shown[2] in capsys.readouterr().out
