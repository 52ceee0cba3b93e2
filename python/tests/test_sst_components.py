"""The components in scripts that `sst` runs by itself: parameters, statistics and old exports."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from sst_runs import NEEDS_SST, SST, exported, run_script, start_sst, statistics

pytestmark = NEEDS_SST

EXPORTS = Path(__file__).with_name("exports")
# The scenario that those files were exported from.
EXPORTED = (
    "network.topology=fat-tree",
    "network.hosts=6",
    "network.radix=4",
    "network.packet=1KiB",
)
BY_HAND = """
import sst
run = {"network.topology": "star", "network.hosts": 2, "allreduce.size": "8KiB"} | CHANGES
switch = sst.Component("switch", "hearsst.switch")
switch.addParams({"node": 2} | run)
for n in range(2):
    host = sst.Component(f"host{n}", "hearsst.host")
    host.addParams({"node": n} | run)
    sst.Link(f"link{n}").connect((host, "port0", "300ns"), (switch, f"port{n}", "300ns"))
"""


def test_an_export_runs_by_itself_after_a_move_and_has_statistics(hear):
    np.save(hear.folder / "in.npy", np.arange(40, dtype=np.int32).reshape(4, 10))
    done = hear("export-sst", "scenario.toml", "--set=allreduce.input=in.npy", "--out=export")
    expected = hear.run("allreduce.input=in.npy")
    (hear.folder / "in.npy").unlink()
    script = Path(shutil.move(hear.folder / "export", hear.folder / "moved"), "run1.py")
    assert done.stdout.strip() == "export/run1.py"
    with script.open("a") as file:
        file.write("sst.setStatisticLoadLevel(1)\nsst.enableAllStatisticsForAllComponents()\n")
    hosts, output = run_script(script)
    assert {host["digest"] for host in hosts} == {expected["check"]["digest"]}
    assert max(host["finish_ps"] for host in hosts) / 1e12 == expected["time_s"]
    assert "host3.sent_bytes : Accumulator : Sum.u64 = 104;" in output


@pytest.mark.parametrize(("version", "packet_times"), [("first_release", 4), ("json_spec", 16 + 3)])
def test_exports_of_earlier_versions_keep_running(hear, version, packet_times):
    """The first release's rates make encryption slower than the link, and the later ones faster."""
    script = hear.folder / "old.py"
    script.write_text((EXPORTS / f"{version}.txt").read_text())
    hosts, _ = run_script(script)
    assert len(hosts) == 6
    assert {host["digest"] for host in hosts} == {hear.run(*EXPORTED)["check"]["digest"]}
    wire_ps = 200_000 + 4 * 300_000 + packet_times * 1088 * 80 + 3 * 100_000
    for host in hosts:
        assert host["encrypt_ps"] > 0
        assert host["finish_ps"] - host["encrypt_ps"] - host["decrypt_ps"] == wire_ps


def by_hand(hear, changes):
    hear.write(BY_HAND.replace("CHANGES", repr(changes)), "model.py")
    return hear.folder / "model.py"


def test_parameters_have_the_defaults_and_the_meaning_of_the_keys(hear):
    changes = {
        "network.bandwidth": "25Gb/s",
        "switch.latency": "0.4us",
        "allreduce.scheme": "scaled",
        "allreduce.gamma": 0,
        "switch.fallback": False,
    }
    hosts, _ = run_script(by_hand(hear, changes))
    hear.write('[network]\ntopology = "star"\nhosts = 2\n[allreduce]\nsize = "8 KiB"')
    expected = hear.run(*(f"{key}={value}" for key, value in changes.items()))
    assert {host["digest"] for host in hosts} == {expected["check"]["digest"]}
    assert max(host["finish_ps"] for host in hosts) / 1e12 == expected["time_s"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.latncy": "1us"}, "the nearest known one is network.latency"),
        ({"network.bandwidth": "100"}, 'network.bandwidth: expected a rate such as "100Gb/s"'),
        ({"allreduce.scheme": "rot13"}, "rot13"),
        ({"node": 7}, "node: this run's switches have the numbers 2 to 2"),
        ({"spec": "{}"}, "spec already holds the whole run"),
        ({"network.hosts": 3, "node": 3}, "port2 of switch is unconnected"),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
def test_a_wrong_parameter_is_named(hear, changes, message):
    done = start_sst(by_hand(hear, changes))
    assert done.returncode != 0
    assert message in done.stderr


def test_statistics_of_ports_alus_and_memory_grow_during_the_run(hear):
    settings = (
        "allreduce.size=256KiB",
        "switch.alu.add.rate=50GB/s",
        "host.memory_bandwidth=1TB/s",
    )
    sums, largest = statistics(exported(hear, *settings), period="5us")
    wire_bytes, operand_bytes = 64 * 4160, 3 * 256 * 1024
    for name, total in {
        "host1.sent_bytes": wire_bytes,
        "host1.port_sent_packets.port0": 64,
        "host1.port_received_bytes.port0": wire_bytes,
        "switch0.port_sent_bytes.port3": wire_bytes,
        "switch0.port_busy_ps.port3": wire_bytes * 80,
        "switch0.alu_operand_bytes.add": operand_bytes,
        "switch0.alu_busy_ps.add": operand_bytes * 20,
        "host1.memory_busy_ps": 2 * 256 * 1024,
    }.items():
        assert sums[name][-1] == total, name
        assert 0 < sums[name][0] < sums[name][1] < sums[name][2] < total, name
    assert sums["switch0.alu_operand_bytes.hfp_add"][-1] == 0
    assert 0 < sums["host1.encryption_busy_ps"][0] < sums["host1.encryption_busy_ps"][-1]
    assert 0 < sums["switch0.memory_bytes"][0] < sums["switch0.memory_bytes"][1]
    assert largest["switch0.memory_bytes"] == sums["switch0.peak_memory_bytes"][-1] >= 4096


@pytest.mark.parametrize("threads", [1, 2])
def test_a_stalled_run_ends_and_shows_its_unfinished_ranks(hear, threads):
    script = exported(hear)
    with script.open("a") as file:  # rank 2 believes that there is nothing to send
        file.write("sst.findComponentByName('host2').addParam('allreduce.size', '0B')\n")
    hosts, _ = run_script(script, f"--num-threads={threads}")
    assert sorted(host["host"] for host in hosts if not host["finished_ranks"]) == [0, 1, 3]
    assert "rank 3 waits for its allreduce" in str([host["waiting"] for host in hosts])


def test_sst_info_documents_the_element():
    command = [SST.program.with_name("sst-info"), f"--add-lib-path={SST.library}", "hearsst"]
    text = subprocess.check_output(command, text=True, timeout=120)
    for name in ("host", "switch", "port%d", "networkIF", "finish_ps", "alu_busy_ps"):
        assert name in text
    assert "network.bandwidth: (rate) Rate of each link, per direction.  [100 Gb/s]" in text
