"""Our packets in Merlin's routers, on a real Merlin. They are compared with the built-in model."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import hearsim
from hearsim.engines import ENGINES
from hearsim.engines.process import read_records
from sst_runs import NEEDS_MERLIN, exported, run_script, start_sst, statistics
from test_sst import EVERY_SCHEME, SERVERS, TREE
from test_workloads import TRAINING
from trace_files import COLLECTIVE, COMPUTE, chakra, node, replayed

pytestmark = NEEDS_MERLIN

MERLIN = "network.fabric=merlin"
EXAMPLE = Path(__file__).parents[2] / "examples/sst_hyperx.py"
MASKED = {"allreduce": {"scheme": "masked", "dtype": "int32"}}
FAT_TREE = {"network.hosts": 16, "network.radix": 8}
DRAGONFLY = {"network.topology": "dragonfly", "network.hosts": 72, "network.radix": 8}
NETWORKS = {
    "star": {"network.topology": "star", "network.hosts": 5},
    "fat tree": FAT_TREE,
    "partly filled three levels": {"network.hosts": 11, "network.radix": 4},
    "slow uplinks": FAT_TREE | {"network.tier2.bandwidth": "40 Gb/s"},
    "dragonfly": DRAGONFLY,
}
ALL_TO_ALL = {"workload.step": [{"kind": "all-to-all", "size": "512 KiB"}]}
# Adaptive routing spreads this ring's messages over the uplinks, and so reorders their packets.
SCATTERED_RING = {
    "network.hosts": 32,
    "network.radix": 8,
    "host.placement": "random",
    "allreduce.algorithm": "ring",
    "allreduce.size": "2 MiB",
    "allreduce.payload": "sampled",
    "network.packet": "1 KiB",
}


def simulated(settings, **routers):
    """On our own model without `routers`."""
    if routers:
        settings = settings | {"network.fabric": "merlin", "network.merlin": routers}
    (run,) = hearsim.simulate(hearsim.load_scenario(MASKED, settings))["runs"]
    return run


def as_words(settings):
    return [f"{key}={value}" for key, value in settings.items()]


@pytest.mark.parametrize("size", ["8 B", "256 KiB"])
@pytest.mark.parametrize("algorithm", ["inc", "ring"])
@pytest.mark.parametrize("network", NETWORKS)
def test_uncongested_fabrics_agree_with_our_model(network, algorithm, size):
    settings = NETWORKS[network] | {"allreduce.algorithm": algorithm, "allreduce.size": size}
    own, merlin = simulated(settings), simulated(settings, routing="adaptive")
    assert merlin["scenario"]["engine"] == "sst"
    assert merlin["check"] == own["check"]
    assert merlin["check"]["elements"] > 0
    assert merlin["time_s"] != own["time_s"]  # a router's clock always shows
    assert merlin["time_s"] == pytest.approx(own["time_s"], rel=0.1)


@pytest.mark.parametrize("algorithm", ["inc", "ring"])
def test_results_count_what_the_routers_sent(algorithm):
    settings = NETWORKS["partly filled three levels"] | {"allreduce.algorithm": algorithm}
    own, merlin = simulated(settings), simulated(settings, routing="deterministic")
    assert (merlin["wire_bytes"], merlin["wire_packets"]) == (
        own["wire_bytes"],
        own["wire_packets"],
    )
    assert merlin["link_use"] == pytest.approx(own["link_use"], rel=0.02)
    assert "switch forwarding buffers" not in merlin["ideal"]


@pytest.mark.parametrize(
    ("nics", "members", "global_links", "hosts"),
    [(2, 4, 2, 7), (2, 4, 2, 16), (2, 4, 2, 19), (1, 1, 4, 5), (1, 3, 3, 11), (4, 2, 1, 3)],
    ids=["one group", "two", "parallel links", "lone routers", "spare ports", "one router"],
)
def test_dragonflies_of_any_shape_deliver(nics, members, global_links, hosts):
    shape = {"hosts_per_switch": nics, "switches_per_group": members, "global_links": global_links}
    settings = DRAGONFLY | {"network.hosts": hosts, "network.dragonfly": shape}
    settings["workload.step"] = [
        {"kind": kind, "size": "32 KiB"} for kind in ("allreduce", "all-to-all", "all-gather")
    ]
    check = simulated(settings)["check"]
    for routing in ("adaptive", "deterministic"):
        assert simulated(settings, routing=routing)["check"] == check


def test_every_scheme_gives_the_bits_of_our_model(hear):
    hear.append(EVERY_SCHEME.replace('order = "arrival"', 'order = "port"'))
    for merlin, own in zip(hear.runs(*TREE, MERLIN), hear.runs(*TREE), strict=True):
        assert merlin["check"]["elements"] > 0
        assert merlin["check"] == own["check"], own["name"]


@pytest.mark.parametrize(
    "scenario", [TRAINING, SERVERS.replace("fault.loss = 0.01\n", "")], ids=["workload", "servers"]
)
def test_workloads_and_gpu_servers(hear, scenario):
    hear.write(scenario)
    whole = "abridge=never"
    for merlin, own in zip(hear.runs(MERLIN), hear.runs(whole), strict=True):
        assert not merlin["abridged"]
        assert merlin["check"] == own["check"]
        assert merlin["scale_up_bytes"] == own["scale_up_bytes"]
        assert merlin["time_s"] == pytest.approx(own["time_s"], rel=0.1), own["name"]


def test_a_trace_replays(tmp_path):
    for rank in range(4):
        call = node(1, COLLECTIVE, comm_type=0, comm_size=65536, after=[0])
        (tmp_path / f"t.{rank}.et").write_bytes(chakra(node(0, COMPUTE, us=3 + rank), call))
    own, on_sst = replayed(tmp_path), replayed(tmp_path, engine="sst")
    merlin = replayed(tmp_path, network_fabric="merlin")
    assert own["check"] == on_sst["check"] == merlin["check"]
    assert own["time_s"] == on_sst["time_s"] == pytest.approx(merlin["time_s"], rel=0.01)


def test_the_users_data_is_reduced_and_tampering_is_seen(hear):
    values = np.random.default_rng(1).integers(-99, 99, (11, 777), dtype=np.int32)
    np.save(hear.folder / "in.npy", values)
    hear.run(*TREE, MERLIN, "allreduce.input=in.npy", out="out")
    assert np.array_equal(np.load(hear.folder / "out/output.npy"), values.sum(axis=0))
    done = hear.simulate(MERLIN, "fault.corrupt_packet=1")
    assert (done.returncode, "wrong result" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "network", [FAT_TREE, DRAGONFLY | {"network.hosts": 36}], ids=["fat tree", "dragonfly"]
)
@pytest.mark.parametrize("flags", [["--threads", "2"], ["--ranks", "2"]], ids=" ".join)
def test_parallel_runs_are_identical(hear, network, flags):
    hear.write(
        '[background]\nload = 0.3\n[allreduce]\nscheme = "scaled"\n'
        + "".join(
            f'[[workload.step]]\nkind = "{kind}"\nsize = "64 KiB"\n'
            for kind in ("allreduce", "all-to-all", "reduce-scatter")
        )
    )

    def outcome(*options):
        done = hear.simulate(*as_words(network), MERLIN, flags=["--json", *options])
        assert done.returncode == 0, done.stderr
        (run,) = json.loads(done.stdout)["runs"]
        assert run["check"]["elements"] > 0
        return [run[key] for key in ("time_s", "time_split_s", "check", "steps", "wire_bytes")]

    assert outcome(*flags) == outcome()


def test_credits_limit_a_link_to_its_buffer_in_each_round_trip():
    send = [{"name": "s", "kind": "send", "offset": 1, "size": "1 MiB"}]
    settings = {
        "network.topology": "star",
        "network.hosts": 2,
        "network.latency": "2 us",
        "allreduce.scheme": "plain",
        "workload.step": [*send, {"kind": "receive", "source": "s"}],
    }
    run = simulated(settings, input_buffer=f"{2 * 4160} B")
    # A packet crosses the link and is stored, and its credit returns.
    round_trip_s = 4160 / 12.5e9 + 2 * 2e-6 + 100e-9
    assert run["time_s"] == pytest.approx(256 / 2 * round_trip_s, rel=0.02)
    (note,) = run["notes"]
    enough = re.search(r"\d+ KiB", note)[0]
    ample = simulated(settings, input_buffer=enough)
    assert ample["notes"] == []
    assert ample["time_s"] == pytest.approx(simulated(settings)["time_s"], rel=0.01)


def test_cutting_through_saves_a_packet_time_in_each_router():
    settings = {"network.topology": "star", "network.hosts": 2, "allreduce.scheme": "plain"}
    settings |= {"allreduce.size": "4 KiB", "allreduce.algorithm": "recursive-doubling"}
    stored, cut = (simulated(settings, cut_through=cuts)["time_s"] for cuts in (False, True))
    assert stored - cut == pytest.approx(4160 / 12.5e9, abs=6e-9)


def test_finite_buffers_are_what_slows_a_loaded_star():
    settings = {"network.topology": "star", "network.hosts": 16, "background.load": 0.7}
    settings["allreduce.size"] = "512 KiB"
    own = simulated(settings)
    small, huge = (
        simulated(settings, input_buffer=size, output_buffer=size) for size in ("32 KiB", "16 MiB")
    )
    assert small["check"] == own["check"]
    assert small["time_s"] > 1.15 * own["time_s"]
    assert huge["time_s"] == pytest.approx(own["time_s"], rel=0.05)


def test_a_job_ends_under_more_background_traffic_than_the_network_carries():
    overload = {"network.oversubscription": 4, "background.load": 0.9, "allreduce.size": "64 KiB"}
    run = simulated(FAT_TREE | overload | {"allreduce.algorithm": "ring"}, routing="adaptive")
    assert (run["check"]["elements"], run["check"]["wrong"]) == (16384, 0)
    assert run["link_use"]["busiest"] > 0.9


@pytest.mark.parametrize(
    "settings", [SCATTERED_RING, DRAGONFLY | ALL_TO_ALL], ids=["fat tree", "dragonfly"]
)
def test_adaptive_routing_avoids_shared_links(settings):
    fixed, adaptive = (simulated(settings, routing=each) for each in ("deterministic", "adaptive"))
    assert adaptive["time_s"] < 0.9 * fixed["time_s"]


def total(sums, statistic):
    return sum(values[-1] for name, values in sums.items() if f".{statistic}." in name)


@pytest.mark.parametrize("routing", ["deterministic", "adaptive"])
def test_reordered_packets_give_the_same_result(hear, routing):
    words = as_words(SCATTERED_RING | {"network.topology": "fat-tree"})
    script = exported(hear, *words, MERLIN, f"network.merlin.routing={routing}")
    hosts, _ = run_script(script)
    assert {host["digest"] for host in hosts} == {hear.run(*words)["check"]["digest"]}
    sums, _ = statistics(script)
    assert (total(sums, "port_reordered_packets") > 0) == (routing == "adaptive")
    assert total(sums, "xbar_stalls") > 0  # Merlin's own


def test_an_export_gives_the_time_of_the_scenario_and_shows_stalls(hear):
    tight = ("network.merlin.input_buffer=4160B", "network.merlin.output_buffer=4160B")
    script = exported(hear, MERLIN, *tight)
    hosts, _ = run_script(script)
    assert max(host["finish_ps"] for host in hosts) / 1e12 == hear.run(MERLIN, *tight)["time_s"]
    assert total(statistics(script)[0], "port_stall_ps") > 0


def test_a_stored_run_is_not_reused_for_other_routers(hear):
    times = [
        hear.run(*settings, out="out")["time_s"]
        for settings in (["engine=sst"], [MERLIN], [MERLIN, "network.merlin.input_buffer=4160B"])
    ]
    assert times[0] < times[1] < times[2]


def example(hear, old="", new=""):
    assert old in EXAMPLE.read_text()
    hear.write(EXAMPLE.read_text().replace(old, new), EXAMPLE.name)
    return hear.folder / EXAMPLE.name


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_example_reduces_on_a_network_of_its_own(hear, ranks):
    assert "hearsim" not in EXAMPLE.read_text()
    mpirun = ENGINES["sst"].mpi_compiler.replace("mpicc", "mpirun")
    launcher = [shutil.which(mpirun), "-np", "2"] if ranks > 1 else []
    script = example(hear, '"allreduce.scheme"', '"records": "records.",\n"allreduce.scheme"')
    run_script(script, launcher=launcher)
    hosts = [r for path in hear.folder.glob("records.*") for r in read_records(path) if "host" in r]
    same = {"allreduce.scheme": "scaled", "allreduce.dtype": "float32", "allreduce.size": "256KiB"}
    check = simulated(FAT_TREE | same)["check"]
    assert [host["digest"] for host in hosts] == [check["digest"]] * 16
    assert [sum(host[key] for host in hosts) for key in ("elements", "wrong")] == [65536, 0]
    assert "alu_operand_bytes" in next(hear.folder.glob("statistics*.csv")).read_text()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("elif router == 0:", "elif False:", "the run needs node 20"),
        ('"output_buf_size": "32KiB"', '"output_buf_size": "1KiB"', "network.packet: with its"),
        ('"allreduce.scheme"', '"fault.loss": 0.1, "allreduce.scheme"', "fault.loss"),
        ('"allreduce.scheme"', '"network.segment": "8KiB", "allreduce.scheme"', "network.segment"),
        ('"merlin.linkcontrol")', '"merlin.linkcontrol", 1)', "networkIF: fill one slot"),
        ('"allreduce.scheme"', '"in_router": True, "allreduce.scheme"', "networkIF: fill one slot"),
    ],
    ids=["missing switch", "small buffer", "loss", "groups", "wrong slot", "not in a router"],
)
def test_a_script_that_cannot_work_is_told_why(hear, old, new, message):
    done = start_sst(example(hear, old, new))
    assert done.returncode != 0
    assert message in done.stderr


def test_a_tree_whose_packets_are_reordered_gives_the_same_result(hear):
    in_order, _ = run_script(example(hear, '"DOAL"', '"DOR"'))
    script = example(hear, '"DOAL"', '"valiant"')
    detoured, _ = run_script(script)
    assert [host["digest"] for host in detoured] == [in_order[0]["digest"]] * 16
    assert total(statistics(script)[0], "port_reordered_packets") > 0


def test_a_port_module_without_a_rate_is_refused(hear):
    script = exported(hear, MERLIN)
    script.write_text(script.read_text().replace('{"link_bw": rate}', "{}"))
    assert "link_bw: expected a rate" in start_sst(script).stderr
