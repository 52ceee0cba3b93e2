"""What holds of `network.fabric` whether or not Merlin is installed."""

import dataclasses
import sys
from collections import Counter
from pathlib import Path

import pytest

import hearsim
from hearsim.engines import ENGINES
from hearsim.sim.preparation import prepare
from test_fabrics import EDGES

MERLIN = {"network.fabric": "merlin"}
TREE = {"network.hosts": 11, "network.radix": 4}
DRAGONFLY = {"network.topology": "dragonfly", "network.hosts": 19, "network.radix": 8}
RING = {"allreduce.algorithm": "ring"}


def experiment(settings):
    return hearsim.load_scenario({"allreduce": {"scheme": "plain"}}, settings)


def prepared(settings):
    return prepare(experiment(settings).runs[0])


def test_merlin_takes_sst_and_single_packets_and_is_never_abridged():
    asked = {"network.segment": "64 KiB", "abridge": "always", "allreduce.payload": "none"}
    run = prepared(MERLIN | RING | asked)
    assert (run.scenario.engine, run.spec["network.segment"], run.abridgement) == ("sst", 0, None)
    assert "network.segment was not used" in str(run.notes)
    assert "was not abridged" in str(run.notes)


def test_a_run_without_merlin_gives_the_core_none_of_its_keys():
    assert not [key for key in prepared({}).spec if "merlin" in key or "fabric" in key]


@pytest.mark.parametrize(
    ("settings", "start", "remedy"),
    [
        ({"engine": "simgrid"}, "network.fabric", 'set engine to "sst"'),
        ({"network.edges": "links.csv"}, "network.edges", "network.topology"),
        ({"fault.loss": 0.01}, "fault.loss", '"builtin"'),
        ({"network.topology": "star", "network.hosts": 2000}, "network.hosts", '"fat-tree"'),
        ({"network.merlin.input_buffer": "4 KiB"}, "network.merlin.input_buffer", "4160 B"),
        ({"library.tree_efficiency": 0.05}, "network.merlin.input_buffer", "83200 B"),
        ({"network.merlin.output_buffer": "1 GiB"}, "network.merlin.output_buffer", "128 MiB"),
        ({"network.merlin.flit": "0 B"}, "network.merlin.flit", "at least 1 B"),
        ({"network.tier2.bandwidth": "1 TB/s"}, "network.merlin.flit", "at least 50 B"),
        ({"network.merlin.speedup": 17}, "network.merlin.speedup", "16"),
        ({"network.merlin.routing": "valiant"}, "network.merlin.routing", "adaptive"),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
def test_what_merlin_cannot_carry_is_refused(monkeypatch, tmp_path, settings, start, remedy):
    monkeypatch.chdir(tmp_path)
    Path("links.csv").write_text(EDGES)
    with pytest.raises(hearsim.InputError) as refusal:
        hearsim.export_sst(experiment(MERLIN | settings), tmp_path)
    assert str(refusal.value).startswith(f"scenario: {start}: ")
    assert remedy in str(refusal.value)


@pytest.mark.parametrize("has_sst", [False, True])
def test_a_missing_merlin_says_what_to_install(monkeypatch, tmp_path, has_sst):
    program = Path(sys.executable) if has_sst else tmp_path / "no"
    engine = dataclasses.replace(ENGINES["sst"], program=program, merlin=tmp_path / "gone.so")
    monkeypatch.setitem(ENGINES, "sst", engine)
    with pytest.raises(hearsim.InputError, match=r"network.fabric: .*sst-elements 16") as refusal:
        hearsim.simulate(experiment(MERLIN))
    assert ("sst-core" in str(refusal.value)) != has_sst
    builtin, merlin = hearsim.info()["fabrics"]
    assert (builtin["available"], merlin["available"]) == (True, False)
    assert merlin["remedy"] in str(refusal.value)


@pytest.mark.parametrize("network", [TREE, DRAGONFLY], ids=["fat tree", "dragonfly"])
def test_an_export_gives_each_link_ports_of_its_own(tmp_path, network):
    (path,) = hearsim.export_sst(experiment(MERLIN | RING | network), tmp_path)
    text, names = path.read_text(), {}
    compile(text, path, "exec")
    exec(text[text.index("MERLIN = {") : text.index("add_routers(sst, NODES")], names)
    routers = names["ROUTERS"]
    ends = [
        (node, port) for link in names["LINKS"] for node, _, port in link[:2] if node in routers
    ]
    assert len(names["LINKS"]) == prepared(RING | network).plan["links"]
    assert set(Counter(ends).values()) == {1}
    assert all(port < routers[node][1] for node, port in ends)
    assert "'network.bandwidth': '100 Gb/s'," in text


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        (TREE | RING, None),
        (TREE | {"background.load": 0.4}, None),
        (TREE | {"background.load": 0.6}, "queues grow"),
        (TREE | {"background.load": 0.3, "network.oversubscription": 2}, "queues grow"),
        (TREE | RING | {"host.placement": "random"}, "scattered ranks"),
        (DRAGONFLY, None),
        (DRAGONFLY | {"background.load": 0.3}, "fixed and minimal"),
        (DRAGONFLY | {"workload.step": [{"kind": "all-to-all", "size": "1 MiB"}]}, "minimal"),
        (DRAGONFLY | MERLIN | {"background.load": 0.7}, None),
        ({"network.merlin.flit": "8 B"}, "keys were not used"),
    ],
)
def test_runs_that_merlin_would_time_otherwise_carry_a_note(settings, note):
    notes = prepared(settings).notes
    assert len(notes) == bool(note)
    assert all(note in each and 'set network.fabric to "merlin"' in each for each in notes)
