"""The shape and sanity of `hear bench`. Nothing here depends on the machine's speed."""

import csv
import json
import os
import tomllib

import pytest

import hearsim
from hearsim._base import units
from hearsim._base.schemes import SCHEMES
from hearsim.benchmarks import benchmark
from hearsim.benchmarks.bench_text import host_toml

QUICK = ("--time", "1ms")


@pytest.fixture(scope="module")
def result():
    return hearsim.bench(sizes=[16, "4112 B"], time="1 ms")


def test_every_kernel_runs_at_every_size(result):
    names = [row["name"] for row in result["kernels"]]
    assert names == [name for name in benchmark.kernel_names() if "round-trip" not in name]
    assert {"int32-sum-encrypt", "int32-sum-decrypt", "float32-hfp-add"} <= set(names)
    assert {row["size_bytes"] for row in result["kernels"]} == {256 * 1024}
    assert [(row["name"], row["size_bytes"]) for row in result["sweep"]] == [
        (name, size) for name in names for size in (16, 4112, 256 * 1024)
    ]
    for row in result["sweep"]:
        low, high = row["ratio_quartiles"]
        assert 0 < low <= row["ratio_to_aes_ctr"] <= high
        assert row["slices"] >= 3
        assert row["bytes_per_s"] < 1e13, f"the work of {row['name']} was optimised away"


def test_the_ratio_ignores_preemptions_and_a_changing_clock():
    clock = [1, 1, 1, 2, 2, 2, 3, 3, 3]
    kernel_s, aes_ctr_s = [4e-6 * c for c in clock], [1e-6 * c for c in clock]
    kernel_s[0] = kernel_s[1] = aes_ctr_s[8] = 1.0
    row = benchmark.summarise(benchmark.Step("any", 1024), kernel_s, aes_ctr_s)
    assert row["ratio_to_aes_ctr"] == pytest.approx(0.25)
    assert row["aes_ctr_bytes_per_s"] == pytest.approx(1024 / 2e-6)


def test_only_the_main_kernels_are_swept_unless_sizes_are_given():
    def sizes(kernel, given=()):
        return [step.size_bytes for step in benchmark.plan([kernel], given)]

    assert sizes("int32-sum-encrypt") == list(benchmark.DEFAULT_SIZES)
    assert sizes("int16-xor-encrypt") == [256 * 1024]
    assert sizes("int16-xor-encrypt", ["1 MiB", 32]) == [32, 256 * 1024, 2**20]


def test_the_host_table_holds_the_measured_figures(result):
    host = tomllib.loads(host_toml(result["host"]))["host"]
    assert set(host["rates"]) == {n for n, s in SCHEMES.items() if s.encrypts and not s.automatic}
    assert all({"encrypt", "decrypt", "startup"} <= set(each) for each in host["rates"].values())
    rates = {row["name"]: row["bytes_per_s"] for row in result["kernels"]}
    trips = {row["name"]: row["time_s"] for row in result["round_trips"]}
    assert units.parse_rate(host["reduce"]) == pytest.approx(rates["float32-add"], rel=0.01)
    opening = units.parse_rate(host["rates"]["sealed"]["decrypt"])
    assert opening == pytest.approx(rates["sealed-open"], rel=0.01)
    for table, kernel in (
        (host["rates"]["scaled"], "float32-scaled"),
        (host["rates"]["scaled"]["bfloat16-gamma5"], "bfloat16-scaled-gamma5"),
        (host["rates"]["masked"]["int8"], "int8-sum"),
    ):
        for step in ("encrypt", "decrypt"):
            measured = rates[f"{kernel}-{step}"]
            assert units.parse_rate(table[step]) == pytest.approx(measured, rel=0.01)
    startup_s = units.parse_time(host["rates"]["hfp"]["startup"]) / units.PS_PER_S
    assert startup_s == pytest.approx(trips["float32-hfp-round-trip"] / 2, rel=0.01)


def test_the_printed_host_table_can_be_pasted_into_a_scenario(hear):
    done = hear(
        "bench", "--kernel", "-scaled", "--kernel", "float32-add", "--size", "256KiB", *QUICK
    )
    assert done.returncode == 0, done.stderr
    pasted = done.stdout[done.stdout.index("# Paste") :]
    hear.append(pasted)
    used, printed = hear.run()["scenario"]["host"], tomllib.loads(pasted)["host"]
    assert used["reduce"] == printed["reduce"]
    assert used["rates"]["scaled"] == printed["rates"]["scaled"]


def test_json_and_files_hold_the_chosen_kernels(hear):
    chosen = ("--kernel", "int16-*-decrypt", "--kernel", "int32-sum-round-trip")
    done = hear("bench", *chosen, "--size", "64B", *QUICK, "--json", "--out", "out")
    assert done.returncode == 0, done.stderr
    report, out = json.loads(done.stdout), hear.folder / "out"
    assert (report["format"], report["cpu_path"]) == (1, hearsim.info()["cpu_path"])
    assert [row["name"] for row in report["kernels"]] == ["int16-sum-decrypt", "int16-xor-decrypt"]
    assert json.loads((out / "bench.json").read_text()) == report
    rows = csv.DictReader((out / "bench.csv").read_text().splitlines())
    assert [int(row["size_bytes"]) for row in rows] == [64, 262144, 64, 262144, 16]
    assert (out / "bench.png").read_bytes().startswith(b"\x89PNG")


def test_measuring_gives_the_other_cores_back():
    before = os.sched_getaffinity(0)
    hearsim.bench(["sealed-round-trip"], time="1 ms")
    assert os.sched_getaffinity(0) == before


@pytest.mark.parametrize(
    ("option", "value", "remedy"),
    [
        ("--kernel", "int32-sum-encrpyt", 'did you mean "int32-sum-encrypt"'),
        ("--size", "17B", "multiple of 16 B"),
        ("--size", "1GiB", "to 64 MiB"),
        ("--size", "4096", "no unit"),
        ("--time", "0s", "over 0"),
        ("--time", "soon", "not a time"),
    ],
)
def test_bad_options_get_one_line(hear, option, value, remedy):
    done = hear("bench", option, value)
    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert option in message
    assert remedy in message
