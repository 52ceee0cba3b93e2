"""What holds of the SST engine whether or not SST is installed."""

import dataclasses
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import hearsim
from hearsim import _native
from hearsim.engines import ENGINES
from hearsim.engines.sst.graph import partition
from hearsim.sim.preparation import prepare


def wiring_of(hosts, radix, algorithm="inc"):
    settings = {"network.hosts": hosts, "network.radix": radix, "allreduce.algorithm": algorithm}
    (run,) = hearsim.load_scenario({"allreduce": {"scheme": "plain"}}, settings).runs
    return _native.wiring(json.dumps(prepare(run).spec))


@pytest.mark.parametrize(
    ("hosts", "radix", "parts", "cut"),
    [(128, 8, 1, 0), (128, 8, 2, 4), (128, 8, 8, 7), (128, 8, 32, 31), (4, 8, 2, 2)],
)
def test_the_partition_is_even_and_cuts_only_near_the_root(hosts, radix, parts, cut):
    wiring = wiring_of(hosts, radix)
    part_of = partition(hosts, wiring, parts)
    assert Counter(part_of[:hosts]) == dict.fromkeys(range(parts), hosts // parts)
    links = [(parent, child) for parent, ports in enumerate(wiring, hosts) for child, *_ in ports]
    assert sum(part_of[parent] != part_of[child] for parent, child in links) == cut


def test_spines_are_spread_over_the_parts():
    part_of = partition(32, wiring_of(32, 8, "ring"), 4)
    assert sorted(part_of[-4:]) == [0, 1, 2, 3]


def test_a_server_stays_in_one_part_with_its_scale_up_switch():
    settings = {"network.hosts": 8, "switch.memory": "4 MiB", "host.crypto.rate": "50 GB/s"}
    spec = prepare(hearsim.load_scenario("llama-70b", settings).runs[0]).spec
    part_of = partition(8, _native.wiring(json.dumps(spec)), 4)
    assert part_of[:8] == part_of[-8:] == [0, 0, 1, 1, 2, 2, 3, 3]


def test_a_missing_sst_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(
        ENGINES, "sst", dataclasses.replace(ENGINES["sst"], program=tmp_path / "no")
    )
    experiment = hearsim.load_scenario("quickstart", {"engine": "sst"})
    with pytest.raises(hearsim.InputError, match=r"sst-core 16.*sst-config"):
        hearsim.simulate(experiment)
    paths = hearsim.export_sst(experiment, tmp_path)
    assert [path.name for path in paths][1] == "run2-masked-int32.py"
    for path in paths:
        compile(path.read_text(), path, "exec")


def test_parallel_options_need_sst(hear):
    assert "engine=sst" in hear.refusal(flags=["--threads", "2"])
    assert "--ranks" in hear.refusal(flags=["--ranks", "0"])


def test_the_slurm_template_passes_the_allocation_on(tmp_path):
    fake = tmp_path / "hear"
    fake.write_text('#!/bin/sh\nprintf "%s\\n" "$TMPDIR" "$@"\n')
    fake.chmod(0o755)
    slurm = {"SUBMIT_DIR": str(tmp_path), "JOB_ID": "7", "NTASKS": "4", "CPUS_PER_TASK": "16"}
    words = subprocess.check_output(
        ["bash", Path(__file__).parents[2] / "scripts/sst.sbatch", "quickstart"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        | {f"SLURM_{k}": v for k, v in slurm.items()},
        text=True,
    ).splitlines()
    assert words[0] == f"{tmp_path}/hearsim-7/scratch"
    assert words[-6:] == [
        "--ranks",
        "4",
        "--threads",
        "16",
        "--launcher",
        "srun --cpus-per-task=16",
    ]
