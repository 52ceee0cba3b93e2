"""The lines that any engine prints, played by small scripts."""

import dataclasses
import os
import sys

import pytest

import hearsim
from hearsim import InputError, RunError
from hearsim.engine_process import run_engine
from hearsim.engines import ENGINES
from hearsim.records import merge_records


def play(script, on_progress=lambda fraction: None):
    return run_engine([sys.executable, "-uc", f"import json, os, sys, time\n{script}"], on_progress)


def host(rank, **changes):
    sent = {"sent_bytes": 10, "sent_packets": 1}
    check = {"digest": "aa", "elements": 5, "wrong": 0, "max_error": 0.0}
    return {"rank": rank, "finished": True, "finish_ps": 1000} | sent | check | changes


def test_progress_and_records_are_told_from_chatter():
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
    switch = {"switch": 0, "sent_bytes": 7, "sent_packets": 2, "peak_memory_bytes": 64}
    merged = merge_records([host(1, finish_ps=3000, max_error=0.5, wrong=2), switch, host(0)], 2)
    check = {"elements": 10, "wrong": 2, "disagreeing_ranks": 0, "max_error": 0.5, "digest": "aa"}
    assert merged == {
        "time_s": 3e-9,
        "wire_bytes": 27,
        "wire_packets": 4,
        "peak_switch_memory_bytes": 64,
        "check": check,
    }


def test_a_rank_with_other_values_is_wrong():
    check = merge_records([host(0, digest="bb"), host(1), host(2)], 3)["check"]
    assert (check["disagreeing_ranks"], check["wrong"], check["digest"]) == (1, 1, "aa")


def test_unfinished_and_missing_ranks_are_named():
    with pytest.raises(RunError, match="ranks 1, 3 did not finish"):
        merge_records([host(0), host(1, finished=False), host(2)], 4)


def test_absent_engine_says_what_to_install(monkeypatch, tmp_path):
    absent = dataclasses.replace(ENGINES["simgrid"], program=tmp_path / "absent")
    monkeypatch.setitem(ENGINES, "simgrid", absent)
    with pytest.raises(InputError, match="libsimgrid-dev"):
        hearsim.simulate(hearsim.load_scenario("quickstart"))
    assert not hearsim.info()["engines"][0]["available"]
