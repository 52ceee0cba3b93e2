"""`hear calibrate`, on times from closed forms that do not use the simulator."""

import json
import math
import re
import tomllib

import pytest

import hearsim
from hearsim._base import units

HEADING = "nodes,ranks_per_node,algorithm,bytes,time_us\n"
LATENCY_US, RENDEZVOUS_US, EAGER_BYTES = 1.5, 6, 16384
LINK_BYTES_PER_US, REDUCE_BYTES_PER_US = 20e3, 5e3


def message_us(size, *, is_combined):
    return (
        LATENCY_US
        + RENDEZVOUS_US * (size > EAGER_BYTES)
        + (size + min(size, 4096)) / LINK_BYTES_PER_US  # a switch stores the first packet
        + is_combined * size / REDUCE_BYTES_PER_US
    )


def allreduce_us(nodes, algorithm, size):
    if algorithm == "recursive-doubling":
        return math.log2(nodes) * message_us(size, is_combined=True)
    return (nodes - 1) * sum(message_us(size / nodes, is_combined=flag) for flag in (True, False))


def table(nodes=(4, 8, 16), time_us=allreduce_us):
    return HEADING + "".join(
        f"{count},1,{algorithm},{4**power},{time_us(count, algorithm, 4**power)}\n"
        for count in nodes
        for algorithm in ("ring", "recursive-doubling")
        for power in range(4, 12)
    )


def rows_of(result):
    return {row["key"]: row for row in result["parameters"]}


def simulated_s(scenario, nodes, ranks, algorithm, size):
    keys = {"network.hosts": nodes, "host.ranks": ranks, "allreduce.algorithm": algorithm}
    experiment = hearsim.load_scenario(scenario, keys | {"allreduce.size": f"{size} B"})
    return hearsim.simulate(experiment)["runs"][0]["time_s"]


def test_it_finds_a_machine_that_predicts_larger_jobs(hear):
    hear.write(table(), "times.csv")
    done = hear("calibrate", "times.csv", "--out", "fit/ours.toml", "--json")
    assert done.returncode == 0, done.stderr
    result, scenario = json.loads(done.stdout), hear.folder / "fit/ours.toml"
    rows = rows_of(result)
    assert units.parse_rate(rows["host.reduce"]["value"]) == pytest.approx(5e9, rel=0.1)
    assert units.parse_rate(rows["network.bandwidth"]["value"]) == pytest.approx(20e9, rel=0.15)
    assert units.parse_time(rows["library.rendezvous"]["value"]) == pytest.approx(6e6, rel=0.15)
    assert rows["library.eager"]["value"] == "16 KiB"
    assert rows["host.cache"]["status"] == rows["network.congestion"]["status"] == "unused"
    assert "host.local_bandwidth" in result["undetermined"]
    assert "host.reduce" not in result["undetermined"]

    left_out = [point for point in result["points"] if point["left_out_s"]]
    assert {point["nodes"] for point in left_out} == {16}
    assert result["left_out"]["points"] == len(left_out) == 16
    assert max(result["fitted"]["median"], result["left_out"]["median"]) < 0.03
    last = result["points"][-1]
    assert simulated_s(scenario, *list(last.values())[:4]) == last["simulated_s"]
    expected_s = allreduce_us(128, "ring", 2**26) * 1e-6
    assert simulated_s(scenario, 128, 1, "ring", 2**26) == pytest.approx(expected_s, rel=0.1)
    assert (hear.folder / "fit/ours.png").read_bytes().startswith(b"\x89PNG")


def test_points_left_out_do_not_reach_their_own_prediction(tmp_path):
    def slower_on_eight(nodes, *call):
        return allreduce_us(nodes, *call) * (2 if nodes == 8 else 1)

    (tmp_path / "times.csv").write_text(table((4, 8), slower_on_eight))
    errors = [
        point["left_out_error"] for point in hearsim.calibrate(tmp_path / "times.csv")["points"]
    ]
    assert errors == [None] * 16 + [pytest.approx(-0.5, abs=0.06)] * 16


