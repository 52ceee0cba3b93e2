"""The plots' panels and axes."""

import random

import pytest

import hearsim
from hearsim.report import ticks
from hearsim.report.metrics import METRICS, SPEEDUP, TIME
from hearsim.report.plots import draw, draw_split

SMALL = {"network.topology": "star", "network.hosts": 2, "allreduce.size": "64 KiB"}


def simulated(tables):
    return hearsim.simulate(hearsim.load_scenario(SMALL | tables))["runs"]


def labels(axis):
    low, high = sorted(axis.get_view_interval())
    values = axis.get_ticklocs()
    pairs = zip(values, axis.get_major_formatter().format_ticks(values), strict=True)
    return [text for value, text in pairs if text and low <= value <= high]


@pytest.mark.parametrize("unit", [ticks.NUMBER, ticks.COUNT, ticks.BYTES, ticks.BIT_RATE])
def test_ticks_cover_any_range_and_differ(unit):
    draw = random.Random(1)
    ranges = [(10.0**e, ratio) for e in range(7) for ratio in (8, 10, 30, 1000)]
    ranges += [(int(10 ** draw.uniform(0, 6)), 8 * 10 ** draw.uniform(0, 6)) for _ in range(500)]
    for low, ratio in ranges:
        for choose, ends in (
            (ticks.log_ticks, (low, low * ratio)),
            (ticks.linear_ticks, (0, low)),
        ):
            values = choose(*ends, unit)
            assert 4 <= len({unit.label(value) for value in values}) == len(values) <= 9
            assert values[0] <= ends[0] * (1 + 1e-6)
            assert values[-1] >= ends[1] * (1 - 1e-6)


def test_ticks_are_round_in_the_unit_shown():
    rates = map(ticks.BIT_RATE.label, ticks.linear_ticks(0, 8.5e9, ticks.BIT_RATE))
    assert list(rates) == ["0", "20 Gb/s", "40 Gb/s", "60 Gb/s", "80 Gb/s"]
    assert ticks.linear_ticks(0, 1, ticks.COUNT) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "sweep",
    [
        {"allreduce.size": ["16 B", "4 MiB"]},
        {"network.latency": ["1 us", "40 us"]},
        {"network.bandwidth": ["100 Gb/s", "200 Gb/s"]},
        {"host.cores": [1, 2]},
        {"fault.loss": [0, 0.001, 0.2]},
        {"allreduce.scheme": ["plain", "hfp"]},
    ],
    ids=lambda sweep: next(iter(sweep)),
)
def test_every_numeric_axis_has_four_labels(sweep):
    runs = simulated({"sweep": sweep})
    for figure in filter(None, [draw_split(runs), *(draw(runs, metric) for metric in METRICS)]):
        (axes,) = figure.axes
        for axis in (axes.xaxis, axes.yaxis) if axes.lines else (axes.xaxis,):
            assert len(set(labels(axis))) >= 4, figure.get_suptitle()


def test_a_second_swept_key_gets_panels():
    cases = [{"name": name, "allreduce.scheme": name} for name in ("plain", "hfp")]
    sweep = {"host.cores": [1, 4], "switch.memory": ["16 KiB", "64 KiB", "1 MiB"]}
    runs = simulated({"case": cases, "sweep": sweep})
    figure = draw(runs, TIME)
    one, four = figure.axes
    assert (one.get_title(), four.get_title()) == ("host.cores = 1", "host.cores = 4")
    assert labels(four.xaxis) == sweep["switch.memory"]
    assert one.get_ylim() == four.get_ylim()
    assert list(four.lines[1].get_ydata()) == [run["time_s"] for run in runs[9:]]
    (legend,) = figure.legends
    assert [text.get_text() for text in legend.texts] == ["plain", "hfp"]
    colours = [[line.get_color() for line in each.get_lines()] for each in (one, four, legend)]
    assert colours[0] == colours[1] == colours[2]
    assert len(set(colours[0])) == 2
    assert draw(runs, SPEEDUP).get_suptitle() == 'Simulated speed-up over "plain"'
