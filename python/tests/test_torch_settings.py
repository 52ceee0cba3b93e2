"""The shim's start-up line, report and recording, in a PyTorch job."""

import json
import re
import time

import pytest
import torch
import torch.distributed as dist

import hearsim
from torch_jobs import ROOT, errors, join, run, succeed


def some_calls(rank, ranks):
    pair = dist.new_group([0, 2])
    dist.all_reduce(torch.ones(1000))
    dist.all_reduce(torch.ones(10, dtype=torch.int64), async_op=True).wait()
    dist.reduce(torch.ones(50), 1, dist.ReduceOp.MAX)
    dist.reduce_scatter_tensor(torch.ones(100), torch.ones(300))
    dist.broadcast(torch.ones(25), 2)
    dist.all_gather_into_tensor(torch.ones(30), torch.ones(10))
    dist.gather(torch.ones(5), [torch.ones(5) for _ in range(3)] if rank == 0 else None)
    dist.scatter(torch.ones(5), [torch.ones(5)] * 3 if rank == 0 else None)
    dist.all_to_all_single(torch.ones(6), torch.ones(6))
    if rank != 1:
        dist.all_reduce(torch.ones(2, dtype=torch.int64), group=pair)
        dist.send(torch.ones(7), 2, tag=4) if rank == 0 else dist.recv(torch.ones(7), tag=4)
    dist.barrier()


def test_the_start_up_line_and_warnings_come_once():
    settings = {"HEAR_FLOAT": "hfp", "HEAR_THREADS": 2, "HEAR_GAMA": 1}
    first, *others = succeed(some_calls, 3, **settings)
    *warnings, line = re.findall("^hear: (.*)", first.stderr, re.MULTILINE)
    assert [warning.split()[1] for warning in warnings] == ["HEAR_GAMA", "HEAR_THREADS"]
    assert line.startswith("reductions, messages and collectives are encrypted")
    assert "hfp, which shows ratios between ranks" in line
    assert "Keys are not authenticated" in line
    quiet = succeed(some_calls, 3, HEAR_QUIET=1)
    assert not any("hear:" in each.stderr for each in [*others, *quiet])