def test_osu_output_with_a_base_keeps_the_rest_of_its_machine(hear):
    rows = "".join(
        f"{4**power} {allreduce_us(8, 'recursive-doubling', 4**power):.2f}\n" for power in range(7)
    )
    hear.write("# OSU MPI Allreduce Latency Test v5.8\n# Size  Avg Latency(us)\n" + rows, "osu.out")
    hear.write("".join(f"h{host} left\n" for host in range(8)), "site/links.txt")
    base = (
        '[network]\nedges = "links.txt"\nhosts = 8\npacket = "2 KiB"\n[allreduce]\nscheme = "hfp"'
    )
    hear.write(base, "site/base.toml")
    words = ["osu.out", "--base", "site/base.toml", "--set", "host.overhead=1us", "--out", "m.toml"]
    done = hear("calibrate", *words)
    assert done.returncode == 0, done.stderr
    assert "8 × 1 ranks" in done.stdout
    assert "The data cannot determine" in done.stdout
    assert "Points left out: median error" in done.stdout
    written = tomllib.loads((hear.folder / "m.toml").read_text())
    assert (written["network"]["packet"], written["host"]["overhead"]) == ("2 KiB", "1 us")
    expected_s = allreduce_us(8, "recursive-doubling", 1024) * 1e-6
    run = hear.run("allreduce.size=1KiB", scenario="m.toml")
    assert (run["scheme"], run["time_s"]) == ("plain", pytest.approx(expected_s, rel=0.05))


def test_gpu_servers_are_recognised_and_take_other_gpu_counts(tmp_path):
    def time_us(gpus, algorithm, size):
        vectors = 2 * (gpus - 1) / gpus if algorithm == "ring" else (1 + 1 / gpus) / 0.8
        return 20 + vectors * size / 300e3

    calls = [(2, name, 2**power) for name in ("ring", "inc") for power in (22, 26, 30)]
    rows = "".join(f"1,{call[0]},{call[1]},{call[2]},{time_us(*call)}\n" for call in calls)
    (tmp_path / "times.csv").write_text(HEADING + rows)
    hearsim.calibrate([tmp_path / "times.csv"], out=tmp_path / "m.toml")
    for algorithm in ("ring", "inc"):
        found_s = simulated_s(tmp_path / "m.toml", 1, 6, algorithm, 2**30)
        assert found_s == pytest.approx(time_us(6, algorithm, 2**30) * 1e-6, rel=0.03)


def test_a_known_threshold_gets_its_cost_and_the_base_keeps_its_own_alus(tmp_path):
    (tmp_path / "times.csv").write_text(table([4]) + "4,1,inc,64,4\n")
    (tmp_path / "base.toml").write_text('switch.alu.xor = { rate = "none", latency = "7 ns" }')
    held = {"library.eager": "16 KiB"}
    scenario = hearsim.calibrate(tmp_path / "times.csv", tmp_path / "base.toml", held=held)[
        "scenario"
    ]
    assert units.parse_time(scenario["library.rendezvous"]) == pytest.approx(6e6, rel=0.15)
    assert (scenario["switch.alu.xor.rate"], scenario["switch.alu.xor.latency"]) == ("none", "7 ns")


def test_one_time_is_fitted_and_determines_next_to_nothing(tmp_path):
    (tmp_path / "times.csv").write_text(HEADING + "2,1,ring,65536,30\n")
    result = hearsim.calibrate(tmp_path / "times.csv")
    assert result["fitted"]["worst"] < 0.02
    assert result["left_out"] is None
    assert {"network.bandwidth", "network.latency", "host.reduce"} <= set(result["undetermined"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.csv", "--out", "m.toml"], "missing.csv: cannot read it"),
        (["times.csv", "--out", "times.csv"], "it would replace the measurements"),
        (["times.csv", "--out", "."], "name a file such as machine.toml"),
        (["times.csv", "--out", "m.toml", "--base", "nowhere"], "--base nowhere: no such file"),
        (["times.csv", "--out", "m.toml", "--set", "seed=2"], "does not describe a machine"),
        (["times.csv", "--out", "m.toml", "--nodes", "2", "--nodes", "4"], "give it once"),
        (["times.csv", "--out", "m.toml", "--set", "network.radix=2"], "4 × 1 ranks.*even radix"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(hear, words, message):
    hear.write(table(), "times.csv")
    hear.write("seed = 1", "m.toml")
    done = hear("calibrate", *words)
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert re.search(message, line)
    assert [(hear.folder / name).read_text() for name in ("times.csv", "m.toml")] == [
        table(),
        "seed = 1",
    ]
