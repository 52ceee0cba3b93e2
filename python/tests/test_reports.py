"""What the commands print and write."""

import csv
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import hearsim
from hearsim.report.formats import to_csv
from hearsim.report.metrics import TIME
from hearsim.report.plots import draw, draw_split
from hearsim.report.tables import grid

PLOTS = {"time.png", "split.png", "bandwidth.png", "traffic.png"}
ALWAYS = {"result.json", "result.csv", "trace.json", "report.html", ".runs", *PLOTS}


def test_out_folder_of_a_single_run_and_then_of_a_sweep(hear):
    out = hear.folder / "deep/out"
    hear.run(out=out)
    assert {path.name for path in out.iterdir()} == {"output.npy", *ALWAYS}

    hear.append('[sweep]\n"network.hosts" = [2, 3, 40]')
    runs = hear.runs(out=out)
    assert {path.name for path in out.iterdir()} == {"speedup.png", *ALWAYS}
    saved = json.loads((out / "result.json").read_text())
    assert saved == {"format": 1, "version": hearsim.__version__, "complete": True, "runs": runs}
    rows = list(csv.DictReader((out / "result.csv").read_text().splitlines()))
    assert [row["scenario.network.hosts"] for row in rows] == ["2", "3", "40"]
    assert [float(row["time_s"]) for row in rows] == [run["time_s"] for run in runs]
    assert (out / "time.png").read_bytes().startswith(b"\x89PNG")


def test_a_swept_quantity_is_plotted_with_a_line_per_case(hear):
    hear.append('[sweep]\n"allreduce.size" = ["8 KiB", "1 KiB"]\n[[case]]\n[[case]]\nseed = 2')
    runs = hear.runs()
    first, _ = draw(runs, TIME).axes[0].lines
    assert first.get_xydata().tolist() == [[1024, runs[1]["time_s"]], [8192, runs[0]["time_s"]]]


def test_the_seed_alone_decides_the_result(hear):
    hfp = ("allreduce.scheme=hfp", "allreduce.dtype=float32")
    first, again, other = hear.run(*hfp), hear.run(*hfp), hear.run(*hfp, "seed=2")
    assert json.dumps(first | {"wall_s": 0}) == json.dumps(again | {"wall_s": 0})
    assert other["check"]["digest"] != first["check"]["digest"]


@pytest.mark.parametrize("data", ["allreduce.size=5kB", "allreduce.input=in.npy"])
def test_a_result_scenario_runs_again(hear, data):
    np.save(hear.folder / "in.npy", np.arange(40, dtype=np.int32).reshape(4, 10))
    run = hear.run(data, "switch.alu.xor.rate=none", "network.bandwidth=1.1GiB/s")
    hear.write(json.dumps(run["scenario"]), "elsewhere/again.json")
    assert hear.run(scenario="elsewhere/again.json") | {"wall_s": 0} == run | {"wall_s": 0}


def test_quickstart_table_has_one_line_per_case(hear):
    done = hear.simulate(scenario="quickstart")
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert "Simulated" in done.stdout
    assert "\N{HORIZONTAL ELLIPSIS}" not in done.stdout
    (masked,) = [line for line in lines if line.startswith("masked int32")]
    assert masked.split()[-2:] == ["exact", "nothing"]


def test_the_split_plot_stacks_up_to_the_time(hear):
    run = hear.run()
    bars = draw_split([run]).axes[0].patches
    parts = [time_s for time_s in run["time_split_s"].values() if time_s]
    assert [bar.get_width() for bar in bars] == pytest.approx(parts)
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(run["time_s"])


def test_a_workload_shows_steps_and_no_bandwidth(hear):
    hear.append('[[workload.step]]\nname = "think\\u001b[2J"\nkind = "compute"\ntime = "3 ms"')
    text = hear.simulate("host.ranks=2").stdout
    assert "2 ranks per host" in text
    assert "andwidth" not in text.partition("Modelled as unlimited")[0]
    assert "\x1b" not in text
    (row,) = [line for line in text.splitlines() if "think" in line]
    assert row.split()[-4:] == ["compute", "1", "3", "ms"]


def test_details_are_shown_when_asked_for_or_packets_are_lost(hear):
    hear.append("[sweep]\nseed = [1, 2]")
    assert "Busiest" not in hear.simulate().stdout
    assert "Encrypt" in hear.simulate(flags=["--details"]).stdout
    assert "again" in hear.simulate("fault.loss=0.2").stdout


def test_progress_goes_to_a_terminal_on_stderr(hear):
    screen, device = pty.openpty()
    shown = b""
    with hear.start("simulate", "scenario.toml", "--json", stderr=device) as process:
        os.close(device)
        with suppress(OSError):  # how a terminal reports its end
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.load(process.stdout)["complete"]
    assert b"Run 1 of 1" in shown


def test_info(hear):
    info = json.loads(hear("info", "--json").stdout)
    assert info == hearsim.info()
    assert info["format"] == 1
    assert {engine["name"]: engine["available"] for engine in info["engines"]}["simgrid"]
    text = hear("info").stdout
    for expected in (info["version"], info["cpu_path"], *(s["name"] for s in info["settings"])):
        assert expected in text


def test_start_up_leaves_the_slow_libraries_unloaded():
    code = "import sys, hearsim.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "matplotlib", "ml_dtypes", "scipy"} & set(loaded)


def test_a_long_workload_shows_its_longest_steps(hear):
    steps = ",".join(f'{{kind="compute", time="{i} us", name="s{i}"}}' for i in range(1, 31))
    words = hear.simulate(f"workload.step=[{steps}]").stdout.split()
    assert [word for word in words if word[0] == "s" and word[1:].isdigit()] == [
        f"s{i}" for i in range(22, 31)
    ]
    assert "other compute steps compute 21 231 us" in " ".join(words)


def test_a_sweep_with_gaps_is_no_grid(hear):
    hear.append('[sweep]\nseed = [1, 2]\n"host.cores" = [1, 2, 3]')
    runs = hear.runs('workload.step=[{kind="compute", time="1 us"}]')
    assert [len(column.cells) for column in grid(runs)] == [2] * 4
    # Runs finish in any order, so rows of one length may hold different values.
    assert grid([runs[0], runs[1], runs[3], runs[5]]) == []


def test_a_name_is_no_formula_in_a_spreadsheet(hear):
    hear.append('[[case]]\nname = "=1+1"\n[[case]]')
    row, _ = csv.DictReader(to_csv({"runs": hear.runs()}).splitlines())
    assert [row["name"], row["case"], row["baseline"]] == ["'=1+1"] * 3
