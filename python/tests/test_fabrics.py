"""Topologies, shared hosts and switch limits, through the command."""

import numpy as np
import pytest

EDGES = "h1 a\nh2 a\nh3 b\nh10 b\na b 25 Gb/s 1 us\n"
RACKS = "h1 s1\nh2 s1\nh3 s2\nh4 s2\n"
TREE = ("network.topology=fat-tree", "network.radix=8", "network.hosts=16")
DRAGONFLY = ("network.topology=dragonfly", "network.radix=8", "network.hosts=16")


def times(hear, key, values, *settings):
    """The time for each value of one key."""
    hear.write(
        (hear.folder / "scenario.toml").read_text() + f'[sweep]\n"{key}" = {values}', "s.toml"
    )
    runs = hear.runs(*settings, scenario="s.toml")
    assert all(run["check"]["elements"] > 0 for run in runs)
    return [run["time_s"] for run in runs]


@pytest.fixture
def custom(hear):
    hear.write('[network]\nedges = "links"\n[allreduce]\nsize = "4 KiB"\nscheme = "plain"')
    return hear


@pytest.mark.parametrize(
    "text",
    [
        EDGES,
        "\ufeffFrom;To;Bandwidth;Latency\r\nh1;a;;\r\nh2;a\r\n;;;\r\n"
        "h3;b\r\nh10;b\r\na;b;25 Gb/s;1 us",
        'Node A,Node B,Bandwidth,Latency\n"h1",a\nh2, a\nh3,b\nh10,b\na,b,25Gbps,1000ns\n',
        "# rack 1\nh1\ta\nh2\ta  # spare\n\nb\th3\nb\th10\nb\ta\t25 Gb/s\t1 us\n",
    ],
    ids=["spaces", "spreadsheet", "commas", "comments"],
)
def test_an_edge_list_meets_the_closed_form(custom, text):
    custom.write(text, "links")
    run = custom.run("host.overhead=0")
    # From the far switch's hosts to the root and back, a packet crosses two host links, the link
    # between the switches twice, and three switches.
    expected = 2 * (300e-9 + 4160 / 12.5e9) + 2 * (1e-6 + 4160 / 3.125e9) + 3 * 100e-9
    assert run["time_s"] == pytest.approx(expected, rel=1e-9)
    assert (run["model"]["ranks"], run["model"]["switches"]) == (4, 2)


def test_a_switch_with_one_link_is_named_as_a_host(custom):
    custom.write(EDGES + "spine1 a\n", "links")
    assert "hosts: h1 to h10, spine1." in " ".join(custom.run()["notes"])


def test_a_name_spelled_in_two_ways_is_noted(custom):
    custom.write(EDGES + "a core\nb Core\n", "links")
    assert '"core" (line 6) and "Core" (line 7) one node?' in " ".join(custom.run()["notes"])


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("", "no host"),
        (EDGES + "a b 100", "line 6"),
        (EDGES + "a a", "itself"),
        (EDGES + "x y", "x and y"),
        (EDGES + "x c\ny c", "2 parts: no links lead from h1 (line 1) to x (line 6)."),
        (RACKS + "s1 core\ns2 Core", 'Are "core" (line 5) and "Core" (line 6) one node?'),
        (RACKS + "s1 top-01\ns2 top1", 'Are "top-01" (line 5) and "top1" (line 6) one node?'),
        (RACKS + "s1 spine\ns2 spien", 'Are "spine" (line 5) and "spien" (line 6) one node?'),
    ],
)
def test_a_bad_edge_list_is_refused(custom, text, fragment):
    custom.write(text, "links")
    assert fragment in custom.refusal()


@pytest.mark.parametrize(("shape", "tier"), [(TREE, "tier2"), (DRAGONFLY, "tier3")])
def test_a_tier_adds_its_latency_both_ways(hear, shape, tier):
    near, far = times(hear, f"network.{tier}.latency", ["1 us", "3 us"], *shape)
    assert far - near == pytest.approx(4e-6)


def test_oversubscription_slows_hosts_and_not_switches(hear):
    thinned = (hear, "network.oversubscription", [1, 4], *TREE, "allreduce.size=256KiB")
    full, thin = times(*thinned)
    assert thin == full
    full, thin = times(*thinned, "allreduce.algorithm=recursive-doubling")
    assert thin > 2 * full