def test_the_report(tmp_path):
    settings = {"HEAR_FLOAT": "scaled", "HEAR_KEY_BITS": 256, "HEAR_JOB_ID": 17}
    key = hearsim.keygen(tmp_path / "key")
    run(some_calls, 3, HEAR_REPORT=tmp_path / "%j.json", HEAR_KEY_FILE=key, **settings)
    report = json.loads((tmp_path / "17.json").read_text())

    table = (ROOT / "docs/mpi.md").read_text("utf-8").split("## Report")[1].split("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert set(report) == set(re.findall(r"\w+", " ".join(first_cells)))
    used = {name: row for name, row in report["schemes"].items() if row["calls"]}
    assert used == {
        "scaled": {"calls": 6, "bytes": 3 * 5200},
        "masked": {"calls": 5, "bytes": 3 * 80 + 2 * 16},
        "sealed": {"calls": 3, "bytes": 3 * 200},
    }
    assert report["offloadable"] == {"calls": 11, "bytes": 15872}
    assert report["offloadable_share"] == 15872 / 16472
    assert report["point_to_point"] == {"calls": 1, "bytes": 28}
    assert report["collectives"]["bytes"] == 100 + 3 * 40 + 2 * 20 + 2 * 20 + 3 * 16
    expected = {"ranks": 3, "protects": "all", "authenticated": True, "key_bits": 256}
    assert {name: report[name] for name in expected} == expected


def plain_group(rank, ranks):
    dist.barrier(dist.new_group(backend="gloo"))


def test_the_report_owns_up_to_a_plain_group_and_survives_a_bad_path(tmp_path):
    settings = {"HEAR_REPORT": tmp_path / "no/report.json", "HEAR_RECORD": tmp_path / "no/job.toml"}
    first, _ = succeed(plain_group, 2, HEAR_UNPROTECTED="allow", **settings)
    assert "HEAR_RECORD: cannot write" in first.stderr
    report = json.loads(first.stderr.partition("so here it is:")[2])
    assert report["protects"] == "partial"
    assert report["unprotected"] == {"new_group(backend='gloo')": 2}


def destroyed_in_a_handler(rank, ranks):
    try:
        next(iter([]))
    except StopIteration:
        dist.destroy_process_group()


def test_a_handled_exception_does_not_lose_the_report(tmp_path):
    run(destroyed_in_a_handler, 2, HEAR_REPORT=tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["ranks"] == 2


def one_group_only(rank, ranks):
    join(".", rank, ranks, "gloo")
    dist.new_group(backend="hear")


def test_a_report_needs_the_whole_job():
    for error in errors(one_group_only, 2, backend=None, HEAR_REPORT="report.json"):
        assert "cover a whole job" in error


def lines_of(folder, rank):
    (file,) = folder.glob(f"job.*.ranks/rank-{rank}.txt")
    return file.read_text().splitlines()


def test_a_recording_has_every_call_and_replays(tmp_path):
    run(some_calls, 3, HEAR_RECORD=tmp_path / "job.toml")
    timeless = ("hear-recording", "compute", "clock", "wait", "end")
    calls = [line for line in lines_of(tmp_path, 2) if not line.startswith(timeless)]
    assert [re.sub(r"communicator \w+", "communicator", line) for line in calls] == [
        "communicator 0 0-2",
        "allreduce 0 1000 float32 sum",
        "allreduce 0 10 int64 sum",
        "reduce 0 50 float32 max 1",
        "reduce-scatter 0 300 float32 sum 100",
        "broadcast 0 100 2",
        "all-gather 0 40",
        "blocks 0 gather to 0 0 20",
        "blocks 0 scatter from 0 0 20",
        "blocks 0 all-to-all to 0 0 8 to 1 0 8 from 0 0 8 from 1 0 8",
        "communicator 0 0-2/2",
        "allreduce 1 2 int64 sum",
        "receive 0",
        "matched 11 0 4 28",
        "barrier 0",
    ]
    assert len(hearsim.simulate(hearsim.load_scenario(tmp_path / "job.toml"))["runs"]) == 3


def late_partner(rank, ranks):
    layers = torch.nn.Sequential(*(torch.nn.Linear(200, 200) for _ in range(3)))
    model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.1)
    for step in range(3):
        loss = model(torch.ones(200)).sum()
        time.sleep(3 if (rank, step) == (1, 2) else 0)
        loss.backward()


def test_ddp_is_recorded_as_overlapping_and_its_wait_as_no_computation(tmp_path):
    run(late_partner, 2, HEAR_RECORD=tmp_path / "job.toml")
    kinds = [line.split()[0] for line in lines_of(tmp_path, 0)]
    steps = [kind for kind in kinds if kind in ("allreduce", "wait")]
    assert steps[-6:] == ["allreduce"] * 3 + ["wait"] * 3

    def longest_computation_s(rank):
        lines = lines_of(tmp_path, rank)
        return max(int(line.split()[1]) for line in lines if line.startswith("compute")) / 1e9

    assert longest_computation_s(0) < longest_computation_s(1) - 1
    assert longest_computation_s(1) == pytest.approx(4, abs=1)


def future_outlives_backward(rank, ranks):
    tensor, futures = torch.ones(1, requires_grad=True), []

    def start(_=None):
        futures.append(dist.all_reduce(torch.ones(1), async_op=True).get_future())

    if rank == 0:
        tensor.register_hook(start)
        (2 * tensor).backward()
        dist.send(torch.ones(1), 1)
    else:
        dist.recv(torch.ones(1), 0)
        start()
    futures[0].wait()


def test_recording_adds_no_wait_to_the_program_or_its_replay(tmp_path):
    run(future_outlives_backward, 2, HEAR_RECORD=tmp_path / "job.toml")
    assert len(hearsim.simulate(hearsim.load_scenario(tmp_path / "job.toml"))["runs"]) == 3
