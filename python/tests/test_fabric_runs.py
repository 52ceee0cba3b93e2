"""Hosts with several NICs on the user's own fabric."""

import pytest

import hearsim
from fabric_files import RAILS

SERVERS = {
    "host.ranks": 2,
    "host.nics": 2,
    "allreduce": {"size": "256 KiB", "scheme": "masked", "dtype": "int32"},
}
SCALE_UP = {"host.scale_up.bandwidth": "450 GB/s"}


def run(*layers):
    settings = {key: value for layer in layers for key, value in layer.items()}
    (result,) = hearsim.simulate(hearsim.load_scenario(settings))["runs"]
    assert (result["check"]["wrong"], result["check"]["elements"] > 0) == (0, True)
    return result


@pytest.fixture
def fabric(tmp_path):
    def fabric(text):
        (tmp_path / "fabric").write_text(text)
        return {"network.edges": tmp_path / "fabric"}

    return fabric


@pytest.mark.parametrize("scale_up", [{}, SCALE_UP], ids=["copies", "scale-up"])
@pytest.mark.parametrize("hierarchy", ["always", "never"])
@pytest.mark.parametrize("algorithm", ["inc", "ring"])
def test_rails_in_a_file_are_as_fast_as_generated_ones(fabric, algorithm, hierarchy, scale_up):
    call = {"allreduce.algorithm": algorithm, "allreduce.hierarchy": hierarchy}
    tree = {"network": {"hosts": 4, "radix": 4, "rails": True}}
    listed = run(SERVERS, call, scale_up, fabric(RAILS["ibnetdiscover"]))
    generated = run(SERVERS, call, scale_up, tree)
    assert listed["check"]["digest"] == generated["check"]["digest"]
    assert listed["time_s"] == pytest.approx(generated["time_s"], rel=1e-9)


@pytest.mark.parametrize(
    ("h2_links", "switches", "packets"), [("h2 a\nh2 b", 1, 2), ("h2 b\nh2 a", 2, 4)]
)
def test_the_order_of_a_hosts_links_decides_its_rails(fabric, h2_links, switches, packets):
    """Ranks with the same index on their hosts exchange one packet.

    They meet on one switch, or else both pairs queue for the link between the two switches.
    """
    same_index = {
        "workload.group": [{"name": "g", "stride": 2}],
        "workload.step": [{"kind": "allreduce", "size": "4 KiB", "group": "g"}],
        "allreduce": {"scheme": "plain", "algorithm": "recursive-doubling"},
        "host.overhead": 0,
    }
    result = run(same_index, fabric(f"hosts: h1 h2\nh1 a\nh1 b\n{h2_links}\na b"))
    expected = (switches + 1) * 300e-9 + packets * 4160 / 12.5e9 + switches * 100e-9
    assert result["time_s"] == pytest.approx(expected, rel=1e-9)


def test_a_file_replaces_a_scenarios_network_and_hosts_can_be_swept(hear):
    hear.write(RAILS["ibnetdiscover"], "subnet")
    hear.append('[sweep]\n"network.hosts" = [1, 2, 4]')
    runs = hear.runs("network.edges=subnet", "network.rails=true")
    assert [run["model"]["ranks"] for run in runs] == [2, 4, 8]
    assert "The file replaces network.topology, network.rails." in " ".join(runs[0]["notes"])


@pytest.mark.parametrize("ranks", [1, 2])
def test_nics_beyond_the_ranks_are_idle(fabric, ranks):
    """As when a calibrated server runs fewer ranks than it has GPUs."""
    rails = fabric(RAILS["ibnetdiscover"]) | {"host.ranks": ranks}
    spare = run(SERVERS, rails, {"host.nics": 8, "network.leaf_hosts": 3})
    assert spare["time_s"] == run(SERVERS, rails, {"host.nics": ranks})["time_s"]
    assert "The file replaces network.leaf_hosts." in " ".join(spare["notes"])