def test_hosts_choose_their_algorithm_by_size(hear):
    hear.append('[sweep]\n"allreduce.size" = ["8 KiB", "16 KiB"]')
    chosen = [r["model"]["rounds"][0]["algorithm"] for r in hear.runs("allreduce.algorithm=hosts")]
    assert chosen == ["recursive-doubling", "rabenseifner"]


@pytest.mark.parametrize(
    ("key", "values", "setting"),
    [
        ("host.placement", ["block", "cyclic"], "allreduce.algorithm=ring"),
        ("allreduce.partners", ["nearest", "farthest"], "allreduce.algorithm=rabenseifner"),
        ("allreduce.local", "[true, false]", "allreduce.algorithm=inc"),
    ],
)
def test_keeping_traffic_within_a_host_is_faster(hear, key, values, setting):
    within, across = times(hear, key, values, setting, "host.ranks=4", "allreduce.size=256KiB")
    assert across > 1.5 * within


@pytest.mark.parametrize("local", ["true", "false"])
def test_each_rank_of_a_host_takes_a_row(hear, local):
    values = np.random.default_rng(1).integers(-99, 99, (12, 1500), dtype=np.int32)
    np.save(hear.folder / "in.npy", values)
    shared = ("host.ranks=3", "host.placement=random", f"allreduce.local={local}")
    run = hear.run("allreduce.input=in.npy", *shared, out="out")
    assert np.array_equal(np.load(hear.folder / "out/output.npy"), values.sum(axis=0))
    assert any("plaintext" in note for note in run["notes"]) == (local == "true")
    assert "network.hosts=6" in hear.refusal("allreduce.input=in.npy", "host.ranks=2")


def test_lanes_and_clock_make_a_rate(hear):
    by_lanes = hear.run("switch.alu.add.lanes=2", "switch.alu.add.clock=500MHz")["time_s"]
    assert by_lanes == hear.run("switch.alu.add.rate=4GB/s")["time_s"] > hear.run()["time_s"]


def test_one_slot_takes_a_round_trip_for_each_packet(hear):
    run = hear.run("switch.slots=1", "allreduce.scheme=plain", "host.overhead=0")
    assert run["time_s"] == pytest.approx(4 * (2 * (300e-9 + 4160 / 12.5e9) + 100e-9))


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        (["switch.alu.add.lane_bits=16"], "switch.alu.add.lane_bits"),
        (["switch.preset=switchml", "allreduce.op=prod"], "switch.alu.multiply"),
        (["switch.memory=1KiB"], "switch.memory"),
    ],
)
def test_what_a_switch_cannot_do_is_refused_or_left_to_the_hosts(hear, settings, key):
    assert key in hear.refusal(*settings)
    run = hear.run(*settings, "switch.fallback=true")
    assert run["model"]["rounds"][0]["algorithm"] == "rabenseifner"
    assert key in " ".join(run["notes"])


def test_link_use_and_bus_bandwidth(hear):
    run = hear.run()
    use = 4 * 4160 / 12.5e9 / run["time_s"]
    assert run["link_use"] == pytest.approx({"busiest": use, "mean": use})
    assert run["bus_bandwidth_bytes_per_s"] == pytest.approx(16384 / run["time_s"] * 2 * 3 / 4)


@pytest.mark.parametrize("algorithm", ["inc", "ring", "rabenseifner"])
@pytest.mark.parametrize(
    "machine",
    [("host.ranks=4",), DRAGONFLY, (*TREE, "network.oversubscription=4")],
    ids=["shared hosts", "dragonfly", "oversubscribed"],
)
def test_grouping_keeps_the_time(hear, machine, algorithm):
    call = (f"allreduce.algorithm={algorithm}", "allreduce.size=2MiB", "allreduce.payload=sampled")
    single, grouped = times(hear, "network.segment", ["0 B", "64 KiB"], *machine, *call)
    assert grouped == pytest.approx(single, rel=0.02)


def test_a_bus_bandwidth_above_the_link_rate_is_explained(hear):
    assert "nccl-tests" in hear.simulate("allreduce.size=1MiB", flags=["--out", "out"]).stdout
    assert "nccl-tests" in (hear.folder / "out/report.html").read_text("utf-8")
    ring = hear.simulate("allreduce.size=1MiB", "allreduce.algorithm=ring").stdout
    assert ("Bus" in ring, "nccl-tests" in ring) == (True, False)


def test_the_link_rate_of_an_edge_list_is_that_of_its_hosts(custom):
    custom.write("".join(f"h{i} s 10 Gb/s\n" for i in range(4)), "links")
    assert "nccl-tests" in custom.simulate("allreduce.size=1MiB").stdout
