"""The precision study against exact fractions, NumPy's own arithmetic and closed forms."""

import math
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

import hearsim
from hearsim import precision
from hearsim.data import REAL_TYPES
from hearsim.precision import runner
from hearsim.precision.library import library
from hearsim.precision.summaries import summarise
from hearsim.precision.workloads import DISTRIBUTIONS, Workload


@pytest.fixture
def saved(tmp_path):
    def save(values):
        np.save(tmp_path / "data.npy", values)
        return tmp_path / "data.npy"

    return save


def drawn(dtype, op, ranks, distribution, trials=2000):
    raw = library().draw(Workload(dtype, op, ranks, trials, 1, distribution), trials)
    return np.frombuffer(raw, dtype).reshape(ranks, trials)


def by_scheme(report):
    return {row["scheme"]: row for row in report["rows"]}


def fractions(column):
    return [Fraction(float(value)) for value in column]


def tree(combine, rows):
    while len(rows) > 1:
        rows = [reduce(combine, rows[i : i + 2]) for i in range(0, len(rows), 2)]
    return rows[0]


def assert_summarises(summary, errors):
    errors = sorted(map(float, errors))
    assert len(errors) == 100
    expected = {"median": errors[49], "mean": math.fsum(errors) / 100, "p99": errors[98]}
    expected |= {"trials": 100, "worst": errors[99]}
    assert summary == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize("op", ["sum", "prod"])
@pytest.mark.parametrize("shape", ["chain", "tree"])
def test_native_error_is_numpys_against_fractions(saved, dtype, op, shape):
    random = np.random.default_rng(3)
    values = (random.uniform(0.7, 1.4, (11, 100)) * random.choice([-1, 1], (11, 100))).astype(dtype)
    combine = np.add if op == "sum" else np.multiply
    results = (reduce if shape == "chain" else tree)(combine, list(values))
    columns = [fractions(column) for column in values.T]
    truths = [sum(column) if op == "sum" else math.prod(column) for column in columns]
    scales = [
        sum(map(abs, column)) if op == "sum" else abs(math.prod(column)) for column in columns
    ]
    errors = [abs(got - truth) for got, truth in zip(fractions(results), truths, strict=True)]

    (row,) = precision.compare(input=saved(values), op=op, shape=shape, scheme="plain")["rows"]

    assert_summarises(row["error_of_magnitudes"], map(Fraction.__truediv__, errors, scales))
    relative = [error / abs(truth) for error, truth in zip(errors, truths, strict=True) if truth]
    assert row["error_of_result"]["trials"] == len(relative)
    assert row["error_of_result"]["worst"] == pytest.approx(float(max(relative)), rel=1e-12, abs=0)


def test_exact_has_the_error_of_fsum(saved):
    values = drawn("float64", "sum", 37, "exponential", 100)
    truths = [sum(fractions(column)) for column in values.T]
    errors = [
        abs(Fraction(math.fsum(column)) / truth - 1)
        for column, truth in zip(values.T, truths, strict=True)
    ]
    (row,) = precision.compare(input=saved(values), scheme="exact")["rows"]
    assert_summarises(row["error_of_result"], errors)


def test_a_file_in_any_layout_gives_the_rows_of_the_values_it_holds(saved):
    values = drawn("float32", "sum", 40, "normal", 1100)
    options = {"scheme": "hfp,aligned", "gamma": 0}
    stored = precision.compare(input=saved(np.asfortranarray(values.astype(">f4"))), **options)
    direct = precision.compare(ranks=40, distribution="normal", trials=1100, **options)
    for left, right in zip(stored["rows"], direct["rows"], strict=True):
        assert left["error_of_result"] == right["error_of_result"]


def test_each_bit_of_gamma_wins_a_bit_back():
    report = precision.compare(scheme="hfp", gamma="0,1,2", ranks=64, distribution="normal")
    assert [row["bits_lost"] for row in report["rows"]] == pytest.approx([2, 1, 0], abs=0.25)


def test_round_trip_is_near_the_closed_form():
    # Rounding a mantissa m to 21 bits errs by 2^-23 / m on average, and 1/m averages about ln 2.
    claim = precision.round_trip(trials=50_000)["claims"][0]
    assert claim["measured"] == pytest.approx(2**-23 * math.log(2), rel=0.06)
    assert claim["paper"] == "1.3e-7"


def test_wire_bytes_count_every_round():
    rows = by_scheme(precision.compare(ranks=32, gamma=2, distribution="normal", trials=8))
    sizes = {scheme: row["wire_bytes"] for scheme, row in rows.items()}
    lanes = {"plain": 4, "hfp": 34 / 8, "hfp-log": 34 / 8, "fixed": 4, "exact": 48, "sealed": 4}
    # Under scaled, 34 bits take a lane of 64, and five more lanes hold each block's scale.
    two_rounds = {"aligned": 4 + 1 + 2 / 8, "scaled": 8 + 5 * 8 / 256}
    assert sizes == pytest.approx(lanes | two_rounds, abs=0.002)
    assert sizes["sealed"] > 4


