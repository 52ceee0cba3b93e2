"""What a network architect asks of the simulator: fair baselines, memory, servers, training."""

import json

import pytest

import hearsim
from hearsim import InputError
from hearsim.report.metrics import TIME
from hearsim.report.terminal import print_result

FAST = {"network.bandwidth": "400 Gb/s", "network.segment": "256 KiB", "allreduce.payload": "none"}
SERVERS = {
    "network.hosts": 4,
    "network.rails": 8,
    "host.ranks": 8,
    "host.nics": 8,
    "host.scale_up.bandwidth": "450 GB/s",
    "allreduce.local": True,
}


def runs_of(*layers, scenario=None):
    settings = {key: value for layer in layers for key, value in layer.items()}
    return hearsim.simulate(hearsim.load_scenario(scenario or {}, settings))["runs"]


def run_of(*layers):
    (run,) = runs_of(*layers)
    return run


def microseconds(*layers):
    return run_of(*layers)["time_s"] * 1e6


def step(kind, size, **keys):
    return {"workload.step": [{"name": "it", "kind": kind, "size": size, **keys}]}


@pytest.mark.parametrize("groups", [4, 8, 32])
def test_strided_groups_reduce_as_fast_as_one(groups):
    machine = {"network.hosts": 128, "switch.memory": "64 MiB", "allreduce.scheme": "plain"}
    strided = {"workload.group": [{"name": "dp", "stride": groups}]}
    time_us = microseconds(FAST, machine, strided, step("allreduce", "16 MiB", group="dp"))
    assert time_us == pytest.approx(343, rel=0.002)


def test_hosts_take_a_ring_where_rabenseifner_has_extra_ranks():
    call = {"network.hosts": 96, "host.cores": 64, "allreduce.size": "16 MiB"}
    ring, auto, best = (
        microseconds(FAST, call, {"allreduce.scheme": "sealed", "allreduce.algorithm": way, **more})
        for way, more in (
            ("ring", {}),
            ("hosts", {}),
            ("hosts", {"allreduce.host_algorithm": "best"}),
        )
    )
    assert auto == ring
    assert best <= ring < 900


@pytest.mark.parametrize("kind", ["all-gather", "reduce-scatter", "all-to-all", "broadcast"])
@pytest.mark.parametrize("hosts", [200, 256])
def test_a_short_collective_takes_a_logarithmic_time(kind, hosts):
    machine = {"network.hosts": hosts, "allreduce.scheme": "plain", "allreduce.algorithm": "hosts"}
    assert microseconds(FAST, machine, step(kind, "8 B")) < 12


@pytest.mark.parametrize(
    "name", ["in-network", "float-sums", "fpu-or-integer", "switch-memory", "llama-70b"]
)
def test_the_questions_have_the_best_host_algorithm_as_their_baseline(name):
    runs = hearsim.load_scenario(name).runs
    assert {run.scenario.allreduce.host_algorithm for run in runs} == {"best"}


def test_the_reported_switch_memory_is_enough_for_line_rate():
    call = {
        "network.hosts": 128,
        "host.cores": 64,
        "allreduce.scheme": "hfp",
        "allreduce.size": "4 MiB",
    }
    ample = run_of(FAST, call, {"switch.memory": "64 MiB"})
    tight = run_of(FAST, call, {"switch.memory": "256 KiB"})
    to_buy = tight["line_rate_switch_memory_bytes"]
    assert tight["peak_switch_memory_bytes"] <= 2**18 < to_buy == ample["peak_switch_memory_bytes"]
    bought = run_of(FAST, call, {"switch.memory": f"{to_buy} B"})
    assert bought["time_s"] == pytest.approx(ample["time_s"], rel=0.02)


