"""A real program gets the times and the bits of the same calls without a program."""

import re

import numpy as np
import pytest

import hearsim
from smpi_programs import EXAMPLE, built, output_of, run_with

SERVERS = {
    "network.hosts": 2,
    "host.ranks": 4,
    "host.nics": 4,
    "host.scale_up.bandwidth": "450 GB/s",
    "host.scale_up.reduces": True,
}
THREE_LEVELS = {"network.hosts": 12, "network.radix": 4}
LIBRARY = {"library.eager": "8 KiB", "library.rendezvous": "2 us", "host.message_overhead": "1 us"}


@pytest.fixture(scope="module")
def one_call(tmp_path_factory):
    return built("one_call.c", tmp_path_factory.mktemp("one_call"))


def without_program(settings, tables=None, out=None):
    experiment = hearsim.load_scenario(tables or {}, {"network.hosts": 4} | settings)
    (run,) = hearsim.Simulation(experiment, out).run()["runs"]
    return run


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (1, {"allreduce.scheme": "hfp"}),
        (30000, {"allreduce.scheme": "hfp", "allreduce.gamma": 3, **THREE_LEVELS}),
        (
            30000,
            {
                "allreduce.scheme": "scaled",
                "network.topology": "dragonfly",
                **THREE_LEVELS,
                "network.radix": 8,
            },
        ),
        (30000, {"allreduce.scheme": "scaled", "allreduce.local": True, **SERVERS}),
        (5000, {"allreduce.scheme": "hfp", "allreduce.algorithm": "ring"}),
        (
            5000,
            {"allreduce.algorithm": "hosts", "allreduce.host_algorithm": "best", **THREE_LEVELS},
        ),
        (5000, {"allreduce.scheme": "plain", "switch.memory": "8 KiB"}),
    ],
)
def test_one_allreduce(one_call, tmp_path, count, settings):
    ranks = settings.get("network.hosts", 4) * settings.get("host.ranks", 1)
    rows = np.random.default_rng(1).uniform(-1, 1, (ranks, count)).astype("f4")
    np.save(tmp_path / "rows.npy", rows)
    rows.tofile(tmp_path / "rows")
    alone = without_program(settings | {"allreduce.input": str(tmp_path / "rows.npy")})
    run = run_with(settings, one_call, "allreduce", count, tmp_path / "rows", tmp_path / "sum")
    assert run["time_s"] == pytest.approx(alone["time_s"], rel=1e-6)
    assert run["time_split_s"] == pytest.approx(alone["time_split_s"], rel=1e-6)
    for name in ("check", "scheme", "leak", "wire_bytes", "peak_switch_memory_bytes"):
        assert run[name] == alone[name], name
    assert np.fromfile(tmp_path / "sum", "f4") == pytest.approx(rows.sum(0, "f8"), abs=1e-4)


def test_the_program_goes_on_with_what_was_decrypted(one_call, tmp_path):
    rows = np.random.default_rng(2).uniform(-1, 1, (4, 1000)).astype("f4")
    rows.tofile(tmp_path / "rows")

    def error(gamma):
        settings = {"allreduce.scheme": "hfp", "allreduce.gamma": gamma}
        run_with(settings, one_call, "allreduce", 1000, tmp_path / "rows", tmp_path / "sum")
        return np.abs(np.fromfile(tmp_path / "sum", "f4") - rows.sum(0, "f8")).mean()

    assert error(0) > 4 * error(8) > 0


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        (8, THREE_LEVELS),
        (10_000, THREE_LEVELS | LIBRARY),
        (1_000_000, THREE_LEVELS | {"network.tier2.bandwidth": "10 Gb/s"}),
        (1_000_000, {"allreduce.scheme": "plain"}),
        (100_000, SERVERS | {"host.crypto.engine": "nic", "host.crypto.rate": "5 GB/s"}),
        (100_000, SERVERS | {"network.hosts": 1, "allreduce.local": True}),
    ],
)
def test_a_lone_message_takes_the_packet_models_time(one_call, size, settings):
    last = settings.get("network.hosts", 4) * settings.get("host.ranks", 1) - 1
    steps = [
        {"name": "out", "kind": "send", "size": f"{size} B", "offset": last},
        {"kind": "receive", "source": "out"},
    ]
    packets = without_program(settings, {"workload": {"step": steps}})
    run = run_with(settings, one_call, "send", size)
    assert run["time_s"] == pytest.approx(packets["time_s"], rel=0.01)
    for name in ("wire_bytes", "wire_packets", "scale_up_bytes"):
        assert run[name] == packets[name], name
    assert run["link_use"] == pytest.approx(packets["link_use"], rel=0.01)