def test_results_depend_on_the_seed_alone(monkeypatch):
    def rows(cores, seed=1, scheme="hfp"):
        monkeypatch.setattr(runner, "_cores", lambda: cores)
        options = {"ranks": 32, "distribution": "normal", "trials": 2000, "gamma": 0}
        return by_scheme(precision.compare(seed=seed, scheme=scheme, **options))["hfp"]

    assert rows(1) == rows(5) == rows(2, scheme="exact,hfp") != rows(1, seed=2)


def test_distributions_are_what_they_are_called():
    uniform, normal = (drawn("float64", "sum", 50, name) for name in ("uniform", "normal"))
    assert (uniform.mean(), uniform.var()) == pytest.approx((1 / 2, 1 / 12), rel=0.02)
    assert [(normal**k).mean() for k in (1, 2, 4)] == pytest.approx([0, 1, 3], abs=0.08)
    exponents = np.frexp(drawn("float16", "sum", 64, "exponential"))[1] - 1
    found, counts = np.unique(exponents, return_counts=True)
    assert list(found) == list(range(-14, 10))
    assert counts == pytest.approx(np.full(24, exponents.size / 24), rel=0.06)
    cancelling = drawn("float64", "sum", 51, "cancellation")
    assert cancelling.sum(axis=0).std() == pytest.approx(2**-26 * math.sqrt(26), rel=0.06)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS[:3])
def test_every_run_of_factors_has_a_normal_product(distribution):
    factors = np.abs(drawn("float16", "prod", 3000, distribution, 20).astype(np.float64))
    assert np.ptp(np.log2(factors).cumsum(axis=0), axis=0).max() < 14
    assert factors.max() <= Workload("float16", "prod", 3000, 20, 1, distribution).largest


def test_non_finite_data_and_overflow(saved):
    values = np.array([[np.inf, 6e4, 1], [1, 6e4, -1], [1, -6e4, 0]], np.float16)
    rows = by_scheme(precision.compare(input=saved(values), gamma=0))
    assert "rank 0: element 0 is not finite" in rows["fixed"]["refused"]
    assert (rows["plain"]["infinite_errors"], rows["plain"]["error_of_result"]["worst"]) == (
        1,
        None,
    )
    exact = rows["exact"]
    assert (exact["error_of_result"]["trials"], exact["error_of_magnitudes"]["trials"]) == (1, 2)
    assert exact["error_of_magnitudes"]["worst"] == 0


def test_undefined_errors_give_no_figure():
    assert summarise(np.array([np.nan]))["worst"] is None


def test_recommendation_is_the_cheapest_within_the_budget():
    report = precision.recommend(
        8e-8, ranks=64, trials=512, scheme="plain,hfp,aligned,exact,sealed", gamma="0,1,2,3,4"
    )
    hfp = [row for row in report["rows"] if row["scheme"] == "hfp"]
    gamma = report["cheapest"]["gamma"]
    assert gamma > 0
    assert hfp[gamma]["error_of_magnitudes"]["worst"] <= 8e-8
    assert all(row["error_of_magnitudes"]["worst"] > 8e-8 for row in hfp[:gamma])
    assert "ratios" in report["cheapest"]["leak"]
    assert report["cheapest_without_leak"]["scheme"] == "aligned"
    assert report["on_hosts"]["scheme"] == "sealed"


def test_a_tie_goes_to_the_scheme_that_leaks_nothing():
    report = precision.recommend(1e-3, ranks=8, trials=64, gamma=0)
    assert report["cheapest"]["scheme"] == "fixed"


def test_an_impossible_budget_recommends_nothing():
    report = precision.recommend(1e-12, ranks=8, trials=64, gamma=0)
    assert report["cheapest"] is report["cheapest_without_leak"] is None
    least = by_scheme(report)["exact"]["error_of_magnitudes"]["worst"]
    assert report["most_precise"]["error_of_magnitudes"]["worst"] == least


def test_figure3_widens_delta_only_where_it_must():
    report = precision.figure3(terms=3000, trials=8)
    deltas = {(r["op"], r["dtype"]): r["delta"] for r in report["rows"] if r["gamma"] == 0}
    assert list(deltas.values()) == [3, 2, 2, 0, 0, 0]
    assert len(report["claims"]) == 18
    assert all(row["infinite_errors"] == 0 for row in report["rows"])


def test_an_interrupt_stops_the_workers():
    fractions_done = []

    def interrupt(_label, fraction):
        fractions_done.append(fraction)
        raise KeyboardInterrupt

    # One batch of many minutes, which the workers must leave part of the way through.
    with pytest.raises(KeyboardInterrupt):
        precision.compare(ranks=4_000_000, trials=512, scheme="exact", progress=interrupt)
    assert fractions_done[0] < 0.01


def test_a_build_without_mpfr_says_what_to_install(monkeypatch):
    monkeypatch.delattr(hearsim._native, "precision")
    for study in (precision.compare, precision.figure3, precision.round_trip):
        with pytest.raises(hearsim.InputError, match="libmpfr-dev"):
            study()
