"""`hear precision` as a user runs it."""

import csv
import json
import signal

import numpy as np
import pytest
from typer.testing import CliRunner

from hearsim.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    np.save("nan.npy", np.array([[1, np.nan], [0, 2]], np.float32))
    np.save("ints.npy", np.ones((2, 2), np.int32))
    np.save("empty.npy", np.ones((2, 0), np.float32))
    return lambda line: CliRunner().invoke(app, ["precision", *line.split()])


@pytest.mark.parametrize(
    ("line", "stem", "rows"),
    [
        ("--ranks 4,9 --ranks 2 --distribution exponential --trials 16", "precision", 39),
        ("recommend --budget 1e-6 --ranks 4 --gamma 0 --trials 16", "recommend", 8),
        ("figure3 --terms 10 --trials 16", "figure3", 24),
        ("round-trip --trials 100", "round-trip", 3),
    ],
)
def test_json_csv_and_plot(run, tmp_path, line, stem, rows):
    report = json.loads(run(f"{line} --json --out .").stdout)
    assert (report["format"], len(report["rows"])) == (1, rows)
    assert json.loads((tmp_path / f"{stem}.json").read_text()) == report
    table = csv.DictReader((tmp_path / f"{stem}.csv").read_text().splitlines())
    assert [line["error_of_result.worst"] for line in table] == [
        str(row["error_of_result"]["worst"]) if row["error_of_result"] else ""
        for row in report["rows"]
    ]
    assert (tmp_path / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
    assert "the network learns" in run(line).stdout.lower()


def test_text_names_the_leak_of_a_recommendation(run):
    text = run("recommend --budget 1e-5 --scheme hfp,aligned --trials 16").stdout
    assert "Cheapest: hfp γ=0" in text
    assert "learns ratios between ranks" in text
    assert "Cheapest that leaks nothing: aligned" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--dtype float33", 'did you mean "float32"'),
        ("--gamma 1,x", "--gamma: give a whole number"),
        ("--ranks 0", "--ranks"),
        ("--seed -1", "--seed"),
        ("--scheme hfp --dtype float16 --ranks 100000", "use delta = 3"),
        ("--scheme hfp --dtype bfloat16 --delta 12", "delta"),
        ("--scheme exact --op prod", "covers float sums"),
        ("--scheme fixed --input nan.npy", "element 1 is not finite"),
        ("--op prod --distribution cancellation", "no cancellation"),
        ("--input nan.npy --distribution normal", "leave out --distribution"),
        ("--input nan.npy:layer*", 'no array "layer*"'),
        ("--sample 100", "it samples --input"),
        ("--scale-block 0", "--scale-block: give a whole number"),
        ("--scheme hfp --scale-block 64", "it is for scaled"),
        ("--scheme aligned --exponent-block 3", "power of two"),
        ("--scheme scaled --gamma 0 --dtype float16 --ranks 4096", "at least gamma 1"),
        ("recommend --budget 1 --statistic l2 --relative-to magnitudes", "--relative-to"),
        ("recommend --budget 1 --input nan.npy --dtype float16,float32", "one case"),
        ("--input ints.npy", "it holds int32"),
        ("--input empty.npy", "at least one element"),
        ("--input absent.npy", "cannot read it"),
        ("--ranks 1000000 --trials 1000000000", "days"),
        ("--json figure3", "put options after"),
        ("recommend --budget nan", "--budget"),
        ("recommend --budget 1e-6 --ranks 2,4", "one case"),
        ("round-trip --trials 0", "--trials"),
    ],
)
def test_bad_input(run, line, message):
    result = run(line)
    assert result.exit_code == 2
    assert message in result.output
    assert result.output.count("\n") == 1