def test_messages_share_links_and_pay_for_sealing(one_call):
    def time_s(settings):
        machine = {"network.hosts": 8, "network.radix": 8}
        return run_with(machine | settings, one_call, "pairs", 4_000_000)["time_s"]

    plain = {"allreduce.scheme": "plain"}
    assert time_s(plain | {"network.oversubscription": 4}) == pytest.approx(
        4 * time_s(plain), rel=0.02
    )
    assert time_s({"host.rates.sealed.encrypt": "1 GB/s"}) == pytest.approx(4e-3, rel=0.01)


@pytest.mark.parametrize(
    ("call", "algorithm", "is_noted"),
    [
        (("allreduce", 30000), "ring", True),
        (("allreduce", 1), "ring", False),
        (("allreduce", 30000), "inc", False),
        (("pairs", 100_000), "inc", True),
    ],
)
def test_the_note_on_fixed_routes_follows_the_programs_calls(
    one_call, tmp_path, call, algorithm, is_noted
):
    dragonfly = {"network.topology": "dragonfly", "network.hosts": 12, "network.radix": 8}
    settings = dragonfly | {"allreduce.scheme": "plain", "allreduce.algorithm": algorithm}
    np.ones((12, 30000), "f4").tofile(tmp_path / "rows")
    run = run_with(settings, one_call, *call, tmp_path / "rows", tmp_path / "sum")
    assert run["program"]["exit_status"] == 0
    notes = [note for note in run["notes"] if "off by over 10%" in note]
    assert len(notes) == is_noted
    # A program itself is refused on Merlin, so the remedy must be one that works.
    assert all("simulate a recording of the program" in note for note in notes)


def test_a_platform_file_and_simgrids_options(one_call, tmp_path):
    (tmp_path / "two.xml").write_text(
        '<platform version="4.1"><config><prop id="network/bandwidth-factor" value="0.5"/></config>'
        '<cluster id="c" prefix="n" suffix="" radical="0-3" speed="4Gf" bw="1GBps" lat="1ms"/>'
        "</platform>"
    )
    machine = {"network.platform": str(tmp_path / "two.xml"), "allreduce.scheme": "plain"}
    assert run_with(machine, one_call, "flops")["time_s"] == pytest.approx(0.25)
    assert run_with(machine, one_call, "send", 10**7)["time_s"] == pytest.approx(0.022, rel=0.02)
    machine["program.cfg"] = ["network/bandwidth-factor:1", "network/latency-factor:10"]
    run = run_with(machine, one_call, "send", 10**7)
    assert run["time_s"] == pytest.approx(0.030, rel=0.02)
    assert any("SimGrid's own network model" in note for note in run["notes"])


def test_computation_is_measured_scaled_or_left_out(one_call):
    measured = run_with({"program.computation": "measured"}, one_call, "work")
    assert measured["time_split_s"]["compute"] == pytest.approx(measured["time_s"])
    assert any("times vary" in note for note in measured["notes"])
    # A factor far beyond any noise of the measurement.
    slow = run_with({"program.computation": "measured", "program.speedup": 1e-6}, one_call, "work")
    assert 1e4 < slow["time_s"] / measured["time_s"] < 1e8
    assert run_with({}, one_call, "work")["time_s"] == 0
    straggler = {"fault.stragglers": 1, "fault.straggler_slowdown": 3}
    assert run_with(straggler, one_call, "flops")["time_s"] == pytest.approx(3)


def test_the_example_converges_and_its_times_repeat(tmp_path):
    cg = built(EXAMPLE, tmp_path)
    first, again = (run_with({"allreduce.scheme": "hfp"}, cg, "-n", 16) for _ in range(2))
    assert first | {"wall_s": 0} == again | {"wall_s": 0}
    iterations = int(re.match(r"converged after (\d+)", first["program"]["stdout"])[1])
    assert first["steps"][0]["repeats"] == 2 * iterations + 1
    assert output_of({"network.hosts": 6}, cg, "-n", 16).startswith("converged")
    coarse = run_with({"allreduce.scheme": "fixed", "allreduce.scale_bits": 8}, cg, "-n", 16)
    assert coarse["program"]["exit_status"] != 0
