"""Running `sst` on a script, as its users do."""

import csv
import json
import os
import subprocess
from collections import defaultdict

import pytest

from hearsim.engines import ENGINES

SST = ENGINES["sst"]
NEEDS_SST = [
    pytest.mark.skipif(not SST.version(), reason=f"SST is missing: {SST.remedy}"),
    pytest.mark.usefixtures("local_mpi"),
]
NEEDS_MERLIN = [
    pytest.mark.skipif(
        bool(SST.remedy_for_merlin()), reason=f"Merlin is missing: {SST.remedy_for_merlin()}"
    ),
    pytest.mark.usefixtures("local_mpi"),
]


def start_sst(script, *options, launcher=()):
    command = [*launcher, SST.program, f"--add-lib-path={SST.library}", *options, script]
    return subprocess.run(
        command,
        cwd=script.parent,
        capture_output=True,
        text=True,
        env=os.environ | {"SST_CORE_DL_BIND_POLICY": "now"},
        timeout=120,
    )


def run_script(script, *options, launcher=()):
    """The hosts' records, and all the output."""
    done = start_sst(script, *options, launcher=launcher)
    assert done.returncode == 0, done.stderr
    records = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return [record for record in records if "host" in record], done.stdout


def exported(hear, *settings):
    done = hear("export-sst", "scenario.toml", *(f"--set={each}" for each in settings), "--out=.")
    assert done.returncode == 0, done.stderr
    return hear.folder / "run1.py"


def statistics(script, period="0ns"):
    """By `component.statistic.part`: the sum at each output, and the largest value."""
    with script.open("a") as file:
        file.write(
            "sst.setStatisticLoadLevel(2)\n"
            "sst.setStatisticOutput('sst.statOutputCSV', {'filepath': 'statistics.csv'})\n"
            f"sst.enableAllStatisticsForAllComponents({{'rate': '{period}'}})\n"
        )
    run_script(script)
    sums, largest = defaultdict(list), {}
    with script.with_name("statistics.csv").open() as file:
        for row in csv.DictReader(file, skipinitialspace=True):
            parts = (row["ComponentName"], row["StatisticName"], row["StatisticSubId"])
            name = ".".join(filter(None, parts))
            sums[name].append(int(row["Sum.u64"]))
            largest[name] = int(row["Max.u64"])
    return dict(sums), largest
