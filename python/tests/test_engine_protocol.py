"""The lines that any engine prints, played by small scripts."""

import dataclasses
import os
import sys

import pytest

import hearsim
from hearsim import InputError, RunError
from hearsim.engines import ENGINES
from hearsim.engines.process import run_engine
from hearsim.sim.records import add_up, measurements


def play(script, on_progress=lambda fraction: None):
    return run_engine([sys.executable, "-uc", f"import json, os, sys, time\n{script}"], on_progress)


def merge_records(records, ranks):
    return measurements(add_up(records, ranks))


def node(**changes):
    sent = {"sent_bytes": 10, "sent_packets": 1, "lost_packets": 1, "retransmissions": 2}
    sent |= {"scale_up_bytes": 5, "nodes": 1}
    return sent | {"used_links": 1, "busiest_link_ps": 300, "links_busy_ps": 300} | changes


def host(rank, **changes):
    place = {"host": rank, "job": 0, "finished_rank_count": 1, "finish_ps": 1000}
    place |= {"waiting": [], "busy_ps": [0]}
    parts = {f"{part}_ps": 100 for part in ("compute", "host", "encrypt", "switch", "decrypt")}
    digests = {"digest": "aa", "lead_digest": "aa" if rank == 0 else "0", "imbalance": "0"}
    check = {"elements": 5, "wrong": 0, "max_error": 0.0}
    return node() | place | parts | digests | check | changes


def test_progress_and_records_are_separated_from_other_output():
    fractions = []
    script = "print('hello', json.dumps({'progress': 0.5}), json.dumps({'rank': 0}), sep='\\n')"
    assert play(script, fractions.append) == [{"rank": 0}]
    assert fractions == [0.5]


@pytest.mark.parametrize(("bad_input", "kind"), [(True, InputError), (False, RunError)])
def test_reported_error(bad_input, kind):
    with pytest.raises(kind, match=r"^no good$"):
        play(f"print(json.dumps({{'error': 'no good', 'bad_input': {bad_input}}})); sys.exit(1)")


def test_crash_gives_the_last_message():
    log = "first\\nout of slots\\nBacktrace:\\n  ->  0# main\\n"
    with pytest.raises(RunError, match=r"signal 15 .*: out of slots$"):
        play(f"sys.stderr.write('{log}'); print('{{\"rank\": ', end=''); os.kill(os.getpid(), 15)")


def test_interrupt_ends_an_engine_that_ignores_sigterm():
    def interrupt(pid):
        raise KeyboardInterrupt(pid)

    script = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print('still here', file=sys.stderr)
print(json.dumps({'progress': os.getpid()}))
time.sleep(600)
"""
    with pytest.raises(KeyboardInterrupt, match="last message: still here") as raised:
        play(script, interrupt)
    with pytest.raises(ProcessLookupError):
        os.kill(raised.value.args[0], 0)


def test_records_add_up():
    switch = node(switch=0, sent_bytes=7, sent_packets=2, peak_memory_bytes=64)
    merged = merge_records([host(1, finish_ps=3000, max_error=0.5, wrong=2), switch, host(0)], 2)
    check = {"elements": 10, "wrong": 2, "disagreeing_ranks": 0, "max_error": 0.5, "digest": "aa"}
    assert merged == {
        "time_s": 3e-9,
        "time_split_s": dict.fromkeys(("compute", "host", "encrypt", "switch", "decrypt"), 1e-10)
        | {"wire": 2.5e-9},
        "job_times_s": [3e-9],
        "link_use": {"busiest": 0.1, "mean": 0.1},
        "lost_packets": 3,
        "retransmissions": 6,
        "wire_bytes": 27,
        "wire_packets": 4,
        "scale_up_bytes": 15,
        "check": check,
    }


def test_a_rank_with_other_values_is_wrong():
    check = merge_records([host(0), host(1, digest="bb", imbalance="11"), host(2)], 3)["check"]
    assert (check["disagreeing_ranks"], check["wrong"], check["digest"]) == (1, 1, "aa")


def test_a_record_may_stand_for_many_hosts():
    many = host(0, nodes=5, finished_rank_count=5)
    few = host(5, nodes=2, finished_rank_count=2, digest="bb", imbalance="11")
    assert merge_records([many, few], 7)["check"]["disagreeing_ranks"] == 2


def test_disagreement_within_a_workload_is_wrong():
    hosts = [host(0, step_ps="1", imbalance="5"), host(1, step_ps="1")]
    assert merge_records(hosts, 2)["check"]["wrong"] == 1
    hosts[1]["imbalance"] = f"{2**64 - 5:x}"
    assert merge_records(hosts, 2)["check"]["wrong"] == 0


def test_unfinished_and_missing_ranks_are_named():
    stalled = host(1, finished_rank_count=0, waiting=["rank 1 waits for its allreduce"])
    expected = "2 of 4 ranks did not finish: rank 1 waits for its allreduce; 1 more did not report"
    with pytest.raises(RunError, match=expected):
        merge_records([host(0), stalled, host(2)], 4)


def test_absent_engine_says_what_to_install(monkeypatch, tmp_path):
    absent = dataclasses.replace(ENGINES["simgrid"], program=tmp_path / "absent")
    monkeypatch.setitem(ENGINES, "simgrid", absent)
    with pytest.raises(InputError, match="libsimgrid-dev"):
        hearsim.simulate(hearsim.load_scenario("quickstart"))
    assert not hearsim.info()["engines"][0]["available"]
