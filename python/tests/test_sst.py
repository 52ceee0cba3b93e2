"""The SST engine, on a real SST. It is held to SimGrid, to itself and to the closed form."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from conftest import SMALL
from hearsim.engines import ENGINES
from test_fabrics import EDGES
from test_interruption import wait_for
from test_trouble import LOSSY
from test_workloads import TRAINING

SST = ENGINES["sst"]
pytestmark = pytest.mark.skipif(not SST.version(), reason=f"SST is missing: {SST.remedy}")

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


@pytest.fixture(autouse=True)
def local_mpi(monkeypatch):
    """Open MPI on this machine's loopback alone, for any user and core count."""
    for name, value in {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_ess_singleton_isolated": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }.items():
        monkeypatch.setenv(name, value)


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
def test_fabrics_trouble_and_workloads_are_the_same_everywhere(hear, scenario):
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


def run_exported(script, *options):
    command = [SST.program, f"--add-lib-path={SST.library}", *options, script]
    environment = os.environ | {"SST_CORE_DL_BIND_POLICY": "now"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert done.returncode == 0, done.stderr
    records = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return [record for record in records if "host" in record], done.stdout


def test_an_export_runs_by_itself_after_a_move_and_has_statistics(hear):
    np.save(hear.folder / "in.npy", np.arange(40, dtype=np.int32).reshape(4, 10))
    done = hear("export-sst", "scenario.toml", "--set=allreduce.input=in.npy", "--out=export")
    expected = hear.run("allreduce.input=in.npy")
    (hear.folder / "in.npy").unlink()
    script = Path(shutil.move(hear.folder / "export", hear.folder / "moved"), "run1.py")
    assert done.stdout.strip() == "export/run1.py"
    with script.open("a") as file:
        file.write("sst.setStatisticLoadLevel(1)\nsst.enableAllStatisticsForAllComponents()\n")
    hosts, output = run_exported(script)
    assert {host["digest"] for host in hosts} == {expected["check"]["digest"]}
    assert max(host["finish_ps"] for host in hosts) / 1e12 == expected["time_s"]
    assert "host3.sent_bytes : Accumulator : Sum.u64 = 104;" in output


def test_an_export_takes_the_spec_of_the_first_release(hear):
    lines = (
        "network.topology=star network.hosts=4 network.rate=12.5e9 network.latency_ps=300000 "
        "network.packet_bytes=4096 network.header_bytes=64 switch.latency_ps=100000 "
        "switch.memory_bytes=4194304 allreduce.scheme=masked allreduce.dtype=int32 "
        "allreduce.count=4096"
    ).replace(" ", "\n")
    hear("export-sst", "scenario.toml", "--out=.")
    script = hear.folder / "run1.py"
    script.write_text(script.read_text().replace("json.dumps(spec)", repr(lines)))
    hosts, _ = run_exported(script)
    assert {host["digest"] for host in hosts} == {hear.run()["check"]["digest"]}
    assert {host["finish_ps"] for host in hosts} == {2 * 300_000 + 5 * 4160 * 80 + 100_000}


@pytest.mark.parametrize("threads", [1, 2])
def test_a_stalled_run_ends_and_shows_its_unfinished_ranks(hear, threads):
    hear("export-sst", "scenario.toml", "--out=.")
    script = hear.folder / "run1.py"
    with script.open("a") as file:  # rank 2 believes that there is nothing to send
        file.write(
            "quiet = json.dumps(SPEC | {'allreduce.size': 0})\n"
            "sst.findComponentByName('host2').addParam('spec', quiet)\n"
        )
    hosts, _ = run_exported(script, f"--num-threads={threads}")
    assert sorted(host["host"] for host in hosts if not host["finished_ranks"]) == [0, 1, 3]
    assert "rank 3 waits for its allreduce" in str([host["waiting"] for host in hosts])


def test_sst_info_documents_the_element():
    info = SST.program.with_name("sst-info")
    text = subprocess.check_output([info, f"--add-lib-path={SST.library}", "hearsst"], text=True)
    for name in ("host", "switch", "spec", "port%d", "finish_ps", "peak_memory_bytes"):
        assert name in text