@pytest.mark.parametrize("seconds", [1200, 1_000_000])
def test_a_long_computation_is_exact(seconds):
    call = {"kind": "allreduce", "size": "64 KiB"}
    machine = {"network.hosts": 5, "allreduce.scheme": "hfp"}
    alone = run_of(machine, {"workload.step": [call]})
    late = run_of(machine, {"workload.step": [{"kind": "compute", "time": f"{seconds} s"}, call]})
    assert late["steps"][1]["time_s"] == pytest.approx(alone["time_s"], rel=1e-3)
    assert late["check"]["wrong"] == 0


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(
    ("scheme", "op"), [("hfp-log", "sum"), ("hfp", "sum"), ("fixed", "sum"), ("fixed", "prod")]
)
@pytest.mark.parametrize("servers", [False, True])
def test_generated_inputs_are_admitted_after_a_local_reduction(scheme, op, dtype, servers):
    machine = SERVERS if servers else {"network.hosts": 8, "host.ranks": 4, "allreduce.local": True}
    call = {"allreduce.scheme": scheme, "allreduce.op": op, "allreduce.dtype": dtype}
    check = run_of(machine, call, {"allreduce.size": "2 KiB"})["check"]
    assert (check["elements"] > 0, check["wrong"]) == (True, 0)


def test_rails_carry_a_share_each_and_the_result_says_so():
    call = {"allreduce.scheme": "scaled", "allreduce.size": "64 MiB", "host.crypto.engine": "gpu"}
    run = run_of(FAST, SERVERS, call, {"network.rails": True})
    assert run["model"]["hierarchical"]
    assert (run["scheme"], run["leak"]) == ("scaled", "nothing")
    assert run["scale_up_bytes"] > 10 * run["wire_bytes"] > 0
    # Two passes over the scale-up fabric take longer than an eighth of the vector on a rail.
    assert run["time_s"] == pytest.approx(2 * 7 / 8 * 2**26 / 450e9, rel=0.15)


def test_a_trusted_server_leaks_nothing_to_the_network():
    run = run_of(SERVERS, {"network.hosts": 1, "allreduce.size": "4 KiB"})
    assert (run["scheme"], run["leak"], run["wire_bytes"]) == ("plain", "nothing", 0)
    assert "The ranks of a host saw each other's plaintext." in run["notes"]


def test_an_all_gather_stays_on_the_hosts_unless_asked():
    machine = {"network.hosts": 4, **step("all-gather", "1 MiB")}
    on_hosts, in_switches = run_of(machine), run_of(machine, {"workload.algorithm": "inc"})
    assert [run["steps"][0]["algorithm"] for run in (on_hosts, in_switches)] == ["ring", "inc"]
    assert any("workload.algorithm" in note for note in on_hosts["notes"])
    assert on_hosts["check"] == in_switches["check"]
    assert on_hosts["check"]["elements"] == 4 * 2**20


def test_a_large_all_gather_is_sampled_in_place_of_refused():
    run = run_of(
        {"network.hosts": 64, "network.segment": "16 MiB", "network.segment_parts": 1},
        step("all-gather", "64 MiB"),
    )
    assert 0 < run["check"]["elements"] < 2**20
    assert any("sampled payload" in note for note in run["notes"])


@pytest.mark.parametrize(("dtype", "is_loose"), [("bfloat16", True), ("float32", False)])
def test_a_check_that_allows_large_errors_says_so(dtype, is_loose):
    call = {"allreduce.scheme": "plain", "allreduce.dtype": dtype, "allreduce.algorithm": "ring"}
    run = run_of(call, {"network.hosts": 128, "allreduce.size": "1 KiB"})
    assert any("the check would miss" in note for note in run["notes"]) == is_loose


@pytest.mark.parametrize(("segment", "is_warned"), [("64 KiB", True), ("0 B", False)])
def test_packet_groups_beside_background_traffic_get_a_note(segment, is_warned):
    run = run_of({"network.hosts": 4, "background.load": 0.3, "network.segment": segment})
    assert any("background traffic" in note for note in run["notes"]) == is_warned


