"""Simulated time and traffic, against closed forms."""

import pytest

PLAIN = ("allreduce.scheme=plain", "host.overhead=0")
TREE = ("network.topology=fat-tree", "network.hosts=13", "network.radix=8")
HFP = ("allreduce.scheme=hfp", "allreduce.dtype=float32")


def closed_form(height, packets, *, latency=300e-9, wire=4160, rate=12.5e9, switch=100e-9):
    hops = 2 * height
    return hops * latency + (packets + hops - 1) * wire / rate + (hops - 1) * switch


@pytest.mark.parametrize(
    ("topology", "hosts", "radix", "height"),
    [
        ("star", 2, 64, 1),
        ("star", 100, 64, 1),
        ("fat-tree", 32, 8, 2),
        ("fat-tree", 13, 8, 2),
        ("fat-tree", 128, 8, 3),
        ("fat-tree", 37, 8, 3),
    ],
)
def test_plain_time_meets_the_closed_form(hear, topology, hosts, radix, height):
    hear.append('[sweep]\n"allreduce.size" = ["4 KiB", "12 KiB", "400 KiB"]')
    network = (f"network.topology={topology}", f"network.hosts={hosts}", f"network.radix={radix}")
    times = [run["time_s"] for run in hear.runs(*PLAIN, *network)]
    assert times == pytest.approx([closed_form(height, n) for n in (1, 3, 100)], rel=1e-3)


def test_closed_form_on_long_fast_links(hear):
    links = ("network.bandwidth=50GB/s", "network.latency=2us", "switch.latency=750ns")
    packets = ("network.packet=1KiB", "network.header=30B", "allreduce.size=1MiB")
    run = hear.run(*PLAIN, *TREE, *links, *packets, "switch.memory=64MiB")
    expected = closed_form(2, 1024, latency=2e-6, wire=1054, rate=50e9, switch=750e-9)
    assert run["time_s"] == pytest.approx(expected, rel=1e-3)


def test_a_star_carries_each_packet_up_and_down_once(hear):
    run = hear.run()
    assert run["wire_packets"] == 2 * 4 * 4
    assert run["wire_bytes"] == 2 * 4 * 4 * (4096 + 64)


def test_one_slot_is_slower_with_the_same_bits(hear):
    hear.append('[sweep]\n"switch.memory" = ["4 MiB", "4 KiB"]')
    ample, tight = hear.runs(*TREE, *HFP, "allreduce.size=256KiB", "host.cores=8")
    assert tight["model"]["slots"] == 1
    assert tight["time_s"] > 1.5 * ample["time_s"]
    assert tight["check"]["elements"] == 65536
    assert tight["check"] == ample["check"]


def test_payload_modes_give_one_time(hear):
    hear.append('[sweep]\n"allreduce.payload" = ["full", "sampled", "none"]')
    runs = hear.runs(*TREE, *HFP, "allreduce.size=128KiB", "allreduce.samples=3")
    assert len({(run["time_s"], run["wire_bytes"]) for run in runs}) == 1
    assert [run["check"]["elements"] for run in runs] == [32768, 3 * 1024, 0]


@pytest.mark.parametrize("scheme", [PLAIN, HFP, ()], ids=["plain", "hfp", "masked"])
def test_grouping_keeps_the_time(hear, scheme):
    hear.append('[sweep]\n"network.segment" = [0, "32 KiB", "256 KiB"]')
    single, *grouped = hear.runs(*TREE, *scheme, "allreduce.size=2MiB")
    for run in grouped:
        assert run["time_s"] == pytest.approx(single["time_s"], rel=0.02)
        assert run["wire_bytes"] == single["wire_bytes"]


@pytest.mark.parametrize(
    ("settings", "bytes_per_s"),
    [
        (["host.rates.masked.encrypt=100MB/s"], 100e6),
        (["host.rates.masked.decrypt=100MB/s", "host.cores=2"], 200e6),
        (["network.bandwidth=100MB/s", "network.header=0"], 100e6),
    ],
)
def test_the_slowest_stage_sets_the_bandwidth(hear, settings, bytes_per_s):
    run = hear.run("allreduce.size=4MiB", "allreduce.payload=none", *settings)
    assert run["bandwidth_bytes_per_s"] == pytest.approx(bytes_per_s, rel=0.01)


def test_alu_time_is_inverse_to_its_rate(hear):
    hear.append('[sweep]\n"switch.alu.add.rate" = ["100 MB/s", "200 MB/s", "ideal"]')
    slow, fast, ideal = hear.runs("allreduce.size=1MiB")
    assert slow["time_s"] == pytest.approx(2 * fast["time_s"], rel=0.01)
    assert set(slow["ideal"]) < set(ideal["ideal"])
