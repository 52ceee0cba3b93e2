"""The SST engine, on a real SST. It must agree with SimGrid and with the closed form."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from conftest import SMALL
from sst_runs import NEEDS_SST
from test_fabrics import EDGES
from test_interruption import wait_for
from test_trouble import LOSSY
from test_workloads import TRAINING

pytestmark = NEEDS_SST

TREE = ("network.topology=fat-tree", "network.radix=4", "network.hosts=11", "network.packet=1KiB")
EVERY_SCHEME = """
[[case]]
name = "plain"
allreduce = { scheme = "plain", dtype = "float32" }
[[case]]
name = "masked product"
allreduce = { scheme = "masked", op = "prod" }
[[case]]
name = "verified"
allreduce = { scheme = "masked", verify = true, size = "130 KiB" }
[[case]]
name = "fixed"
allreduce = { scheme = "fixed", dtype = "float16", payload = "sampled" }
[[case]]
name = "exact"
allreduce = { scheme = "exact", dtype = "float64", size = "1 KiB" }
[[case]]
name = "aligned"
allreduce = { scheme = "aligned", dtype = "float32" }
[[case]]
name = "scaled"
allreduce = { scheme = "scaled", dtype = "float32", decades = 6, size = "64 KiB" }
[[case]]
name = "scaled, verified, in two slots"
allreduce = { scheme = "scaled", dtype = "bfloat16", gamma = 5, scale_block = 48, verify = true }
switch.slots = 2
[[case]]
name = "hfp"
allreduce = { scheme = "hfp", dtype = "float32", gamma = 2 }
[[case]]
name = "hfp by arrival, grouped"
allreduce = { scheme = "hfp", dtype = "float32" }
switch = { order = "arrival", memory = "6 KiB" }
network.segment = "4 KiB"
[[case]]
name = "hfp product"
allreduce = { scheme = "hfp", dtype = "float32", op = "prod", algorithm = "ring" }
[[case]]
name = "hfp-log"
allreduce = { scheme = "hfp-log", dtype = "float32", algorithm = "recursive-doubling" }
[[case]]
name = "sealed"
allreduce = { scheme = "sealed", op = "max", size = "200 KiB", algorithm = "rabenseifner" }
[[case]]
name = "no latency"
network.latency = "0 ns"
allreduce.size = "2 KiB"
"""


def runs(hear, *settings, flags=()):
    done = hear.simulate(*TREE, "engine=sst", *settings, flags=["--json", *flags])
    assert done.returncode == 0, done.stderr
    return [run | {"wall_s": 0} for run in json.loads(done.stdout)["runs"]]


def processes_under(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = path.read_bytes().split(b"\0")
        except OSError:
            continue
        if any(os.fsencode(folder) in word for word in words):
            found.append((int(path.parent.name), Path(os.fsdecode(words[0])).name))
    return found


def test_every_scheme_agrees_with_simgrid(hear):
    hear.append(EVERY_SCHEME)
    on_sst, on_simgrid = runs(hear), hear.runs(*TREE)
    assert {run["scheme"] for run in on_sst} == {*hear_schemes(hear)} - {"auto"}
    for sst, simgrid in zip(on_sst, on_simgrid, strict=True):
        assert sst["check"]["elements"] > 0
        assert sst["check"] == simgrid["check"], sst["name"]
        assert sst["wire_bytes"] == simgrid["wire_bytes"]
        assert sst["time_s"] == pytest.approx(simgrid["time_s"], rel=1e-6), sst["name"]


def hear_schemes(hear):
    return json.loads(hear("info", "--json").stdout)["schemes"]


@pytest.mark.parametrize("flags", [["--threads", "2"], ["--ranks", "2"]], ids=" ".join)
def test_parallel_runs_are_identical(hear, flags):
    hear.append(EVERY_SCHEME)
    assert runs(hear, flags=flags) == runs(hear)


MACHINES = """
[[case]]
name = "dragonfly"
network = { topology = "dragonfly", radix = 8, hosts = 24, tier3.latency = "1 us" }
allreduce.algorithm = "hosts"
[[case]]
name = "shared"
network = { topology = "fat-tree", radix = 4, hosts = 8, oversubscription = 2 }
host.ranks = 2
jobs.count = 2
background.load = 0.2
fault = { stragglers = 1, straggler_delay = "2 us" }
"""
SERVERS = """
[network]
hosts = 4
radix = 8
rails = true
packet = "1 KiB"
[host]
ranks = 4
nics = 2
scale_up = { bandwidth = "100 GB/s", reduces = true }
crypto = { engine = "nic", rate = "20 GB/s", latency = "100 ns" }
[allreduce]
scheme = "scaled"
size = "256 KiB"
host_algorithm = "best"
[[case]]
name = "hierarchical"
allreduce.local = true
[[case]]
name = "double binary tree"
allreduce = { algorithm = "tree", hierarchy = "never", size = "32 KiB" }
[[case]]
name = "side by side, under loss"
fault.loss = 0.01
workload.algorithm = "inc"
workload.group = [{ name = "rail", stride = 4 }, { name = "uneven", ranks = [[0, 5, 9], [1, 2]] }]
workload.step = [
  { kind = "reduce-scatter", size = "3 KiB", overlap = true },
  { kind = "all-gather", size = "3 KiB", group = "rail", overlap = true },
  { kind = "broadcast", size = "5 KiB", group = "uneven", root = 1 },
  { kind = "reduce", size = "5 KiB", group = "rail", root = 2 },
]
[[case]]
name = "transformer"
workload.transformer = TRANSFORMER
[[case]]
name = "abridged"
abridge = "always"
workload.transformer = TRANSFORMER
""".replace(
    "TRANSFORMER",
    '{ layers = 2, hidden = 64, sequence = 16, flops = "1 TFLOP/s", micro_batches = 2, '
    "tensor_parallel = 2, pipeline_parallel = 2, sharded = true }",
)


@pytest.mark.parametrize(
    "scenario",
    [
        SMALL + LOSSY,
        SMALL + MACHINES,
        '[network]\nedges = "links.csv"\n[allreduce]\nsize = "16 KiB"',
        TRAINING,
        SERVERS,
    ],
    ids=["loss", "machines", "edge list", "workload", "servers"],
)
def test_fabrics_faults_and_workloads_are_the_same_everywhere(hear, scenario):
    hear.write(scenario)
    hear.write(EDGES, "links.csv")

    def outcomes(*settings, flags=()):
        done = hear.simulate(*settings, flags=["--json", *flags])
        assert done.returncode == 0, done.stderr
        keys = ("name", "time_s", "time_split_s", "check", "lost_packets", "steps")
        return [{key: run[key] for key in keys} for run in json.loads(done.stdout)["runs"]]

    expected = outcomes()
    assert all(run["check"]["elements"] > 0 for run in expected)
    for flags in ([], ["--threads", "2"], ["--ranks", "2"]):
        assert outcomes("engine=sst", flags=flags) == expected, flags


def test_a_launcher_with_threads_reads_input_and_writes_output(hear):
    values = np.random.default_rng(1).integers(-99, 99, (11, 777), dtype=np.int32)
    np.save(hear.folder / "in.npy", values)
    flags = ["--ranks", "2", "--threads", "2", "--launcher", "mpirun -np 2 --bind-to none"]
    runs(hear, "allreduce.input=in.npy", flags=[*flags, "--out", "out"])
    assert np.array_equal(np.load(hear.folder / "out/output.npy"), values.sum(axis=0))


def test_more_threads_than_hosts(hear):
    alone = "network.hosts=1"
    assert runs(hear, alone, flags=["--threads", "3"]) == runs(hear, alone)


def test_time_meets_the_closed_form(hear):
    (run,) = runs(hear, "allreduce.scheme=plain", "host.overhead=0")
    packet_s = (1024 + 64) / 12.5e9
    assert run["time_s"] == pytest.approx(6 * 300e-9 + (16 + 5) * packet_s + 5 * 100e-9, rel=1e-9)


def test_a_launcher_that_starts_other_ranks_is_refused(hear):
    done = hear.simulate(
        "engine=sst", flags=["--ranks", "2", "--launcher", f"env TMPDIR={hear.folder}"]
    )
    assert done.returncode == 1
    assert "1 MPI ranks, not 2" in done.stderr
    assert "--launcher" in hear.refusal("engine=sst", flags=["--launcher", "no-such-program"])


@pytest.mark.parametrize("flags", [[], ["--threads", "2"], ["--ranks", "2"]], ids=" ".join)
def test_failures_reach_the_user(hear, flags):
    done = hear.simulate("engine=sst", "fault.corrupt_packet=1", flags=flags)
    assert (done.returncode, "wrong result" in done.stderr) == (1, True)
    np.save(hear.folder / "in.npy", np.full((4, 3), 1e30, np.float32))
    fixed = ("engine=sst", "allreduce.scheme=fixed", "allreduce.input=in.npy")
    assert "could overflow" in hear.refusal(*fixed, flags=flags)
    assert not processes_under(hear.scratch)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("crash", [False, True], ids=["interrupt", "crash"])
def test_no_process_is_left(hear, ranks, crash):
    endless = ["--set=engine=sst", "--set=allreduce.size=32GiB", "--set=allreduce.payload=none"]
    with hear.start("simulate", "scenario.toml", *endless, "--ranks", ranks) as process:
        try:

            def engines():
                found = [pid for pid, name in processes_under(hear.scratch) if "sst" in name]
                loaded = [
                    pid for pid in found if "hearsst" in Path(f"/proc/{pid}/maps").read_text()
                ]
                return loaded if len(loaded) == ranks else None

            victim = wait_for(engines)[0]
            if crash:
                os.kill(victim, signal.SIGABRT)
            else:
                process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=60)
        finally:
            process.terminate()
    assert process.returncode == (1 if crash else 130)
    assert ("Abort" if crash else "interrupted") in stderr
    wait_for(lambda: not processes_under(hear.scratch))