def test_a_long_sweep_of_a_workload_is_printed_as_a_grid(capsys):
    sweep = {"network.hosts": [2, 3, 4, 5], "network.latency": ["1 us", "2 us", "4 us"]}
    scenario = {"sweep": sweep, "workload": {"step": [{"kind": "allreduce", "size": "1 KiB"}]}}
    result = hearsim.simulate(hearsim.load_scenario(scenario))
    print_result(result)
    rows = [line for line in capsys.readouterr().out.splitlines() if line[:1].isdigit()]
    assert [row.split()[0] for row in rows] == ["2", "3", "4", "5"]
    for place, run in enumerate(result["runs"]):
        assert TIME.text(run) in rows[place // 3]


def test_groups_and_replicas_follow_the_host_count():
    model = {"layers": 2, "hidden": 64, "sequence": 16, "flops": "1 TFLOP/s", "tensor_parallel": 2}
    scenario = {"sweep": {"network.hosts": [4, 12]}, "allreduce": {"scheme": "scaled"}}
    for run in runs_of({"workload": {"transformer": model}}, scenario=scenario):
        assert [each["name"] for each in run["steps"]] == [
            "forward",
            "backward",
            "tensor allreduce",
            "gradient allreduce",
            "wait for replicas",
        ]
        replicas = run["swept"]["network.hosts"] // 2
        assert run["check"]["elements"] == replicas * 8 * 16 * 64 + 2 * 2 * 6 * 64 * 64
    groups = {
        "workload.group": [{"name": "dp", "stride": 2}],
        **step("allreduce", "8 B", group="dp"),
    }
    assert [run["check"]["elements"] for run in runs_of(groups, scenario=scenario)] == [4, 4]


def test_llama_has_the_operations_of_its_parameters_and_loads_again(hear):
    one = ("network.hosts=4", "switch.memory=4MiB", "host.crypto.rate=50GB/s", "abridge=always")
    run = hear.runs(*one, scenario="llama-70b")[0]
    compute_s = sum(each["time_s"] for each in run["steps"] if each["kind"] == "compute")
    # Llama 2 70B has 68.98 billion parameters, of which its input embedding costs nothing.
    per_token = 6 * (68.98e9 - 32000 * 8192) + 12 * 80 * 8192 * 4096
    assert compute_s == pytest.approx(4 * 4096 * per_token / 32 / 400e12, rel=1e-3)
    hear.write(json.dumps(run["scenario"]), "again.json")
    assert hear.run(scenario="again.json")["time_s"] == run["time_s"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network.rails": 4}, "set host.nics to 4"),
        ({"network.topology": "star"}, "network.rails: rails are the leaves of a fat tree"),
        ({"network.hosts": 9000}, "holds 8192 hosts of 8 NICs"),
        ({"network.hosts": 6}, "a job's 48 are no multiple"),
        ({"workload.transformer.data_parallel": 3}, "are not 3 of those"),
        ({"workload.transformer.batch": 100}, "32 replicas take 32 sequences at a time"),
        ({"workload.transformer.pipeline_parallel": 128}, "only 80 layers"),
        ({"workload.transformer.flops": "400 T"}, "400 TFLOP/s"),
        ({"workload.step": [{"kind": "wait"}]}, "makes its own steps"),
    ],
)
def test_an_impossible_cluster_is_refused_with_the_remedy(settings, message):
    with pytest.raises(InputError, match=message):
        hearsim.Simulation(hearsim.load_scenario("llama-70b", settings))


def test_a_scale_up_fabric_needs_its_bandwidth():
    with pytest.raises(InputError, match=r"host\.scale_up\.bandwidth: it is missing"):
        run_of({"host.ranks": 2, "host.scale_up.reduces": True})


def test_keys_without_effect_get_a_note(hear):
    keys = ["host.nics=3", "host.ranks=2", "library.rendezvous=1us"]
    assert hear.run(*keys)["notes"] == [
        "A rank uses one NIC, so 1 of each host's were idle.",
        "library.rendezvous was not used; set library.eager.",
    ]
    assert hear.run("library.rendezvous=1us", "library.eager=1KiB")["notes"] == []
