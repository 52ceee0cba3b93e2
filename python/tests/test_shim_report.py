"""HEAR_REPORT: which job it is of, and what it claims."""

import json
import socket
from datetime import UTC, datetime, timedelta

import pytest

import hearsim
from mpi_jobs import MPIS, run_job
from mpi_programs import compiled, require_function
from shim_cases import calls_by_scheme, on_rank, passes, report_of

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def test_the_report_names_its_job(mpi, tmp_path):
    program = compiled("start_only", mpi, tmp_path)
    arguments = ['a "quoted" \\ word', "größe\t", "\udcff"]
    env = {"HEAR_REPORT": tmp_path / "100%-%j.%j.json", "SLURM_JOB_ID": "4711"}
    before = datetime.now(UTC) - timedelta(seconds=1)
    assert run_job(mpi, 2, [program, *arguments], env=env).returncode == 0
    report = json.loads((tmp_path / "100%-4711.4711.json").read_text("utf-8"))
    assert report["command"] == [str(program), *arguments[:2], "\N{REPLACEMENT CHARACTER}"]
    assert (report["job_id"], report["hosts"]) == ("4711", [socket.gethostname()])
    assert report["shim_version"] == hearsim.__version__
    start, end = (datetime.fromisoformat(report[name]) for name in ("start_time", "end_time"))
    assert before <= start <= end <= datetime.now(UTC)
    assert (report["protects"], report["uncovered_functions"]) == ("all", [])


def test_jobs_without_an_id_get_different_files(mpi, tmp_path):
    for _ in range(2):
        passes(mpi, 1, "masked_sum", env={"HEAR_REPORT": tmp_path / "%j.json"})
    paths = list(tmp_path.iterdir())
    assert [json.loads(path.read_text())["job_id"] for path in paths] == [p.stem for p in paths]
    assert len(paths) == 2


def test_an_id_cannot_lead_to_another_folder(mpi, tmp_path):
    env = {"HEAR_REPORT": tmp_path / "%j.json", "HEAR_RECORD": tmp_path / "%j.toml"}
    passes(mpi, 2, "masked_sum", env={**env, "HEAR_JOB_ID": "a/b"})
    (ranks,) = tmp_path.glob("a_b.*.ranks")
    assert {path.name for path in tmp_path.iterdir()} == {"a_b.json", "a_b.toml", ranks.name}


def test_every_host_is_listed_once(mpi, tmp_path):
    env = {"LD_PRELOAD": compiled("host_name", mpi, tmp_path, "-shared", "-fPIC")}
    env["HEAR_REPORT"] = tmp_path / "report.json"
    command = [*on_rank(3, "SHIM_HOST=far"), compiled("start_only", mpi, tmp_path)]
    assert run_job(mpi, 4, command, env=env).returncode == 0
    assert json.loads(env["HEAR_REPORT"].read_text())["hosts"] == ["far", "near"]


def test_report_counts_calls_and_bytes(mpi, tmp_path):
    report = report_of(tmp_path, mpi, 4, "one_call_of_each_scheme")
    sizes = {"masked": 40, "exact": 8, "aligned": 800, "sealed": 12}
    assert calls_by_scheme(report) == dict.fromkeys(sizes, 4)
    assert {name: report["schemes"][name]["bytes"] / 4 for name in sizes} == sizes
    assert report["offloadable_share"] == pytest.approx(848 / 860, rel=1e-5)


def test_products_and_scans_are_not_offloadable(mpi, tmp_path):
    report = report_of(tmp_path, mpi, 2, "what_switches_take_and_do_not")
    assert report["schemes"]["masked"] == {"calls": 2 * 5, "bytes": 2 * 5 * 4}
    assert report["offloadable"] == {"calls": 2 * 2, "bytes": 2 * 2 * 4}
    assert report["offloadable_share"] == pytest.approx(2 / 5)


def test_a_program_of_sessions_alone_has_a_report(mpi, tmp_path):
    require_function(mpi, "MPI_Session_init")
    report = report_of(tmp_path, mpi, 2, "session")
    assert (report["ranks"], report["point_to_point"]["calls"]) == (2, 2 * 2 * 3)
