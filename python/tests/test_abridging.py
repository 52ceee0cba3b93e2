"""An abridged run gives nearly the result of the whole run."""

import pytest

import hearsim
from hearsim.sim.preparation import prepare

# A tenth of Llama's layers, so that the whole run takes a moment.
SHORT_LLAMA = {
    "network.hosts": 16,
    "switch.memory": "4 MiB",
    "host.crypto.rate": "25 GB/s",
    "allreduce.payload": "none",
    "workload.transformer.layers": 8,
}


def both_ways(scenario, settings):
    return [
        hearsim.simulate(hearsim.load_scenario(scenario, settings | {"abridge": way}))["runs"]
        for way in ("always", "never")
    ]


@pytest.mark.parametrize(
    "more",
    [
        {},
        {
            "workload.transformer.sharded": True,
            "workload.transformer.pipeline_parallel": 1,
            "workload.transformer.micro_batches": 1,
            "workload.transformer.layers": 3,
            "workload.transformer.hidden": 2048,
            "workload.transformer.feed_forward": 7168,
            "workload.transformer.sequence": 2048,
            "workload.transformer.vocabulary": 0,
        },
        {
            "workload.transformer.tensor_parallel": 4,
            "workload.transformer.micro_batches": 2,
            "workload.transformer.layers": 4,
        },
    ],
    ids=["pipeline", "sharded", "hierarchical"],
)
def test_a_training_step_is_close_to_the_whole_run(more):
    # Sharded collectives contend for the link into a rank, which abridging does not see.
    tolerance = 0.08 if "workload.transformer.sharded" in more else 0.05
    for abridged, whole in zip(*both_ways("llama-70b", SHORT_LLAMA | more), strict=True):
        assert (abridged["abridged"], whole["abridged"]) == (True, False)
        assert any(note.startswith("Abridged") for note in abridged["notes"])
        assert abridged["time_s"] == pytest.approx(whole["time_s"], rel=tolerance), whole["name"]
        assert abridged["wire_bytes"] == pytest.approx(whole["wire_bytes"], rel=0.02)
        assert sum(abridged["time_split_s"].values()) == pytest.approx(abridged["time_s"])
        assert min(abridged["time_split_s"].values()) >= 0


@pytest.mark.parametrize(
    "more",
    [
        {"allreduce.size": "64 KiB"},
        {"allreduce.size": "128 MiB", "network.segment": "1 MiB"},
        {"network.topology": "dragonfly", "network.radix": 16, "allreduce.scheme": "sealed"},
        {"network.hosts": 75, "host.ranks": 4, "host.local_bandwidth": "5 GB/s"},
    ],
    ids=["latency", "bandwidth", "dragonfly", "shared hosts"],
)
def test_a_ring_is_within_two_percent(more):
    ring = {"network.hosts": 300, "allreduce.algorithm": "ring", "allreduce.payload": "none"}
    (abridged,), (whole,) = both_ways({"allreduce": {"scheme": "hfp"}}, ring | more)
    assert abridged["abridged"]
    assert abridged["time_s"] == pytest.approx(whole["time_s"], rel=0.02)
    assert abridged["wire_bytes"] == pytest.approx(whole["wire_bytes"], rel=1e-6)


def test_the_probes_of_a_training_step_check_real_ciphertexts():
    settings = SHORT_LLAMA | {"allreduce.payload": "sampled", "abridge": "always"}
    for run in hearsim.simulate(hearsim.load_scenario("llama-70b", settings))["runs"]:
        assert (run["check"]["elements"] > 4096, run["check"]["wrong"]) == (True, 0)


def test_a_step_that_was_cut_short_is_named_as_unchecked():
    settings = SHORT_LLAMA | {"allreduce.payload": "sampled", "abridge": "always"}
    settings |= {"network.hosts": 256, "allreduce.host_algorithm": "ring"}
    sealed, scaled, _ = (
        prepare(run).notes for run in hearsim.load_scenario("llama-70b", settings).runs
    )
    unchecked = 'The step "gradient allreduce" was cut short and not checked'
    assert any(note.startswith(unchecked) for note in sealed)
    assert not any(note.startswith(unchecked) for note in scaled)


def is_abridged(scenario, settings):
    return prepare(hearsim.load_scenario(scenario, settings).runs[0]).abridgement is not None


def test_only_a_long_run_is_abridged_unasked():
    ring = {"allreduce.algorithm": "ring", "allreduce.payload": "none"}
    assert not is_abridged("thousand-hosts", ring)
    assert is_abridged("thousand-hosts", ring | {"network.hosts": 8192})
    assert not is_abridged(
        "thousand-hosts", ring | {"network.hosts": 8192, "allreduce.payload": "sampled"}
    )
    assert not is_abridged("llama-70b", SHORT_LLAMA)
    assert is_abridged("llama-70b", {})


def test_stragglers_keep_a_run_whole():
    settings = SHORT_LLAMA | {"abridge": "always", "fault.stragglers": 1}
    prepared = prepare(hearsim.load_scenario("llama-70b", settings).runs[0])
    assert prepared.abridgement is None
    assert any("was not abridged" in note for note in prepared.notes)
